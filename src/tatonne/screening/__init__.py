"""Allocating scarce tests: a daily tool, a simulated season, and off-policy evaluation of a log."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "beliefs": "Belief Evidence Watch fit_prior",
        "daily": "Allocation Allocator allocate read_day",
        "experiment": "BorderTesting",
        "forecast": "Forecast",
        "kernels": "gittins_index",
        "off_policy": "LogEvaluation",
        "policies": "Clairvoyant Eva Greedy Policy PublicFigure Random Thompson Ucb",
        "replay": "Replay",
        "synthetic": "Synthetic",
    },
)
