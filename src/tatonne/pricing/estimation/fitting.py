"""Fitting a demand curve to counts, when traffic moves too.

Counts are quasi-Poisson with mean seconds × traffic × share(price). Traffic is free within each period, so it
drops out of the likelihood. Shapes are compared by the Bayesian information criterion.
"""

from copy import copy
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from tatonne.pricing.demand import Demand, Linear, Logit, Sigmoid, Tiers

_TINY = 1e-9


@dataclass(frozen=True)
class Fit:
    demand: Demand
    budget: float
    shares: np.ndarray
    """At each price tried."""
    parameters: int
    fit: float
    """Log-likelihood, up to a constant."""


def traffic_levels(counts: np.ndarray, seconds: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Queries offered a second in each period. Arguments are shaped (period, price)."""
    return counts.sum(axis=1) / (seconds @ shares + _TINY)


def _log_likelihood(counts: np.ndarray, seconds: np.ndarray, shares: np.ndarray, logs: np.ndarray) -> Any:
    totals = counts.sum(axis=1)
    return logs @ counts.sum(axis=0) + (xlogy(totals, totals) - totals * np.log(shares @ seconds.T + _TINY)).sum(
        axis=-1
    )


def _merged(edges: np.ndarray, sold: np.ndarray, offered: np.ndarray, most_loss: float) -> np.ndarray:
    """A staircase's edges, after joining neighbours, cheapest first, while that costs at most `most_loss`."""
    places = edges.tolist()
    steps = list(zip(*(np.add.reduceat(each, edges[:-1]).tolist() for each in (sold, offered)), strict=True))

    def worth(sold: float, offered: float) -> float:
        return sold * log(sold / offered) if sold > 0 else 0.0

    def joined(i: int) -> tuple[float, float]:
        return steps[i][0] + steps[i + 1][0], steps[i][1] + steps[i + 1][1]

    def loss(i: int) -> float:
        return worth(*steps[i]) + worth(*steps[i + 1]) - worth(*joined(i))

    losses = list(map(loss, range(len(steps) - 1)))
    while losses and (least := min(losses)) <= most_loss:
        i = losses.index(least)
        steps[i : i + 2] = [joined(i)]
        del losses[i], places[i + 1]
        for neighbour in range(max(i - 1, 0), min(i + 1, len(losses))):
            losses[neighbour] = loss(neighbour)
    return np.array(places)


class Shapes:
    """Every smooth curve on a grid, evaluated once at the prices tried."""

    def __init__(self, prices: np.ndarray) -> None:
        self.prices = prices
        budgets = np.geomspace(prices[0] / 3, prices[-1] * 3, 240)
        self.resolution = budgets[1] / budgets[0]
        curves: list[Demand] = [Linear(), *(Logit(steepness=k) for k in np.geomspace(1.1, 40, 24))]
        curves += [Sigmoid(width=width) for width in np.geomspace(0.1, 10, 8)]
        with np.errstate(over="ignore"):
            shares = [np.asarray(curve.share(prices / budgets[:, None]), float) for curve in curves]
        self._curves = [(curve, float(budget)) for curve in curves for budget in budgets]
        self._shares = np.concatenate(shares) + _TINY
        self._logs = np.log(self._shares)
        self._parameters = np.array([1 if isinstance(curve, Linear) else 2 for curve, _ in self._curves])

    def narrowed(self, counts: np.ndarray, seconds: np.ndarray, keep: int = 600) -> "Shapes":
        """Only the curves that fit these counts best, which makes refitting to resamples quick."""
        kept = np.argsort(-_log_likelihood(counts, seconds, self._shares, self._logs))[:keep]
        narrow = copy(self)
        narrow._curves = [self._curves[i] for i in kept]
        narrow._shares, narrow._logs, narrow._parameters = self._shares[kept], self._logs[kept], self._parameters[kept]
        return narrow

    def best(self, counts: np.ndarray, seconds: np.ndarray, penalty: float) -> Fit:
        """The best smooth curve or staircase. Each parameter costs `penalty` in log-likelihood."""
        fits = _log_likelihood(counts, seconds, self._shares, self._logs)
        best = (fits - penalty * self._parameters).argmax()
        curve, budget = self._curves[best]
        smooth = Fit(curve, budget, self._shares[best], self._parameters[best], fits[best])
        return max(smooth, self._staircase(counts, seconds, penalty), key=lambda f: f.fit - penalty * f.parameters)

    def _staircase(self, counts: np.ndarray, seconds: np.ndarray, penalty: float) -> Fit:
        sold, shares = counts.sum(axis=0), np.ones(len(self.prices))
        for _ in range(8):
            offered = traffic_levels(counts, seconds, shares) @ seconds + _TINY
            falling = isotonic_regression(sold / offered, weights=offered, increasing=False)
            shares = falling.x / (falling.x[0] + _TINY) + _TINY

        edges = _merged(falling.blocks, sold, offered, 2 * penalty)
        levels = np.add.reduceat(sold, edges[:-1]) / np.add.reduceat(offered, edges[:-1]) + _TINY
        levels /= levels[0]
        # Each step falls midway to the next price tried. Nothing is known above the last, so demand ends there.
        ends = np.sqrt(self.prices * np.append(self.prices[1:], self.prices[-1] * 1.02))[edges[1:] - 1]
        budget = float(np.sqrt(ends[0] * ends[-1]))
        tiers = Tiers.model_construct(
            budgets=tuple((ends / budget).tolist()), shares=tuple((-np.diff(levels, append=0)).tolist())
        )
        shares = np.repeat(levels, np.diff(edges))
        return Fit(tiers, budget, shares, 2 * len(levels) - 2, _log_likelihood(counts, seconds, shares, np.log(shares)))
