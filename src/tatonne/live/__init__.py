"""Live pricing: a daemon that posts prices at a venue, measures what they sell, and learns."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
