"""Sellers who post a price per query, buyers with a hidden budget, and the gateway between them."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "sellers.bandit": "GaussianBandit",
        "demand": "Cliff Demand Linear Logit Sigmoid Tiers",
        "sellers.fixed": "FixedLogNormal FixedPrice",
        "routers.gateway_2022": "Gateway2022",
        "routers.gateway_2026": "Gateway2026",
        "sellers.grid": "DiscountedUCB Thompson",
        "market.world": "QueryMarket",
        "market.noise": "Bursty Gaussian Noise Poisson",
        "routers.splitting": "BestValue Cheapest InversePrice Offers Prop Router Routing SplitRouter",
        "market.schedules": "Absent Constant Cyclic Random Schedule Stepped",
        "market.segments": "Buyers Product",
        "trade": "Seller Supply Window",
        "service.proof": "Gain",
        "market.memory": "Memory",
        "market.recorded": "Listed Table",
        "routers.choosing": "Choice Separate",
        "sellers.follower": "Follower",
        "sellers.switchback": "Switchback",
        "sellers.model.agent": "DemandModel",
        "sellers.model.catalogue": "CatalogueModel",
        "sellers.tracker.agent": "DemandTracker",
        "sellers.undercutter": "Undercutter",
    },
)
