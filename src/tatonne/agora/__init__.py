"""Agora, the language in which The Graph's indexers price queries, and what those queries cost to serve."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(__name__, {"flat": "agent_accepts flat_model gateway_fee"})
