"""The report of a day's allocation. It holds totals only, and none so small as to describe one person."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from tatonne.core.numbers import FRACTION, counted, spoken
from tatonne.core.panels import Figure, Metric, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.screening.beliefs import Watch
from tatonne.screening.discovery import Split

WINDOW_DAYS = 14
_LEAST_TESTS = 20
_MOST_SHOWN = 25
_MOST_NAMED = 5
_MEANINGS = {
    "travellers": Metric(label="travellers", meaning="Travellers on today's manifest."),
    "tests": Metric(label="tests to do", meaning="Travellers chosen for a test."),
    "unused_tests": Metric(
        label="tests left over", meaning="The budget that is left at sites with too few travellers."
    ),
    "expected_positives": Metric(
        label="expected positives",
        meaning="Positives among those chosen, by the policy's own estimates.",
        better="higher",
    ),
    "expected_at_random": Metric(
        label="expected positives at random", meaning="Positives if each site chose at random, by the same estimates."
    ),
    "types": Metric(label="types of traveller", meaning="Types that arrive today or were tested lately."),
    "types_to_watch": Metric(
        label="types to watch", meaning="Types whose prevalence is likely to be above the watch level."
    ),
}


def _answer(totals: Mapping[str, float], shown: pl.DataFrame, watch: Watch) -> str:
    """It names only types that the report shows, since a smaller one could point to a person."""
    words = (
        f"Test {totals['tests']:,} of today's {counted(int(totals['travellers']), 'traveller')}. "
        f"Expect {spoken(totals['expected_positives'])} positives among them, against "
        f"{spoken(totals['expected_at_random'])} if each site chose at random. "
    )
    level, watched = spoken(watch.above, FRACTION), int(totals["types_to_watch"])
    if not watched:
        return words + f"No type of traveller needs watching for a prevalence above {level}."
    names = shown.filter(advice="watch")["type"].head(_MOST_NAMED)
    among = "" if names.is_empty() else f"{':' if len(names) == watched else ', including'} {'; '.join(names)}"
    return words + f"Watch {counted(watched, 'type')} of traveller whose prevalence is probably above {level}{among}."


def summarise(
    types: pl.DataFrame, sites: pl.DataFrame, at_random: float, splits: Sequence[Split], today: date, watch: Watch
) -> Result:
    """The report of a day's types and sites. `at_random` is the positives that random testing would expect."""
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
    listed = listed.rename({"tests": f"results in {WINDOW_DAYS} days"})
    found = "; ".join(f"{split.trait} {split.value} in {split.country or 'every country'}" for split in splits)
    parts = f"These parts stand out: {found}." if splits else "No region, age or gender stands out."
    panels: tuple[Panel, ...] = (
        Text(
            title="Types of traveller",
            note=f"A type is a country, or a part of one that tests positive more often. {parts}",
        ),
        *([_intervals(shown)] if len(shown) else []),
        Table(
            title="Types",
            note=f"These have the highest prevalence, of the types with {_LEAST_TESTS} or more results in "
            f"{WINDOW_DAYS} days. Low and high are the ends of a 90% interval. The file types.csv has all types.",
            table="types",
            wide=True,
        ),
        Table(title="Sites", table="sites", wide=True),
    )
    tables = {"metrics": metrics, "types": listed, "sites": sites}
    result = Result(tables, title=f"Tests for {today}", panels=panels, meanings=_MEANINGS)
    return result.answered(_answer(metrics.row(0, named=True), shown, watch))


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
