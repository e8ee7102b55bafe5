"""The report of a day's allocation. It holds totals only, and none so small as to describe one person."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from tatonne.core.panels import Figure, Metric, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.screening.discovery import Split

WINDOW_DAYS = 14
_LEAST_TESTS = 20
_MOST_SHOWN = 25
_MEANINGS = {
    "travellers": Metric(meaning="On today's manifest"),
    "tests": Metric(meaning="Travellers chosen"),
    "unused_tests": Metric(meaning="Budget at sites with too few travellers"),
    "expected_positives": Metric(meaning="Among those chosen, by the policy's own estimates"),
    "expected_at_random": Metric(meaning="Had each site chosen at random, by the same estimates"),
    "types": Metric(meaning="Types arriving today or tested lately"),
    "types_to_watch": Metric(meaning="Types likely to be above the watch level"),
}


def summarise(
    types: pl.DataFrame, sites: pl.DataFrame, at_random: float, splits: Sequence[Split], today: date
) -> Result:
    metrics = types.select(
        travellers=pl.sum("arrivals"),
        tests=pl.sum("to_test"),
        unused_tests=sites["budget"].cast(pl.Float64).sum() - pl.sum("to_test"),
        expected_positives=pl.col("to_test").dot("prevalence"),
        expected_at_random=at_random,
        types=pl.len(),
        types_to_watch=(pl.col("advice") == "watch").sum(),
    )
    shown = types.filter(pl.col("tests") >= _LEAST_TESTS).drop("arrivals", "to_test", "positives", "pending")
    shown = shown.head(_MOST_SHOWN)
    shares = ("prevalence", "low", "high")
    listed = shown.with_columns((pl.col(shares) * 100).round(3)).rename({name: f"{name} (%)" for name in shares})
    found = "; ".join(f"{split.trait} {split.value} in {split.country or 'every country'}" for split in splits)
    panels: tuple[Panel, ...] = (
        Text(title="Types found", note=f"{found}." if splits else "No region, age or gender stands out."),
        *([_intervals(shown)] if len(shown) else []),
        Table(
            title="Types",
            note=f"The highest of those with {_LEAST_TESTS} results or more in {WINDOW_DAYS} days. types.csv has all.",
            table="types",
            wide=True,
        ),
        Table(title="Sites", table="sites", wide=True),
    )
    tables = {"metrics": metrics, "types": listed, "sites": sites}
    return Result(tables, title=f"Tests for {today}", panels=panels, meanings=_MEANINGS)


def _intervals(types: pl.DataFrame) -> Figure:
    mean = types["prevalence"]
    bars = {"array": (types["high"] - mean).to_list(), "arrayminus": (mean - types["low"]).to_list()}
    return Figure(
        title="The highest prevalences, with 90% intervals",
        traces=(
            {"type": "scatter", "mode": "markers", "x": types["type"].to_list(), "y": mean.to_list(), "error_y": bars},
        ),
        layout={
            "xaxis": {"type": "category", "title": {"text": "type of traveller"}},
            "yaxis": {"title": {"text": "prevalence"}, "tickformat": ".1%", "rangemode": "tozero"},
            "showlegend": False,
        },
        wide=True,
    )
