"""Sellers who post a price per query, buyers with a hidden budget, and the gateway between them."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "bandit": "GaussianBandit",
        "demand": "Cliff Demand Linear Logit Sigmoid Tiers",
        "fixed": "FixedLogNormal FixedPrice",
        "gateway_2022": "Gateway2022",
        "gateway_2026": "Gateway2026",
        "grid": "DiscountedUCB Thompson",
        "market": "QueryMarket",
        "noise": "Bursty Gaussian Noise Poisson",
        "routers": "BestValue Cheapest InversePrice Offers Prop Router Routing SplitRouter",
        "schedules": "Absent Constant Cyclic Random Schedule Stepped",
        "segments": "Buyers Product",
        "sellers": "Seller Window",
        "tracker.agent": "DemandTracker",
        "undercutter": "Undercutter",
    },
)
