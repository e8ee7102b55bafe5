"""A smooth demand curve, with the uncertainty of its shape.

Log sales are a spline in log price. Its slope at the middle is the elasticity. Its curvature has a prior that
spans the usual shapes, from constant elasticity to linear demand, so that two or three prices still give an honest
interval. How far it bends beyond that is averaged over, by marginal likelihood.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from tatonne.pricing.estimation.fitting.model import Model, Slope
from tatonne.pricing.estimation.fitting.regression import stable_inverse
from tatonne.pricing.estimation.fitting.sample import Sample

DRAWS = 400
"""Plausible curves. Ten then lie beyond each end of a 95% interval."""
_KNOTS = 8
"""Enough to follow a kink, and few enough for a catalogue's thousands of fits to be quick."""
_BINS = 48
"""Bins of log price, for placing the knots: about five to each stretch between them."""
_DEEPEST_FALL = 3000
"""Once sales have fallen by this factor, falling further draws no more knots: there is nothing left to earn."""
_FALL_AS_LONG_AS_THE_RANGE = 3.0
"""In log sales. A twentyfold fall draws as many knots as the whole range of prices does."""
_GRID = 128
"""Prices on a curve. Over a threefold range they are under 1% apart."""
_BENDS = np.geomspace(0.3, 1000, 9)
"""Prior standard deviations of the jump in curvature at a knot. Linear demand has about 1, and a kink 50."""
_LOG_PRIOR_OF_BENDS = -1.0 * np.arange(len(_BENDS))
"""Each size is e times less likely than the one before, so the rows must earn a sharp bend."""
_VAGUE_ELASTICITY = 30.0
"""The prior standard deviation of the slope. It is far beyond any real one, so the rows decide."""
_SHARP_TURNS = (1.5, 3.5)
"""Curvatures, over that of linear demand, at which a turn may be, and is likely to be, a smoothed kink."""
_STEEPEST = 20.0
"""The most that the slope at a knot counts for, over that at the middle. Where sales end, it has no bound."""
_WEIGHT_UNTRIED = 1e-9
"""The share of the weight where no price was tried or nothing sold. A spline may run wild there, and must not count."""
_ROWS_A_BEND, _LARGEST_BEND = 6, 500
"""In the first fit, the prior deviation of a bend grows by 1 for every so many rows, up to the largest."""
_CUBIC_PRECISIONS = (0.0, 1e-3, 1e-2)
"""That fit leaves the slope free, and holds the curvature and the cubic term only enough to keep them finite."""
_USUAL_STEEPNESS = (0.3, 6)
"""The prior on the shape is worked out for an elasticity whose size is held within these."""
_TOWARDS_LINEAR = 0.4
"""The prior's mean curvature lies this part of the way from exponential demand to linear."""
_CURVATURE_SPREAD, _CUBIC_SPREAD = 0.7, 2.5
"""The prior deviations of the curvature and the cubic term are 1, plus these times the size of that mean."""
_AS_GOOD_AS_NORMAL = 200
"""Student's distribution is given at most this many degrees of freedom."""


class Curve(NamedTuple):
    """Log sales, up to a constant, at rising prices that span those tried. No row of them ever rises."""

    prices: np.ndarray
    log_sales: np.ndarray
    """The best fit in row 0, and then a row for each of the plausible curves that were drawn."""
    is_staircase: bool = False
    blur: np.ndarray | None = None
    """At each price, how far in log price the curve may have moved a kink that is sharper than it can follow."""
    free_draws: np.ndarray | None = None
    """A smooth curve's draws before they were held to fall."""


