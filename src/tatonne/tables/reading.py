"""Reading the wanted columns of a table as people save it, and giving them their types."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

import polars as pl

from tatonne.core.errors import InputError, brief, located
from tatonne.tables.cells import (
    DateOrder,
    DecimalMark,
    decimal_of,
    tidied,
    to_dates,
    to_numbers,
    to_seconds,
    to_times,
    without_blanks,
)
from tatonne.tables.columns import Column
from tatonne.tables.headers import Layouts
from tatonne.tables.sources import Sheet, Wanted, open_sheet
from tatonne.tables.sources import Source as Source

_TOTALS = r"(?i)^(grand |sub)?(totals?|sum):?$"
_NO_ROWS = "there are no rows under the header."
_ROWS_A_BATCH = 500_000
_SAMPLE_OF_A_BATCH = 500
_NUMERIC = ("number", "count", "quantity", "percent")


def read_table(
    source: Source,
    columns: Sequence[Column],
    *,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    layouts: Layouts | None = None,
) -> pl.DataFrame:
    """The columns that are present, typed and under their own names, after `row`: each row's place in the file.

    `source` is delimited text or JSON, perhaps gzipped, a workbook, a Parquet file or a data frame. `dates` and
    `decimal` settle spellings such as 01/02/2024 and 1,234 where the file itself does not.
    """
    with located_in(source):
        return with_types(read_cells(source, columns, layouts), columns, dates, decimal)


def located_in(source: Source, frame_name: str = "") -> AbstractContextManager[None]:
    """Put the table's name in front of any `InputError` raised inside."""
    if isinstance(source, pl.DataFrame):
        return located(frame_name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a {type(source).__name__} is not a table. Give a file's path or a Polars frame.")
    return located(source)


def preview(source: Source, columns: Sequence[Column], encoding: str | None = None) -> pl.DataFrame:
    """The first rows of every column, as text under the table's own headers, for a reader that chooses by content.

    `columns` only helps to find the header. Of columns that share a header, the first is given.
    """
    with open_sheet(source, Wanted(columns, {}, encoding, preview=True)) as sheet:
        body = next(sheet.parts)
    simple = {}
    for place, name in enumerate(sheet.header):
        is_pattern = name.startswith("^") and name.endswith("$")  # Polars would take it for one.
        if name.strip() and not is_pattern and name not in simple and _is_simple(cells := body[str(place)]):
            simple[name] = tidied(cells.cast(pl.String))
    return pl.DataFrame(simple)


def read_cells(
    source: Source, columns: Sequence[Column], layouts: Layouts | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """The first half of `read_table`: cells are still as the source had them."""
    cells = pl.concat(_batches(source, Wanted(columns, layouts or {}, encoding)))
    is_filled = pl.any_horizontal(pl.exclude("row").is_not_null())
    # To pass over a gap in a lone column would shift all that follows it.
    cells = cells.filter(is_filled.cum_sum(reverse=True) > 0 if cells.width == 2 else is_filled)
    if cells.is_empty():
        raise InputError(_NO_ROWS)
    return cells


def converted_batches(
    source: Source,
    columns: Sequence[Column],
    convert: Callable[[pl.DataFrame], pl.DataFrame],
    encoding: str | None = None,
) -> Iterator[pl.DataFrame]:
    """Read cells and convert them batch by batch, so that a large table's text is never all in memory.

    Each batch is converted together with a sample of the earlier ones, so that a spelling which they settled, such as
    the order of day and month, holds throughout. `convert` must keep the rows as they are.
    """
    earlier: list[pl.DataFrame] = []
    for batch in _batches(source, Wanted(columns, {}, encoding)):
        batch = batch.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
        if len(batch):
            yield convert(pl.concat([batch, *earlier])).head(len(batch))
            earlier.append(_copy_of(batch.gather_every(len(batch) // _SAMPLE_OF_A_BATCH + 1)))
    if not earlier:
        raise InputError(_NO_ROWS)


def _copy_of(sample: pl.DataFrame) -> pl.DataFrame:
    """Long strings in a selection of rows would keep all of their batch's text alive."""
    return pl.DataFrame(sample.to_dict(as_series=False), schema=sample.schema)


def _batches(source: Source, wanted: Wanted) -> Iterator[pl.DataFrame]:
    """The wanted cells under their own names, after `row`, in at least one batch."""
    with open_sheet(source, wanted) as sheet:
        names = {name: str(place) for name, place in sheet.places.items()}
        parts: list[pl.DataFrame] = []
        first_row = sheet.first_row
        for part in sheet.parts:
            rows = _filled_rows(sheet, part, first_row)
            first_row += len(part)
            if len(rows) and sum(map(len, parts)) >= _ROWS_A_BATCH:
                yield pl.concat(parts).select("row", **names)
                parts = []
            parts.append(rows)
    last = pl.concat(parts)
    has_totals = last["0"].dtype == pl.String and last.tail(1)["0"].str.contains(_TOTALS).any()
    yield (last.head(-1) if has_totals else last).select("row", **names)


def _filled_rows(sheet: Sheet, part: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """A run of rows, numbered and tidied, without empty rows and repeated headers."""
    body = pl.DataFrame([tidied(cells) for cells in part]).with_row_index("row", first_row).cast({"row": pl.Int64})
    body = body.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
    if body["0"].dtype == pl.String:
        body = body.filter(~_is_header(sheet, body))
    if (overflow := str(len(sheet.header))) not in body.columns:
        return body
    why = "it has more cells than the header. Put quotes round cells that hold the separator"
    refuse_rows(body, pl.col(overflow).is_not_null(), why)
    return body.drop(overflow)


def _is_simple(cells: pl.Series) -> bool:
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary, pl.Object))


def _is_header(sheet: Sheet, body: pl.DataFrame) -> pl.Expr:
    """Files that were joined, and printed pages, repeat it."""
    names = tidied(pl.Series(sheet.header, dtype=pl.String))
    texts = [place for place in sheet.places.values() if body[str(place)].dtype == pl.String]
    return pl.all_horizontal(pl.col(str(place)).eq_missing(names[place]) for place in {0, *texts})


def with_types(
    cells: pl.DataFrame,
    columns: Sequence[Column],
    dates: DateOrder | None,
    decimal: DecimalMark | None,
) -> pl.DataFrame:
    """The second half of `read_table`."""
    present = [column for column in columns if column.name in cells.columns]
    likely = decimal or decimal_of(cells[column.name] for column in present if column.type in _NUMERIC)
    typed = [cells["row"]]
    for column in present:
        given = cells[column.name]
        if not _is_simple(given):
            raise InputError(f"column {column.name!r} holds {given.dtype} values. Give numbers, times or text.")
        given = given.cast(pl.String) if column.type == "text" else without_blanks(given)
        with located(f"column {column.header or column.name!r}"):
            values = _converted(given, column, dates, decimal, likely)
        typed.append(_checked(cells, column, given, values).alias(column.name))
    return pl.DataFrame(typed)


def _converted(
    given: pl.Series, column: Column, dates: DateOrder | None, decimal: DecimalMark | None, likely: DecimalMark | None
) -> pl.Series:
    match column.type:
        case "text":
            return given
        case "time":
            return to_times(given, dates)
        case "date":
            return to_dates(given, dates)
        case "seconds":
            return to_seconds(given, dates, decimal, likely)
        case "percent" if given.dtype == pl.String:
            given = given.str.strip_suffix("%").str.strip_chars_end()
    return to_numbers(given, decimal, likely, whole=column.type in ("count", "quantity"))


def _checked(cells: pl.DataFrame, column: Column, given: pl.Series, values: pl.Series) -> pl.Series:
    wanted = "a finite number" if column.type in _NUMERIC else "a date or time, such as 2024-01-31 14:05"
    refuse_rows(cells, values.is_null() & given.is_not_null(), f"this is not {wanted}", column.name)
    if not column.blanks:
        refuse_rows(cells, given.is_null(), "it has no value. Fill it in or remove the row", column.name)
    if column.type != "count":
        return values
    is_bad = (values < 0) | (values % 1 != 0) | (values > 2**53)
    refuse_rows(cells, is_bad, "this is not a whole number from 0 up", column.name)
    return values.cast(pl.Int64)


def refuse_rows(table: pl.DataFrame, is_bad: pl.Expr | pl.Series, why: str, column: str | None = None) -> None:
    """Raise for the first row where `is_bad` holds, quoting its value in `column`."""
    bad = table.filter(is_bad)
    if len(bad):
        value = ""
        if column:
            cell = bad[column][0]
            value = f", {column} = {brief('' if cell is None else str(cell))}"
        others = f" (and {len(bad) - 1:,} more rows)" if len(bad) > 1 else ""
        raise InputError(f"row {bad['row'][0]}{value}: {why}{others}.")
