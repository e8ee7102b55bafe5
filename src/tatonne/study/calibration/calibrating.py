"""`calibrate`: checking what was asked, fitting it, and reporting the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from time import perf_counter
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tatonne.core.errors import InputError, located
from tatonne.core.result import Result
from tatonne.core.spec import Spec, explained
from tatonne.scenario.reading import Scenario
from tatonne.scenario.running import validate
from tatonne.study.calibration.fitting import fit
from tatonne.study.calibration.observations import Observations, read_observations
from tatonne.study.calibration.presenting import present
from tatonne.study.calibration.simulating import Simulator, signals_of
from tatonne.study.evaluating import Subject, check_axes, prepare
from tatonne.study.ranges import Axes, Range, axes_of
from tatonne.tables.cells import DecimalMark
from tatonne.tables.reading import located_in
from tatonne.tables.sources import Source

_SEEDS = 32
_MOST_FIELDS = 50
_INSIDE = 0.02
"""A start is kept this far from the ends of a range, where a noise of 0 would hide that the world is random."""


class _Options(Spec):
    holdout: Annotated[float, Field(ge=0, le=0.9)]
    starts: Annotated[int, Field(ge=1, le=1000)]
    seeds: Annotated[int, Field(ge=4, le=10_000)]


def calibrate(
    scenario: object,
    data: Source,
    vary: Mapping[str, object] | None = None,
    *,
    agents: Sequence[object] | None = None,
    signals: Sequence[str] | Mapping[str, str | None] = (),
    holdout: float = 0.2,
    starts: int = 4,
    gradients: bool = True,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    decimal: DecimalMark | None = None,
    workers: int | None = None,
) -> Result:
    """Fit a scenario's fields to observed series.

    Args:
        scenario: A bundled scenario's name, a TOML file, a scenario as a dict, or a world built in Python.
        data: A table or a Polars frame, with `step`, counted from 1, and a column for each signal to match.
        vary: Each path's `(low, high)`, or `{"low", "high", "log", "whole"}`. By default, the `[vary]` table.
        agents: Agents or `Group`s, in place of the scenario's own.
        signals: Those to match, perhaps each with its column's header. By default, every column.
        holdout: The share of the rows, from the end, that the fit does not see.
        starts: How many searches to make from the best points of the ranges, unless the first matches exactly.
        gradients: Whether to use them where the world gives true ones.
        seeds: For each setting of a random world. By default 32.
        seed: The first run's seed.
        set: Changes to fields, by path, that hold at every setting.
        decimal: "point" or "comma", if the table's numbers leave it unclear.
        workers: How many cores to use. By default, all.

    Returns:
        A metric for each path, with its interval. `result.scenario` is the fitted scenario, and a later run takes
        `result.tables["draws"]` as its `draws`.
    """
    began = perf_counter()
    with explained():
        options = _Options(holdout=holdout, starts=starts, seeds=_SEEDS if seeds is None else seeds)
    subject, base = prepare(scenario, agents, {"seed": seed, **(set or {})})
    subject = Subject(subject.written, {k: v for k, v in subject.changes.items() if k != "record.points"})
    with located(base.source):
        _require_one_case(base)
        validate(base)
    axes = _ranges(axes_of(vary or base.document.vary, pairs_are_ranges=True))
    check_axes(subject, axes)
    with located(base.source):
        _require_fractions(subject, axes)
        known = signals_of(base.cases[0].plan)
    wanted = dict(signals) if isinstance(signals, Mapping) else dict.fromkeys(_as_list(signals))
    observed = read_observations(data, known, wanted, decimal)
    with located_in(data):
        fitted = _without_holdout(observed, options.holdout, len(axes))

    simulator = Simulator(subject, axes, observed, workers)
    first = base.document.seed
    with located(base.source):
        found = fit(simulator, fitted, _start(base, axes), range(first, first + options.seeds), starts, gradients)
    result = present(found)
    return replace(
        result,
        title=f"Calibration: {base.document.title or 'untitled'}",
        scenario=subject.read(simulator.setting(found.point[: len(axes)])).resolved(),
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )


def _as_list(signals: Sequence[str]) -> Sequence[str]:
    return [signals] if isinstance(signals, str) else signals


def _require_one_case(base: Scenario) -> None:
    if base.document.compare:
        is_own = "subset" in base.document.compare and hasattr(base.cases[0].plan.world, "subset")
        remedy = "Choose one with --set world.subset=0" if is_own else "Remove the [compare] tables"
        raise InputError(f"calibrate needs one case. {remedy}.")


def _ranges(axes: Axes) -> dict[str, Range]:
    for path, axis in axes.items():
        if not isinstance(axis, Range):
            raise InputError(f"vary.{path}: a fit needs a range, not a list of values. Write {path}=LOW:HIGH.")
    if len(axes) > _MOST_FIELDS:
        raise InputError(f"{len(axes)} fields is over the limit of {_MOST_FIELDS}.")
    return {path: axis for path, axis in axes.items() if isinstance(axis, Range)}


def _require_fractions(subject: Subject, axes: Mapping[str, Range]) -> None:
    """A range's ends and middle may be whole numbers by luck."""
    for path, axis in axes.items():
        try:
            subject.read({path: axis.exactly_at(float(np.exp(-1)))})
        except InputError as error:
            if "integer" in str(error):
                raise InputError(f"{path} takes whole numbers. Write its range as LOW:HIGH:whole.") from error


def _without_holdout(observed: Observations, holdout: float, fields: int) -> Observations:
    fitted = observed.head(ceil(round((1 - holdout) * len(observed.steps), 6)))
    counts = (~np.isnan(fitted.values)).sum(axis=0)
    if not counts.all():
        raise InputError(f"{observed.signals[counts.argmin()]!r} has values only in the rows that are held out.")
    if counts.sum() <= fields + 1:
        raise InputError(f"{counts.sum()} values are too few to fit {fields} fields to. Add rows, or hold out fewer.")
    return fitted


def _start(base: Scenario, axes: Mapping[str, Range]) -> np.ndarray:
    """Each field's value as written, if that is within its range; otherwise the middle."""
    places = []
    for path, axis in axes.items():
        value: Any = base.resolved()
        for key in path.split("."):
            if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        is_within = isinstance(value, int | float) and axis.low < value < axis.high
        places.append(axis.place_of(value) if is_within else 0.5)
    return np.clip(places, _INSIDE, 1 - _INSIDE)
