"""Workers who learn to gather, trade and build, and planners who learn to tax them."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "one_step": "OneStepEconomy",
        "planners": "Evolution FixedRates FreeMarket Planner Saez UsFederal",
        "ppo_planner": "PpoPlanner",
        "saez": "saez_rates",
        "study": "TaxStudy",
        "training": "Trainer Training",
        "workers": "Workers",
        "world.batch": "Episodes",
        "world.economy": "Economy",
        "world.maps": "Drawn Quadrant Split",
    },
)
