"""Compositional games: one model to check, solve and learn in. Write it as a function, or wire it from parts."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
