"""Which of a study's fields decide a verdict or a metric, and where a check holds, in words."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import polars as pl

from tatonne.core.numbers import FRACTION, capitalised, counted, listed, spoken
from tatonne.core.panels import Metric, name_in_words

_MOST_VALUES = 40
"""A numeric field with more, as random draws have, is cut into bins."""
_MOST_BINS, _SETTINGS_TO_A_BIN = 12, 4
_MOST_PAIRED = 8  # fields, among which the best pair is looked for
_MOST_NAMED = 4  # values in a sentence
_MATTERS = 0.1
"""The share of the variance that a field must explain alone to be named as the one that matters most."""


def binned(table: pl.DataFrame, paths: Sequence[str]) -> pl.DataFrame:
    """The table with each scattered field's values replaced by the median of their bin."""
    bins = min(max(len(table) // _SETTINGS_TO_A_BIN, 2), _MOST_BINS)
    for path in paths:
        is_drawn = table[path].n_unique() > _MOST_VALUES or table[path].n_unique() == len(table) > _MOST_BINS
        if table[path].dtype.is_numeric() and is_drawn and len(paths) > 1:
            own_bin = (pl.col(path).rank("ordinal") - 1) * bins // pl.len()
            table = table.with_columns(pl.col(path).median().over(own_bin))
    return table


def explained_share(table: pl.DataFrame, paths: Sequence[str], column: str) -> float:
    """The share of a column's variance that some fields explain together.

    It is the adjusted R² of their cells' means, so a field gains nothing merely by having many values.
    """
    value = pl.col(column)
    rows = table.filter(value.is_finite())
    if not (variance := rows.select(value.var()).item()):
        return 0.0
    squared_errors = rows.select(((value - value.mean().over(paths)) ** 2).sum()).item()
    freedom = len(rows) - rows.n_unique(paths)
    return max(1 - squared_errors / freedom / variance, 0.0) if freedom else 0.0


def by_influence(table: pl.DataFrame, paths: Sequence[str], column: str) -> list[str]:
    """The fields, with the one that alone explains most of a column first."""
    return sorted(paths, key=lambda path: -explained_share(table, [path], column))


def deciding_pair(table: pl.DataFrame, paths: Sequence[str], column: str) -> Sequence[str]:
    """The two fields that together explain most of a column. Either alone may explain nothing."""
    if len(paths) <= 2:
        return paths
    pairs = combinations(by_influence(table, paths, column)[:_MOST_PAIRED], 2)
    # Pairs that differ only by rounding are tied, and the first of those has the field that matters most.
    return max(pairs, key=lambda pair: round(explained_share(table, pair, column), 6))


def where_it_passes(verdicts: pl.DataFrame, paths: Sequence[str], name: str) -> str:
    """A sentence on one check. `verdicts` has the fields, and `verdict` for each setting that ran."""
    passing, failing = (verdicts.filter(verdict=verdict) for verdict in ("pass", "fail"))
    unsure = len(verdicts) - len(passing) - len(failing)
    if len(failing) == len(verdicts):
        return f"“{name}” fails at every setting."
    how_often = f"“{name}” passes at {len(passing):,} of {counted(len(verdicts), 'setting')}"
    if unsure:
        how_often += f" and is inconclusive at {unsure:,}"
    if len(passing) in (0, len(verdicts)):
        return f"{how_often}."
    if failing.is_empty():
        failing = verdicts.filter(verdict="inconclusive")
    for path in paths:
        if where := _only_where(passing[path], failing[path]):
            return f"{how_often}, and {path} decides it: it passes only where that is {where}."

    shares = binned(verdicts, paths).with_columns(passes=(pl.col("verdict") == "pass").cast(pl.Float64))
    top = by_influence(shares, paths, "passes")[0]
    if explained_share(shares, [top], "passes") < _MATTERS:
        return f"{how_often}. No field decides it alone."
    (worst, least), (best, most) = _extremes(shares, top, "passes")
    return (
        f"{how_often}. The field that matters most is {top}: {spoken(most, FRACTION)} of settings pass where it is "
        f"{best}, and {spoken(least, FRACTION)} where it is {worst}."
    )


def _only_where(passing: pl.Series, failing: pl.Series) -> str:
    """The values of a field at which a check passes, if it fails at none of them."""
    good, bad = passing.unique().sort().to_list(), failing.unique().sort().to_list()
    if passing.dtype.is_numeric():
        if len(good) > 1 and good[0] > bad[-1]:
            return f"{in_words(good[0])} or more"
        if len(good) > 1 and good[-1] < bad[0]:
            return f"{in_words(good[-1])} or less"
        if len(good) > 1 and not any(good[0] <= value <= good[-1] for value in bad):
            return f"from {in_words(good[0])} to {in_words(good[-1])}"
    # Values that each occur once are apart by chance.
    is_apart = set(good).isdisjoint(bad) and (len(good) + len(bad) < len(passing) + len(failing) or len(good) == 1)
    return " or ".join(map(in_words, good)) if is_apart and len(good) <= _MOST_NAMED else ""


def _extremes(table: pl.DataFrame, path: str, column: str) -> tuple[tuple[str, float], tuple[str, float]]:
    """A field's values at which a column's mean is lowest and highest, each with that mean."""
    means = table.filter(pl.col(column).is_finite()).group_by(path).agg(pl.col(column).mean()).sort(column, path)
    (lowest_at, lowest), (highest_at, highest) = means.row(0), means.row(-1)
    return (in_words(lowest_at), lowest), (in_words(highest_at), highest)


def how_it_varies(table: pl.DataFrame, paths: Sequence[str], column: str, metric: Metric | None) -> str:
    """A sentence on one metric: its range, and the setting at each end."""
    rows = table.filter(pl.col(column).is_finite()).sort(column)
    what = capitalised(name_in_words(column, metric))
    if rows.is_empty():
        return f"{what} had no value at any setting."
    lowest, highest = rows.row(0, named=True), rows.row(-1, named=True)
    low, high = spoken(lowest[column], metric), spoken(highest[column], metric)
    if low == high:
        return f"{what} came to {low} at every setting."
    at_low, at_high = (setting_in_words({path: row[path] for path in paths}) for row in (lowest, highest))
    sentence = f"{what} ran from {low}, at {at_low}, to {high}, at {at_high}."
    rows = binned(rows, paths)
    top = by_influence(rows, paths, column)[0]
    is_clear = len(paths) > 1 and explained_share(rows, [top], column) >= _MATTERS
    return f"{sentence} The field that matters most there is {top}." if is_clear else sentence


def in_words(value: object) -> str:
    """One field's value, as it is said."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def setting_in_words(setting: Mapping[str, object]) -> str:
    """A setting as it is said: "world.budget = 2e-06 and agents.count = 3"."""
    return listed([f"{path} = {in_words(value)}" for path, value in setting.items()])
