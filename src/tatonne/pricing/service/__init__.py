"""Sellers as objects that a real service calls, one window at a time."""
