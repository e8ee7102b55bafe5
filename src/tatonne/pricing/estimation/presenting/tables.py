"""A backtest's tables."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.advising.advice import Advice
from tatonne.pricing.estimation.advising.choice import Market, gain
from tatonne.pricing.estimation.advising.doubts import CLEAR, SUSPECT
from tatonne.pricing.estimation.advising.experiments import UNITS_OF_TIME
from tatonne.pricing.estimation.fitting.diagnostics import Diagnostics
from tatonne.pricing.estimation.fitting.product import Evidence, Product
from tatonne.pricing.estimation.fitting.validation import Forecast
from tatonne.pricing.estimation.presenting.wording import interval
from tatonne.pricing.estimation.sales.reading import Sales

_MOST_POINTS = 2000
_MOST_PRICES_SHOWN = 40
_ADVICE = ("current_price", "recommended_price", "low", "high", "gain_over_current", "at_stake")
_FIT = ("elasticity", "elasticity_error", "current_elasticity", "current_elasticity_error", "cost", "sold")
_REMARKS = ("best_may_be", "cannot_tell", "experiment")
_PRODUCT_COLUMNS = (
    {"product": pl.String} | dict.fromkeys(_ADVICE + _FIT, pl.Float64) | dict.fromkeys(_REMARKS, pl.String)
)
_MOST_FORECAST_POINTS = 200
_UNEVEN_MONTHS = 1.1
"""A row that is this much shorter than a unit, as February is than a month, still counts as one."""


class TimeUnit(NamedTuple):
    """What rates are given in."""

    name: str
    seconds: float

    @classmethod
    def suiting(cls, sales: Sales) -> "TimeUnit":
        """A second for logs, and otherwise about one row."""
        period = float(np.median(sales.rows["seconds"].to_numpy())) if len(sales.rows) else 1.0
        if not sales.has_clock:
            return cls("row", 1.0)
        for name, seconds in UNITS_OF_TIME.items():
            if DAY <= seconds <= _UNEVEN_MONTHS * period:
                return cls(name, seconds)
        return cls("second", 1.0)


def products_table(ranked: list[Advice], names: list[str], unit: TimeUnit) -> pl.DataFrame:
    """A row for each product. `at_stake` is the profit that its advice adds in one unit of time."""

    def row(advice: Advice) -> dict[str, object]:
        cells: dict[str, object] = {"product": names[advice.product.number], "sold": advice.product.sold}
        cells |= {"current_price": advice.terms.current_price, "cost": advice.terms.cost}
        cells["experiment"] = advice.experiment or None
        for name, slope in (("elasticity", advice.elasticity), ("current_elasticity", advice.local_elasticity)):
            cells |= {name: slope.value, f"{name}_error": slope.error} if slope else {}
        if doubt := advice.doubt:
            return cells | {"cannot_tell": doubt.cause}
        choice = advice.choice
        assert choice is not None
        over_current = gain(choice.profit, choice.current_profit)
        return cells | {
            "recommended_price": choice.price.value,
            "low": choice.price.low,
            "high": choice.price.high,
            "gain_over_current": over_current and over_current.value,
            "at_stake": at_stake(advice) * unit.seconds,
            "best_may_be": choice.open_end,
        }

    return pl.DataFrame(list(map(row, ranked)), schema=_PRODUCT_COLUMNS)


def at_stake(advice: Advice) -> float:
    """The profit a second that the advice adds."""
    return float(advice.choice.profit[0] - advice.choice.current_profit[0]) if advice.choice else -np.inf


def ranking_table(ranked: list[Advice], products: pl.DataFrame) -> pl.DataFrame:
    """The same for reading, with prices written as the table writes them."""

    def prices(advice: Advice) -> dict[str, str | None]:
        if (choice := advice.choice) is None:
            return {"now": advice.terms.precision.show(advice.terms.current_price), "ask": None, "95% interval": None}
        now, ask = map(choice.precision.show, (advice.terms.current_price, choice.price.value))
        return {"now": now, "ask": ask, "95% interval": interval(advice)}

    written = pl.DataFrame(list(map(prices, ranked)), schema=dict.fromkeys(("now", "ask", "95% interval"), pl.String))
    remark = pl.coalesce("cannot_tell", "the best may be " + pl.col("best_may_be"))
    figures = products.select("gain_over_current", "at_stake", pl.col("elasticity").round(2), remark=remark)
    return pl.DataFrame([products["product"], *written, *figures])


def columns_table(sales: Sales) -> pl.DataFrame:
    """Which column was taken for what."""
    rows = [(role, header) for role, headers in sales.roles.taken.items() for header in headers]
    return pl.DataFrame(rows, schema=["role", "column"], orient="row")


def notes_table(sales: Sales) -> pl.DataFrame:
    """What was left out, summed or converted."""
    return pl.DataFrame({"note": sales.notes}, schema={"note": pl.String})


def controls_table(sales: Sales, products: list[Product], has_period_effects: bool) -> pl.DataFrame:
    """What was controlled for, and in how many products."""
    fitted = [product.evidence for product in products if product.evidence]
    everywhere = ["each product's own level"] if len(sales.products) > 1 else []
    everywhere += ["each store's own level"] if "store" in sales.roles else []
    everywhere += ["each period, from the other products"] if has_period_effects else []
    everywhere += sales.roles.headers("visitors", "promotion", "control")
    counts = Counter(name or "other products' prices" for evidence in fitted for name in evidence.terms)
    rows = [(name, len(fitted)) for name in dict.fromkeys(everywhere)]
    rows += [(name, count) for name, count in counts.items() if name not in everywhere]
    table = pl.DataFrame(rows, schema={"controlled for": pl.String, "products": pl.Int64}, orient="row")
    return table if len(products) > 1 else table.drop("products")


def tests_table(tested: Evidence | Diagnostics | None) -> pl.DataFrame:
    """The diagnostics, of one product or of all together."""
    rows = []
    if isinstance(tested, Evidence) and tested.instrument_strength is not None:
        rows.append(("Does the instrument move the price?", f"F = {tested.instrument_strength:.1f}"))
    elif isinstance(tested, Evidence):
        found = f"{tested.free_share:.0%} of the variation in price is left after the controls"
        rows.append(("Do prices move with the trend or the calendar?", found))
    faults = tested.diagnostics if isinstance(tested, Evidence) else tested or Diagnostics()
    sizes = {"Do prices follow demand?": faults.following} if faults.lead_effect else {}
    sizes |= {"Do past prices still matter?": faults.memory_shift.significance} if faults.memory_shift else {}
    for question, size in sizes.items():
        rows.append((question, f"{_finding(size)} ({size:.1f} standard errors)"))
    return pl.DataFrame(rows, schema={"question": pl.String, "finding": pl.String}, orient="row")


def _finding(standard_errors: float) -> str:
    if standard_errors > CLEAR:
        return "yes"
    return "perhaps, so the interval is wider" if standard_errors > SUSPECT else "no sign of it"


def cross_table(products: list[Product], names: list[str]) -> pl.DataFrame:
    """The cross-price elasticities that the table bears out."""
    rows = [
        (names[product.number], names[rival], slope.value, slope.error)
        for product in products
        for rival, slope in (product.evidence.cross_elasticities.items() if product.evidence else ())
    ]
    schema = {"sales_of": pl.String, "price_of": pl.String, "elasticity": pl.Float64, "error": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def curve_tables(market: Market, unit: TimeUnit) -> dict[str, pl.DataFrame]:
    """Demand and profit at each price with their 95% bands, and the table's own sales beside the fit."""
    prices, tried = market.curve.prices, market.tried

    def banded(values: np.ndarray) -> pl.DataFrame:
        low, high = np.quantile(values[1:], [0.025, 0.975], axis=0) * unit.seconds
        return pl.DataFrame({"price": prices, "rate": values[0] * unit.seconds, "low": low, "high": high})

    group = np.arange(len(tried.prices)) * _MOST_PRICES_SHOWN // len(tried.prices)
    group = np.unique(group, return_inverse=True)[1]
    traffic = np.bincount(group, tried.traffic)
    at = np.bincount(group, tried.traffic * tried.prices) / traffic
    seen = np.bincount(group, tried.sold) / traffic * (traffic.sum() / tried.sold.sum()) * market.sold_rate
    fitted = np.bincount(group, tried.traffic * market.rates(tried.prices)[0]) / traffic
    return {
        "demand": banded(market.rates(prices)),
        "profit": banded(market.profit_curves),
        "seen": pl.DataFrame({"price": at, "seen": seen * unit.seconds, "rate": fitted * unit.seconds}),
    }


def history_tables(rows: pl.DataFrame, forecast: Forecast | None, step: float) -> dict[str, pl.DataFrame]:
    """One product's prices and its forecast, against time from its first row in steps of so many seconds."""
    began = rows["time"].to_numpy().min()
    log = rows.select("price", "units", time=(pl.col("time") - began) / step)
    tables = {"log": log.gather_every(len(log) // _MOST_POINTS + 1)}
    if forecast:
        later = pl.DataFrame(forecast._asdict()).with_columns(time=(pl.col("time") - began) / step)
        rows_a_point = len(later) // _MOST_FORECAST_POINTS + 1
        tables["forecast"] = later.group_by(group=pl.int_range(pl.len()) // rows_a_point).mean().sort("time")
    return tables
