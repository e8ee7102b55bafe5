"""Running a scenario's cases and judging its checks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from time import perf_counter

from tatonne.core import answers
from tatonne.core.cores import limited_to
from tatonne.core.errors import InputError, located, suggest
from tatonne.core.plan import Experiment, Plan, require_within_limits
from tatonne.core.result import Result, combine
from tatonne.scenario import draws
from tatonne.scenario.comparing import compared
from tatonne.scenario.reading import Scenario


def run_scenario(scenario: Scenario, workers: int | None = None) -> Result:
    """Everything that can be validated is, before anything compiles."""
    document, cases = scenario.document, scenario.cases
    with located(scenario.source):
        began = perf_counter()
        validate(scenario)
        tracing = perf_counter() - began
        results = run_plans([case.plan for case in cases], workers)
        names = [case.name for case in cases]
        result = combine(dict(zip(names, results, strict=True))) if document.compare else results[0]
        result = result.checked(document.checks)
        _require_headline(document.headline, result.metric_names)
        headline = document.headline or answers.headline_of(result)
        if document.compare:
            result = compared(scenario, result, headline, [one.answer for one in results])
        elif document.headline or not result.answer:
            result = result.answered(answers.of_figures(result, headline))
        seconds = {"compile": 0.0, "run": 0.0, **result.seconds}
        seconds["compile"] += tracing
        return replace(
            result,
            title=document.title or result.title or "Untitled run",
            description=document.description.strip() or result.description,
            scenario=scenario.resolved(),
            seconds=seconds,
        )


def run_plans(plans: Sequence[Plan], workers: int | None = None) -> list[Result]:
    """A result for each plan: experiments run themselves, and all other worlds are trained and simulated together."""
    if any(plan.drawn for plan in plans):
        found = iter(run_plans([one for plan in plans for one in draws.one_seed_each(plan) or [plan]], workers))
        return [
            draws.joined(plan, list(islice(found, len(plan.drawn)))) if plan.drawn else next(found) for plan in plans
        ]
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
    known = [metrics for metrics in names.values() if metrics is not None]
    if len(known) == len(names):
        _require_headline(scenario.document.headline, {name for metrics in known for name in metrics})
    return names


def _require_headline(headline: Sequence[str], metrics: Collection[str]) -> None:
    for name in headline:
        if name not in metrics:
            raise InputError(f"headline: unknown metric {name!r}. {suggest(name, metrics)}")
