"""A backtest's Result: its metrics, its verdict and its panels."""

from typing import Any

import numpy as np
import polars as pl

from tatonne.core.checks import Check
from tatonne.core.panels import Lines, Metric, Panel, Table, Text
from tatonne.core.result import Result
from tatonne.core.statistics import Estimate
from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.advising.advice import Advice, Adviser
from tatonne.pricing.estimation.advising.choice import gain
from tatonne.pricing.estimation.fitting.catalogue import Fits
from tatonne.pricing.estimation.presenting import tables, wording
from tatonne.pricing.estimation.presenting.scenario import scenario_of
from tatonne.pricing.estimation.presenting.tables import TimeUnit
from tatonne.pricing.estimation.sales.names import HOUR
from tatonne.pricing.estimation.sales.reading import Sales

TITLE = "Backtest"
_DESCRIPTION = (
    "A backtest estimates from past sales how much would sell at each price, and finds the price that earns most. It "
    "allows for trends, the calendar and promotions, and gives no price where the table cannot tell."
)
_MOST_RANKED = 100
"""Products in the report's table. The rest are in products.csv."""
_CAN_TELL = Check(name="the table can tell a best price", metric="products_advised", at_least=1)
_MEANINGS = {
    "recommended_price": Metric(
        label="recommended price", meaning="The most profitable price within the range tried", unit="price units"
    ),
    "current_price": Metric(label="current price", meaning="The latest price outside a promotion", unit="price units"),
    "gain_over_current": Metric(
        label="gain over the current price",
        meaning="How much more profit the advice earns than the current price",
        unit="fraction",
    ),
    "gain": Metric(
        label="gain over past prices",
        meaning="How much more profit the advice earns than the mix of prices in the table",
        unit="fraction",
    ),
    "elasticity": Metric(
        label="price elasticity", meaning="The percentage change in sales for 1% on the price, over the prices tried"
    ),
    "elasticity_least_squares": Metric(
        label="elasticity by least squares",
        meaning="The elasticity from a regression of log sales, as textbooks give it",
    ),
    "forecast_error": Metric(
        label="forecast error",
        meaning="The mean error in predicting the last fifth of the table from the rest",
        unit="fraction",
    ),
    "naive_forecast_error": Metric(
        label="error of a naive forecast",
        meaning="The same error if the earlier periods' average is the forecast",
        unit="fraction",
    ),
    "products_advised": Metric(label="products given a price", meaning="Products whose best price the table can tell"),
    "products": Metric(label="products", meaning="Products that sold anything"),
    "price_range": Metric(label="range of prices", meaning="The highest price tried over the lowest"),
    "queries": Metric(label="units sold", meaning="Units sold, or queries served"),
    "windows": Metric(label="periods used", meaning="Periods measured at a price above 0, in each product and store"),
}
_ASSUMPTIONS = (
    "Demand kept one shape throughout the table, and shelves were never empty. Nothing that the table leaves out moved "
    "both price and sales: the tests catch such a thing only if it lasts from one period to the next. Prices asked in "
    "random order need no such assumption."
)
_LONGEST_IN_HOURS = 5 * DAY
"""A longer table's charts count days."""
_WIDE_RANGE = 4
"""Prices that differ by more than this factor are drawn on a log axis."""


