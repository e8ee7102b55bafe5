"""The query market's report: policies moving over the demand curve, beside what they serve and earn."""

from typing import Any

import jax
import numpy as np
import polars as pl

from tatonne.core.panels import Animation, Lines, Stroke
from tatonne.core.result import Result
from tatonne.pricing.demand import Demand

_BELL = np.linspace(-3.2, 3.2, 25)
_MOST_FRAMES = 200
_DROPPED = "#1d232b"


def present(result: Result, demand: Demand) -> Result:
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
        "demand": Stroke(colour="#8a94a0", fill=True),
        "budget": Stroke(colour=_DROPPED, dash="dot"),
        **{f"{name}, at first": Stroke(colour=i, dash="dash", legend=False) for i, name in enumerate(names)},
        **{name: Stroke(colour=i, fill=True) for i, name in enumerate(names)},
    }
    by_seller = {"table": "agent_series", "by": "agent"}
    return result.with_panels(
        Animation(
            title="Each seller's policy over the demand curve",
            note=f"Seed {series['seed'][0]}. Initial policies are dashed. The other charts cover all recorded seeds.",
            table="policies",
            x="price",
            y="height",
            x_label="price per query",
            y_label="share of buyers; policy density, scaled",
            log_x=True,
            strokes=strokes,
            beside=(
                _line("Queries served", "served", "queries a step", **by_seller),
                _line("Cumulative served", "served", "queries", cumulative=True, **by_seller),
                _line("Queries dropped", "dropped", "queries a step", table="series"),
                _line("Cumulative dropped", "dropped", "queries", table="series", cumulative=True),
                _line("Revenue", "revenue", "price units a step", **by_seller),
                _line("Cumulative revenue", "revenue", "price units", cumulative=True, **by_seller),
            ),
        ),
        _line("Sellers' take of the budget", "take", "share of budget × traffic", table="shares", percent=True),
        _line(
            "Learners' revenue against the clairvoyant",
            "revenue_share",
            "share of the optimum",
            table="shares",
            percent=True,
        ),
        _line("Asks", "ask", "price per query", log_y=True, **by_seller),
        _line("Buyer surplus", "buyer_surplus", "price units a step", table="series"),
        policies=policies,
        shares=shares,
    )


def _line(title: str, column: str, unit: str, **settings: Any) -> Lines:
    return Lines(title=title, x="step", y={column: title}, x_label="step", y_label=unit, **settings)


@jax.jit
def _share(demand: Demand, price: Any) -> Any:
    return demand.share(price)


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
    shown = (pl.col("seed") == series["seed"][0]) & pl.col("step").is_in(
        steps.gather_every(-(-len(steps) // _MOST_FRAMES)).implode()
    )
    budgets = series.filter(shown).select("step", pl.col("budget").backward_fill()).drop_nulls()
    bells = (
        sellers.filter(shown)
        .select(
            "step",
            curve="agent",
            median=pl.coalesce(pl.col("^policy_price$"), "ask").clip(budgets["budget"].to_numpy().min() / 1e4),
            spread=pl.coalesce(pl.col("^policy_spread$"), 0.0),
        )
        .join(pl.DataFrame({"z": _BELL}), how="cross", maintain_order="left_right")
        .drop_nulls()
        .select(
            "step",
            "curve",
            price=pl.col("median") * (pl.col("spread") * pl.col("z")).exp(),
            height=0.9 * (-(pl.col("z") ** 2) / 2).exp(),
        )
    )
    first = bells.filter(pl.col("step") == pl.col("step").min().over("curve"))
    first = first.with_columns(step=None, curve=pl.col("curve") + ", at first")

    prices, levels = bells["price"].to_numpy(), budgets["budget"].to_numpy()
    low = min(prices.min(), levels.min() / 4)
    high = max(prices.max(), levels.max() * 2 * max(demand.cliffs(), default=2))
    cliffs = np.outer(demand.cliffs(), [1 - 1e-5, 1 + 1e-5]).ravel()
    relative = np.sort([low / levels.max(), *np.geomspace(0.05, 20, 49), *cliffs, high / levels.min()])
    curve = pl.DataFrame({"relative": relative, "height": np.asarray(_share(demand, relative), float)})
    marker = pl.DataFrame({"relative": [1.0, 1.0], "height": [0.0, 1.05]})
    backdrop = (
        budgets.join(points, how="cross", maintain_order="left_right").select(
            "step", curve=pl.lit(name), price=(pl.col("budget") * pl.col("relative")).clip(low, high), height="height"
        )
        for name, points in (("demand", curve), ("budget", marker))
    )
    return pl.concat([*backdrop, first, bells], how="vertical_relaxed")
