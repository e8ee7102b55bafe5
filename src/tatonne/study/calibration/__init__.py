"""Fitting a scenario's fields to observed series, and saying how well the series pin them down."""
