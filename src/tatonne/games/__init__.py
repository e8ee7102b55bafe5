"""Finite games: direct solvers, and the classical learners that they judge."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
