"""Gather-Trade-Build: the rules in Numba, and the settings and batch that Python sees."""
