"""Regions choose stringency and a planner chooses subsidies. A research model, unfit to guide real policy."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "ensemble": "Ensemble Fitted load",
        "fitting": "fit_pandemic",
        "model": "Country Fit Rules Values",
        "policies": "Policy Stringency Subsidy",
        "published": "Published",
        "records": "Records read_records",
        "rollouts": "best_plans replay score_plans",
        "study": "PandemicStudy",
        "synthetic": "Synthetic write_tables",
        "training": "train",
        "world": "Pandemic",
    },
)
