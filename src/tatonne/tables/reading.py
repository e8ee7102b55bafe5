"""Finding the wanted columns in a file as people save it, and giving them their types."""

import csv
import gzip
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from tatonne.core.errors import InputError, brief, located
from tatonne.tables.cells import BLANKS, DateOrder, DecimalMark, to_numbers, to_times

_MOST_CHARACTERS = 1_000_000_000
_LONGEST_HEADER = 100_000
_HEADER_WITHIN = 50
_TOTALS = r"(?i)^(grand |sub)?(totals?|sum):?$"

Source = str | Path | pl.DataFrame


@dataclass(frozen=True)
class Column:
    """A column to look for. Headers match whatever their case, punctuation or unit in brackets."""

    name: str
    type: Literal["text", "number", "count", "time"] = "number"
    """A count is a whole number from 0 up. Times become UTC. Text is kept as typed, so `NA` is not a blank."""
    also: tuple[str, ...] = ()
    """Other headers for it, best first."""
    required: bool = True
    blanks: bool = False
    """Whether a cell may be empty; it is then null."""


def read_table(
    source: Source, columns: Sequence[Column], *, dates: DateOrder | None = None, decimal: DecimalMark | None = None
) -> pl.DataFrame:
    """The columns that are present, typed and under their own names, after `row`: each row's place in the file.

    `source` is a delimited text file, perhaps gzipped, a Parquet file or a data frame. `dates` and `decimal`
    settle spellings such as 01/02/2024 and 1,234 where the file itself does not.
    """
    with located("" if isinstance(source, pl.DataFrame) else source):
        cells = read_cells(source, columns)
        typed = [_typed(cells, column, dates, decimal) for column in columns if column.name in cells.columns]
        return pl.DataFrame([cells["row"], *typed])


def read_cells(source: Source, columns: Sequence[Column]) -> pl.DataFrame:
    """As `read_table`, but with every cell still text."""
    header, body = _open(source, columns)
    body = body.with_columns(pl.exclude("row").str.strip_chars().replace("", None))
    body = body.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
    if body.tail(1)["0"].str.contains(_TOTALS).any():
        body = body.head(-1)
    if str(len(header)) in body.columns:
        overflow = pl.col(str(len(header))).is_not_null()
        refuse_rows(body, overflow, "it has more cells than the header. Put quotes round cells that hold the separator")
    cells = body.select(pl.col("row").cast(pl.Int64), **{name: str(i) for name, i in _places(header, columns).items()})
    cells = cells.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
    if cells.is_empty():
        raise InputError("there are no rows under the header.")
    return cells


def refuse_rows(table: pl.DataFrame, is_bad: pl.Expr | pl.Series, why: str, column: str | None = None) -> None:
    """Raise for the first row where `is_bad` holds, quoting its value in `column`."""
    bad = table.filter(is_bad)
    if len(bad):
        value = f", {column} = {brief(str(bad[column][0] if bad[column][0] is not None else ''))}" if column else ""
        others = f" (and {len(bad) - 1:,} more rows)" if len(bad) > 1 else ""
        raise InputError(f"row {bad['row'][0]}{value}: {why}{others}.")


def _open(source: Source, columns: Sequence[Column]) -> tuple[list[str], pl.DataFrame]:
    """The header, and the rows under it as text in columns named by position."""
    if not isinstance(source, pl.DataFrame):
        path = Path(source)
        if not path.is_file():
            raise InputError("no such file.")
        if path.stat().st_size == 0:
            raise InputError("the file is empty.")
        try:
            if path.suffix.lower() != ".parquet":
                return _delimited(path, columns)
            source = pl.read_parquet(path, glob=False)
        except UnicodeDecodeError as error:
            raise InputError("it is not UTF-8 text. Save it as CSV in UTF-8.") from error
        except (OSError, EOFError, csv.Error, pl.exceptions.PolarsError) as error:
            raise InputError(f"cannot read it as a table: {str(error).splitlines()[0][:200]}.") from error
    header = _require(source.columns, columns)
    wanted = {str(i): source[header[i]].cast(pl.String) for i in {0, *_places(header, columns).values()}}
    return header, pl.DataFrame(wanted).with_row_index("row", offset=2)


def _delimited(path: Path, columns: Sequence[Column]) -> tuple[list[str], pl.DataFrame]:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        head = [file.readline(_LONGEST_HEADER) for _ in range(_HEADER_WITHIN)]
        rest = file.read(_MOST_CHARACTERS + 1)
    if len(rest) > _MOST_CHARACTERS:
        raise InputError(f"the file is over the limit of {_MOST_CHARACTERS:,} characters.")
    # The header is the line, and the separator the character, that bring out most of the wanted names.
    candidates = [
        (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), separator, index)
        for index, line in enumerate(head)
        for separator in ",;\t|"
    ]
    header, separator, index = max(candidates, key=lambda c: (len(_places(c[0], columns)), -c[2], len(c[0])))
    while header and not header[-1].strip():
        header.pop()
    _require(header, columns)
    # One column more than the header has catches rows that run over.
    names = separator.join(map(str, range(len(header) + 1)))
    text = "".join([names, "\n", *head[index + 1 :], rest]).encode()
    body = pl.read_csv(text, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    return header, body.with_row_index("row", offset=index + 2)


def _plain(header: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", header).casefold()


def _places(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """Where each column that is present stands."""
    plain = list(map(_plain, header))
    names = ((column.name, map(_plain, (column.name, *column.also))) for column in columns)
    return {name: hits[0] for name, known in names if (hits := [plain.index(n) for n in known if n in plain])}


def _require(header: list[str], columns: Sequence[Column]) -> list[str]:
    places, plain = _places(header, columns), list(map(_plain, header))
    for column in columns:
        if column.name not in places and (column.required or not places):
            names = " or ".join(map(repr, (column.name, *column.also[:5])))
            raise InputError(f"no column is headed {names}. The header has {brief(', '.join(header))}. Rename one.")
        if column.name in places and plain.count(plain[places[column.name]]) > 1:
            raise InputError(f"two columns could be {column.name!r}. Remove or rename one.")
    return header


def _typed(cells: pl.DataFrame, column: Column, dates: DateOrder | None, decimal: DecimalMark | None) -> pl.Series:
    text = typed = cells[column.name]
    if column.type != "text":
        text = text.set(text.str.to_lowercase().is_in(BLANKS).fill_null(False), None)
        with located(f"column {column.name!r}"):
            typed = (
                to_times(text, dates) if column.type == "time" else to_numbers(text, decimal, column.type == "count")
            )
        wanted = "a date or time, such as 2024-01-31 14:05" if column.type == "time" else "a finite number"
        refuse_rows(cells, typed.is_null() & text.is_not_null(), f"this is not {wanted}", column.name)
    if not column.blanks:
        refuse_rows(cells, text.is_null(), "it has no value. Fill it in or remove the row", column.name)
    if column.type == "count":
        is_bad = (typed < 0) | (typed % 1 != 0) | (typed > 2**53)
        refuse_rows(cells, is_bad, "this is not a whole number from 0 up", column.name)
        typed = typed.cast(pl.Int64)
    return typed.alias(column.name)
