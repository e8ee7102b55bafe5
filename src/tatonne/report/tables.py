"""A table's cells, as text."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from tatonne.core.numbers import show, with_unit
from tatonne.core.panels import Metric, Table

_MOST_ROWS = 300
_LONGEST_WORD = 24  # characters. Longer cells may wrap.


@dataclass(frozen=True)
class Column:
    """One column as text. `look` is a class of the style sheet."""

    heading: str
    look: str
    cells: list[str]


@dataclass(frozen=True)
class Cells:
    """A table as the report shows it: its first rows, and how many more there are."""

    columns: list[Column]
    rows_left_out: int


def cells(panel: Table, table: pl.DataFrame, meanings: Mapping[str, Metric]) -> Cells:
    """A table's first rows as text, without its empty columns."""
    columns = []
    for column in table.head(_MOST_ROWS):
        unit = panel.units.get(column.name)
        metric = Metric(meaning="", unit=unit) if unit else meanings.get(column.name)
        texts = [_text(cell, metric) for cell in column]
        if any(texts):
            of_text = "prose" if max(map(len, texts)) > _LONGEST_WORD else "word"
            look = "number" if column.dtype.is_numeric() else of_text
            columns.append(Column(with_unit(column.name, metric), look, texts))
    return Cells(columns, max(len(table) - _MOST_ROWS, 0))


def _text(cell: object, metric: Metric | None) -> str:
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
