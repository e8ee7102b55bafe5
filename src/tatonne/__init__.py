"""Design, stress-test and run prices and economic policies with learning agents."""

from tatonne.core.lazy import exports

__getattr__, __all__ = exports(
    __name__,
    {
        "agora": "agora",
        "api": "init run save",
        "competition": "competition",
        "control": "control",
        "core.checks": "Check",
        "core.contracts": "Agent Continuous Discrete Experience Outcome Role Totals World",
        "core.errors": "InputError",
        "core.folders": "load",
        "core.plan": "Group Record",
        "core.result": "Result",
        "engine.conformance": "check_agent check_world",
        "games": "games",
        "live": "live",
        "interop": "interop",
        "learners": "learners",
        "pandemic": "pandemic",
        "pricing": "pricing",
        "pricing.estimation.backtest": "backtest",
        "pricing.estimation.starting": "catalogue_from pricer_from",
        "pricing.service.catalogue": "Catalogue",
        "pricing.service.pricer": "Pricer",
        "report.page": "write_report",
        "scenario.bundled": "scenarios",
        "screening": "screening",
        "study.designing": "design",
        "study.stressing": "stress",
        "study.sweeping": "sweep",
        "tax": "tax",
        "treasury": "treasury",
    },
)
