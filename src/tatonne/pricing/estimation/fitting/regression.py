"""Regression for counts, with a fixed effect for each series and clustered errors.

    log E[units] = offset + series effect + coefficients · design,    Var[units] = φ μ (1 + α μ)

With α = 0 this is Poisson pseudo-maximum likelihood (Wooldridge 1999), which is consistent whatever the variance. A
design is shaped (columns, rows), and the rows of each series stand together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

_MOST_ITERATIONS = 40
"""A fit needs a handful. This stops one that chases rows with no sales towards a mean of 0."""
_LONGEST_STEP = 3.0
"""The most that one iteration may raise a row's log mean. Newton's method overshoots from one that is far too low."""
_JITTER = 1e-9
"""Relative to the total weight. It settles columns that repeat each other."""
_LIGHT_ROW = 0.05
"""A row with this part of the mean weight counts half in the dispersion."""
_REWEIGHTINGS = 3
"""Rounds of the moment estimator of α, each weighted by the one before."""
_LOWEST_LOG_MEAN = 40
"""No row's log mean falls further than this below the average, so that it can be divided by."""
_LARGEST_SQUARE = 100
"""The most that a squared relative residual adds to the noise by which convergence is judged."""


class Counts(NamedTuple):
    """What a regression explains."""

    units: np.ndarray
    offset: np.ndarray
    starts: np.ndarray
    """The first row of each series."""

    def spread(self, by_series: np.ndarray) -> np.ndarray:
        """A value for each row, from one for each series along the last axis."""
        if len(self.starts) == 1:
            return by_series
        return np.repeat(by_series, np.diff(self.starts, append=len(self.units)), axis=-1)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sum over each row's series."""
        return self.spread(np.add.reduceat(values, self.starts, axis=-1))

    def within(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Values less the weighted mean of their series."""
        if len(self.starts) == 1:
            return values - (values @ weights / weights.sum())[..., None]
        return values - self.totals(values * weights) / self.totals(weights)


@dataclass(frozen=True)
class Regression:
    """A fit, with the weighted least-squares problem that stands for it near its optimum."""

    counts: Counts
    coefficients: np.ndarray
    mean: np.ndarray
    weights: np.ndarray
    design: np.ndarray
    """Within series."""
    gram: np.ndarray
    inverse: np.ndarray
    """The inverse of the Gram matrix with its penalty."""

    @cached_property
    def residuals(self) -> np.ndarray:
        """Relative to the mean, which puts them on the scale of log sales."""
        return self.counts.units / self.mean - 1

    @cached_property
    def degrees_of_freedom(self) -> float:
        return len(self.mean) - len(self.counts.starts) - float((self.inverse * self.gram).sum())

    @cached_property
    def dispersion(self) -> float:
        """φ, by Pearson's statistic. Rows that expect next to nothing count for less: one stray sale would swamp it."""
        trust = self.weights / (self.weights + _LIGHT_ROW * self.weights.mean())
        pearson = trust @ (self.weights * self.residuals**2) / trust.mean()
        return max(float(pearson) / max(self.degrees_of_freedom, 1.0), 1e-12 * float(self.weights.mean()))

    def overdispersion(self) -> float:
        """The α at which φ would be 1; 0 if sales are no noisier than Poisson."""
        excess = (self.counts.units - self.mean) ** 2 * len(self.mean) / max(self.degrees_of_freedom, 1.0) - self.mean
        alpha = 0.0
        for _ in range(_REWEIGHTINGS):
            weights = 1 / (1 + alpha * self.mean) ** 2
            alpha = max(float(weights @ excess / (weights @ self.mean**2)), 0.0)
        return alpha

    def unexplained(self, columns: np.ndarray, by: slice = slice(None)) -> np.ndarray:
        """What is left of these columns once the series effects and part of the design have explained what they can."""
        columns, design = self.counts.within(columns, self.weights), self.design[by]
        inverse = self.inverse if by == slice(None) else stable_inverse(self.gram[by, by], self.weights.sum())
        return columns - (columns * self.weights) @ design.T @ inverse @ design


def stable_inverse(gram: np.ndarray, total_weight: float) -> np.ndarray:
    """The inverse of a Gram matrix that may be singular."""
    return np.linalg.inv(gram + _JITTER * total_weight * np.eye(len(gram)))


def fit_counts(
    counts: Counts,
    design: np.ndarray,
    penalty: np.ndarray | float = 0.0,
    overdispersion: float = 0.0,
    start: np.ndarray | None = None,
    tolerance: float = 1e-3,
) -> Regression:
    """Fit by iteratively reweighted least squares.

    Args:
        counts: The sales. Every series must have some.
        design: The regressors, shaped (columns, rows).
        penalty: A ridge penalty for each column.
        overdispersion: α in the variance.
        start: A first guess at each row's mean.
        tolerance: Stop at a step whose squared length, in standard errors, is below this.
    """
    units, exposure = counts.units, np.exp(counts.offset)
    mean = (units + exposure * counts.totals(units) / counts.totals(exposure)) / 2 if start is None else start
    log_mean, lowest = np.log(mean), np.log(units.mean()) - _LOWEST_LOG_MEAN
    ridge = np.diag(np.broadcast_to(penalty, len(design)))
    for _ in range(_MOST_ITERATIONS):
        weights, residuals = mean / (1 + overdispersion * mean), units / mean - 1
        within = counts.within(design, weights)
        response = counts.within(log_mean - counts.offset + residuals, weights)
        weighted = within * weights
        gram = weighted @ within.T
        inverse = stable_inverse(gram + ridge, weights.sum())
        coefficients = inverse @ (weighted @ response)
        step = np.minimum(residuals - (response - coefficients @ within), _LONGEST_STEP)
        log_mean = np.maximum(log_mean + step, lowest)
        mean = np.exp(log_mean)
        noise = np.minimum(residuals**2, _LARGEST_SQUARE) @ weights / len(units)
        if weights @ step**2 <= tolerance * noise + 1e-14 * weights.sum():
            break
    return Regression(counts, coefficients, mean, weights, within, gram, inverse)


def clustered_variance(scores: np.ndarray, clusterings: Sequence[np.ndarray]) -> float:
    """The variance of a sum of scores: the largest that any way of clustering the rows gives.

    Args:
        scores: Each row's term.
        clusterings: For each way, every row's cluster, numbered from 0.
    """
    variances = [0.0]
    for clusters in clusterings:
        sums = np.bincount(clusters, scores)
        if (count := np.count_nonzero(sums)) > 1:
            variances.append(float(sums @ sums - sums.sum() ** 2 / count) * count / (count - 1))
    return max(variances)


def least_squares(counts: Counts, design: np.ndarray) -> np.ndarray:
    """The coefficients of the textbook regression of log sales. Every row must have some."""
    weights = np.ones(len(counts.units))
    within = counts.within(design, weights)
    return stable_inverse(within @ within.T, weights.sum()) @ (within @ (np.log(counts.units) - counts.offset))
