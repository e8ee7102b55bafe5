"""The query market's report: policies moving over the demand curve, beside what they serve and earn."""

import math

import jax
import numpy as np
import polars as pl
from jaxtyping import Array

from tatonne.core.panels import Animation, Lines, Stroke
from tatonne.core.result import Result
from tatonne.pricing.demand import Demand

_BELL = np.linspace(-3.2, 3.2, 25)
"""Where a policy's bell is drawn, in standard deviations."""
_MOST_FRAMES = 200
_INK = "#1d232b"
_GREY = "#8a94a0"
_BELL_HEIGHT = 0.9
"""All bells are this tall, just under the demand curve's top."""
_LOWEST_SHOWN = 1e-4
"""A lower price, such as 0, is drawn at this part of the budget, since the axis is in logs."""
_CURVE_PRICES = np.geomspace(0.05, 20, 49)
"""Where the demand curve is drawn, in units of the budget."""


def present(result: Result, demand: Demand, sells_queries: bool) -> Result:
    """Add the market's panels, or plain ones if the caller chose what to record."""
    series, sellers = result.tables.get("series"), result.tables.get("agent_series")
    if series is None or sellers is None:
        return result.with_default_panels()
    try:
        policies, shares = _policies(series, sellers, demand), _shares(series)
        sellers.select("served", "revenue")
    except pl.exceptions.ColumnNotFoundError:
        return result.with_default_panels()
    names = sellers["agent"].unique(maintain_order=True)
    strokes = {
        "demand": Stroke(colour=_GREY, fill=True),
        "budget": Stroke(colour=_INK, dash="dot"),
        **{f"{name}, at first": Stroke(colour=i, dash="dash", legend=False) for i, name in enumerate(names)},
        **{name: Stroke(colour=i, fill=True) for i, name in enumerate(names)},
    }
    sold, lost = ("Queries served", "Queries dropped") if sells_queries else ("Sales", "Buyers lost")
    unit, per_sale = ("queries", "price per query") if sells_queries else ("buyers", "price")
    return result.with_panels(
        Animation(
            title="Each seller's policy over the demand curve",
            note=f"Each bell shows the prices that a seller tries in seed {series['seed'][0]}, and a dashed one shows "
            "where it began. Grey is the share of buyers who would pay each price. The other charts cover all "
            "recorded seeds.",
            table="policies",
            x="price",
            y="height",
            x_label=per_sale,
            y_label="share of buyers",
            log_x=True,
            strokes=strokes,
            beside=(
                _by_seller(sold, "served", f"{unit} a step"),
                _by_seller("Cumulative served", "served", unit).replace(cumulative=True),
                _line(lost, "dropped", f"{unit} a step"),
                _line("Cumulative dropped", "dropped", unit).replace(cumulative=True),
                _by_seller("Revenue", "revenue", "price units a step"),
                _by_seller("Cumulative revenue", "revenue", "price units").replace(cumulative=True),
            ),
        ),
        _line("Sellers' share of the budget, step by step", "take", "share of the budget", "shares").replace(
            percent=True
        ),
        _line("Revenue against the best possible price", "revenue_share", "share of the optimum", "shares").replace(
            percent=True,
            note="The optimum is what the sellers who learn would earn if all asked the best common price.",
        ),
        _by_seller("Asks", "ask", per_sale).replace(log_y=True),
        _line("Buyers' surplus, step by step", "buyer_surplus", "price units a step"),
        policies=policies,
        shares=shares,
    )


def _line(title: str, column: str, unit: str, table: str = "series") -> Lines:
    return Lines(title=title, table=table, x="step", y={column: title}, x_label="step", y_label=unit)


def _by_seller(title: str, column: str, unit: str) -> Lines:
    return _line(title, column, unit, "agent_series").replace(by="agent")


@jax.jit
def _share(demand: Demand, price: Array | np.ndarray) -> Array:
    return demand.share(jax.numpy.asarray(price))


def _shares(series: pl.DataFrame) -> pl.DataFrame:
    return series.select(
        "seed",
        "step",
        take=pl.col("fees") / pl.col("spendable"),
        revenue_share=pl.col("learners_revenue") / pl.col("best_revenue"),
    ).fill_nan(None)


def _policies(series: pl.DataFrame, sellers: pl.DataFrame, demand: Demand) -> pl.DataFrame:
    """The first seed's curves at each recorded step. A seller who describes no policy is shown at its ask."""
    steps = series["step"].unique().sort()
    frames = steps.gather_every(math.ceil(len(steps) / _MOST_FRAMES))
    shown = (pl.col("seed") == series["seed"][0]) & pl.col("step").is_in(frames.implode())
    budgets = series.filter(shown).select("step", pl.col("budget").backward_fill()).drop_nulls()
    bells = (
        sellers.filter(shown)
        .select(
            "step",
            curve="agent",
            median=pl.coalesce(pl.col("^policy_price$"), "ask").clip(
                budgets["budget"].to_numpy().min() * _LOWEST_SHOWN
            ),
            spread=pl.coalesce(pl.col("^policy_spread$"), 0.0),
        )
        .join(pl.DataFrame({"z": _BELL}), how="cross", maintain_order="left_right")
        .drop_nulls()
        .select(
            "step",
            "curve",
            price=pl.col("median") * (pl.col("spread") * pl.col("z")).exp(),
            height=_BELL_HEIGHT * (-(pl.col("z") ** 2) / 2).exp(),
        )
    )
    first = bells.filter(pl.col("step") == pl.col("step").min().over("curve"))
    first = first.with_columns(step=None, curve=pl.col("curve") + ", at first")

    prices, levels = bells["price"].to_numpy(), budgets["budget"].to_numpy()
    low = min(prices.min(), levels.min() / 4)
    high = max(prices.max(), levels.max() * 2 * max(demand.cliffs(), default=2))
    cliffs = np.outer(demand.cliffs(), [1 - 1e-5, 1 + 1e-5]).ravel()
    relative = np.sort([low / levels.max(), *_CURVE_PRICES, *cliffs, high / levels.min()])
    curve = pl.DataFrame({"relative": relative, "height": np.asarray(_share(demand, relative), float)})
    marker = pl.DataFrame({"relative": [1.0, 1.0], "height": [0.0, 1.05]})
    backdrop = (
        budgets.join(points, how="cross", maintain_order="left_right").select(
            "step", curve=pl.lit(name), price=(pl.col("budget") * pl.col("relative")).clip(low, high), height="height"
        )
        for name, points in (("demand", curve), ("budget", marker))
    )
    return pl.concat([*backdrop, first, bells], how="vertical_relaxed")
