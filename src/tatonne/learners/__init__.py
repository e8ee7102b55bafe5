"""Agents that learn in any world, the policies that they leave, and the algorithms behind them."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
