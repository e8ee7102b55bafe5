"""The signals that a scenario gives at a place in the unit cube of the fields' ranges."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.core.plan import Experiment, Plan, Record
from tatonne.core.result import KEYS, Result
from tatonne.scenario.running import run_plans
from tatonne.study.calibration.gradients import Differentiable, describes
from tatonne.study.calibration.observations import Observations
from tatonne.study.evaluating import Subject
from tatonne.study.ranges import Range

Paths = np.ndarray
"""By seed, observed row and signal. NaN where a run failed."""
_MOST_ROWS_AT_ONCE = 2_000_000
_MOST_REMEMBERED, _MOST_BYTES_REMEMBERED = 64, 100_000_000


def signals_of(plan: Plan) -> list[str]:
    """The names of all that a plan records. Only a compiled one tells without running for a step."""
    if (names := describes(plan)) is not None:
        return names
    brief = plan if isinstance(plan.world, Experiment) else replace(plan, steps=1, record=Record())
    (result,) = run_plans([replace(brief, seeds=1, drawn=())])
    if not (names := [name for table in _series(result) for name in table.columns if name not in KEYS]):
        raise InputError("this world records no series by step, so there is nothing to match.")
    return names


def _series(result: Result) -> list[pl.DataFrame]:
    tables = (result.tables.get(name) for name in ("series", "agent_series"))
    return [table for table in tables if table is not None and "step" in table.columns]


class Simulator:
    """Runs settings, and counts the different ones. One that fails gives NaN, and spoils no other."""

    def __init__(
        self, subject: Subject, axes: Mapping[str, Range], observed: Observations, workers: int | None
    ) -> None:
        self.axes, self.observed = axes, observed
        self.tried: set[tuple[float, ...]] = set()
        self.failures: dict[tuple[float, ...], str] = {}
        """The cause, by setting."""
        self.differentiable: Differentiable | None = None
        self._subject, self._workers = subject, workers
        self._remembered: dict[tuple[tuple[float, ...], range], Paths] = {}

    def setting(self, place: np.ndarray) -> dict[str, float]:
        return {path: axis.exactly_at(x) for (path, axis), x in zip(self.axes.items(), place.tolist(), strict=True)}

    def plan(self, place: np.ndarray, seeds: range = range(1)) -> Plan:
        steps = int(self.observed.steps[-1])
        changes = {"seed": seeds.start, "seeds": len(seeds), "steps": steps}
        plan = self._subject.read({**self.setting(place), **changes}).cases[0].plan
        agents = max(sum(group.count for group in plan.agents), 1)
        return replace(plan, record=Record(points=steps, seeds=len(seeds), agents=agents))

    def compile(self, place: np.ndarray, seeds: range) -> None:
        """Use the rollout directly from now on, if it gives what the engine gave at this place."""
        (expected,) = self.paths([place], seeds)
        with suppress(Exception):  # whatever stops JAX, the engine can still run the world
            found = Differentiable(self.plan(place), self.observed)
            if np.allclose(found.paths(self.plan(place), seeds), expected, rtol=1e-4, atol=1e-6, equal_nan=True):
                self.differentiable = found

    def paths(self, places: Sequence[np.ndarray], seeds: range) -> list[Paths]:
        keys = [(tuple(self.setting(place).values()), seeds) for place in places]
        found = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = {key: place for key, place in zip(keys, places, strict=True) if key not in found}
        self.tried |= {values for values, _ in new}
        found |= dict(zip(new, self._run(list(new.values()), seeds), strict=True))
        latest = [*self._remembered.items(), *found.items()][::-1][:_MOST_REMEMBERED]
        fit_in = np.cumsum([paths.nbytes for _, paths in latest]) <= _MOST_BYTES_REMEMBERED
        self._remembered = dict(latest[: fit_in.sum()][::-1])
        return [found[key] for key in keys]

    def slopes(self, place: np.ndarray, seeds: range) -> np.ndarray | None:
        """The paths' derivatives along each field, on a new first axis; None if JAX cannot give them all."""
        if self.differentiable is None or any(axis.whole for axis in self.axes.values()):
            return None
        with suppress(Exception):
            slopes = self.differentiable.slopes(self.plan, place, seeds)
            return slopes if all(slope[np.isfinite(slope)].any() for slope in slopes) else None
        return None

    def fail(self, place: np.ndarray, cause: str) -> None:
        self.failures.setdefault(tuple(self.setting(place).values()), cause)

    def _run(self, places: Sequence[np.ndarray], seeds: range) -> list[Paths]:
        if not places:
            return []
        at_once = max(_MOST_ROWS_AT_ONCE // int(self.observed.steps[-1]), 1)
        if len(places) > 1 and (self.differentiable or len(places) * len(seeds) > at_once):
            return [paths for place in places for paths in self._run([place], seeds)]
        if len(seeds) > at_once:
            return [np.concatenate([self._run(places, part)[0] for part in (seeds[:at_once], seeds[at_once:])])]
        try:
            plans = [self.plan(place, seeds) for place in places]
            if self.differentiable and self.differentiable.suits(plans[0]):
                return [self.differentiable.paths(plans[0], seeds)]
            with np.errstate(all="ignore"):
                return [self._paths_in(result, seeds) for result in run_plans(plans, self._workers)]
        except Exception as error:
            if len(places) > 1:
                return [paths for place in places for paths in self._run([place], seeds)]
            self.fail(places[0], str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")
            return [np.full((len(seeds), *self.observed.values.shape), np.nan)]

    def _paths_in(self, result: Result, seeds: range) -> Paths:
        """A signal with a value for each agent counts by its mean."""
        grid = pl.DataFrame({"seed": seeds}).join(
            pl.DataFrame({"step": self.observed.steps}), how="cross", maintain_order="left_right"
        )
        for table in _series(result):
            keys = [key for key in ("seed", "step") if key in table.columns]
            names = [name for name in self.observed.signals if name in table.columns and name not in grid.columns]
            means = table.group_by(pl.col(keys).cast(pl.Int64)).agg(pl.col(names).cast(pl.Float64).mean())
            grid = grid.join(means, on=keys, how="left", maintain_order="left")
        return grid.select(self.observed.signals).to_numpy().reshape(len(seeds), *self.observed.values.shape)
