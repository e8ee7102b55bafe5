"""Reading a sales table: its columns, its products and stores, and its periods."""

from dataclasses import dataclass

import polars as pl

from tatonne.core.errors import InputError
from tatonne.pricing.estimation.sales import orders, periods
from tatonne.pricing.estimation.sales.cleaning import left_out, with_real_sales_only, without_strays
from tatonne.pricing.estimation.sales.controls import joined
from tatonne.pricing.estimation.sales.names import NAMES, rate_per
from tatonne.pricing.estimation.sales.roles import Choices, Roles, assign_roles
from tatonne.pricing.estimation.sales.rows import Spelling, column_for, numbered, read_rows, with_amounts
from tatonne.pricing.estimation.sales.times import in_zone
from tatonne.tables import Column, located_in, refuse_rows
from tatonne.tables.reading import Source, preview
from tatonne.tables.zones import is_wall_clock, require_zone

_HEADER_HINTS = [Column(role, also=names) for role, names in NAMES.items()]
_CALENDAR_TIME = 1e8
"""A time above this, which is in 1973, is a Unix time and not a row's number."""
_OVERLAP = 1.5
"""A length of more than this many times the gap to the next row is no rounding error."""


@dataclass(frozen=True)
class Sales:
    """A table of sales, ready to fit.

    `rows` has a row for each series and period, sorted by `series` and `time`. A series is one product in one store,
    and `product` is a place in `products`. The others are `price`, `units`, `seconds`, `clock` (local time), `guessed`
    and `price_variance` (see `orders.summed`), the controls and instruments, and perhaps `cost`, `visitors` and
    `category`.
    """

    rows: pl.DataFrame
    products: list[str]
    roles: Roles
    notes: list[str]

    @property
    def is_dated(self) -> bool:
        """Without dates, `time` is only a row's place in its series."""
        return "time" in self.roles or "year" in self.roles

    @property
    def has_clock(self) -> bool:
        """Whether lengths are in real time. Rows that are only numbered each count as one second."""
        return not (self.rows["seconds"] == 1).all() or bool((self.rows["time"] > _CALENDAR_TIME).any())

    def columns(self, *roles: str) -> dict[str, str]:
        """The names in `rows` of the controls or instruments, by their headers."""
        return {header: column_for(header) for header in self.roles.headers(*roles)}


def read_sales(source: Source, choices: Choices, spelling: Spelling, join: Source | None = None) -> Sales:
    """Read a table of orders or of periods.

    Args:
        source: The table.
        choices: Headers by role, where the usual names are not enough.
        spelling: How to read dates, numbers and text, where the file does not show it.
        join: A second table, with controls or instruments for each date.
    """
    if spelling.time_zone:
        require_zone(spelling.time_zone)
    notes: list[str] = []
    with located_in(join if join is not None else source):
        by_date = preview(join, _HEADER_HINTS, spelling.encoding) if join is not None else pl.DataFrame()
    with located_in(source):
        sample = preview(source, _HEADER_HINTS, spelling.encoding)
        borrowed = [header for header in by_date.columns if header not in sample.columns]
        roles = assign_roles(sample, choices, borrowed)
        rows = read_rows(source, sample, roles, spelling, notes)
    if join is not None:
        wanted = {header: column_for(header) for header in roles.headers("control", "instrument") if header in borrowed}
        rows = joined(rows, join, wanted, spelling.dates, spelling.decimal, spelling.encoding)
    with located_in(source):
        rows, products = numbered(with_real_sales_only(with_amounts(rows, roles), notes), roles)
        if spelling.time_zone and "time" in roles:
            rows = in_zone(rows, spelling.time_zone, is_wall_clock(sample[roles.header("time")]))
        rows = _as_periods(rows, roles, notes)
        return Sales(_measured(rows, roles, notes), products, roles, notes)


def _as_periods(rows: pl.DataFrame, roles: Roles, notes: list[str]) -> pl.DataFrame:
    if "time" not in rows.columns:
        if orders.look_like_orders(rows):
            raise InputError(
                "its rows seem to be single orders, and with no dates they cannot show how long each price was asked. "
                "Name the dates with --column time=HEADER, or give a row for each period."
            )
        notes.append("There are no dates, so rows are taken to cover equal times, and the median price as current.")
        rows = rows.with_columns(time=pl.int_range(pl.len()).over("series").cast(pl.Float64)).sort("series", "time")
        rows = rows if "seconds" in roles else rows.with_columns(seconds=1.0)
        return periods.without_running_totals(rows, _quantity_header(roles), notes)
    rows = rows.sort("series", "time", maintain_order=True)
    sold = rows.drop_nulls("units")
    has_counts = "quantity" in roles or "log_quantity" in roles or "revenue" in roles
    has_lengths = "seconds" in roles and "order" not in roles and _lengths_fit(rows, roles.header("seconds"), notes)
    may_be_orders = len(sold) > 0 and not has_lengths and "visitors" not in roles
    if may_be_orders and (not has_counts or orders.are_orders(sold, "order" in roles)):
        return orders.summed(sold, notes)
    rows = periods.without_running_totals(periods.without_repeats(rows, notes), _quantity_header(roles), notes)
    rows = rows if has_lengths else periods.with_lengths(rows, notes)
    if counted_over := rate_per(_quantity_header(roles)):
        rows = rows.with_columns(pl.col("units") * pl.col("seconds") / counted_over)
    return rows


def _quantity_header(roles: Roles) -> str:
    return next(iter(roles.headers("quantity", "log_quantity", "revenue")), "")


def _lengths_fit(rows: pl.DataFrame, header: str, notes: list[str]) -> bool:
    """Periods cannot overlap, so lengths that would are something else, or in a unit that the header leaves out."""
    gaps = rows.select(periods.GAP).to_series()
    overlaps = (rows["seconds"] > _OVERLAP * gaps).filter(gaps > 0)
    if overlaps.sum() <= len(rows) / 2:
        return True
    notes.append(f"{header!r} is longer than the time between rows, so it is not taken as their length.")
    return False


def _measured(rows: pl.DataFrame, roles: Roles, notes: list[str]) -> pl.DataFrame:
    """Only the rows that can be fitted, with every column that `Sales` promises."""
    rows = rows.drop_nulls("units")
    refuse_rows(rows, (pl.col("seconds") <= 0).fill_null(True), "it must be above 0", "seconds")
    needed = [column_for(header) for header in roles.headers("control", "instrument")]
    if needed:
        is_blank = pl.any_horizontal(pl.col(needed).is_null())
        rows = left_out(rows, is_blank, "no value for a control or instrument", notes)
    if "visitors" in rows.columns:
        rows = left_out(rows, ~(pl.col("visitors") > 0).fill_null(False), "no visitors", notes)
    rows = without_strays(rows, notes)
    defaults = {"clock": pl.col("time"), "guessed": pl.lit(False), "price_variance": pl.lit(0.0)}
    return rows.with_columns(**{name: value for name, value in defaults.items() if name not in rows.columns})
