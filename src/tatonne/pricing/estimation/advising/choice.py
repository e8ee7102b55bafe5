"""The most profitable price on a fitted curve, and what it would gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from tatonne.core.statistics import Estimate
from tatonne.pricing.estimation.advising.precision import Precision
from tatonne.pricing.estimation.fitting.curves import DRAWS, Curve
from tatonne.pricing.estimation.fitting.model import Slope
from tatonne.pricing.estimation.fitting.product import SalesByPrice

FARTHEST = 10.0
"""The interval for the best price reaches at most this factor beyond the prices tried."""
_TAILS = [round(0.025 * DRAWS) - 1, round(0.975 * DRAWS)]
"""The ranks of the draws that bound a 95% interval."""
_STANDARD_NORMAL = np.append(0, np.random.default_rng(1).standard_normal(DRAWS))[:, None]
_CURVATURES = np.random.default_rng(2).uniform(-0.3, 2.5, DRAWS)[:, None]
"""Beyond the prices tried, the elasticity grows as the price to one of these powers: 1 for exponential demand."""
_LEAST_CURVATURE = 0.7
"""With no cost, that power is at least this, so that revenue has a peak."""
_END_PARTS = 5
"""The elasticity at an end of the prices is measured over the outermost of so many parts of their range."""
_STEPS_BEYOND = np.linspace(0, 1, 32) ** 2
"""The parts of the way to the farthest price that are tried. They are densest near the end of the range."""
_LARGEST_EXPONENT = 100


class Spillover(NamedTuple):
    """Another product whose sales answer to this one's price."""

    profit_rate: float
    """Its profit a second, at current prices."""
    cross_elasticity: Slope


