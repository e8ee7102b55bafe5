"""Rival sellers: airline networks, and an audit of pricing algorithms for collusion."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
