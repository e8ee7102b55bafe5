"""Two small mechanisms, each written as you would write your own: sealed-bid auctions and a fee market."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
