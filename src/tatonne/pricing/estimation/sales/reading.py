"""Reading a sales table: its columns, its products and stores, and its periods."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.sales import orders, periods
from tatonne.pricing.estimation.sales.cleaning import left_out, with_real_sales_only, without_strays
from tatonne.pricing.estimation.sales.controls import as_control, joined
from tatonne.pricing.estimation.sales.names import NAMES, multiple_in, rate_per, seconds_in
from tatonne.pricing.estimation.sales.roles import Choices, Roles, assign_roles, is_flag
from tatonne.pricing.estimation.sales.times import in_zone, is_year_and_week, with_time
from tatonne.tables import Column, as_key, located_in, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark, decimal_of
from tatonne.tables.reading import Source, preview, read_cells, with_types
from tatonne.tables.zones import is_wall_clock, require_zone

_MOST_ROWS_FITTED = 4_000_000
_STRETCHES = 40
_NUMBERS = ("price", "quantity", "log_price", "log_quantity", "revenue", "cost", "visitors", "seconds")
_PARTS_OF_DATES = ("year", "week", "day")
_TEXTS = ("category", "currency", "month", "quarter", "time_of_day")
HEADER_HINTS = [Column(role, also=names) for role, names in NAMES.items()]


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always tell about itself."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    time_zone: str | None = None


@dataclass(frozen=True)
class Sales:
    """A table of sales, ready to fit.

    `rows` has a row for each series and period, sorted by `series` and `time`. A series is one product in one store,
    and `product` is a place in `products`. The others are `price`, `units`, `seconds`, `clock` (local time), `guessed`
    (whether no sale shows the price), the controls and instruments, and perhaps `cost`, `visitors` and `category`.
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
        return not (self.rows["seconds"] == 1).all() or bool((self.rows["time"] > 1e8).any())

    def columns(self, *roles: str) -> dict[str, str]:
        """The names in `rows` of the controls or instruments, by their headers."""
        return {header: column_for(header) for header in self.roles.headers(*roles)}


def column_for(header: str) -> str:
    """A user's column gets a name that none of ours can have."""
    return f"[{header}]"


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
        by_date = preview(join, HEADER_HINTS, spelling.encoding) if join is not None else pl.DataFrame()
    with located_in(source):
        sample = preview(source, HEADER_HINTS, spelling.encoding)
        borrowed = [header for header in by_date.columns if header not in sample.columns]
        roles = assign_roles(sample, choices, borrowed)
        rows = _thinned(_typed(source, sample, roles, spelling, notes), notes)
    if join is not None:
        wanted = {header: column_for(header) for header in roles.headers("control", "instrument") if header in borrowed}
        rows = joined(rows, join, wanted, spelling.dates, spelling.decimal, spelling.encoding)
    with located_in(source):
        rows, products = _numbered(with_real_sales_only(_amounts(rows, roles), notes), roles)
        if spelling.time_zone and "time" in roles:
            rows = in_zone(rows, spelling.time_zone, is_wall_clock(sample[roles.header("time")]))
        rows = _as_periods(rows, roles, notes)
        return Sales(_measured(rows, roles, notes), products, roles, notes)


def is_in_stretches(time: np.ndarray, share: float) -> np.ndarray:
    """Pick a share of the times, in stretches that are spread evenly and include the latest. Days stay whole."""
    if np.ptp(time) >= 10 * _STRETCHES * DAY:
        time = time // DAY
    return (time.max() - time) * (_STRETCHES / max(np.ptp(time), 1e-9)) % 1 < share


