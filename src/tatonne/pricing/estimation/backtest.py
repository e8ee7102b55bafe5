"""From a seller's own log to a demand curve, a recommended price, and a scenario of that market."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.checks import Check
from tatonne.core.errors import InputError
from tatonne.core.panels import Lines, Metric, Text
from tatonne.core.result import Result
from tatonne.core.spec import as_data
from tatonne.pricing.demand import Tiers
from tatonne.pricing.estimation.fitting import Fit, Shapes, traffic_levels
from tatonne.pricing.estimation.history import read_history
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source

_MOST_PRICES = 160
_CHUNKS = 48
_RESAMPLES = 100
_ENOUGH = [
    Check(name="the price varied enough to tell", metric="price_range", at_least=1.05),
    Check(name="there were enough queries to tell", metric="queries", at_least=30),
    Check(name="there were enough windows to tell", metric="windows", at_least=6),
]
_MEANINGS = {
    "recommended_price": Metric(meaning="The most profitable price within the range tried", unit="price units"),
    "gain": Metric(meaning="Its profit over that of the prices in the log, less 1", unit="fraction"),
    "price_range": Metric(meaning="The highest price tried over the lowest"),
    "queries": Metric(meaning="Served in the log"),
    "windows": Metric(meaning="Measured, at a price above 0"),
}


@dataclass(frozen=True)
class _Cells:
    """The log summed by stretch of time, period of equal traffic and price."""

    table: pl.DataFrame
    prices: int

    def grids(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chunk, period, price, queries, seconds = (self.table[name].to_numpy() for name in self.table.columns)
        shape = (period.max() + 1, self.prices)
        counts, exposure = (
            np.bincount(period * self.prices + price, weights[chunk] * x, np.prod(shape)) for x in (queries, seconds)
        )
        return counts.reshape(shape), exposure.reshape(shape)


def backtest(
    history: Source,
    *,
    cost: float = 0.0,
    deployment: str | None = None,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> Result:
    """Estimate demand from a table of time, price and queries. `result.scenario` is that market, ready to run."""
    if not 0 <= cost < np.inf:
        raise InputError(f"cost = {cost}: it should be a finite number from 0 up.")
    log = read_history(history, deployment, dates, decimal).filter(pl.col("price") > 0)
    asked = log["price"].to_numpy()
    facts = {
        "price_range": asked.max() / asked.min() if len(log) else 1.0,
        "queries": log["queries"].sum(),
        "windows": len(log),
    }
    screened = Result({"metrics": pl.DataFrame([facts])}, "Backtest", meanings=_MEANINGS).checked(_ENOUGH)
    if not screened.passed:
        advice = (
            "This log has too little price variation, or too little traffic, to tell how demand responds to price. "
            "Try prices at least 20% apart for a few windows each, or let `tatonne serve` explore."
        )
        return Result(screened.tables, "Backtest", advice, meanings=_MEANINGS, checks=screened.checks)

    edges = np.unique(np.quantile(asked, np.linspace(0, 1, _MOST_PRICES + 1), method="lower"))
    edges = np.unique(asked) if len(np.unique(asked)) <= _MOST_PRICES else edges
    log = log.with_columns(level=np.searchsorted(edges, asked), chunk=pl.int_range(pl.len()) * _CHUNKS // pl.len())
    prices = log.group_by("level").agg(pl.col("price").log().mean().exp()).sort("level")["price"].to_numpy()
    shapes = Shapes(prices)
    cells, fit, penalty, burstiness = _choose_traffic_model(log, shapes)

    whole = cells.grids(np.ones(_CHUNKS))
    price, gain, rates = _advice(fit, *whole, prices, cost)
    # Whole stretches are reweighted, because neighbouring windows are not independent.
    resamples = map(cells.grids, np.random.default_rng(0).exponential(size=(_RESAMPLES, _CHUNKS)))
    plausible = shapes.narrowed(*whole)
    others = [_advice(plausible.best(*grids, penalty), *grids, prices, cost) for grids in resamples]
    (low, high), gains, band = (np.quantile(part, [0.025, 0.975], axis=0) for part in zip(*others, strict=True))
    if isinstance(fit.demand, Tiers):  # a step may fall anywhere before the next price tried
        high = prices[min(int(np.searchsorted(prices, high, side="right")), len(prices) - 1)]
    else:  # smooth curves are fitted on a grid
        low, high = low / shapes.resolution, high * shapes.resolution
    low, high = min(low, price), max(high, price)

    verdict = f"Ask {price:.3g} (95% interval {low:.3g} to {high:.3g})."
    if price in (prices[0], prices[-1]):
        side = "higher" if price == prices[-1] else "lower"
        verdict += f" That is at the end of the range tried, so the best price may be {side}: try {side} ones."
    if price <= cost:
        verdict = f"No price in the log sells at a profit over the cost of {cost:g}."
    curve = pl.DataFrame({"price": prices, "rate": rates, "low": band[0], "high": band[1]})
    curve = curve.with_columns(seen=whole[0].sum(axis=0) / whole[1].sum(axis=0))
    profit = curve.select("price", pl.col("rate", "low", "high") * (pl.col("price") - cost))
    intervals = {"metric": ["recommended_price", "gain"], "low": [low, gains[0]], "high": [high, gains[1]]}
    tables = {
        "metrics": pl.DataFrame([{"recommended_price": price, "gain": gain} | facts]),
        "intervals": pl.DataFrame(intervals),
        "demand": curve,
        "profit": profit,
        "log": log.select("price", "queries", hours=(pl.col("time") - pl.col("time").min()) / 3600).gather_every(
            len(log) // 2000 + 1
        ),
    }
    scenario = _scenario(fit, rates, log, price, cost, burstiness)
    return Result(tables, "Backtest", verdict, _panels(fit), _MEANINGS, screened.checks, scenario)


def _choose_traffic_model(log: pl.DataFrame, shapes: Shapes) -> tuple[_Cells, Fit, float, float]:
    """Constant traffic, a level for each hour of the day, or one for each stretch: whichever the data bear out."""
    seen, chunk = log["queries"].to_numpy(), log["chunk"].to_numpy()
    seconds, level = log["seconds"].to_numpy(), log["level"].to_numpy()
    hour = np.unique(log["time"].to_numpy() // 3600 % 24, return_inverse=True)[1]
    tried = []
    for period in (0 * chunk, hour, chunk):
        if period.any() and len(log) < 4 * (period.max() + 1):
            continue
        summed = log.group_by("chunk", pl.Series("period", period), "level").agg(pl.col("queries", "seconds").sum())
        cells, penalty = _Cells(summed.sort("chunk", "period", "level"), len(shapes.prices)), np.log(len(log)) / 2
        grids, dispersion = cells.grids(np.ones(_CHUNKS)), 1.0
        for _ in range(2):
            fit = shapes.best(*grids, penalty * dispersion)
            means = traffic_levels(*grids, fit.shares)[period] * fit.shares[level] * seconds
            dispersion = max(
                ((seen - means) ** 2 / (means + 0.1)).sum() / max((means > 0.1).sum() - period.max() - 1, 1), 1
            )
        burstiness = np.sqrt(max(((seen - means) ** 2 - means).sum(), 0) / (means**2).sum())
        tried.append((cells, fit, penalty * dispersion, float(burstiness), fit.parameters + period.max()))
    fairest = min(attempt[2] for attempt in tried)
    return max(tried, key=lambda attempt: attempt[1].fit - fairest * attempt[4])[:4]


def _advice(fit: Fit, counts: np.ndarray, seconds: np.ndarray, prices: np.ndarray, cost: float) -> tuple[Any, ...]:
    """The best price, its gain over the log, and queries a second at each price tried."""
    offered = traffic_levels(counts, seconds, fit.shares) @ seconds.sum(axis=1)
    options, shares = prices, fit.shares
    if not isinstance(fit.demand, Tiers):
        options = np.geomspace(prices[0], prices[-1], 400)
        shares = np.asarray(fit.demand.share(options / fit.budget))
    profits = (options - cost) * shares * offered
    earned = (prices - cost) @ counts.sum(axis=0)
    gain = profits.max() / earned - 1 if earned > 0 else np.nan
    return float(options[profits.argmax()]), gain, fit.shares * offered / seconds.sum()


def _scenario(fit: Fit, rates: np.ndarray, log: pl.DataFrame, price: float, cost: float, burstiness: float) -> Any:
    pricers = {kind: {"agents.kind": kind} for kind in ("demand-tracker", "discounted-ucb", "thompson")}
    return {
        "title": "Pricers compared on the market in your log",
        "description": "Demand is fitted to the log. Above the highest price in it, the curve is a guess.",
        "steps": 1440,
        "seeds": 8,
        "world": {
            "kind": "query-market",
            "budget": fit.budget,
            "traffic": float(rates[0] / fit.shares[0]),
            "seconds": float(np.median(log["seconds"].to_numpy())),
            "demand": as_data(fit.demand),
            "noise": {"kind": "bursty", "persistence": 0.0, "spread": min(burstiness, 3.0)},
        },
        "agents": [{"kind": "demand-tracker", "name": "you", "start_price": log["price"][-1], "cost": cost}],
        "compare": {
            "pricer": {
                **pricers,
                "autoagora": {"agents.kind": "gaussian-bandit", "agents.learning_rate": 0.01},
                "recommended": {"agents.kind": "fixed-price", "agents.price": price},
            }
        },
    }


def _panels(fit: Fit) -> tuple[Any, ...]:
    by_price: dict[str, Any] = {"x": "price", "x_label": "price per query", "log_x": True}
    band: dict[str, Any] = {"y": {"rate": "fitted"}, "band": ("low", "high"), "note": "The band is a 95% interval."}
    by_time: dict[str, Any] = {"table": "log", "x": "hours", "x_label": "hours from the first row", "style": "points"}
    return (
        Lines(title="Demand", table="demand", y_label="queries a second", **band, **by_price),
        Lines(title="Profit", table="profit", y_label="price units a second", **band, **by_price),
        Lines(
            title="As logged, and as fitted",
            table="demand",
            y={"seen": "logged", "rate": "fitted"},
            y_label="queries a second",
            style="points",
            **by_price,
        ),
        Lines(title="Prices tried", y={"price": "price"}, y_label="price per query", log_y=True, **by_time),
        Text(
            title="What this assumes",
            note=f"The best-fitting shape is {as_data(fit.demand)['kind']}. Demand kept one shape throughout the log, "
            "each price took effect at once, and you did not set prices in response to traffic.",
        ),
    )