def result_of(sales: Sales, fits: Fits, adviser: Adviser, advice: list[Advice]) -> Result:
    """The advice for one product or for many. The charts are of the product with most at stake."""
    ranked = sorted(advice, key=lambda each: (-tables.at_stake(each), -each.product.revenue))
    first, is_catalogue = ranked[0], len(ranked) > 1
    products, unit = [each.product for each in ranked], TimeUnit.suiting(sales)
    found = _metrics(ranked, fits)
    evidence = first.product.evidence
    is_pooled = is_catalogue and adviser.common_faults.memory_shift is not None
    values = {name: each.value if isinstance(each, Estimate) else each for name, each in found.items()}
    shown = {
        "metrics": pl.DataFrame([values]),
        "products": tables.products_table(ranked, sales.products, unit),
        "columns": tables.columns_table(sales),
        "notes": tables.notes_table(sales),
        "controls": tables.controls_table(sales, products, fits.has_period_effects),
        "tests": tables.tests_table(adviser.common_faults if is_pooled else evidence),
        "cross_elasticities": tables.cross_table(fits.products, sales.products),
    }
    intervals = [(name, each.low, each.high) for name, each in found.items() if isinstance(each, Estimate)]
    if intervals:
        shown["intervals"] = pl.DataFrame(intervals, schema=["metric", "low", "high"], orient="row")
    if is_catalogue:
        shown["ranking"] = tables.ranking_table(ranked[:_MOST_RANKED], shown["products"].head(_MOST_RANKED))
    rows = sales.rows.filter(product=first.product.number)
    axis = _time_axis(sales, rows)
    shown |= tables.history_tables(rows, evidence.forecast if evidence else None, axis.seconds)
    scenario = {}
    if first.choice:
        market = adviser.market(first.product.number)
        shown |= tables.curve_tables(market, unit)
        scenario = {} if is_catalogue else scenario_of(first, market)

    name = sales.products[first.product.number]
    over_current = _total_gains(ranked).get("gain_over_current")
    words = wording.for_catalogue(ranked, sales.products, over_current) if is_catalogue else wording.for_product(first)
    of = f": {name}" if is_catalogue else ""
    panels = (*_charts(shown, unit, axis, of), *_accounts(shown, sales, "" if is_pooled else of))
    title = f"{TITLE}: {name}" if name and not is_catalogue else TITLE
    result = Result(shown, title, _DESCRIPTION, panels, _MEANINGS, scenario=scenario)
    return result.answered(words).checked([_CAN_TELL])


def result_without_sales(sales: Sales) -> Result:
    """The Result for a table in which nothing was sold at a price."""
    shown = {
        "metrics": pl.DataFrame({"products_advised": 0, "queries": 0.0, "windows": len(sales.rows)}),
        "products": tables.products_table([], [], TimeUnit.suiting(sales)),
        "columns": tables.columns_table(sales),
        "notes": tables.notes_table(sales),
    }
    words = (
        "This table cannot tell the best price. Nothing was sold at a price above 0. Halve the price until it sells."
    )
    return (
        Result(shown, TITLE, _DESCRIPTION, tuple(_accounts(shown, sales)), _MEANINGS)
        .answered(words)
        .checked([_CAN_TELL])
    )


def _metrics(ranked: list[Advice], fits: Fits) -> dict[str, Estimate | float]:
    """Each is an Estimate, or a plain number that has no interval."""
    first, choices = ranked[0], [advice.choice for advice in ranked if advice.choice]
    found: dict[str, Estimate | float | None] = {}
    if len(ranked) == 1:
        found |= {
            "recommended_price": first.choice.price if first.choice else None,
            "current_price": first.terms.current_price,
        }
    found |= _total_gains(ranked)
    is_whole_table = len(ranked) == len(fits.products)
    slope = fits.elasticity if is_whole_table else first.elasticity
    if slope:
        found["elasticity"] = Estimate(slope.value, slope.value - slope.margin, slope.value + slope.margin)
        found["elasticity_least_squares"] = fits.least_squares_elasticity if is_whole_table else None
    evidence = (advice.product.evidence for advice in ranked)
    forecasts = [each.forecast for each in evidence if each and each.forecast]
    if forecasts:
        _, sold, predicted, average = np.concatenate(forecasts, axis=1)
        found["forecast_error"] = float(np.abs(predicted - sold).sum() / sold.sum())
        found["naive_forecast_error"] = float(np.abs(average - sold).sum() / sold.sum())
    found |= {"products_advised": len(choices), "products": len(ranked)}
    found |= {"price_range": first.product.price_range} if len(ranked) == 1 else {}
    found["queries"] = sum(advice.product.sold for advice in ranked)
    found["windows"] = sum(advice.product.rows for advice in ranked)
    return {name: value for name, value in found.items() if value is not None}


