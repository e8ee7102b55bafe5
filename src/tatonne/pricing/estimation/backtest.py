"""From a table of past sales to a demand curve and a price for each product."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.result import Result
from tatonne.pricing.estimation.advising.advice import Adviser
from tatonne.pricing.estimation.fitting.catalogue import fit_catalogue
from tatonne.pricing.estimation.presenting.result import result_of, result_without_sales
from tatonne.pricing.estimation.sales.reading import read_sales
from tatonne.pricing.estimation.sales.roles import Choices
from tatonne.pricing.estimation.sales.rows import Spelling
from tatonne.tables import located_in
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source


def backtest(
    history: Source,
    *,
    cost: float | None = None,
    product: str | None = None,
    columns: Choices | None = None,
    controls: str | Sequence[str] = (),
    instruments: str | Sequence[str] = (),
    join: Source | None = None,
    calendar: bool = True,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    time_zone: str | None = None,
    deployment: str | None = None,
) -> Result:
    """Estimate demand from past sales, and advise a price where the table can tell.

    Args:
        history: A file or a Polars frame, with a row for each order or for each period.
        cost: The cost of one unit, for every product. By default the table's column of unit costs, or else 0.
        product: Report on this one alone. It still learns from the others.
        columns: Headers by role, as in `{"price": "Net", "promotion": None}`, where the usual names are not enough.
        controls: Headers of more columns that move sales.
        instruments: Headers of columns that move the price, and move sales only through it.
        join: A second table, with controls or instruments for each date.
        calendar: Whether to control for trend, cycles and periods. Without, only named controls count.
        dates: How to read 01/02/2024, where the table does not show it.
        decimal: The decimal mark, likewise.
        encoding: The encoding of a text file that is not UTF-8.
        time_zone: Where the times were written, as in "Europe/Berlin".
        deployment: An indexer's word for `product`.

    Returns:
        A Result whose `answer` is the advice, and which has `passed` if a price is given. Its `metrics` include
        `recommended_price`, `gain` and `elasticity`, and its table `products` has a row for each product. For one
        product, its `scenario` is the fitted market, ready to run.

    Raises:
        InputError: If the table cannot be read. One that cannot tell the best price is not an error.

    Example:
        >>> import polars as pl
        >>> from tatonne import backtest
        >>> table = pl.DataFrame({"price": [4, 5, 6, 7] * 6, "units": [120, 100, 80, 60] * 6})
        >>> backtest(table).metrics["recommended_price"].value
        5.0
    """
    if cost is not None and not 0 <= cost < np.inf:
        raise InputError(f"cost = {cost}: it should be a finite number from 0 up.")
    named = {"control": controls, "instrument": instruments}
    choices = {**(columns or {}), **{role: headers for role, headers in named.items() if headers}}
    if cost is not None:
        choices["cost"] = None  # so that no column is taken for it
    sales = read_sales(history, choices, Spelling(dates, decimal, encoding, time_zone), join)
    with located_in(history):
        wanted = product if product is not None else deployment
        focus = None if wanted is None else _place_of(str(wanted), sales.products)
    # The matrices are small. On a busy machine, BLAS threads that wait for each other make them ten times slower.
    with threadpool_limits(1, "blas"):
        fits = fit_catalogue(sales, focus, with_calendar=calendar)
        numbers = [each.number for each in fits.products if focus in (None, each.number)]
        if not numbers:
            return result_without_sales(sales)
        adviser = Adviser(sales, fits.products, cost)
        return result_of(sales, fits, adviser, [adviser.advise(number) for number in numbers])


def _place_of(name: str, products: list[str]) -> int:
    folded = [product.casefold() for product in products]
    if name.strip().casefold() in folded:
        return folded.index(name.strip().casefold())
    remedy = suggest(name, products) if any(products) else "Name its column of products with --column product=HEADER."
    raise InputError(f"the table has no product {brief(name)}. {remedy}")
