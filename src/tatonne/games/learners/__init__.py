"""Learners for finite games. Each is a class of settings and two compiled functions."""
