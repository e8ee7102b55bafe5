"""What a column's first cells give away, where its header alone is not enough. Each takes them as named text."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.pricing.estimation.sales import names
from tatonne.tables.cells import to_numbers, to_times, without_blanks
from tatonne.tables.columns import plain

FLAGS = {
    **dict.fromkeys(("1", "1.0", "yes", "y", "true", "t"), 1.0),
    **dict.fromkeys(("0", "0.0", "no", "n", "false", "f"), 0.0),
}
LARGEST_COUNTER = 10_000
"""A column of times that comes below this counts from its own start, and not from 1970."""
_NEARLY_ALL = 0.9
_HALF_A_CENT = 0.006
"""With a little to spare, since a total is rounded to cents."""
_LARGEST_LOGARITHM = 30
"""No price or quantity is as large as e to this power."""
_MOST_KINDS_OF_PROMOTION = 12
_PRODUCTS_APART = 1.3
"""Stores charge much the same. Groups of rows whose prices differ by more than this are different products."""
_TIME_OF_DAY = r"(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?$"
_ROUNDED_LOGARITHM = 1e-3
"""The relative error that writing a logarithm to three decimals can cause."""
_ROWS_A_LENGTH, _FEW_LENGTHS = 50, 3
"""A real column of lengths has few values: at most the second number, or one for every so many rows."""


def numbers_in(cells: pl.Series) -> pl.Series | None:
    """A column's numbers, if nearly all that it holds are numbers."""
    given = without_blanks(cells)
    with suppress(InputError):
        numbers = to_numbers(given, likely="point")
        return numbers if numbers.count() >= _NEARLY_ALL * given.count() > 0 else None
    return None


def is_numeric(cells: pl.Series) -> bool:
    """Whether nearly all of a column's cells are numbers."""
    return numbers_in(cells) is not None


def is_flag(cells: pl.Series) -> bool:
    """Whether a column holds nothing but yes and no, however it spells them."""
    return bool(without_blanks(cells).drop_nulls().cast(pl.String).str.to_lowercase().is_in(list(FLAGS)).all())


def is_money(cells: pl.Series, price: pl.Series | None) -> bool:
    """`sales` may count units or money. It is money if it has a currency sign, or is the price times a count."""
    if plain(cells.name) not in ("sales", "totalsales"):
        return False
    if cells.str.contains(r"\p{Sc}").any() or re.search(r"[$€£¥]|usd|eur|gbp", cells.name.lower()):
        return True
    sales = numbers_in(cells)
    if sales is None or price is None or (price == 1).all():
        return False
    remainder = (sales - (sales / price).round() * price).filter(price > 0)
    return bool((remainder.abs() < _HALF_A_CENT).all() and ((sales % 1 != 0).any() or (price >= 1).all()))


def is_logarithm_of(cells: pl.Series, other: pl.Series) -> bool:
    """Whether a column is the logarithm of another. Textbook tables hold logarithms under plain names."""
    logs = numbers_in(cells)
    if logs is None or logs.n_unique() < 3 or (logs.abs() > _LARGEST_LOGARITHM).any() or (logs % 1 == 0).all():
        return False
    levels = numbers_in(other)
    if levels is None:
        return False
    agrees = np.isclose(np.exp(logs.to_numpy()), levels.to_numpy(), rtol=_ROUNDED_LOGARITHM)
    return bool(agrees.mean() > 0.5)


def is_time(cells: pl.Series) -> bool:
    """Whether a column holds times. One with a plain name for a time counts even if faulty, so that is reported."""
    given = without_blanks(cells).drop_nulls()
    if given.is_empty() or given.str.contains(_TIME_OF_DAY).all():
        return False
    if is_numeric(cells) or plain(cells.name) in ("time", "date", "timestamp", "datetime"):
        return True
    return max(to_times(given, "day-first").count(), to_times(given, "month-first").count()) > len(given) / 2


def is_date(cells: pl.Series) -> bool:
    """Whether a column holds times in the calendar, and not a count of weeks or days."""
    numbers = numbers_in(cells)
    return is_time(cells) and not (numbers is not None and (numbers < LARGEST_COUNTER).any())


def is_time_of_day(cells: pl.Series) -> bool:
    """Whether a column holds hours from 0 to 24, or times such as 14:05."""
    if (numbers := numbers_in(cells)) is None:
        return cells.count() > 0 and bool(cells.str.contains(_TIME_OF_DAY).all())
    return plain(cells.name) != "time" and bool(numbers.is_between(0, 24).all())


def is_length(cells: pl.Series) -> bool:
    """Whether a column gives each row's length. A `window` with many values that hardly fall only numbers the rows."""
    numbers = numbers_in(cells)
    if numbers is None or plain(cells.name) == "seconds":
        return numbers is not None
    steps = numbers.diff().drop_nulls()
    return not (
        (steps >= 0).sum() >= _NEARLY_ALL * len(steps)
        and numbers.n_unique() > max(len(steps) / _ROWS_A_LENGTH, _FEW_LENGTHS)
    )


def is_unit_cost(cells: pl.Series, price: pl.Series | None) -> bool:
    """Whether a column is the cost of one unit. A bare `cost` that is not below the price is the whole row's."""
    cost = numbers_in(cells)
    if cost is None or plain(cells.name) != "cost":
        return cost is not None
    return price is not None and bool((cost < price).sum() > _NEARLY_ALL * len(cost))


def is_promotion(cells: pl.Series) -> bool:
    """Whether a column marks promotions, by its header and the kind of values in it."""
    words = set(names.words_of(cells.name))
    if words & {"price", "id", "code", "date", "units", "sales", "qty", "quantity", "revenue"}:
        return False
    if words & names.REDUCTION_WORDS:
        return is_flag(cells)
    is_named = any(map(names.PROMOTION_WORDS.fullmatch, words))
    return is_named and (is_numeric(cells) or cells.n_unique() <= _MOST_KINDS_OF_PROMOTION)


def is_holiday(cells: pl.Series) -> bool:
    """Whether a column marks holidays with yes and no."""
    return "holiday" in names.words_of(cells.name) and is_flag(cells)


def is_before_discounts(price: pl.Series, products: pl.DataFrame) -> bool:
    """Whether a price is called a list price, or never changes for any one product."""
    is_fixed = pl.DataFrame([*products, price]).n_unique() == (products.n_unique() if products.width else 1)
    return is_fixed or bool({"list", "gross", "base", "regular"} & set(names.words_of(price.name)))


def sets_prices_apart(labels: pl.Series, price: pl.Series | None) -> bool:
    """Whether labels seem to name products, and not stores."""
    if price is None:
        return False
    levels = pl.DataFrame({"label": labels, "price": price}).group_by("label").median()
    return bool(levels.select(pl.col("price").max() > _PRODUCTS_APART * pl.col("price").min()).item())
