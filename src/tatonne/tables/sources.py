"""Opening a table, whatever holds it, and finding its header."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tatonne.core.errors import InputError
from tatonne.tables.columns import Column, places_in, required_places

Source = str | Path | pl.DataFrame
Layouts = Mapping[int, Sequence[str]]
"""Headers for a table that has none, by its number of columns."""

_MOST_CHARACTERS = 1_000_000_000
_MOST_JSON_CHARACTERS = 200_000_000
_MOST_ROWS = 20_000_000
_LONGEST_LINE = 1_000_000
_LONGEST_HEADER = 100_000
_HEADER_WITHIN = 50
_CELLS_AT_ONCE = 1_000_000
# A lone column of 990,5 has no separator, so the comma must not win a tie.
_SEPARATORS = ";\t|,"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_NOT_UTF8 = 'it is not UTF-8 text. Save it as CSV in UTF-8: in Excel, choose "CSV UTF-8", not "CSV" or "Unicode Text".'


class Sheet(NamedTuple):
    header: Sequence[str]
    places: dict[str, int]
    """Of the wanted columns."""
    body: pl.DataFrame
    """Named by position: the first column, the wanted ones and, from text, what runs over the header."""
    first_row: int


def open_sheet(source: Source, columns: Sequence[Column], layouts: Layouts) -> Sheet:
    try:
        if isinstance(source, pl.DataFrame):
            return _framed(source.lazy(), columns)
        path = Path(source)
        if not path.is_file():
            raise InputError("it is a folder. Name a file in it." if path.is_dir() else "no such file.")
        if path.suffix.lower() in _WORKBOOKS:
            raise InputError('it is a workbook. Save the sheet as "CSV UTF-8", and give that file.')
        if path.suffix.lower() == ".zip":
            raise InputError("it is a ZIP archive. Unpack it, and give the table inside.")
        if path.suffix.lower() == ".parquet":
            frame = pl.scan_parquet(path, glob=False)
            _require_within(frame.select(pl.len()).collect().item(), _MOST_ROWS, "the file", "rows")
            return _framed(frame, columns)
        return (_json if path.name.lower().endswith((".json", ".json.gz")) else _delimited)(path, columns, layouts)
    except UnicodeDecodeError as error:
        raise InputError(_NOT_UTF8) from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"cannot read it as a table: {cause}.") from error


def _framed(frame: pl.LazyFrame, columns: Sequence[Column]) -> Sheet:
    header = frame.collect_schema().names()
    places = required_places(header, columns)
    return Sheet(header, places, frame.select(pl.nth(i).alias(str(i)) for i in {0, *places.values()}).collect(), 2)


def _text(path: Path, *, by_line: bool = False) -> Iterator[str]:
    """The file in pieces, none longer than a line may be."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        yield from file if by_line else iter(partial(file.read, _LONGEST_LINE), "")


def _require_within(size: int, limit: int, what: str, unit: str) -> None:
    if size > limit:
        raise InputError(f"{what} is over the limit of {limit:,} {unit}.")


def _measure(path: Path, most_characters: int, *, has_lines: bool) -> int:
    """Count lines, and refuse what is too large before any of it is kept: a small gzip file can hold gigabytes."""
    characters = rows = unfinished = 0
    for piece in _text(path):
        characters += len(piece)
        _require_within(characters, most_characters, "the file", "characters")
        if has_lines:
            rows += piece.count("\n")
            _require_within(rows - _HEADER_WITHIN, _MOST_ROWS, "the file", "rows")
            unfinished += len(piece.partition("\n")[0])
            _require_within(unfinished, _LONGEST_LINE, "a line", "characters")
            if "\n" in piece:
                unfinished = len(piece.rpartition("\n")[2])
    if not characters:
        raise InputError("the file is empty.")
    return rows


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


