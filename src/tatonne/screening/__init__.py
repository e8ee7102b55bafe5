"""Allocating scarce tests: a daily tool, a simulated season, and off-policy evaluation of a log."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
