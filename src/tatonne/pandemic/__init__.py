"""Regions choose stringency and a planner chooses subsidies. A research model, unfit to guide real policy."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
