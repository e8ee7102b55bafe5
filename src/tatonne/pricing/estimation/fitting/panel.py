"""A catalogue's common elasticity, from Poisson regression with an effect for each series and each period.

    log E[units] = series effect + period effect + elasticity · log price + controls

The effects have closed forms given the rest, so the fit alternates between them and a Newton step on the few slopes.
The regressors are first cleared of both sets of effects, which leaves the model as it is and makes that converge fast.
"""

from typing import NamedTuple

import numpy as np

from tatonne.pricing.estimation.fitting.model import Slope
from tatonne.pricing.estimation.fitting.regression import Counts, clustered_variance, stable_inverse
from tatonne.pricing.estimation.fitting.sample import Sample

_FEWEST_PRODUCTS = 10
"""Errors are clustered by product, and each period's effect comes from the others. Both need this many."""
_FEWEST_ROWS_A_PERIOD = 5
"""With fewer rows in the average period, a period's effect would be mostly its rows' own noise."""
_LEAST_FREE_SHARE = 0.25
"""Where period effects would leave less of the variation in prices than this, products change price together."""
_MOST_SWEEPS = 200
"""A full panel needs a few. This bounds the time where products and periods hardly overlap."""
_TOLERANCE = 1e-5
"""Relative. What is left then is far below any standard error."""
_PRIOR_SALES = 3.0
"""Pulls a thin period's effect towards none."""
_LONGEST_STEP = 3
"""The most that one iteration may raise a row's log mean."""
_NEWTON_TOLERANCE, _EFFECT_TOLERANCE = 1e-8, 1e-3
"""Iteration stops at this mean squared step in log sales, and at this largest step in a period's effect."""
_OWN_VARIANCE = 0.05
"""The variance of a product's log sales beyond Poisson's, which caps the weight of even the largest."""


class Panel(NamedTuple):
    """What the fit of a whole catalogue gives each product's own."""

    elasticity: Slope
    known: np.ndarray
    """For each row, the controls' effect and its period's, as the other products show it."""


class _Effects(NamedTuple):
    """The two ways in which rows are grouped."""

    counts: Counts
    period: np.ndarray

    def by_period(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.period, values)

    def cleared(self, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Columns less their weighted projection on both sets of effects, by alternating projections."""
        columns, period_weights = self.counts.within(columns, weights), self.by_period(weights) + 1e-300
        for column in columns:
            size = weights @ column**2
            for _ in range(_MOST_SWEEPS):
                means = self.by_period(weights * column) / period_weights
                if period_weights @ means**2 <= _TOLERANCE * size:
                    break
                column[:] = self.counts.within(column - means[self.period], weights)
        return columns

    def rescaled(
        self, mean: np.ndarray, period_sales: np.ndarray, series_sales: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """One sweep: each period, and then each series, is scaled to its sales. Also gives how far they were off."""
        factors = period_sales / (self.by_period(mean) + 1e-300)
        mean = mean * factors[self.period]
        mean *= self.counts.spread(series_sales / np.add.reduceat(mean, self.counts.starts))
        return mean, float(period_sales @ (factors - 1) ** 2 / period_sales.sum())


def fit_panel(sample: Sample) -> Panel | None:
    """Fit the catalogue as a whole, with errors clustered by product. None where period effects are not to be had."""
    product_starts = np.flatnonzero(np.diff(sample.product.astype(int), prepend=-1))
    if not sample.is_dated or len(product_starts) < _FEWEST_PRODUCTS:
        return None
    period = np.rint((sample.time - sample.time.min()) / sample.period).astype(int)
    if period.max() > len(sample) or np.count_nonzero(np.bincount(period)) * _FEWEST_ROWS_A_PERIOD > len(sample):
        return None
    counts, units = sample.counts, sample.units
    effects = _Effects(counts, period)
    sales = effects.by_period(units), np.add.reduceat(units, counts.starts)
    exposure = np.exp(counts.offset)
    mean, _ = effects.rescaled(exposure * counts.totals(units) / counts.totals(exposure), *sales)

    regressors = np.vstack([sample.log_price, *sample.controls.values()])
    cleared = effects.cleared(regressors, mean)
    if mean @ cleared[0] ** 2 <= _LEAST_FREE_SHARE * (mean @ counts.within(sample.log_price, mean) ** 2) + 1e-9:
        return None
    coefficients = np.zeros(len(regressors))
    for _ in range(_MOST_SWEEPS):
        gram = (cleared * mean) @ cleared.T
        step = stable_inverse(gram, mean.sum()) @ (cleared @ (units - mean))
        change = step @ cleared
        damping = min(1.0, _LONGEST_STEP / max(change.max(), 1e-300))
        coefficients += damping * step
        mean, misfit = effects.rescaled(mean * np.exp(damping * change), *sales)
        if max(misfit, step @ gram @ step / mean.sum()) < _NEWTON_TOLERANCE:
            break

    cleared = effects.cleared(cleared, mean)
    influence = stable_inverse((cleared * mean) @ cleared.T, mean.sum())[0] @ cleared
    error = np.sqrt(clustered_variance(influence * (units - mean), [sample.product]))
    elasticity = Slope(float(coefficients[0]), float(error), len(product_starts) - 1)
    controlled = coefficients[1:] @ regressors[1:]
    without_periods = exposure * np.exp(coefficients[0] * counts.within(sample.log_price, exposure) + controlled)
    return Panel(elasticity, controlled + _period_effects(sample, effects, mean, without_periods))


def _period_effects(sample: Sample, effects: _Effects, mean: np.ndarray, without_periods: np.ndarray) -> np.ndarray:
    """Each row's period effect from the other series alone, so that a large product cannot explain its own noise."""
    counts = effects.counts
    is_open = mean > 0
    both = np.log(mean / without_periods, where=is_open, out=np.zeros(len(mean)))
    weights, by_period = is_open + 1e-12, np.zeros(effects.period.max() + 1)
    for _ in range(_MOST_SWEEPS):
        step = effects.by_period(weights * counts.within(both - by_period[effects.period], weights))
        step /= effects.by_period(weights) + 1e-300
        by_period += step
        if np.abs(step).max() < _EFFECT_TOLERANCE:
            break
    expected = without_periods * np.exp(
        counts.totals(weights * (both - by_period[effects.period])) / counts.totals(weights)
    )
    # Large and small products get a like say, as far as the small ones' counts allow.
    weight = 1 / (1 + _OWN_VARIANCE * expected)
    prior = _PRIOR_SALES * min(1.0, sample.units.mean())
    others_sold, others_expected = (
        effects.by_period(weight * values)[effects.period] - weight * values + prior
        for values in (sample.units, expected)
    )
    return np.log(others_sold / others_expected)
