"""Finding a table's header and separator among the first lines of its text."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from tatonne.core.errors import InputError
from tatonne.tables.columns import Column, places_in

Layouts = Mapping[int, Sequence[str]]
"""Headers for a table that has none, by its number of columns."""

HEADER_WITHIN = 50
NOT_UTF8 = (
    'it is not UTF-8 text. Save it as CSV in UTF-8: in Excel, choose "CSV UTF-8", not "CSV" or "Unicode Text". '
    "`backtest` also takes an encoding, such as --encoding cp1252 or utf-16."
)
_LONGEST_HEADER = 100_000
# A lone column of 990,5 has no separator, so the comma must not win a tie.
_SEPARATORS = ";\t|,"
_UNNAMED = ("", "Unnamed: 0", "index", "__index_level_0__")
"""What pandas and R call an index that has no name."""
_DATE = re.compile(r"\d{4}[-/.]\d\d?\b(?!\.?$)|\d{4}-\d\d$|\d\d?[-/. ]\w{1,9}[-/. ]\d\d|[A-Za-z]{3,9}[ -]\d\d?,? \d{4}")
_MOST_LEVELS = 3
"""Lines of a header that pandas writes for nested columns."""


class _Record(NamedTuple):
    """A row near the top of a file, as one separator would part it."""

    cells: list[str]
    """Without the empty ones at its end."""
    separator: str
    start: int
    end: int
    """Lines. A quoted cell may take several."""


def _records(head: list[str]) -> Iterator[_Record]:
    for start, line in enumerate(head):
        for separator in _SEPARATORS if len(line) <= _LONGEST_HEADER else "":
            reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = next(reader)
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield _Record(cells, separator, start, start + reader.line_num)


def find_header(head: list[str], columns: Sequence[Column], layouts: Layouts) -> _Record:
    """The line, and the separator, that bring out most of the wanted names."""
    records = list(_records(head))
    if not records:
        raise InputError(f"no header of up to {_LONGEST_HEADER:,} characters is in its first {HEADER_WITHIN} lines.")

    def merit(record: _Record) -> tuple[int, ...]:
        found = len(places_in(record.cells, columns))
        return found, len(record.cells), -record.start, head[record.start].count(record.separator)

    best = max(records, key=merit)
    if "\0" in "".join(best.cells).strip("\0"):
        raise InputError(NOT_UTF8)
    if places_in(best.cells, columns):
        return _with_first_column_named(best, records, columns)
    # With no name to go by, the table is as wide as its last line here, and begins where that width does.
    separator = next((mark for mark in _SEPARATORS if mark in head[records[-1].start]), _SEPARATORS[0])
    rows = [record for record in records if record.separator == separator] or records
    first = next(row for row in rows if len(row.cells) == len(rows[-1].cells))
    if layout := layout_for(first.cells, columns, layouts):
        return _Record(layout, first.separator, first.start - 1, first.start)
    return _with_first_column_named(first, records, columns)


def _with_first_column_named(header: _Record, records: list[_Record], columns: Sequence[Column]) -> _Record:
    """pandas leaves its index unnamed or, under nested columns such as yfinance's, names it on a line of its own."""
    below = [row for row in records if row.separator == header.separator and row.start >= header.end]
    present = places_in(header.cells[1:], columns)
    for row in below[:_MOST_LEVELS]:
        if len(row.cells) == 1 < len(header.cells) and places_in(row.cells, columns).keys() - present.keys():
            return _Record([*row.cells, *header.cells[1:]], row.separator, row.start, row.end)
        if any(cell[:1].isdigit() for cell in row.cells[:1]):
            break
    if below and _DATE.match(below[0].cells[0].strip()):
        return header._replace(cells=with_dates_named(header.cells, 0, columns))
    return header


def with_dates_named(header: Sequence[str], place: int, columns: Sequence[Column]) -> list[str]:
    """The header with `date` over a column of dates, if that has no name and the dates are nowhere else."""
    times = [Column("date"), *(column for column in columns if column.type in ("time", "date", "seconds"))]
    if header[place].strip() not in _UNNAMED or places_in(header, times):
        return list(header)
    return [*header[:place], "date", *header[place + 1 :]]


def layout_for(row: Sequence[object], columns: Sequence[Column], layouts: Layouts) -> list[str]:
    """The header that goes with a first row, if that row is data and not a header of unknown names."""
    layout = list(layouts.get(len(row), ()))
    places = places_in(layout, [column for column in columns if column.type != "text"]).values()
    return layout if all(str(row[place]).strip()[:1].isdigit() for place in places) else []