def _header(head: list[str], columns: Sequence[Column], layouts: Layouts) -> _Record:
    """The line, and the separator, that bring out most of the wanted names."""
    records = list(_records(head))
    if not records:
        raise InputError(f"no header of up to {_LONGEST_HEADER:,} characters is in its first {_HEADER_WITHIN} lines.")

    def merit(record: _Record) -> tuple[int, ...]:
        found = len(places_in(record.cells, columns))
        return found, len(record.cells), -record.start, head[record.start].count(record.separator)

    best = max(records, key=merit)
    if "\0" in "".join(best.cells).strip("\0"):
        raise InputError(_NOT_UTF8)
    if places_in(best.cells, columns):
        return best
    # With no name to go by, the table is as wide as its last line here, and begins where that width does.
    ending = [record for record in records if record.start == records[-1].start]
    last = next((record for record in ending if len(record.cells) > 1), ending[0])
    first = next(r for r in records if (r.separator, len(r.cells)) == (last.separator, len(last.cells)))
    if layout := _layout(first.cells, columns, layouts):
        return _Record(layout, first.separator, first.start - 1, first.start)
    return first


def _layout(row: Sequence[Any], columns: Sequence[Column], layouts: Layouts) -> list[str]:
    """The header that goes with a first row, if that row is data and not a header of unknown names."""
    layout = list(layouts.get(len(row), ()))
    places = places_in(layout, [column for column in columns if column.type != "text"]).values()
    return layout if all(str(row[place]).strip()[:1].isdigit() for place in places) else []


def _delimited(path: Path, columns: Sequence[Column], layouts: Layouts) -> Sheet:
    rows = _measure(path, _MOST_CHARACTERS, has_lines=True)
    head = list(islice(_text(path, by_line=True), _HEADER_WITHIN))
    header, separator, start, end = _header(head, columns, layouts)
    places = required_places(header, columns)
    _require_within(rows * len(header), _MOST_CHARACTERS, "the table", "cells")
    # One column more than the header has catches rows that run over.
    names = [str(place) for place in range(len(header) + 1)]
    wanted = [names[place] for place in sorted({0, *places.values(), len(header)})]
    # Every column is parsed, because in one that was skipped a stray quote would swallow rows unseen.
    read = partial(pl.read_csv, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    batches = _batches(islice(_text(path, by_line=True), end, None), _CELLS_AT_ONCE // len(names))
    try:
        parts = [read(f"{separator.join(names)}\n{batch}".encode()).select(wanted) for batch in batches]
        return Sheet(header, places, pl.concat(parts), start + 2)
    except pl.exceptions.ComputeError as error:
        lines = enumerate(_text(path, by_line=True), 1)
        odd = next((f" on line {number}" for number, line in lines if line.count('"') % 2), "")
        raise InputError(f'a quotation mark{odd} is out of place. As text, write it "", inside quotes.') from error


def _batches(lines: Iterator[str], size: int) -> Iterator[str]:
    """At least one run of lines. None ends inside quotes."""
    while True:
        batch = ["".join(islice(lines, size))]
        if batch[0].count('"') % 2:
            for line in lines:
                batch.append(line)
                if line.count('"') % 2:
                    break
        yield "".join(batch)
        if not batch[0]:
            return


def _json(path: Path, columns: Sequence[Column], layouts: Layouts) -> Sheet:
    """A list of objects or of lists. An object may hold it, as in {"prices": [...]}."""
    _measure(path, _MOST_JSON_CHARACTERS, has_lines=False)
    try:
        rows = json.loads("".join(_text(path)))
        if isinstance(rows, dict):
            keys = [key for key, value in rows.items() if isinstance(value, list)]
            named = places_in([key.removesuffix("s") for key in keys], columns)
            (key,) = keys if len(keys) == 1 else {keys[place] for place in named.values()}
            rows = rows[key]
        if isinstance(rows[0], dict):
            header = list(dict.fromkeys(key for row in rows for key in row))
            places = required_places(header, columns)
            cells = {str(i): [row.get(header[i]) for row in rows] for i in {0, *places.values()}}
        else:
            is_headed = bool(places_in(list(map(str, rows[0])), columns))
            header = list(map(str, rows.pop(0))) if is_headed else _layout(rows[0], columns, layouts)
            if not header or any(len(row) != len(header) for row in rows):
                raise ValueError("begin with a list of the columns' names, and give every row as many values")
            places = required_places(header, columns)
            cells = {str(i): [row[i] for row in rows] for i in {0, *places.values()}}
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"this is not JSON with rows of named values ({str(error)[:200]}).") from error
    return Sheet(header, places, pl.DataFrame({name: _series(values) for name, values in cells.items()}), 1)


def _series(values: list[Any]) -> pl.Series:
    if {float} <= set(map(type, values)) <= {float, int, type(None)}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
