"""A sales table's own rows, typed, with a price, a quantity, a product and a store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.sales.cleaning import left_out
from tatonne.pricing.estimation.sales.clues import is_flag
from tatonne.pricing.estimation.sales.controls import as_control
from tatonne.pricing.estimation.sales.names import multiple_in, seconds_in
from tatonne.pricing.estimation.sales.roles import Roles
from tatonne.pricing.estimation.sales.times import is_year_and_week, with_time
from tatonne.tables import Column, as_key, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark, decimal_of
from tatonne.tables.reading import Source, converted_batches, with_types

_MOST_ROWS_FITTED = 2_000_000
"""More would cost time and memory, and hardly narrow any interval."""
_SAMPLED_EVERY = 101
"""The times of a longer table are sampled from every so many rows. A prime cannot fall in step with its cycles."""
_MOST_STRETCHES = 40
_FEWEST_TIMES_A_STRETCH = 14
"""Two weeks of daily rows, so that a stretch can show a weekly cycle."""
_NUMBERS = (
    "price",
    "quantity",
    "log_price",
    "log_quantity",
    "revenue",
    "discount",
    "cost",
    "seconds",
    "year",
    "week",
    "day",
)
_TEXTS = ("category", "currency", "month", "quarter", "time_of_day")
_LONG_STRETCH = 3 * DAY
"""Stretches longer than this begin and end at midnight."""
_DERIVED_DIGITS, _DISCOUNTED_DIGITS = 6, 9
"""Prices and quantities that are worked out from other columns are rounded, so that equal ones compare as equal."""


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always tell about itself."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    time_zone: str | None = None


def column_for(header: str) -> str:
    """The name in the rows of a user's own column. No role can have the same one."""
    return f"[{header}]"


def read_rows(source: Source, sample: pl.DataFrame, roles: Roles, spelling: Spelling, notes: list[str]) -> pl.DataFrame:
    """The columns that have a role, under that role's name, with one `time` if there is any.

    Products, stores and controls are under `column_for` their headers. `sample` is the table's first rows.
    """
    types: dict[str, Any] = dict.fromkeys(_NUMBERS, "number") | dict.fromkeys(_TEXTS, "text")
    types |= {"quantity": "quantity", "visitors": "quantity", "time": "seconds"}
    has_weeks = "time" in roles and is_year_and_week(roles.header("time"), sample)
    types |= {"time": "number"} if has_weeks else {}
    plain = [
        Column(role, type, header=roles.header(role), blanks=True) for role, type in types.items() if role in roles
    ]
    labels = roles.headers("product", "store")
    controls = [header for header in roles.headers("promotion", "control", "instrument") if header in sample.columns]
    others = [Column(column_for(header), "text", header=header, blanks=True) for header in (*labels, *controls)]

    def convert(cells: pl.DataFrame) -> pl.DataFrame:
        if "quantity" in roles and is_flag(sample[roles.header("quantity")]) and is_flag(cells["quantity"]):
            cells = cells.with_columns(as_control(cells["quantity"], None))
        typed = with_types(cells, plain, spelling.dates, spelling.decimal)
        # Categories take a quarter of the room that text does.
        return typed.with_columns(
            pl.col("row").cast(pl.UInt32),
            pl.col("^(category|currency)$").fill_null("").cast(pl.Categorical),
            *(cells[column.name].cast(pl.String).cast(pl.Categorical) for column in others),
        )

    order = pl.col(next((role for role in ("time", "year") if role in roles), "row")).cast(pl.Float64)
    rows = _at_most_fitted(lambda: converted_batches(source, plain + others, convert, spelling.encoding), order, notes)
    decimal = spelling.decimal or decimal_of(sample[header] for header in roles.headers(*_NUMBERS) + controls)
    promotions = roles.headers("promotion")
    rows = rows.with_columns(
        *(pl.col(column_for(header)).fill_null("") for header in labels),
        *(as_control(rows[column_for(header)], decimal, is_promotion=header in promotions) for header in controls),
    )
    parts = [role for role in ("time", "year", "month", "week", "day") if role in roles]
    if not parts:
        return rows
    rows = left_out(rows, pl.any_horizontal(pl.col(parts).is_null()), "no date", notes)
    if rows.is_empty():
        raise InputError(f"no row has a date. If there are none, give --column {parts[0]}= with nothing after it.")
    return with_time(rows, roles, is_year_and_week=has_weeks)


