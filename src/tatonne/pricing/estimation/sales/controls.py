"""The table's own controls and instruments, and those that a second table gives for each date."""

from collections.abc import Mapping

import polars as pl

from tatonne.core.errors import InputError, brief
from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.sales.clues import FLAGS, is_flag
from tatonne.pricing.estimation.sales.names import NAMES
from tatonne.pricing.estimation.sales.roles import assign_time
from tatonne.tables import Column, located_in
from tatonne.tables.cells import DateOrder, DecimalMark, to_numbers, without_blanks
from tatonne.tables.reading import Source, preview, read_cells, with_types

_MOST_LEVELS = 60


def as_control(cells: pl.Series, decimal: DecimalMark | None, *, is_promotion: bool = False) -> pl.Series:
    """Numbers if the column holds numbers or yes and no, and otherwise categories.

    An empty cell is no, or a category of its own. Among numbers it is a missing value, but for a promotion it is none.
    """
    given = without_blanks(cells.cast(pl.String))
    spellings = given.unique().drop_nulls()
    if is_flag(spellings):
        return given.str.to_lowercase().replace_strict(FLAGS, default=0.0, return_dtype=pl.Float64)
    if to_numbers(spellings, likely=decimal or "point").count() == len(spellings):
        numbers = to_numbers(given, likely=decimal or "point").alias(cells.name)
        return numbers.fill_null(0.0) if is_promotion else numbers
    if len(spellings) > _MOST_LEVELS:
        odd = spellings.filter(to_numbers(spellings, likely=decimal or "point").is_null()).sort()[0]
        raise InputError(
            f"column {cells.name} holds text such as {brief(odd)}, in {len(spellings):,} spellings. A control holds "
            f"numbers, or at most {_MOST_LEVELS} categories."
        )
    return given.str.to_lowercase().fill_null("").cast(pl.Categorical)


def joined(
    rows: pl.DataFrame,
    source: Source,
    names: Mapping[str, str],
    dates: DateOrder | None,
    decimal: DecimalMark | None,
    encoding: str | None,
) -> pl.DataFrame:
    """The rows with the second table's values for their day. `names` gives each wanted header its name in the rows."""
    with located_in(source):
        header = assign_time(preview(source, [Column("time", also=NAMES["time"])], encoding))
        if header is None or "time" not in rows.columns:
            raise InputError("to be joined, both tables need a column of dates.")
        if not names:
            raise InputError("none of its columns is used. Name some with --control or --instrument.")
        day = Column("day", "seconds", header=header)
        wanted = [Column(name, "text", header=header, blanks=True) for header, name in names.items()]
        cells = read_cells(source, [day, *wanted], encoding=encoding)
        days = with_types(cells, [day], dates, decimal)["day"] // DAY
        table = pl.DataFrame([days, *(as_control(cells[name], decimal) for name in names.values())])
        by_day = table.group_by("day").agg(
            pl.col(name).mean() if table[name].dtype.is_float() else pl.col(name).first() for name in names.values()
        )
        rows = rows.with_columns(day=pl.col("time") // DAY)
        if not rows["day"].is_in(days.implode()).any():
            raise InputError("it has none of the dates in the table of sales.")
    return rows.join(by_day, on="day", how="left", maintain_order="left").drop("day")