class Spline(NamedTuple):
    """Truncated powers that point away from the middle, so the first two coefficients are slope and curvature there."""

    middle: float
    knots: np.ndarray

    @classmethod
    def through(cls, sample: Sample) -> "Spline":
        """Knots are evenly spaced along a path that is longer where prices were tried more, and where sales fall."""
        lowest, width = sample.log_price.min(), np.ptp(sample.log_price)
        place = np.minimum((sample.log_price - lowest) / width * _BINS, _BINS - 1).astype(int)
        rows, sold, exposure = (np.bincount(place, each) for each in (None, sample.units, np.exp(sample.counts.offset)))
        # Of sales at each price or above. Sums are steady, and come to nothing only where all demand ends.
        rates = np.cumsum(sold[::-1])[::-1] / np.cumsum(exposure[::-1])[::-1]
        fall = np.maximum(-np.diff(np.log(rates + rates[0] / _DEEPEST_FALL)), 0)
        lengths = 1 / _BINS + rows / len(sample) + np.append(fall, 0) / _FALL_AS_LONG_AS_THE_RANGE
        path = np.append(0, np.cumsum(lengths))
        knots = np.interp(np.linspace(0, path[-1], _KNOTS + 2)[1:-1], path, np.linspace(0, width, _BINS + 1))
        middle = float(np.average(sample.log_price, weights=sample.units))
        return cls(middle, lowest + knots - middle)

    def columns(self, log_prices: np.ndarray) -> np.ndarray:
        """The spline's basis at these log prices, shaped (columns, prices)."""
        x = log_prices - self.middle
        beyond = np.maximum((x - self.knots[:, None]) * np.where(self.knots < 0, -1, 1)[:, None], 0)
        return np.vstack([x, x * x / 2, x * x * x / 6, beyond * beyond / 2])

    def blur(self, coefficients: np.ndarray, log_prices: np.ndarray) -> np.ndarray:
        """Up to the distance between knots where the curve turns sharply, and 0 where it does not."""
        ends = np.concatenate([log_prices[:1], self.middle + self.knots, log_prices[-1:]])
        at_start, midway, at_end = (
            coefficients @ self.columns(x) for x in (ends[:-1], (ends[:-1] + ends[1:]) / 2, ends[1:])
        )
        halves = np.abs(np.diff(ends)) / 2 + 1e-9
        curvature = (2 * midway - at_start - at_end) / halves**2
        steepness = np.maximum((at_start - at_end) / (2 * halves), 1)
        sharpness = curvature / (steepness + steepness**2)
        return (halves * np.interp(sharpness, _SHARP_TURNS, (0, 2)))[np.searchsorted(ends[1:-1], log_prices)]

    def bend_scales(self, coefficients: np.ndarray, log_prices: np.ndarray) -> np.ndarray:
        """How much more than usual a rough fit may bend at each knot: demand bends most where it falls most steeply."""
        ends = np.concatenate([[log_prices.min()], self.middle + self.knots, [log_prices.max()]])
        steepness = np.maximum(-np.diff(coefficients @ self.columns(ends)) / (np.diff(ends) + 1e-9), 1)
        beside = np.maximum(steepness[:-1], steepness[1:])
        return np.minimum(beside / max(-coefficients[0], 1), _STEEPEST) ** 2

    def weak_prior(self, rows: int) -> np.ndarray:
        """Precisions for the fit itself. More rows can bear a more flexible curve."""
        bend = np.clip(rows / _ROWS_A_BEND, 1, _LARGEST_BEND)
        return np.array([*_CUBIC_PRECISIONS, *[1.0 / bend**2] * _KNOTS])


@dataclass(frozen=True)
class Likelihood:
    """What the rows say of the spline's coefficients θ, with all else integrated out.

    It is exp(linear_term·θ − θ·precision·θ/2).
    """

    spline: Spline
    precision: np.ndarray
    linear_term: np.ndarray
    elasticity: Slope
    averaging: np.ndarray
    """The weights on θ that give that elasticity."""
    bend_scales: np.ndarray
    log_prices: np.ndarray
    """Evenly spaced over those tried."""
    weights: np.ndarray
    """The regression's weights, summed over the rows nearest to each of those."""

    @classmethod
    def of(cls, model: Model, spline: Spline) -> "Likelihood":
        """The likelihood from a fit. The information is scaled so that the mean slope has its clustered error."""
        fit, count = model.fit, len(model.prices)
        own, rest = slice(count), slice(count, None)
        explained = fit.gram[own, rest] @ stable_inverse(fit.gram[rest, rest], fit.weights.sum())
        information = fit.gram[own, own] - explained @ fit.gram[rest, own]
        scores = fit.design @ (fit.weights * fit.residuals)
        linear_term = information @ fit.coefficients[own] + scores[own] - explained @ scores[rest]
        unit_variance = model.averaging @ fit.inverse[own, own] @ model.averaging
        scale = max(model.elasticity.error**2 / unit_variance, model.dispersion)
        bend_scales = spline.bend_scales(fit.coefficients[own], model.sample.log_price)
        log_prices = np.linspace(model.sample.log_price.min(), model.sample.log_price.max(), _GRID)
        weights = _summed(fit.weights, model.sample.log_price, onto=log_prices)
        precision, linear_term = information / scale, linear_term / scale
        return cls(spline, precision, linear_term, model.elasticity, model.averaging, bend_scales, log_prices, weights)

    def curve(self, low: float, high: float, prior: Slope | None, correction: Slope) -> Curve:
        """The posterior, with the best fit and every draw held to fall with price.

        Args:
            low: The lowest price tried.
            high: The highest.
            prior: What other products say of the mean elasticity.
            correction: A change to the elasticity that the diagnostics call for, and its own uncertainty.
        """
        precision, linear_term = self.precision, self.linear_term
        if prior is not None:
            precision = precision + np.outer(self.averaging, self.averaging) / prior.error**2
            linear_term = linear_term + self.averaging * prior.value / prior.error**2
        means, factors, chances = _posteriors(precision, linear_term, shrunk(self.elasticity, prior), self.bend_scales)

        normal, (for_bend, for_tails) = _noise()
        bend = np.searchsorted(np.cumsum(chances), for_bend * (1 - 1e-9))
        degrees = min(self.elasticity.degrees_of_freedom, _AS_GOOD_AS_NORMAL)
        heavy_tails = np.sqrt(degrees / chdtri(degrees, for_tails))
        deviations = np.einsum("dij,di->dj", factors[bend], normal[:, :-1]) * heavy_tails[:, None]
        coefficients = np.vstack([chances @ means, means[bend] + deviations])
        coefficients[:, 0] += correction.value + correction.error * np.append(0, normal[:, -1])

        prices = np.geomspace(low, high, _GRID)
        log_prices = np.log(prices)
        free = coefficients @ self.spline.columns(log_prices)
        log_sales = non_increasing(free, _summed(self.weights, self.log_prices, onto=log_prices))
        return Curve(prices, log_sales, blur=self.spline.blur(coefficients[0], log_prices), free_draws=free[1:])


