"""Sellers who post a price per query, buyers with a hidden budget, and the gateway between them."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
