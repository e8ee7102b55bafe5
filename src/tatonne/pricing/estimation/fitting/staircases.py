"""Demand that falls in steps, as it does where buyers have hard budgets or watch a price's first digit."""

from math import log

import numpy as np

from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.fitting.curves import DRAWS, Curve
from tatonne.pricing.estimation.fitting.model import Model

_MOST_PRICES = 160
"""Beyond this, prices are grouped, which bounds the time that each resample takes."""
_MOST_FALLS = 6
"""A staircase of more is only tracing a slope."""
_RESAMPLES = 100
"""Each is a fit of its own, so there are fewer than `DRAWS`, and they are repeated."""
_STRETCHES = 48
"""Stretches of time. Each is reweighted whole, since noise lasts from row to row."""
_TINY = 1e-9
"""Keeps the logarithm finite where nothing sold, and the rate where nothing was offered."""
_MARGIN = 10.0
"""In deviance. A staircase must win by this much, since it says nothing of the prices between those tried."""
_MARGIN_A_ROW = 0.1
"""Outside a gateway's logs it must also explain a tenth more. Long tables from shops are full of small steps."""


def staircase(model: Model) -> Curve | None:
    """The best staircase, if it beats the smooth curve by the Bayesian information criterion.

    Traffic is as the smooth model found it. Plausible staircases come from reweighting stretches of the table.
    """
    from scipy.optimize import isotonic_regression  # It is slow to import, and only a table that is fitted needs it.

    sample, fit, traffic = model.sample, model.fit, model.traffic
    prices, level = _levels(sample.price)
    count = len(model.prices)
    # Each row counts as much as its variance allows, so that Poisson's formulas hold for the sums.
    worth = fit.weights / fit.mean / model.dispersion
    stretch = sample.moment * _STRETCHES // sample.moments
    sold, offered = (
        np.bincount(stretch * len(prices) + level, worth * values, _STRETCHES * len(prices)).reshape(_STRETCHES, -1)
        for values in (sample.units, traffic)
    )
    cost_of_a_parameter = log(len(sample))

    def steps(weights: np.ndarray) -> np.ndarray:
        """The rate at each price."""
        sales, exposure = weights @ sold, weights @ offered + _TINY
        falling = isotonic_regression(sales / exposure, weights=exposure, increasing=False)
        edges = _merged(falling.blocks, sales, exposure, cost_of_a_parameter)
        heights = np.add.reduceat(sales, edges[:-1]) / np.add.reduceat(exposure, edges[:-1])
        return np.repeat(heights, np.diff(edges)) + _TINY

    def deviance(mean: np.ndarray) -> float:
        return -2 * float(worth @ (sample.units * np.log(mean) - mean))

    best = steps(np.ones(_STRETCHES))
    falls = np.count_nonzero(np.diff(best))
    smooth_parameters = min(float(np.diag(fit.inverse @ fit.gram)[:count].sum()), len(prices) - 1)
    # Beyond its second parameter, the spline's are mostly spare, and each takes about 1 from the deviance by chance.
    smooth_cost = cost_of_a_parameter * min(smooth_parameters, 2) + 2 * max(smooth_parameters - 2, 0)
    is_log = sample.is_dated and sample.period < DAY / 2
    stepped_cost = cost_of_a_parameter * 2 * falls + max(_MARGIN, 0 if is_log else _MARGIN_A_ROW * len(sample))
    if not 0 < falls <= _MOST_FALLS:
        return None
    if deviance(traffic * best[level]) + stepped_cost >= deviance(fit.mean) + smooth_cost:
        return None
    resamples = np.random.default_rng(0).exponential(size=(_RESAMPLES, _STRETCHES))
    draws = np.log([steps(weights) for weights in resamples])
    return Curve(prices, np.vstack([np.log(best), np.resize(draws, (DRAWS, len(prices)))]), is_staircase=True)


def _levels(asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prices tried, or the highest of each group where they are many, and each row's place among them."""
    prices = np.unique(asked)
    if len(prices) > _MOST_PRICES:
        prices = np.unique(np.quantile(asked, np.linspace(0, 1, _MOST_PRICES + 1), method="lower"))
    return prices, np.searchsorted(prices, asked)


def _merged(edges: np.ndarray, sold: np.ndarray, offered: np.ndarray, most_loss: float) -> np.ndarray:
    """A staircase's edges, after joining neighbours, cheapest first, while that costs at most `most_loss`."""
    places = edges.tolist()
    steps = list(zip(*(np.add.reduceat(each, edges[:-1]).tolist() for each in (sold, offered)), strict=True))

    def worth(sold: float, offered: float) -> float:
        return sold * log(sold / offered) if sold > 0 else 0.0

    def joined(i: int) -> tuple[float, float]:
        (sold, offered), (next_sold, next_offered) = steps[i : i + 2]
        return sold + next_sold, offered + next_offered

    def loss(i: int) -> float:
        return worth(*steps[i]) + worth(*steps[i + 1]) - worth(*joined(i))

    losses = list(map(loss, range(len(steps) - 1)))
    while losses and min(losses) <= most_loss:
        i = losses.index(min(losses))
        steps[i : i + 2] = [joined(i)]
        del losses[i], places[i + 1]
        for neighbour in range(max(i - 1, 0), min(i + 1, len(losses))):
            losses[neighbour] = loss(neighbour)
    return np.array(places)
