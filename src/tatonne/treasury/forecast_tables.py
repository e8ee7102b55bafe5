"""Reading a forecast from a table, oldest first."""

from contextlib import suppress
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.tables import Column, located_in, refuse_rows
from tatonne.tables.cells import DateOrder, to_numbers, to_times
from tatonne.tables.reading import read_cells, with_types

_HEADERS = ("value", "demand", "forecast", "turnover", "target")
_WHEN = Column(
    "date",
    "text",
    ("datetime", "timestamp", "time", "day", "step", "period", "week", "month", "year"),
    required=False,
    blanks=True,
)


def read_forecast(path: Path, header: str = _HEADERS[0]) -> np.ndarray:
    """A value for each step. Where several columns could hold them, the one headed `header` does."""
    values = Column(header, also=tuple(other for other in _HEADERS if other != header))
    with located_in(path):
        cells = read_cells(path, [values, _WHEN])
        table = with_types(cells, [values], None, None)
        refuse_rows(table, pl.col(header) <= 0, "a forecast must be above 0", header)
        if _WHEN.name in cells.columns and _is_newest_first(cells):
            table = table.reverse()
    return table[header].to_numpy()


def _is_newest_first(cells: pl.DataFrame) -> bool:
    """Labels that are neither dates nor numbers, such as Q1, are taken to stand in order."""
    labels = cells[_WHEN.name].cast(pl.String)
    numbers = to_numbers(labels, "point")
    readings = _as_dates(labels)
    if not (readings or numbers.has_nulls()):
        # Numbered months and weeks start again each year, so only a steady fall says anything.
        return _falls(numbers)
    if not readings or any(times.is_sorted() for times in readings):
        return False
    if any(map(_falls, readings)):
        return True
    times = readings[0]
    is_astray = times >= times.shift() if times[0] > times[-1] else times < times.shift()
    refuse_rows(cells, is_astray, "this date is repeated or out of order. Sort the rows, one for each step", _WHEN.name)
    return False


def _falls(series: pl.Series) -> bool:
    return series.is_sorted(descending=True) and series.is_unique().all()


def _as_dates(labels: pl.Series) -> list[pl.Series]:
    """Every way of reading all the labels as dates. A month, such as 2024-01 or Jan 2024, stands for its first day."""
    readings = []
    for order in get_args(DateOrder):
        with suppress(InputError):
            if not (times := to_times(labels, order)).has_nulls():
                readings.append(times)
    return readings