def _at_most_fitted(batches: Callable[[], Iterator[pl.DataFrame]], time: pl.Expr, notes: list[str]) -> pl.DataFrame:
    """All the rows; or, from a second reading, stretches of a table that is too long to fit whole."""
    kept: list[pl.DataFrame] = []
    times, count = [], 0
    for batch in batches():
        count += len(batch)
        kept = [*kept, batch] if count <= _MOST_ROWS_FITTED else []
        times.append(batch.select(time.gather_every(_SAMPLED_EVERY).drop_nulls()).to_series())
    if kept:
        return pl.concat(kept)
    edges = pl.Series(stretches(pl.concat(times).to_numpy(), _MOST_ROWS_FITTED / count))
    rows = pl.concat(batch.filter(pl.lit(edges).search_sorted(time, "right") % 2 == 1) for batch in batches())
    notes.append(f"Of {count:,} rows, {len(rows):,} are fitted, in stretches that are spread over the whole time.")
    return rows


def stretches(times: np.ndarray, share: float) -> np.ndarray:
    """Stretches of time that hold about this share of the rows, spread evenly, with the latest among them.

    Returns:
        The time at which each begins and then ends, in order. The last has no end. Long ones keep days whole.
    """
    count = int(np.clip(len(np.unique(times)) * share / _FEWEST_TIMES_A_STRETCH, 1, _MOST_STRETCHES))
    ends = np.arange(1, count + 1) / count
    edges = np.quantile(times, np.column_stack([ends - share / count, ends]).ravel()[:-1], method="lower").astype(float)
    return edges // DAY * DAY if np.diff(edges, append=times.max()).min() > _LONG_STRETCH else edges


def with_amounts(rows: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """The rows with `price` and `units`, in the units that their headers name. A price stays in the table's own."""

    def scaled(role: str) -> pl.Expr:
        return pl.col(role) * multiple_in(roles.header(role))

    if "currency" in roles:
        _require_one_currency(rows["currency"])
    price_unit = multiple_in(roles.header("price")) if "price" in roles else 1.0
    price = pl.col("log_price").exp() if "log_price" in roles else None
    price = pl.col("price") if "price" in roles else price
    units = scaled("quantity") if "quantity" in roles else None
    units = pl.col("log_quantity").exp() if "log_quantity" in roles else units
    if units is None:
        units = (scaled("revenue") / price_unit / price).round(_DERIVED_DIGITS) if "revenue" in roles else pl.lit(1.0)
    if price is None:
        price = pl.when(units != 0).then((scaled("revenue") / units).round_sig_figs(_DERIVED_DIGITS))
    if "discount" in roles:
        discount = pl.col("discount").fill_null(0.0)
        refuse_rows(rows, ~discount.is_between(0, 100), "it should be a fraction, or a percentage", "discount")
        whole = pl.when(discount.max() > 1).then(100).otherwise(1)  # percentages, or fractions
        price = (price * (1 - discount / whole)).round_sig_figs(_DISCOUNTED_DIGITS)
    rows = rows.with_columns(price=price, units=units)
    if "cost" in roles:
        rows = rows.with_columns(cost=scaled("cost") / price_unit)
    if "seconds" in roles:
        rows = rows.with_columns(pl.col("seconds") * (seconds_in(roles.header("seconds")) or 1.0))
    return rows.drop("quantity", "log_price", "log_quantity", "revenue", "discount", "currency", strict=False)


def _require_one_currency(currencies: pl.Series) -> None:
    used = currencies.unique().cast(pl.String).str.to_uppercase().unique()
    if len(used) > 1:
        first, second, *_ = used.sort()
        raise InputError(f"it has prices in both {first} and {second}. Convert them to one, or give each its own file.")


def numbered(rows: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, list[str]]:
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