def _thinned(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if len(rows) <= _MOST_ROWS_FITTED:
        return rows
    time = rows["time" if "time" in rows.columns else "row"].to_numpy()
    kept = rows.filter(is_in_stretches(time, _MOST_ROWS_FITTED / len(rows)))
    notes.append(f"Of {len(rows):,} rows, {len(kept):,} are fitted, in {_STRETCHES} stretches spread evenly in time.")
    return kept


def _typed(source: Source, sample: pl.DataFrame, roles: Roles, spelling: Spelling, notes: list[str]) -> pl.DataFrame:
    """The columns that have a role, under that role's name, with one `time` if there is any."""
    types: dict[str, Any] = dict.fromkeys(_NUMBERS + _PARTS_OF_DATES, "number") | dict.fromkeys(_TEXTS, "text")
    types |= {"quantity": "quantity", "visitors": "quantity", "time": "seconds"}
    if "time" in roles and is_year_and_week(roles.header("time"), sample):
        types["time"] = "number"
    columns = [
        Column(role, type, header=roles.header(role), blanks=True) for role, type in types.items() if role in roles
    ]
    labels = dict.fromkeys(roles.headers("product", "store"))
    controls = [header for header in roles.headers("promotion", "control", "instrument") if header in sample.columns]
    columns += [Column(column_for(header), "text", header=header, blanks=True) for header in (*labels, *controls)]

    cells = read_cells(source, columns, encoding=spelling.encoding)
    decimal = spelling.decimal or decimal_of(cells[role] for role in _NUMBERS if role in roles)
    typed = [cells["row"]]
    for column in columns:  # One at a time, so that each column's text is freed as its numbers are made.
        one = pl.DataFrame([cells["row"], cells.drop_in_place(column.name)])
        if column.header in controls:
            typed.append(
                as_control(one[column.name], decimal, is_promotion=column.header in roles.headers("promotion"))
            )
        elif column.header in labels or column.name in ("category", "currency"):
            typed.append(one[column.name].cast(pl.String).fill_null("").cast(pl.Categorical))
        elif column.name == "quantity" and is_flag(sample[column.header or ""]) and is_flag(one[column.name]):
            typed.append(as_control(one[column.name], decimal))
        else:
            typed.append(with_types(one, [column], spelling.dates, spelling.decimal, likely=decimal)[column.name])
    rows = pl.DataFrame(typed)
    if parts := [role for role in ("time", "year", "month", "week", "day") if role in roles]:
        rows = left_out(rows, pl.any_horizontal(pl.col(parts).is_null()), "no date", notes)
        if rows.is_empty():
            raise InputError(f"no row has a date. If there are none, give --column {parts[0]}= with nothing after it.")
        return with_time(rows, roles, is_year_and_week=types["time"] == "number")
    return rows


def _amounts(rows: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """The rows with `price` and `units`, in the units that their headers name. A price stays in the table's own."""

    def scaled(role: str) -> pl.Expr:
        return pl.col(role) * multiple_in(roles.header(role))

    if "currency" in roles and len(used := rows["currency"].unique().cast(pl.String).str.to_uppercase().unique()) > 1:
        first, second, *_ = used.sort()
        raise InputError(f"it has prices in both {first} and {second}. Convert them to one, or give each its own file.")
    price_unit = multiple_in(roles.header("price")) if "price" in roles else 1.0
    price = pl.col("price") if "price" in roles else pl.col("log_price").exp() if "log_price" in roles else None
    units = scaled("quantity") if "quantity" in roles else None
    units = pl.col("log_quantity").exp() if "log_quantity" in roles else units
    if units is None:
        units = (scaled("revenue") / price_unit / price).round(6) if "revenue" in roles else pl.lit(1.0)
    if price is None:
        price = pl.when(units != 0).then((scaled("revenue") / units).round_sig_figs(6))
    rows = rows.with_columns(price=price, units=units)
    if "cost" in roles:
        rows = rows.with_columns(cost=scaled("cost") / price_unit)
    if "seconds" in roles:
        rows = rows.with_columns(pl.col("seconds") * (seconds_in(roles.header("seconds")) or 1.0))
    return rows.drop("quantity", "log_price", "log_quantity", "revenue", "currency", strict=False)


def _numbered(rows: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, list[str]]:
    """The rows with `product`, `store` and `series` as numbers, and the products' names."""
    names: dict[str, list[str]] = {}
    for role in ("product", "store"):
        labels = [column_for(header) for header in roles.headers(role)]
        if not labels:
            rows, names[role] = rows.with_columns(pl.lit(0, pl.UInt32).alias(role)), [""]
            continue
        known = rows.select(labels).unique(maintain_order=True)
        known = known.with_columns(name=pl.concat_str(pl.all().cast(pl.String), separator=" / "))
        known = known.with_columns((as_key("name").rank("dense") - 1).alias(role))
        names[role] = known.unique(role, keep="first").sort(role)["name"].to_list()
        rows = rows.join(known.drop("name"), on=labels, maintain_order="left")
    series = pl.col("product").cast(pl.Int64) * len(names["store"]) + pl.col("store")
    rows = rows.with_columns(series=series).drop(map(column_for, set(roles.headers("product", "store"))))
    return rows, names["product"]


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
    if (
        len(sold)
        and not has_lengths
        and "visitors" not in roles
        and (not has_counts or orders.are_orders(sold, "order" in roles))
    ):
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
    if not (rows["seconds"] > 1.5 * gaps).filter(gaps > 0).sum() > len(rows) / 2:
        return True
    notes.append(f"{header!r} is longer than the time between rows, so it is not taken as their length.")
    return False


def _measured(rows: pl.DataFrame, roles: Roles, notes: list[str]) -> pl.DataFrame:
    """Only the rows that can be fitted, with every column that `Sales` promises."""
    rows = rows.drop_nulls("units")
    refuse_rows(rows, (pl.col("seconds") <= 0).fill_null(True), "it must be above 0", "seconds")
    needed = [column_for(header) for header in roles.headers("control", "instrument")]
    if needed:
        rows = left_out(
            rows, pl.any_horizontal(pl.col(needed).is_null()), "no value for a control or instrument", notes
        )
    if "visitors" in rows.columns:
        rows = left_out(rows, ~(pl.col("visitors") > 0).fill_null(False), "no visitors", notes)
    rows = without_strays(rows, notes)
    defaults = {"clock": pl.col("time"), "guessed": pl.lit(False)}
    return rows.with_columns(**{name: value for name, value in defaults.items() if name not in rows.columns})
