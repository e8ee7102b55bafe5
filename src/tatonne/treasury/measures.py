"""The treasury's metrics, and the panels of one run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl
from jaxtyping import Array

from tatonne.core.errors import InputError
from tatonne.core.panels import Lines, Metric, Panel
from tatonne.core.result import Result
from tatonne.treasury.fans import fan_panel, fan_table

_Values = TypeVar("_Values", Array, np.ndarray)
MEANINGS = {
    "cost": Metric(meaning="Weighted squares of the price's misses and of effort, over the whole run."),
    "price_error": Metric(meaning="Root mean square of the price's distance from its target.", unit="fraction"),
    "exhausted": Metric(meaning="Paths on which a reserve ran out.", unit="fraction", yes_or_no=True),
    "runway": Metric(meaning="Steps completed before a reserve ran out, or all of them.", unit="steps"),
    "value": Metric(meaning="Both reserves at the end, at the closing price.", unit="dollars"),
    "price_end": Metric(meaning="The closing price.", unit="dollars"),
    "premium_paid": Metric(meaning="Paid to sellers above the market price.", unit="dollars"),
    "dollars_drawn": Metric(meaning="The deepest fall of the dollar reserve below its start.", unit="dollars"),
    "tokens_drawn": Metric(meaning="The deepest fall of the token reserve below its start.", unit="tokens"),
}
_FANS = {"price": "price (dollars)", "dollars": "dollar reserve", "tokens": "token reserve"}


def metrics(sums: Mapping[str, _Values], final: Mapping[str, _Values], steps: int) -> dict[str, _Values]:
    """A run's metrics, from its summed flows and its last levels."""
    derived = {
        "price_error": (sums["squared_error"] / steps) ** 0.5,
        "value": final["dollars"] + final["tokens"] * final["price"],
        "price_end": final["price"],
    }
    return {name: {**sums, **final, **derived}[name] for name in MEANINGS}


def require_finite(costs: np.ndarray) -> None:
    """Refuse a run in which a plan failed or the numbers overflowed."""
    if failed := np.count_nonzero(~np.isfinite(costs)):
        raise InputError(
            f"on {failed:,} of {costs.size:,} paths the controller found no feasible plan, or the numbers overflowed. "
            "Relax the limits, such as least_price, or lower the growth or the shocks."
        )


def fans(series: pl.DataFrame, prefix: str = "") -> tuple[list[Panel], pl.DataFrame]:
    """Fan charts of the price and both reserves, and their percentiles in one table."""
    steps = series["step"].unique().sort().to_numpy()
    tables = {
        name: fan_table(steps, series[name].to_numpy().reshape(-1, len(steps))).with_columns(of=pl.lit(name))
        for name in _FANS
        if name in series.columns
    }
    if "price" in tables and "target" in series.columns:
        tables["price"] = tables["price"].with_columns(series["target"].head(len(steps)))
    panels: list[Panel] = [fan_panel(f"{prefix}{_FANS[name]}", table, _FANS[name]) for name, table in tables.items()]
    return panels, pl.concat(tables.values(), how="diagonal") if tables else pl.DataFrame()


def exhaustion(runways: np.ndarray, steps: np.ndarray) -> pl.DataFrame:
    """The share of all paths that have run out by each step."""
    return pl.DataFrame({"step": steps, "exhausted": np.searchsorted(np.sort(runways), steps) / len(runways)})


def exhaustion_panel(by: str | None = None) -> Lines:
    """The chart of the table that `exhaustion` makes."""
    return Lines(
        title="Odds that a reserve has run out",
        table="exhaustion",
        x="step",
        y={"exhausted": "exhausted"},
        by=by,
        x_label="step",
        y_label="share of paths",
        percent=True,
    )


def stacked(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Each controller's table in one, under its name."""
    return pl.concat(table.select(pl.lit(name).alias("controller"), pl.all()) for name, table in tables.items())


def present(result: Result) -> Result:
    """Add the meanings and the charts of one controller's run."""
    result = replace(result, meanings=MEANINGS)
    if (series := result.tables.get("series")) is None:
        return result
    panels, table = fans(series)
    odds = exhaustion(result.samples("runway"), series["step"].unique().sort().to_numpy())
    return result.with_panels(*panels, exhaustion_panel(), fans=table, exhaustion=odds)
