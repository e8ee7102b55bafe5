"""A token treasury that buys back and pays out: price models, controllers, sizing and strategic holders."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
