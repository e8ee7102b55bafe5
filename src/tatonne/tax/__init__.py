"""Workers who learn to gather, trade and build, and planners who learn to tax them."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
