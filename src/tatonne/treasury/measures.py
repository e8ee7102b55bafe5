"""The treasury's metrics, and the panels of one run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from jaxtyping import Array

from tatonne.core.errors import InputError
from tatonne.core.numbers import capitalised, counted, spoken
from tatonne.core.panels import Lines, Metric, Panel
from tatonne.core.result import Result
from tatonne.treasury.fans import fan_panel, fan_table

_Values = TypeVar("_Values", Array, np.ndarray)

_SCALES = {"ones": 1, "thousands": 1e3, "millions": 1e6, "billions": 1e9}


class Wording(NamedTuple):
    """What a treasury's numbers are counted in."""

    scale: str
    """Of its sums of money and its tokens: "ones", "thousands", "millions" or "billions". Prices are not scaled."""
    step: str
    """Such as "month"."""

    @property
    def dollars(self) -> str:
        """Such as "million dollars"."""
        return self._scaled("dollars")

    @property
    def tokens(self) -> str:
        """Such as "million tokens"."""
        return self._scaled("tokens")

    def _scaled(self, unit: str) -> str:
        return unit if self.scale == "ones" else f"{self.scale.removesuffix('s')} {unit}"

    def span(self, steps: int) -> str:
        """Such as "36 months"."""
        return counted(steps, self.step)

    def money(self, value: float) -> str:
        """Such as "27.5 million dollars"."""
        return spoken(value * _SCALES[self.scale], Metric(meaning="", unit="dollars"))

    def amount(self, value: float) -> str:
        """Such as "40 million tokens"."""
        return spoken(value * _SCALES[self.scale], Metric(meaning="", unit="tokens"))


_NAMES = (
    *("cost", "price_error", "exhausted", "runway", "value", "price_end"),
    *("premium_paid", "dollars_drawn", "tokens_drawn"),
)


def meanings(wording: Wording, steps: int) -> dict[str, Metric]:
    """The metrics of one controller's run, in the treasury's own units."""
    dollars, tokens = wording.dollars, wording.tokens
    return {
        "cost": Metric(
            label="cost of misses and effort",
            meaning="Weighted squares of the price's misses and of effort, over the whole run. It is not money.",
            better="lower",
        ),
        "price_error": Metric(
            label="typical miss of the target price",
            meaning="Root mean square of the price's distance from its target.",
            unit="fraction",
            better="lower",
        ),
        "exhausted": Metric(
            label=f"odds of running out within {wording.span(steps)}",
            meaning="The share of paths on which a reserve ran out.",
            unit="fraction",
            yes_or_no=True,
            better="lower",
        ),
        "runway": Metric(
            label="runway",
            meaning="The time before a reserve ran out, or else the whole run.",
            unit=f"{wording.step}s",
            better="higher",
        ),
        "value": Metric(
            label="closing reserves",
            meaning="Both reserves at the end, at the closing price.",
            unit=dollars,
            better="higher",
        ),
        "steps": Metric(label="horizon", meaning="The length of the run.", unit=f"{wording.step}s"),
        "price_end": Metric(label="closing price", meaning="The token's price after the last step.", unit="dollars"),
        "premium_paid": Metric(label="premiums paid", meaning="Paid to sellers above the market price.", unit=dollars),
        "dollars_drawn": Metric(
            label="dollars drawn", meaning="The deepest fall of the dollar reserve below its start.", unit=dollars
        ),
        "tokens_drawn": Metric(
            label="tokens drawn", meaning="The deepest fall of the token reserve below its start.", unit=tokens
        ),
    }


def by_controller(known: Mapping[str, Metric], controllers: Iterable[str]) -> dict[str, Metric]:
    """Each meaning once for each controller, under the metric's name followed by the controller's."""
    return {
        f"{metric}_{name}": meaning.replace(label=f"{meaning.label} under {name}")
        for name in controllers
        for metric, meaning in known.items()
    }


def metrics(sums: Mapping[str, _Values], final: Mapping[str, _Values], steps: int) -> dict[str, _Values]:
    """A run's metrics, from its summed flows and its last levels."""
    derived = {
        "price_error": (sums["squared_error"] / steps) ** 0.5,
        "value": final["dollars"] + final["tokens"] * final["price"],
        "price_end": final["price"],
    }
    return {name: {**sums, **final, **derived}[name] for name in _NAMES}


def require_finite(costs: np.ndarray) -> None:
    """Refuse a run in which a plan failed or the numbers overflowed."""
    if failed := np.count_nonzero(~np.isfinite(costs)):
        raise InputError(
            f"on {failed:,} of {costs.size:,} paths the controller found no feasible plan, or the numbers overflowed. "
            "Relax the limits, such as least_price, or lower the growth or the shocks."
        )


def fans(series: pl.DataFrame, wording: Wording, prefix: str = "") -> tuple[list[Panel], pl.DataFrame]:
    """Fan charts of the price and both reserves, and their percentiles in one table."""
    steps = series["step"].unique().sort().to_numpy()
    charts = {
        "price": ("price", "dollars"),
        "dollars": ("dollar reserve", wording.dollars),
        "tokens": ("token reserve", wording.tokens),
    }
    tables = {
        name: fan_table(steps, series[name].to_numpy().reshape(-1, len(steps))).with_columns(of=pl.lit(name))
        for name in charts
        if name in series.columns
    }
    if "price" in tables and "target" in series.columns:
        tables["price"] = tables["price"].with_columns(series["target"].head(len(steps)))
    panels: list[Panel] = [
        fan_panel(capitalised(prefix + title), tables[name], f"{title} ({unit})", wording.step)
        for name, (title, unit) in charts.items()
        if name in tables
    ]
    return panels, pl.concat(tables.values(), how="diagonal") if tables else pl.DataFrame()


def exhaustion(runways: np.ndarray, steps: np.ndarray) -> pl.DataFrame:
    """The share of all paths that have run out by each step."""
    return pl.DataFrame({"step": steps, "exhausted": np.searchsorted(np.sort(runways), steps) / len(runways)})


def exhaustion_panel(wording: Wording, by: str | None = None) -> Lines:
    """The chart of the table that `exhaustion` makes."""
    return Lines(
        title="Odds that a reserve has run out",
        table="exhaustion",
        x="step",
        y={"exhausted": "exhausted"},
        by=by,
        x_label=wording.step,
        y_label="share of paths",
        percent=True,
    )


def stacked(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Each controller's table in one, under its name."""
    return pl.concat(table.select(pl.lit(name).alias("controller"), pl.all()) for name, table in tables.items())


def present(result: Result, wording: Wording, steps: int) -> Result:
    """Add the meanings and the charts of one controller's run."""
    result = replace(result, meanings=meanings(wording, steps))
    if (series := result.tables.get("series")) is None:
        return result
    panels, table = fans(series, wording)
    odds = exhaustion(result.samples("runway"), series["step"].unique().sort().to_numpy())
    return result.with_panels(*panels, exhaustion_panel(wording), fans=table, exhaustion=odds)
