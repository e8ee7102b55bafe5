"""Agora, the language in which The Graph's indexers price queries, and what those queries cost to serve."""

from tatonne.core.lazy import exports

__getattr__, __dir__, __all__ = exports(__name__, __file__)