def non_increasing(log_sales: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the nearest that never rises, by weighted least squares (isotonic regression).

    A rise is pooled with its neighbours into one flat stretch, at the level that their rows show together. Cutting a
    bump off, or filling the dip beside it, would trust one side of it and ignore the other.
    """
    from scipy.optimize import isotonic_regression  # It is slow to import, and only a table that is advised needs it.

    held, weights = log_sales.copy(), weights / weights.sum() + _WEIGHT_UNTRIED
    for row in np.flatnonzero((np.diff(log_sales) > 0).any(axis=1)):
        held[row] = isotonic_regression(log_sales[row], weights=weights, increasing=False).x
    return held


def _summed(weights: np.ndarray, log_prices: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """Weights, each moved to the nearest price of a grid."""
    nearest = np.rint(np.interp(log_prices, onto, np.arange(len(onto)))).astype(int)
    return np.bincount(nearest, weights, len(onto))


def shrunk(own: Slope, prior: Slope | None) -> Slope:
    """A product's elasticity, weighed against what the other products suggest."""
    if prior is None:
        return own
    kept = prior.error**2 / (prior.error**2 + own.error**2)
    value = prior.value + kept * (own.value - prior.value)
    return Slope(value, own.error * np.sqrt(kept), own.degrees_of_freedom / max(kept, 1e-6) ** 2)


def _posteriors(
    precision: np.ndarray, linear_term: np.ndarray, elasticity: Slope, scales: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each size of bend: the posterior mean, a factor F of the covariance FᵀF, and that size's probability."""
    # At an elasticity of −e, the curvature is 0 if e is constant, −e if demand is exponential, and −e − e² if linear.
    steepness = float(np.clip(-elasticity.value, *_USUAL_STEEPNESS))
    centre = np.zeros(len(linear_term))
    centre[1] = -steepness * (1 + _TOWARDS_LINEAR * steepness)
    spreads = np.repeat(_BENDS[:, None], len(linear_term), axis=1)
    spreads[:, -_KNOTS:] *= scales
    spreads[:, :3] = _VAGUE_ELASTICITY, 1 - _CURVATURE_SPREAD * centre[1], 1 - _CUBIC_SPREAD * centre[1]

    # In units of the prior, the matrices are well scaled however narrow the range of prices.
    scaled = spreads[:, :, None] * precision * spreads[:, None, :]
    values, vectors = np.linalg.eigh(scaled)
    values = np.maximum(values, 0) + 1
    whitening = vectors.swapaxes(1, 2) / np.sqrt(values)[:, :, None]
    factors = whitening * spreads[:, None, :]
    whitened = factors @ (linear_term - precision @ centre)
    log_chances = ((whitened**2).sum(axis=1) - np.log(values).sum(axis=1)) / 2 + _LOG_PRIOR_OF_BENDS
    chances = np.exp(log_chances - log_chances.max())
    return centre + np.einsum("bij,bi->bj", factors, whitened), factors, chances / chances.sum()


@cache
def _noise() -> tuple[np.ndarray, np.ndarray]:
    """The same draws for every curve, so that a table always gives the same answer."""
    random = np.random.default_rng(0)
    normal = random.standard_normal((DRAWS // 2, _KNOTS + 4))
    evenly = (np.arange(DRAWS) + 0.5) / DRAWS
    return np.vstack([normal, -normal]) / normal.std(axis=0), np.array([random.permutation(evenly) for _ in range(2)])
