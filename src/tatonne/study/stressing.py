"""Stress: searching a world's conditions for a case that breaks one of the scenario's checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.numbers import listed
from tatonne.core.result import Result
from tatonne.scenario.running import run_scenario
from tatonne.study.deciding import setting_in_words
from tatonne.study.evaluating import Subject, batch_size, check_axes, evaluate, prepare
from tatonne.study.mapping import maps
from tatonne.study.ranges import Range, Setting, axes_of
from tatonne.study.rows import Row
from tatonne.study.searching import fresh_seeds, search
from tatonne.study.tabulating import table_of
from tatonne.study.workers import runner

_FACTOR = 100  # by which a condition may grow or shrink, unless ranges are given
_CANDIDATES = 128
_AS_BAD = 0.05  # the share by which a simpler case may be safer than the worst, and still stand for it
_UNDEFINED = -1e-12  # the safety of an undefined metric: broken, but less than any that has a value


def stress(
    scenario: object,
    vary: Mapping[str, object] | None = None,
    *,
    agents: Sequence[object] | None = None,
    candidates: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Result:
    """Search a world's conditions for the case that breaks the scenario's checks worst.

    Args:
        scenario: A bundled scenario's name, a TOML file, a scenario as a dict, or a world built in Python.
        vary: The fields to search, as for `design`. By default, each of the world's conditions that is a number above 0
            ranges a hundredfold either way.
        agents: Agents or `Group`s, in place of the scenario's own.
        candidates: How many cases to try. By default, 128.
        steps: The length of each run.
        seeds: How many runs to make of each setting.
        seed: The first run's seed.
        set: Changes to fields, by path, that hold at every setting.
        workers: How many cores to use. By default, all.
        cluster: A Dask scheduler's address, in place of this machine's cores.

    Returns:
        The worst case that was found, run on new seeds. Its `scenario` is that case, and it has `passed` only if no
        check broke.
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
        settings, rows = search(run, axes, _safety, candidates or _CANDIDATES, batch_size(base))
    worst, safety = settings[0], _safety(rows[0])
    for path in axes:  # put back whatever the failure does not need
        simpler = {key: value for key, value in worst.items() if key != path}
        if _safety(evaluate(subject, [simpler])[0]) <= safety + _AS_BAD * abs(safety):
            worst = simpler

    broken = subject.read(worst | fresh_seeds(base) | {"record.points": base.document.record.points})
    result, table = run_scenario(broken, workers), table_of(settings, rows)
    drawn = maps(table, axes, {}, flaws=[check.name for check in base.document.checks if check.flaw])
    finding = _finding(result, setting_in_words(worst) or "the scenario as written")
    return replace(
        result.with_panels(*drawn.panels, candidates=table, **drawn.tables),
        title=f"Stress: {base.document.title or 'untitled'}",
        answer=" ".join([finding, f"{len(rows)} cases were tried.", *_not_judged(settings, rows)]),
        description=f"The checks and charts are those of the worst case, on new seeds. In it: {result.answer}",
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )


def _finding(result: Result, case: str) -> str:
    if result.passed:
        return f"Nothing that was tried breaks a check. The nearest case is {case}."
    if broken := [f"“{check.name}”" for check in result.checks if check.verdict == "fail"]:
        return f"{listed(broken)} can be broken, on new seeds too, by {case}."
    if undefined := [check.metric for check in result.checks if not np.isfinite(check.value)]:
        return f"No check was shown to break, but {undefined[0]} is undefined here: {case}."
    return f"This may break a check, but on new seeds it is inconclusive: {case}."


def _not_judged(settings: Sequence[Setting], rows: Sequence[Row]) -> Iterator[str]:
    """A sentence for each reason why some cases got no verdict, with where they lie."""
    reasons: dict[str, list[Setting]] = {}
    for setting, row in zip(settings, rows, strict=True):
        if row.error:
            reasons.setdefault("The scenario could not run", []).append(setting)
        for name, check in row.checks.items():
            if not np.isfinite(check.value):
                reasons.setdefault(f"The metric of {name!r} is undefined", []).append(setting)
    for reason, some in reasons.items():
        spans = (f"{path} {_span([setting[path] for setting in some])}" for path in some[0])
        yield f"{reason} in {len(some)} of them, with {', '.join(spans)}."


def _span(values: Sequence[object]) -> str:
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) == len(values):
        return f"from {min(numbers):.4g} to {max(numbers):.4g}"
    return "one of " + ", ".join(dict.fromkeys(map(str, values)))


def _safety(row: Row) -> float:
    """Below 0 once a check is broken: then the sum of the shortfalls, so that total failure ranks worst.

    A metric that is undefined ranks between the broken cases and the safe ones.
    """
    margins = [check.margin if np.isfinite(check.value) else _UNDEFINED for check in row.checks.values()] or [np.inf]
    return min(margins) if min(margins) > 0 else sum(margin for margin in margins if margin < 0)


def _numbers(path: str, value: object) -> Iterator[tuple[str, float]]:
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
