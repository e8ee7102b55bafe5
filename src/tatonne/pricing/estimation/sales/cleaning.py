"""Rows that say nothing about demand, and a note of each kind that is left out."""

import polars as pl

from tatonne.core import numbers
from tatonne.core.errors import InputError
from tatonne.tables import refuse_rows

_STRAY_PRICE = 7
"""A price this many times beyond the middle 80% of its product's is a slip of the keyboard, or of the decimal point."""
_STRAY_QUANTITY = 20
"""The same for sales this many times above all but the top 5% of their series."""
_SURE_SALES = 8
"""Where nine periods in ten that sell anything sell this many, a period with none is not chance."""

_price, _units = pl.col("price"), pl.col("units")
_MOST_NEGATIVE = 0.1
"""A few negative prices are refunds. A larger share suggests a column of logarithms."""
_LOW_END, _HIGH_END, _BUSY = 0.1, 0.9, 0.95
"""The quantiles that stand for the ends of the usual range, and for a busy period."""


def counted(rows: int) -> str:
    """A number of rows in words, such as "1 row" or "1,200 rows"."""
    return numbers.counted(rows, "row")


def left_out(rows: pl.DataFrame, is_bad: pl.Expr, why: str, notes: list[str]) -> pl.DataFrame:
    """The rows without those for which `is_bad` holds."""
    flags = _noted(rows, is_bad, why, notes)
    return rows.filter(~flags) if flags.any() else rows


def _noted(rows: pl.DataFrame, is_bad: pl.Expr, why: str, notes: list[str]) -> pl.Series:
    flags = rows.select(is_bad.fill_null(False)).to_series()
    if count := int(flags.sum()):
        notes.append(f"Left out {counted(count)} with {why} (the first is row {rows['row'].filter(flags).min()!s}).")
    return flags


def with_real_sales_only(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """A row that is no sale at a price loses its count. It keeps its place, which shows where other periods end."""
    if (rows["price"] < 0).sum() > _MOST_NEGATIVE * len(rows):
        why = "it cannot be negative. If the column holds logarithms, give --column log_price=HEADER"
        refuse_rows(rows, _price < 0, why, "price")
    refuse_rows(rows, _price.is_infinite() | _units.is_infinite(), "it is too large to be a logarithm")
    if rows["units"].is_null().all():
        raise InputError("no row has a quantity.")
    is_return = _noted(rows, _units < 0, "a negative quantity, as returns have", notes)
    is_unpriced = _noted(rows, (_units >= 0) & ~(_price > 0).fill_null(False), "no price above 0", notes)
    return rows.with_columns(units=pl.when(~is_return & ~is_unpriced).then(_units))


def without_strays(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Periods without slips of the keyboard, empty shelves and closed doors."""
    low, high = _price.quantile(_LOW_END, "higher").over("product"), _price.quantile(_HIGH_END, "lower").over("product")
    is_stray = (_price < low / _STRAY_PRICE) | (_price > high * _STRAY_PRICE)
    rows = left_out(rows, is_stray, "a price far from all others", notes)

    rate, sold = _units / pl.col("seconds"), _units > 0
    busy = rate.filter(sold).quantile(_BUSY, "lower").over("series")
    is_bargain = _price < _price.quantile(_LOW_END, "higher").over("series")
    rows = left_out(rows, (rate > _STRAY_QUANTITY * busy) & ~is_bargain, "sales far above all others", notes)
    if (rows["units"] > 0).all() or "guessed" in rows.columns:  # The zeros among orders have been judged already.
        return rows

    is_odd = ~sold & (_units.filter(sold).quantile(_LOW_END).over("series") >= _SURE_SALES)
    # Goods that sell by the case take few values, and one case is as near to none as one unit is.
    is_odd &= _units.n_unique().over("series") > _SURE_SALES
    is_odd &= _price <= _price.filter(sold).max().over("series")
    rows = rows.with_columns(is_odd=is_odd)
    # If they come at higher prices than the rest, it may be the price that stopped the sales.
    usual = _price.filter(sold)
    are_dear = (_price.filter("is_odd").mean() > usual.mean() + usual.std() / 2).over("product")
    why = "no sales at a price that otherwise sells well, as when a shop is shut or sold out"
    return left_out(rows, pl.col("is_odd") & ~are_dear, why, notes).drop("is_odd")
