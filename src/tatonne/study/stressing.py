"""Stress: searching a world's conditions for a case that breaks one of the scenario's checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.result import Result
from tatonne.scenario.running import run_scenario
from tatonne.study.evaluating import Row, Subject, batch_size, check_axes, evaluate, prepare
from tatonne.study.ranges import Range, Setting, axes_of
from tatonne.study.searching import fresh_seeds, in_words, search
from tatonne.study.tabulating import maps, table_of
from tatonne.study.workers import runner

_FACTOR = 100
_UNDEFINED = -1e-12


def stress(
    scenario: Any,
    vary: Mapping[str, Any] | None = None,
    *,
    agents: Sequence[Any] | None = None,
    candidates: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """The worst case found, run on new seeds. `result.scenario` is that case.

    Without `vary`, each of the world's conditions that is a number above 0 ranges a hundredfold either way.
    """
    began = perf_counter()
    subject, base = prepare(scenario, agents, {"steps": steps, "seeds": seeds, "seed": seed, **(set or {})})
    if not base.document.checks or base.document.compare:
        raise InputError(f"{base.source}: stress needs one case, with at least one of [[checks]] to break.")
    world = base.cases[0].plan.world
    if vary is None:
        fields = getattr(world, "conditions", ())
        conditions = {key: value for key, value in base.resolved()["world"].items() if key in fields or not fields}
        # Spelt out in full, so that a path into a shorthand such as `budget = 2e-6` has somewhere to go.
        subject = subject.changed({f"world.{key}": value for key, value in conditions.items()})
        vary = {path: _accepted(subject, path, value) for path, value in _numbers("world", conditions)}
    axes = axes_of(vary)
    check_axes(subject, axes)

    with runner(subject, workers, cluster) as run:
        settings, rows = search(run, axes, _safety, candidates or 128, batch_size(base))
    worst, safety = settings[0], _safety(rows[0])
    for path in axes:  # put back whatever the failure does not need
        simpler = {key: value for key, value in worst.items() if key != path}
        if _safety(evaluate(subject, [simpler])[0]) <= safety + 0.05 * abs(safety):
            worst = simpler

    broken = subject.read(worst | fresh_seeds(base) | {"record.points": base.document.record.points})
    result, table = run_scenario(broken, workers), table_of(settings, rows)
    panels, cells = maps(table.with_columns(error=None), axes, [])
    finding = f"{_finding(result)}: {in_words(worst) or 'the scenario as written'}. {len(rows)} cases were tried."
    return replace(
        result.with_panels(*panels, candidates=table, cells=cells),
        title=f"Stress: {base.document.title or 'untitled'}",
        description=" ".join([finding, *_not_judged(settings, rows)]),
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )


def _finding(result: Result) -> str:
    if result.passed:
        return "Nothing tried breaks a check. The nearest case"
    if any(check.verdict == "fail" for check in result.checks):
        return "This breaks a check, on new seeds too"
    if undefined := [check.metric for check in result.checks if not np.isfinite(check.value)]:
        return f"No check was shown to break, but {undefined[0]} is undefined here"
    return "This may break a check, but on new seeds it is inconclusive"


def _not_judged(settings: Sequence[Setting], rows: Sequence[Row]) -> Iterator[str]:
    """A sentence for each reason why some cases got no verdict, with where they lie."""
    reasons: dict[str, list[Setting]] = {}
    for setting, row in zip(settings, rows, strict=True):
        names = (name for name, (_, value, _) in row.get("checks", {}).items() if not np.isfinite(value))
        for reason in (
            ["The scenario could not run"] if row["error"] else (f"The metric of {n!r} is undefined" for n in names)
        ):
            reasons.setdefault(reason, []).append(setting)
    for reason, some in reasons.items():
        spans = (f"{path} {_span([setting[path] for setting in some])}" for path in some[0])
        yield f"{reason} in {len(some)} of them, with {', '.join(spans)}."


def _span(values: Sequence[Any]) -> str:
    if all(isinstance(value, int | float) for value in values):
        return f"from {min(values):.4g} to {max(values):.4g}"
    return "one of " + ", ".join(dict.fromkeys(map(str, values)))


def _safety(row: Row) -> float:
    """Below 0 once a check is broken: then the sum of the shortfalls, so that total failure ranks worst.

    A metric that is undefined ranks between the broken cases and the safe ones.
    """
    checks = row.get("checks", {}).values()
    margins = [margin if np.isfinite(value) else _UNDEFINED for _, value, margin in checks] or [np.inf]
    return min(margins) if min(margins) > 0 else sum(margin for margin in margins if margin < 0)


def _numbers(path: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, float) and value > 0:
        yield path, value
    elif isinstance(value, Mapping | list):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _numbers(f"{path}.{key}", inner)


def _accepted(subject: Subject, path: str, value: float) -> Range | list[float]:
    """The widest range about the value that the world accepts."""

    def furthest(factor: float) -> float:
        for power in (1, 0.5, 0.25, 0.1):
            try:
                subject.read({path: value * factor**power})
                return value * factor**power
            except InputError:
                continue
        return value

    low, high = furthest(1 / _FACTOR), furthest(_FACTOR)
    return Range(low=low, high=high, log=True) if low < high else [value]