def _total_gains(ranked: list[Advice]) -> dict[str, Estimate | None]:
    """The gains of all the advised products together."""
    choices = [advice.choice for advice in ranked if advice.choice]
    if not choices:
        return {}
    # Products' draws are in step, so the errors that they share do not average away in the sum.
    advised, current, past = np.sum([(each.profit, each.current_profit, each.past_profit) for each in choices], axis=0)
    return {"gain_over_current": gain(advised, current), "gain": gain(advised, past)}


def _time_axis(sales: Sales, rows: pl.DataFrame) -> TimeUnit:
    if not sales.is_dated or not sales.has_clock:
        return TimeUnit("row", 1.0)
    return TimeUnit("day", DAY) if np.ptp(rows["time"].to_numpy()) > _LONGEST_IN_HOURS else TimeUnit("hour", HOUR)


def _charts(shown: dict[str, pl.DataFrame], unit: TimeUnit, axis: TimeUnit, of: str) -> list[Panel]:
    panels: list[Panel] = []
    if "ranking" in shown:
        note = f"At stake is the profit that the advice adds each {unit.name}. Every product is in products.csv."
        panels.append(Table(title="Products, by what is at stake", table="ranking", note=note, wide=True))
    if "demand" in shown:
        is_wide = shown["demand"]["price"][-1] > _WIDE_RANGE * shown["demand"]["price"][0]
        by_price: dict[str, Any] = {"x": "price", "x_label": "price", "log_x": is_wide}
        band: dict[str, Any] = {"y": {"rate": "fitted"}, "band": ("low", "high"), "note": "The band is a 95% interval."}
        sales = f"sales a {unit.name}"
        panels += [
            Lines(title=f"Profit{of}", table="profit", y_label=f"profit a {unit.name}", **band, **by_price),
            Lines(title=f"Demand{of}", table="demand", y_label=sales, **band, **by_price),
            Lines(
                title=f"As sold, and as fitted{of}",
                note="Sales at each price, adjusted for all that was controlled for.",
                table="seen",
                y={"seen": "sold", "rate": "fitted"},
                y_label=sales,
                style="points",
                **by_price,
            ),
        ]
    by_time: dict[str, Any] = {"x": "time", "x_label": f"{axis.name}s from the first row"}
    if "forecast" in shown:
        note = "Fitted without the last fifth of the table, and given that fifth's prices and controls."
        lines = {"sold": "sold", "predicted": "predicted"}
        panels.append(Lines(title=f"Later sales{of}", table="forecast", y=lines, y_label="sales", note=note, **by_time))
    prices = Lines(
        title=f"Prices tried{of}", table="log", y={"price": "price"}, y_label="price", style="points", **by_time
    )
    return [*panels, prices]


def _accounts(shown: dict[str, pl.DataFrame], sales: Sales, tested: str = "") -> list[Panel]:
    """How the answer was reached. Tables with nothing in them are left out."""
    unused = f"Not used: {', '.join(sales.roles.unused)}. Add any with --control." if sales.roles.unused else ""
    panels = [
        Table(title="Controlled for", table="controls", note="The calendar's terms are kept where they matter."),
        Table(title=f"Tests{tested}", table="tests"),
        Table(
            title="Cross-price effects", table="cross_elasticities", note="The advice counts their effect on profit."
        ),
        Table(title="Columns", table="columns", note=unused),
        Table(title="How the rows were read", table="notes"),
    ]
    return [
        *(panel for panel in panels if len(shown.get(panel.table, ()))),
        Text(title="What this assumes", note=_ASSUMPTIONS),
    ]
