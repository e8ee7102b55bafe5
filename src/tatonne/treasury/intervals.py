"""Bringing a price history to one interval. Hourly returns among daily ones would understate the daily risk."""

from datetime import timedelta

import numpy as np
import polars as pl

from tatonne.core.errors import InputError

_RUN = 9
"""Spans that are judged together. Their middle five are alike in spite of two weekends."""
_ALIKE = 1.15
"""Months differ in length by less than this."""
_DIFFERENT = 1.9
_NOTABLE_SHARE = 0.05
"""Of the time covered. Less of it at a longer interval counts as gaps."""


def at_one_interval(table: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The closes, by `date`, at the interval that covers most of the time, and a note if that left some out.

    Stretches at a shorter interval are thinned. One at a longer interval cannot be filled in, and is refused.
    """
    seconds = table["date"].dt.epoch("us").to_numpy() / 1e6
    spans = np.diff(seconds)
    runs = np.sort(spans[: len(spans) // _RUN * _RUN].reshape(-1, _RUN))
    steady = np.flatnonzero(runs[:, -3] <= _ALIKE * runs[:, 2])
    if not len(steady):
        return table, []
    intervals = runs[steady, _RUN // 2]
    usual = float(np.quantile(intervals, 0.5, weights=intervals, method="inverted_cdf"))
    is_longer = intervals > _DIFFERENT * usual
    if intervals[is_longer].sum() > _NOTABLE_SHARE * intervals.sum():
        first = is_longer.argmax()
        day = table["date"][int(steady[first]) * _RUN + _RUN // 2].date()
        raise InputError(
            f"it has two intervals: most closes are {_spelt(usual)} apart, but those around {day} are "
            f"{_spelt(intervals[first])} apart. Keep the rows of one interval."
        )
    shortest = intervals.min()
    if shortest * _DIFFERENT > usual:
        return table, []
    kept = [0]
    for place, span in enumerate(spans, 1):
        if span * _DIFFERENT > usual or seconds[place] - seconds[kept[-1]] > usual - shortest / 2:
            kept.append(place)
    note = (
        f"It has two intervals, {_spelt(usual)} and {_spelt(shortest)}. To keep to the longer, "
        f"{len(table) - len(kept):,} closes were left out."
    )
    return table[kept], [note]


def _spelt(seconds: float) -> str:
    return str(timedelta(seconds=seconds)).removesuffix(", 0:00:00")
