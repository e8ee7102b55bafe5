"""Live pricers that begin from what a backtest found."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tatonne.core import folders
from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.result import Result

if TYPE_CHECKING:
    from tatonne.pricing.service.catalogue import Catalogue
    from tatonne.pricing.service.pricer import Pricer

_LEAST_ERROR = 0.1
"""Markets move on, so however long the table, live sales must be able to overrule it."""
_MOST_ELASTIC = 100.0
"""The largest size of elasticity, and of its error, that a pricer accepts."""


def pricer_from(run: Result | str | Path, product: str | None = None, **settings: Any) -> "Pricer":
    """A `Pricer` that starts at the current price, knowing the cost and the elasticity there.

    Args:
        run: A backtest's Result, or its run folder.
        product: Which one, if the backtest covers several.
        settings: Any of `Pricer`'s. They replace the backtest's.

    Returns:
        The pricer, before its first window.

    Example:
        >>> import polars as pl
        >>> from tatonne import backtest, pricer_from
        >>> found = backtest(pl.DataFrame({"price": [4, 5, 6, 7] * 6, "units": [120, 100, 80, 60] * 6}))
        >>> pricer_from(found).propose()
        5.0
    """
    from tatonne.pricing.service.pricer import Pricer

    starts = _starts(run)
    if product is None and len(starts) > 1:
        raise InputError(f"the backtest covers {len(starts):,} products. Name one, or use catalogue_from.")
    name = next(iter(starts)) if product is None else str(product)
    if name not in starts:
        raise InputError(f"the backtest has no product {brief(name)}. {suggest(name, starts)}")
    start = starts[name]
    # The elasticity is that of the current price, and only the pricer for people has a use for it.
    if settings.get("buyers") == "machines" or "agent" in settings or "start_price" in settings:
        start = {key: start[key] for key in ("start_price", "cost")}
    return Pricer(**start | settings)


def catalogue_from(run: Result | str | Path, **settings: Any) -> "Catalogue":
    """A `Catalogue` of all a backtest's products, each starting as in `pricer_from`.

    Args:
        run: A backtest's Result, or its run folder.
        settings: Any of `Catalogue`'s, for all products. They replace the backtest's.

    Returns:
        The catalogue, before its first window.
    """
    from tatonne.pricing.service.catalogue import Catalogue

    starts = _starts(run)
    own = {name: {key: start[key] for key in start if key not in settings} for name, start in starts.items()}
    return Catalogue(own, **settings)


def _starts(run: Result | str | Path) -> dict[str, dict[str, Any]]:
    """Each product's settings. Where the table could not tell, the elasticity is left to be learnt afresh."""
    result = run if isinstance(run, Result) else folders.load(run)
    products = result.tables.get("products")
    if products is None or "current_elasticity" not in products.columns or products.is_empty():
        raise InputError("this run has no fitted products. Give the Result or the run folder of a backtest with sales.")
    starts = {}
    for row in products.iter_rows(named=True):
        start = starts[row["product"]] = {"start_price": row["current_price"], "cost": row["cost"]}
        if row["current_elasticity"] is not None:
            start["elasticity"] = min(max(row["current_elasticity"], -_MOST_ELASTIC), 0.0)
            start["elasticity_error"] = min(max(row["current_elasticity_error"], _LEAST_ERROR), _MOST_ELASTIC)
    return starts