@dataclass(frozen=True)
class Market:
    """One product's fitted demand and its margins. Results have the best fit in row 0, and then a row for each draw."""

    curve: Curve
    tried: SalesByPrice
    sold_rate: float
    """Mean sales a second in the table."""
    cost: float
    current_price: float
    spillovers: Sequence[Spillover] = ()

    @cached_property
    def _rates(self) -> np.ndarray:
        """Sales a second at the curve's prices, scaled so that each curve sells what the table did."""
        rates = np.exp(self.curve.log_sales - self.curve.log_sales.max(axis=1, keepdims=True))
        rates *= (self.sold_rate / (rates @ self._past + 1e-300))[:, None]
        return rates

    @cached_property
    def _past(self) -> np.ndarray:
        """The share of the table's traffic that met each of the curve's prices."""
        below, above, towards = self._neighbours(self.tried.prices)
        shares, size = self.tried.traffic / self.tried.traffic.sum(), len(self.curve.prices)
        return np.bincount(below, shares * (1 - towards), size) + np.bincount(above, shares * towards, size)

    def _neighbours(self, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The curve's prices to either side, and how far towards the upper each lies. On a staircase, all the way."""
        place = np.interp(prices, self.curve.prices, np.arange(len(self.curve.prices)))
        above = np.ceil(place - 1e-6).astype(int)
        towards = np.ones(len(place)) if self.curve.is_staircase else place - above + 1
        return np.maximum(above - 1, 0), above, towards

    def rates(self, prices: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Sales a second, at the table's average traffic."""
        if prices is self.curve.prices:
            return self._rates[rows]
        below, above, towards = self._neighbours(prices)
        return self._rates[rows, below] * (1 - towards) + self._rates[rows, above] * towards

    def profits(self, prices: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Profit a second, with what other products would gain or lose by a move from the current price."""
        profits = self.rates(prices, rows) * (prices - self.cost)
        for profit_rate, (value, error, _) in self.spillovers:
            cross_elasticity = value + error * _STANDARD_NORMAL[rows]
            profits += profit_rate * ((prices / self.current_price) ** cross_elasticity - 1)
        return profits

    @cached_property
    def profit_curves(self) -> np.ndarray:
        """Profit a second at each of the curve's prices."""
        return self.profits(self.curve.prices)

    def past_profit(self) -> np.ndarray:
        """Profit a second at the table's own mix of prices."""
        return self.profit_curves @ self._past

    def elasticity_at(self, price: float, step: float = 1.05) -> Slope:
        """The elasticity near a price, over a step to either side of it.

        Where sales seemed to rise, every draw is held flat, and their agreement is no evidence. So the error is the
        distance to the draws as they were before.
        """
        ends = self.curve.prices[[0, -1]]
        low, high = np.clip(np.clip(price, *ends) * np.array([1 / step, step]), *ends)
        below, above, towards = self._neighbours(np.array([low, high]))

        def slopes(log_sales: np.ndarray) -> np.ndarray:
            at_ends = log_sales[:, below] + (log_sales[:, above] - log_sales[:, below]) * towards
            return (at_ends[:, 1] - at_ends[:, 0]) / np.log(high / low)

        value = float(slopes(self.curve.log_sales[:1])[0])
        draws = self.curve.log_sales[1:] if self.curve.free_draws is None else self.curve.free_draws
        return Slope(value, float(np.sqrt(np.mean((slopes(draws) - value) ** 2))))


class Choice(NamedTuple):
    """The advised price. Profits are a second: the best fit's, and then each draw's."""

    price: Estimate
    open_end: Literal["higher", "lower"] | None
    """Where the price is at the end of those tried, the side on which the best may lie."""
    precision: Precision
    profit: np.ndarray
    current_profit: np.ndarray
    past_profit: np.ndarray


def choose(market: Market, precision: Precision) -> Choice | None:
    """The best price among those that the table spans and that cover the cost. None if there is no such price.

    The current price is always an option, so the advice never earns less than it on the fitted curve.
    """
    grid, best_fit = market.curve.prices, slice(1)
    if grid[-1] <= market.cost:
        return None
    attainable = market.profit_curves[0][grid > market.cost].max()
    while True:
        options = grid if market.curve.is_staircase else precision.between(grid[0], grid[-1])
        options = np.append(market.current_price, options)
        options = options[(options > market.cost) & (options <= grid[-1] * (1 + 1e-9))]
        profits = market.profits(options, best_fit)[0]
        if not precision.tick or (len(options) and profits.max() >= attainable * (1 - precision.worth)):
            break
        precision = precision.finer()
    if not len(options) or profits.max() <= 0:
        return None
    price = float(options[profits.argmax()])

    low, high = _interval(market)
    low, high = precision.outward(min(low, price), max(high, price))
    is_highest, is_lowest = price >= options.max() and high > grid[-1], price <= options.min() and low < grid[0]
    advised, current = market.profits(np.array([price, market.current_price])).T
    open_end: Literal["higher", "lower"] | None = None
    if is_highest or is_lowest:
        open_end = "higher" if is_highest else "lower"
    return Choice(Estimate(price, low, high), open_end, precision, advised, current, market.past_profit())


def _interval(market: Market) -> tuple[float, float]:
    """Where the plausible curves have their best price. The truth may lie anywhere up to the next price on the grid."""
    grid = market.curve.prices
    best = market.profit_curves[1:].argmax(axis=1)
    lows, highs = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
    inward = max(len(grid) // _END_PARTS, 1)
    for end, inner, reach in ((0, inward, 1 / FARTHEST), (len(grid) - 1, len(grid) - 1 - inward, FARTHEST)):
        is_at_end = best == end
        if is_at_end.any():
            beyond = _best_beyond(market, np.flatnonzero(is_at_end), end, inner, reach)
            lows[is_at_end] = np.minimum(lows[is_at_end], beyond)
            highs[is_at_end] = np.maximum(highs[is_at_end], beyond)
    blur = 1.0 if market.curve.blur is None else np.exp(market.curve.blur[best].mean())
    return float(np.sort(lows)[_TAILS[0]] / blur), float(np.sort(highs)[_TAILS[1]] * blur)


def _best_beyond(market: Market, draws: np.ndarray, end: int, inner: int, reach: float) -> np.ndarray:
    """For curves whose profit still rises at an end of the grid, the best price if each went on in a usual shape."""
    grid = market.curve.prices
    rates = market.rates(grid)[1 + draws[:, None], [end, inner]] + 1e-300
    elasticity = np.log(rates[:, :1] / rates[:, 1:]) / np.log(grid[end] / grid[inner])
    distance = np.log(reach) * _STEPS_BEYOND
    # A constant elasticity has a best price only where there is a cost.
    curvature = np.maximum(_CURVATURES[draws], 1e-9 if market.cost else _LEAST_CURVATURE)
    prices = grid[end] * np.exp(distance)
    log_change = elasticity * np.expm1(curvature * distance) / curvature
    profits = rates[:, :1] * np.exp(np.minimum(log_change, _LARGEST_EXPONENT)) * (prices - market.cost)
    for profit_rate, cross_elasticity in market.spillovers:
        profits += profit_rate * (prices / market.current_price) ** cross_elasticity.value
    return prices[np.minimum(profits.argmax(axis=1) + 1, len(prices) - 1)]


def gain(profit: np.ndarray, baseline: np.ndarray) -> Estimate | None:
    """One profit over another, less 1. None where the baseline makes no money, and a ratio would mislead."""
    if baseline[0] <= 1e-6 * abs(profit[0]):
        return None
    gains = profit / np.maximum(baseline, 1e-6 * baseline[0]) - 1
    low, high = np.sort(gains[1:])[_TAILS]
    return Estimate(float(gains[0]), float(min(low, gains[0])), float(max(high, gains[0])))
