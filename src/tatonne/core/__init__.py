"""Contracts, results and checks. Only `params`, `contracts` and `compiling` import JAX."""
