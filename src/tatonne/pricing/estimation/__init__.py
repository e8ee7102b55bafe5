"""Estimating demand from a table of past sales."""
