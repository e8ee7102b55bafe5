"""Solve finite games, and set learners against each other in them."""
