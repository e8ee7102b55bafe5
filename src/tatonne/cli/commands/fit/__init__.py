"""Fit models to your own data."""
