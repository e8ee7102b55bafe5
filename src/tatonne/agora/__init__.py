"""Agora, the language in which The Graph's indexers price queries, and what those queries cost to serve."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "building": "Build build",
        "checking": "Finding Review check",
        "costs": "ServingCost load_costs",
        "errors": "AgoraError",
        "flat": "WEI_PER_GRT agent_accepts flat_model gateway_fee",
        "log_pricing": "price_log",
        "model": "Charge Model Quote cost",
        "request": "root_fields",
    },
)
