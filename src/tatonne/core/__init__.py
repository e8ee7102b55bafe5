"""Contracts, results and checks. Only `params`, `contracts`, `compiling` and `traces` import JAX."""
