"""Design, stress-test and run prices and economic policies with learning agents."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
