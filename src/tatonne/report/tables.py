"""A table's cells, as text."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from tatonne.core.numbers import show
from tatonne.core.panels import Metric, Table
from tatonne.report.labels import with_unit

_MOST_ROWS = 300


@dataclass(frozen=True)
class Column:
    """`look` is a class of the style sheet."""

    heading: str
    look: str
    cells: list[str]


@dataclass(frozen=True)
class Cells:
    columns: list[Column]
    rows_left_out: int


def cells(panel: Table, table: pl.DataFrame, meanings: Mapping[str, Metric]) -> Cells:
    """Empty columns are left out."""
    columns = []
    for column in table.head(_MOST_ROWS):
        metric = Metric(meaning="", unit=unit) if (unit := panel.units.get(column.name)) else meanings.get(column.name)
        texts = [_text(cell, metric) for cell in column]
        if any(texts):
            look = "number" if column.dtype.is_numeric() else "prose" if max(map(len, texts)) > 24 else "word"
            columns.append(Column(with_unit(column.name, metric), look, texts))
    return Cells(columns, max(len(table) - _MOST_ROWS, 0))


def _text(cell: Any, metric: Metric | None) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return "yes" if cell else "no"
        case int() if abs(cell) >= 10_000:
            return f"{cell:,}"
        case float():
            return show(cell, metric)
        case datetime():
            return str(cell).removesuffix(" 00:00:00")
    return str(cell)
