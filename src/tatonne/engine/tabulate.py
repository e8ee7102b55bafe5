"""From accumulated arrays to a Result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import ValidationError

from tatonne.core.contracts import Totals
from tatonne.core.errors import InputError, located
from tatonne.core.plan import Plan, members
from tatonne.core.result import KEYS, Result
from tatonne.core.spec import explained
from tatonne.core.users_code import is_users_file, place_of_error, place_of_result
from tatonne.engine.accumulating import Signals, moments
from tatonne.engine.seating import method


class Accumulated(NamedTuple):
    """An accumulator's entries for some seeds of one plan."""

    whole: Signals
    end: Signals
    final: Signals
    series: Signals


def concatenated(shares: Sequence[Accumulated]) -> Accumulated:
    """The entries of several batches of seeds, as one. A batch that kept no series is passed over there."""

    def joined(parts: Sequence[Signals]) -> Signals:
        return {name: np.concatenate([part[name] for part in parts if name in part]) for name in parts[0]}

    return Accumulated._make(map(joined, zip(*shares, strict=True)))


def metrics_of(plan: Plan, accumulated: Accumulated, seeds: int) -> Mapping[str, np.ndarray]:
    """The world's metrics for each seed."""
    ends = accumulate(group.count for group in plan.agents)
    groups = {group.name: slice(end - group.count, end) for group, end in zip(plan.agents, ends, strict=True)}
    totals = Totals(
        plan.steps,
        accumulated.whole,
        min(plan.record.end_steps, plan.steps),
        accumulated.end,
        accumulated.final,
        groups,
    )
    # A share of nothing is NaN, which checks report as inconclusive.
    with np.errstate(divide="ignore", invalid="ignore"):
        metrics = method(plan.world, "summarise")(totals)
    for name, values in metrics.items():
        if name in KEYS or np.shape(values) not in ((seeds,), ()):
            fault = (
                "is taken by another column. Choose another" if name in KEYS else "should have one value for each seed"
            )
            raise InputError(f"{place_of_result(plan.world, 'summarise')}: the metric {name!r} {fault}.")
    return metrics


def tabulate(plan: Plan, accumulated: Accumulated, seconds: Mapping[str, float]) -> Result:
    """The tables `metrics`, `series` and `agent_series`, as the world presents them."""
    seeds = plan.seed + np.arange(plan.seeds)
    tables = {"metrics": pl.DataFrame({"seed": seeds, **metrics_of(plan, accumulated, plan.seeds)})}
    axes = {"seed": seeds[: plan.record.seeds], "step": moments(plan.steps, plan.record)}
    if scalars := {name: values for name, values in accumulated.series.items() if values.ndim == 2}:
        tables["series"] = _tidy(axes, scalars)
    if vectors := {name: values for name, values in accumulated.series.items() if values.ndim == 3}:
        agents = members(plan.agents)[: plan.record.agents]
        padded = {name: _pad(values, len(agents)) for name, values in vectors.items()}
        table = _tidy({**axes, "agent": np.arange(len(agents))}, padded)
        tables["agent_series"] = table.with_columns(agent=pl.Series(agents).gather(table["agent"]))
    return method(plan.world, "present")(Result(tables, seconds=seconds))


def has_own_panels(plan: Plan) -> bool:
    """Whether a user's own code will add panels to series that are recorded."""
    code = getattr(getattr(plan.world, "present", None), "__code__", None)
    return plan.record.points > 0 and code is not None and is_users_file(code.co_filename)


def rehearse(plan: Plan, flows: Mapping[str, Sequence[int]], levels: Mapping[str, Sequence[int]]) -> None:
    """Present made-up numbers for signals of these shapes, so that a wrong panel is refused before the run."""
    plan = replace(plan, seeds=min(plan.seeds, 2))
    draw, times = np.random.default_rng(0), len(moments(plan.steps, plan.record))

    def made_up(shapes: Mapping[str, Sequence[int]], *axes: int, most: int | None = None) -> Signals:
        sizes = {name: [min(length, most or length) for length in size] for name, size in shapes.items()}
        return {name: 1 + draw.random((*axes, *size)) for name, size in sizes.items()}

    recorded = {name: size for name, size in {**flows, **levels}.items() if name in (plan.record.signals or [name])}
    series = made_up(recorded, min(plan.seeds, plan.record.seeds), times, most=plan.record.agents)
    sums = made_up(flows, plan.seeds)
    try:
        result = tabulate(plan, Accumulated(sums, sums, made_up(levels, plan.seeds), series), {})
    except ValidationError as error:
        with located(place_of_error(error)), explained(error.title):
            raise
    except pl.exceptions.ColumnNotFoundError as error:
        raise InputError(f"{place_of_error(error)}: {str(error).splitlines()[0]}") from error
    except Exception:  # the user's code may expect what only real numbers give
        return
    with located(place_of_result(plan.world, "present")):
        if not isinstance(result, Result):
            raise InputError("it should return the Result that it was given, with its panels.")
        result.require_drawable()


def _pad(values: np.ndarray, agents: int) -> np.ndarray:
    return np.pad(values, ((0, 0), (0, 0), (0, agents - values.shape[2])), constant_values=np.nan)


def _tidy(axes: Mapping[str, np.ndarray], signals: Signals) -> pl.DataFrame:
    grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
    return pl.DataFrame({name: values.ravel() for name, values in {**grid, **signals}.items()}).fill_nan(None)
