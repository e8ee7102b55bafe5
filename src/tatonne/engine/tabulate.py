"""From accumulated arrays to a Result."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.core.contracts import Totals
from tatonne.core.plan import Plan, members
from tatonne.core.result import Result
from tatonne.engine.ledger import Signals, moments
from tatonne.engine.seating import method


class Books(NamedTuple):
    """A ledger's entries for some seeds of one plan."""

    whole: Signals
    end: Signals
    final: Signals
    series: Signals


def metrics_of(plan: Plan, books: Books) -> Mapping[str, np.ndarray]:
    """The world's metrics for each seed."""
    ends = accumulate(group.count for group in plan.agents)
    groups = {group.name: slice(end - group.count, end) for group, end in zip(plan.agents, ends, strict=True)}
    totals = Totals(plan.steps, books.whole, min(plan.record.end_steps, plan.steps), books.end, books.final, groups)
    # A share of nothing is NaN, which checks report as inconclusive.
    with np.errstate(divide="ignore", invalid="ignore"):
        return method(plan.world, "summarise")(totals)


def tabulate(plan: Plan, books: Books, seconds: Mapping[str, float]) -> Result:
    """The tables `metrics`, `series` and `agent_series`, as the world presents them."""
    seeds = plan.seed + np.arange(plan.seeds)
    tables = {"metrics": pl.DataFrame({"seed": seeds, **metrics_of(plan, books)})}
    axes = {"seed": seeds[: plan.record.seeds], "step": moments(plan.steps, plan.record)}
    if scalars := {name: values for name, values in books.series.items() if values.ndim == 2}:
        tables["series"] = _tidy(axes, scalars)
    if vectors := {name: values for name, values in books.series.items() if values.ndim == 3}:
        agents = members(plan.agents)[: plan.record.agents]
        padded = {name: _pad(values, len(agents)) for name, values in vectors.items()}
        table = _tidy({**axes, "agent": np.arange(len(agents))}, padded)
        tables["agent_series"] = table.with_columns(agent=pl.Series(agents).gather(table["agent"]))
    return method(plan.world, "present")(Result(tables, seconds=seconds))


def _pad(values: np.ndarray, agents: int) -> np.ndarray:
    return np.pad(values, ((0, 0), (0, 0), (0, agents - values.shape[2])), constant_values=np.nan)


def _tidy(axes: Mapping[str, np.ndarray], signals: Signals) -> pl.DataFrame:
    grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True))
    return pl.DataFrame({name: values.ravel() for name, values in {**grid, **signals}.items()}).fill_nan(None)
