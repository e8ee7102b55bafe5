"""Running a scenario's cases and judging its checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter

import polars as pl

from tatonne.core.cores import limited_to
from tatonne.core.errors import located
from tatonne.core.panels import Bars, HeatMap, Panel
from tatonne.core.plan import Experiment, Plan, require_within_limits
from tatonne.core.result import Result, combine
from tatonne.scenario import draws
from tatonne.scenario.reading import Scenario

_MOST_CASES_IN_DETAIL = 6


def run_scenario(scenario: Scenario, workers: int | None = None) -> Result:
    """Everything that can be validated is, before anything compiles."""
    document, cases = scenario.document, scenario.cases
    with located(scenario.source):
        began = perf_counter()
        validate(scenario)
        tracing = perf_counter() - began
        results = run_plans([case.plan for case in cases], workers)
        result = _compare(scenario, results) if document.compare else results[0]
        seconds = {"compile": 0.0, "run": 0.0, **result.seconds}
        seconds["compile"] += tracing
        return replace(
            result,
            title=document.title or result.title or "Untitled run",
            description=document.description.strip() or result.description,
            scenario=scenario.resolved(),
            seconds=seconds,
        ).checked(document.checks)


def run_plans(plans: Sequence[Plan], workers: int | None = None) -> list[Result]:
    """A result for each plan: experiments run themselves, and all other worlds are trained and simulated together."""
    if any(plan.drawn for plan in plans):
        found = iter(run_plans([one for plan in plans for one in draws.one_seed_each(plan) or [plan]], workers))
        return [draws.joined(plan, [next(found) for _ in plan.drawn]) if plan.drawn else next(found) for plan in plans]
    stepped = [plan for plan in plans if not isinstance(plan.world, Experiment)]
    simulated: Iterator[Result] = iter(())
    if stepped:
        from tatonne.training.running import run_all

        simulated = iter(run_all(stepped, workers))
    with limited_to(workers):
        return [_timed(plan) if isinstance(plan.world, Experiment) else next(simulated) for plan in plans]


def metric_names(plan: Plan) -> Sequence[str] | None:
    """Validate a plan and name its metrics, where that is known without running it."""
    if isinstance(plan.world, Experiment):
        return plan.world.metric_names(require_within_limits(plan))
    from tatonne.training import running

    return running.metric_names(plan)


def _timed(plan: Plan) -> Result:
    began = perf_counter()
    result = plan.world.run(plan)
    compiling = result.seconds.get("compile", 0.0)
    return replace(result, seconds={"compile": compiling, "run": perf_counter() - began - compiling})


def validate(scenario: Scenario) -> dict[str, Sequence[str] | None]:
    """Refuse what cannot run. Returns each case's metrics, where they are known."""
    names = {}
    for case in scenario.cases:
        with located(case.name):
            names[case.name] = metric_names(case.plan)
    for check in scenario.document.checks:
        for name in check.cases_among(names):
            if (metrics := names[name]) is not None:
                check.require_metrics(metrics)
    return names


def _compare(scenario: Scenario, results: list[Result]) -> Result:
    cases, axes = scenario.cases, list(scenario.document.compare)
    result = combine({case.name: result for case, result in zip(cases, results, strict=True)})
    checked = (check.metric for check in scenario.document.checks if check.metric in result.metric_names)
    headline = list(dict.fromkeys(checked))[:4] or result.metric_names[:1]
    labels = pl.DataFrame(
        {
            "case": [case.name for case in cases],
            "first": [case.choices[axes[0]] for case in cases],
            "rest": ["/".join(case.choices[axis] for axis in axes[1:]) for case in cases],
        }
    )
    table = labels.join(result.tables["metrics"].select("case", *headline), on="case", maintain_order="left")
    overview = tuple(_overview(result, metric, axes) for metric in headline)
    details = result.panels if len(cases) <= _MOST_CASES_IN_DETAIL else ()
    return replace(result, panels=(*overview, *details), tables={**result.tables, "comparison": table})


def _overview(result: Result, metric: str, axes: list[str]) -> Panel:
    known = result.meanings.get(metric)
    percent = known is not None and known.unit == "fraction"
    label = f"{metric} ({known.unit})" if known and known.unit and not percent else metric
    shared = {"title": metric, "note": known.meaning if known else "", "table": "comparison", "percent": percent}
    if len(axes) == 1:
        return Bars.model_validate(shared | {"x": "first", "y": metric, "x_label": axes[0], "y_label": label})
    labels = {"x_label": axes[0], "y_label": " / ".join(axes[1:]), "z_label": label}
    return HeatMap.model_validate(shared | labels | {"x": "first", "y": "rest", "z": metric})
