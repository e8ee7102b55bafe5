"""Opening a table, whatever holds it, within the limits on size."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import StringIO, TextIOBase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tatonne.core.errors import InputError, brief
from tatonne.core.files import note_input
from tatonne.tables.columns import Column, places_in, required_places
from tatonne.tables.headers import HEADER_WITHIN, NOT_UTF8, Layouts, find_header, layout_for, with_dates_named
from tatonne.tables.workbooks import WORKBOOKS, sheet_as_text

Source = str | Path | pl.DataFrame

_MOST_CHARACTERS = 1_000_000_000
_MOST_JSON_CHARACTERS = 200_000_000
_MOST_ROWS = 20_000_000
_LONGEST_LINE = 1_000_000
_CELLS_AT_ONCE = 1_000_000
_PREVIEW_ROWS = 2_000


class Wanted(NamedTuple):
    """What a reader asks of a table."""

    columns: Sequence[Column]
    layouts: Layouts
    encoding: str | None = None
    preview: bool = False
    """The first rows of every column. `columns` then only helps to find the header."""

    def places(self, header: Sequence[str]) -> dict[str, int]:
        if self.preview:
            return {str(place): place for place in range(len(header))}
        return required_places(header, self.columns)

    @property
    def rows(self) -> int | None:
        return _PREVIEW_ROWS if self.preview else None


class Sheet(NamedTuple):
    """An open table: its header, where the wanted columns are, and its rows part by part."""

    header: Sequence[str]
    places: dict[str, int]
    """Of the wanted columns."""
    parts: Iterator[pl.DataFrame]
    """Runs of rows, named by position: the first column, the wanted ones and, from text, what runs over the header."""
    first_row: int


@contextmanager
def open_sheet(source: Source, wanted: Wanted) -> Iterator[Sheet]:
    """A table to read part by part. Whatever goes wrong meanwhile becomes an `InputError`."""
    try:
        yield _framed(source.lazy(), wanted) if isinstance(source, pl.DataFrame) else _opened(Path(source), wanted)
    except UnicodeError as error:
        raise InputError(f"it is not {wanted.encoding} text." if wanted.encoding else NOT_UTF8) from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"cannot read it as a table: {cause}.") from error


def _opened(path: Path, wanted: Wanted) -> Sheet:
    suffix = path.suffix.lower()
    note_input(path)
    if not path.is_file():
        raise InputError("it is a folder. Name a file in it." if path.is_dir() else "no such file.")
    if suffix == ".numbers":
        raise InputError("it is a Numbers workbook. Export it to Excel or CSV, and give that file.")
    if suffix == ".zip":
        raise InputError("it is a ZIP archive. Unpack it, and give the table inside.")
    if suffix == ".parquet":
        frame = pl.scan_parquet(path, glob=False)
        _require_within(frame.select(pl.len()).collect().item(), _MOST_ROWS, "the file", "rows")
        return _framed(frame, wanted)
    if suffix in WORKBOOKS:
        return _delimited(_Text(sheet_as_text(path, wanted.columns)), wanted)
    is_json = path.name.lower().endswith((".json", ".json.gz"))
    return (_json if is_json else _delimited)(_Text(path, wanted.encoding), wanted)


def _framed(frame: pl.LazyFrame, wanted: Wanted) -> Sheet:
    schema = frame.collect_schema()
    header = schema.names()
    for place, dtype in enumerate(schema.dtypes()):
        if dtype in (pl.Date, pl.Datetime):
            header = with_dates_named(header, place, wanted.columns)
    places = wanted.places(header)
    body = frame.select(pl.nth(i).alias(str(i)) for i in {0, *places.values()})
    size = wanted.rows or _CELLS_AT_ONCE
    starts = range(0, frame.select(pl.len()).collect().item() or 1, size)
    return Sheet(header, places, (body.slice(start, size).collect() for start in starts), 2)


class _Text(NamedTuple):
    """Text that can be read more than once: a file, or a string."""

    content: Path | str
    encoding: str | None = None

    def pieces(self) -> Iterator[str]:
        """In pieces no longer than a line may be."""
        with self._open() as file:
            yield from iter(partial(file.read, _LONGEST_LINE), "")

    def lines(self) -> Iterator[str]:
        with self._open() as file:
            for piece in iter(partial(file.read, _LONGEST_LINE), ""):
                # Taking lines straight from a gzip file is several times slower.
                yield from StringIO(piece + file.readline(_LONGEST_LINE))

    def _open(self) -> TextIOBase:
        if isinstance(self.content, str):
            return StringIO(self.content)
        opener: Callable[..., TextIOBase] = gzip.open if self.content.suffix.lower() == ".gz" else open
        try:
            return opener(self.content, "rt", encoding=self.encoding or "utf-8-sig")
        except LookupError as error:
            raise InputError(f"encoding = {brief(self.encoding)} is unknown. Try cp1252 or utf-16.") from error


def _require_within(size: int, limit: int, what: str, unit: str) -> None:
    if size > limit:
        raise InputError(f"{what} is over the limit of {limit:,} {unit}.")


def _measure(text: _Text, most_characters: int, *, has_lines: bool) -> int:
    """Count lines, and refuse what is too large before any of it is kept: a small gzip file can hold gigabytes."""
    characters = rows = unfinished = 0
    for piece in text.pieces():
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


def _delimited(text: _Text, wanted: Wanted) -> Sheet:
    rows = _measure(text, _MOST_CHARACTERS, has_lines=True)
    head = list(islice(text.lines(), HEADER_WITHIN))
    header, separator, start, end = find_header(head, wanted.columns, wanted.layouts)
    places = wanted.places(header)
    _require_within(rows * len(header), _MOST_CHARACTERS, "the table", "cells")
    # One column more than the header has catches rows that run over.
    names = [str(place) for place in range(len(header) + 1)]
    kept = [names[place] for place in sorted({0, *places.values(), len(header)})]
    # Every column is parsed, because in one that was skipped a stray quote would swallow rows unseen.
    read = partial(pl.read_csv, separator=separator, infer_schema=False, truncate_ragged_lines=True)

    def parts() -> Iterator[pl.DataFrame]:
        batches = _batches(islice(text.lines(), end, None), wanted.rows or _CELLS_AT_ONCE // len(names))
        try:
            for batch in islice(batches, 1 if wanted.preview else None):
                yield read(f"{separator.join(names)}\n{batch}".encode()).select(kept)
        except pl.exceptions.ComputeError as error:
            lines = enumerate(text.lines(), 1)
            odd = next((f" on line {number}" for number, line in lines if line.count('"') % 2), "")
            raise InputError(f'a quotation mark{odd} is out of place. As text, write it "", inside quotes.') from error

    return Sheet(header, places, parts(), start + 2)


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


def _json(text: _Text, wanted: Wanted) -> Sheet:
    """A list of objects or of lists. An object may hold it, as in {"prices": [...]}."""
    _measure(text, _MOST_JSON_CHARACTERS, has_lines=False)
    columns = wanted.columns
    try:
        rows = json.loads("".join(text.pieces()))
        if isinstance(rows, dict):
            keys = [key for key, value in rows.items() if isinstance(value, list)]
            named = places_in([key.removesuffix("s") for key in keys], columns)
            (key,) = keys if len(keys) == 1 else {keys[place] for place in named.values()}
            rows = rows[key]
        if isinstance(rows[0], dict):
            header = list(dict.fromkeys(key for row in rows for key in row))
            places = wanted.places(header)
            cells = {str(i): [row.get(header[i]) for row in rows] for i in {0, *places.values()}}
        else:
            is_headed = bool(places_in(list(map(str, rows[0])), columns))
            header = list(map(str, rows.pop(0))) if is_headed else layout_for(rows[0], columns, wanted.layouts)
            if not header or any(len(row) != len(header) for row in rows):
                raise ValueError("begin with a list of the columns' names, and give every row as many values")
            places = wanted.places(header)
            cells = {str(i): [row[i] for row in rows] for i in {0, *places.values()}}
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"this is not JSON with rows of named values ({str(error)[:200]}).") from error
    body = pl.DataFrame({name: _series(values[: wanted.rows]) for name, values in cells.items()})
    return Sheet(header, places, iter([body]), 1)


def _series(values: list[object]) -> pl.Series:
    if {float} <= set(map(type, values)) <= {float, int, type(None)}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
