"""Opening a table, whatever holds it, within the limits on size."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tatonne.core.errors import InputError
from tatonne.tables.columns import Column, places_in, required_places
from tatonne.tables.headers import HEADER_WITHIN, NOT_UTF8, Layouts, find_header, layout_for

Source = str | Path | pl.DataFrame

_MOST_CHARACTERS = 1_000_000_000
_MOST_JSON_CHARACTERS = 200_000_000
_MOST_ROWS = 20_000_000
_LONGEST_LINE = 1_000_000
_CELLS_AT_ONCE = 1_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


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
        raise InputError(NOT_UTF8) from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"cannot read it as a table: {cause}.") from error


def _framed(frame: pl.LazyFrame, columns: Sequence[Column]) -> Sheet:
    header = frame.collect_schema().names()
    places = required_places(header, columns)
    return Sheet(header, places, frame.select(pl.nth(i).alias(str(i)) for i in {0, *places.values()}).collect(), 2)


def _text(path: Path, *, by_line: bool = False) -> Iterator[str]:
    """The file in lines, or else in pieces no longer than a line may be."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        for piece in iter(partial(file.read, _LONGEST_LINE), ""):
            # Taking lines straight from a gzip file is several times slower.
            yield from StringIO(piece + file.readline()) if by_line else [piece]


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
            _require_within(rows - HEADER_WITHIN, _MOST_ROWS, "the file", "rows")
            unfinished += len(piece.partition("\n")[0])
            _require_within(unfinished, _LONGEST_LINE, "a line", "characters")
            if "\n" in piece:
                unfinished = len(piece.rpartition("\n")[2])
    if not characters:
        raise InputError("the file is empty.")
    return rows


def _delimited(path: Path, columns: Sequence[Column], layouts: Layouts) -> Sheet:
    rows = _measure(path, _MOST_CHARACTERS, has_lines=True)
    head = list(islice(_text(path, by_line=True), HEADER_WITHIN))
    header, separator, start, end = find_header(head, columns, layouts)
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
            header = list(map(str, rows.pop(0))) if is_headed else layout_for(rows[0], columns, layouts)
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
