"""Rival sellers: airline networks, and an audit of pricing algorithms for collusion."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "airline.decomposition": "Decomposition",
        "airline.exact": "Exact",
        "airline.experiment": "AirlinePricing",
        "airline.fitting": "fit_demand",
        "airline.network": "Network flight itinerary market",
        "airline.reading": "read_network",
        "airline.stage": "as_game",
        "collusion.audit": "audit cross_play",
        "collusion.experiment": "Collusion CollusionAudit",
        "collusion.learning": "QPricing",
        "collusion.oligopoly": "Oligopoly",
    },
)
