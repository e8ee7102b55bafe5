"""One regression of sales on price, with the terms that the sample needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.special import stdtrit

from tatonne.pricing.estimation.fitting.regression import Regression, clustered_variance, fit_counts, stable_inverse
from tatonne.pricing.estimation.fitting.sample import Sample
from tatonne.pricing.estimation.fitting.selection import generous, select
from tatonne.pricing.estimation.fitting.terms import CUBIC, Term, candidates, interactions

_LEAST_DISPERSION = 0.02
"""The least variance of counts, relative to Poisson's. Only invented tables come near it."""
_STALE_DISPERSION = 0.7
"""Below this, the chosen terms explain much of what the first fit took for noise, and its weights are out of date."""
_ROUGH_TOLERANCE, _STIFF_TOLERANCE, _FINAL_TOLERANCE, _EXACT_TOLERANCE = 3.0, 1.0, 0.05, 1e-3
"""The squared step, in standard errors, at which a fit stops. The first fit only chooses terms, the stiff one only
serves a test, and a plain Poisson fit should match other software's."""
_NOISE_OF_AMOUNTS = 0.01
"""For sales that are not counts, such as weights, the first guess at their relative variance: that of 10% noise."""
LARGEST_EXPONENT = 50
"""Log effects are cut to this, so that their exponentials can be multiplied and divided."""


class Slope(NamedTuple):
    """A coefficient with its standard error."""

    value: float
    error: float
    degrees_of_freedom: float = np.inf

    @property
    def t(self) -> float:
        """The t statistic."""
        return self.value / self.error

    @property
    def significance(self) -> float:
        """Its distance from 0 in standard errors, on the normal scale: less, where the error rests on few rows."""
        dof = self.degrees_of_freedom
        return abs(self.t) if np.isinf(dof) else float(np.sqrt((dof - 0.5) * np.log1p(self.t**2 / dof)))

    @property
    def margin(self) -> float:
        """Half the width of its 95% interval."""
        return float(stdtrit(max(self.degrees_of_freedom, 1.0), 0.975)) * self.error


@dataclass(frozen=True)
class Model:
    """A fitted regression. The design holds the price's columns, then the terms, and last any first-stage residual."""

    sample: Sample
    prices: np.ndarray
    """The price's columns. The first is its logarithm, less a constant."""
    terms: list[Term]
    design: np.ndarray
    penalty: np.ndarray
    overdispersion: float
    fit: Regression
    instrument_strength: float | None
    """The first stage's F statistic."""

    @cached_property
    def dispersion(self) -> float:
        """The variance of sales, over what the fit's weights assume."""
        return max(self.fit.dispersion, _LEAST_DISPERSION * self.sample.are_counts)

    @cached_property
    def free_price(self) -> np.ndarray:
        """The movements of log price that nothing else in the model accounts for. They alone reveal its effect."""
        return self.fit.unexplained(self.prices[0], by=slice(len(self.prices), None))

    @cached_property
    def free_share(self) -> float:
        """Their share of the variance of log price within series."""
        return float(self.fit.weights @ self.free_price**2 / max(self.fit.gram[0, 0], 1e-300))

    @cached_property
    def traffic(self) -> np.ndarray:
        """Each row's fitted sales, without the effect of its price."""
        count, counts = len(self.prices), self.fit.counts
        log_traffic = self.fit.coefficients[count:] @ self.design[count:] + counts.offset
        traffic = np.exp(np.maximum(log_traffic - log_traffic.max(), -LARGEST_EXPONENT))
        return traffic * counts.totals(self.fit.mean) / counts.totals(traffic * self.share)

    @cached_property
    def share(self) -> np.ndarray:
        """The effect of each row's price, as a factor."""
        return np.exp(
            np.clip(self.fit.coefficients[: len(self.prices)] @ self.prices, -LARGEST_EXPONENT, LARGEST_EXPONENT)
        )

    @cached_property
    def averaging(self) -> np.ndarray:
        """The weights on the price's coefficients that give the straight line nearest to their curve."""
        return self.fit.gram[0, : len(self.prices)] / max(self.fit.gram[0, 0], 1e-300)

    @cached_property
    def elasticity(self) -> Slope:
        """The mean slope of log sales in log price."""
        slope = self.combination(np.pad(self.averaging, (0, len(self.design) - len(self.prices))))
        if self.instrument_strength is None:
            return slope
        # The first stage is itself estimated, and its error reaches the slope through the residual's coefficient.
        carried = self.fit.coefficients[-1] ** 2 / max(self.instrument_strength * len(self.sample.instruments), 1e-9)
        return slope._replace(error=float(np.sqrt(slope.error**2 + carried)))

    @cached_property
    def persistence(self) -> float:
        """The correlation between the residuals of one row and the next."""
        noise = self.fit.residuals * self._root_weights
        return float(noise[1:] @ noise[:-1] / max(noise @ noise, 1e-300))

    @cached_property
    def _root_weights(self) -> np.ndarray:
        return np.sqrt(self.fit.weights)

    def _spectra(self, columns: np.ndarray) -> np.ndarray:
        """The share of each column's variance at each frequency."""
        waves = rfft(columns * self._root_weights, next_fast_len(len(self.sample), real=True))
        power = waves.real**2 + waves.imag**2
        return power / (power.sum(axis=-1, keepdims=True) + 1e-300)

    def stiffened(self) -> "Model | None":
        """The same model with no more than a cubic trend. None if that is all it has."""
        waves = next((term for term in self.terms if term.kind == "trend" and len(term.columns) > CUBIC), None)
        if waves is None:
            return None
        dropped = np.arange(len(self.design))[self.place_of(waves)][CUBIC:]
        design, penalty = (np.delete(each, dropped, axis=0) for each in (self.design, self.penalty))
        fit = fit_counts(
            self.fit.counts, design, penalty, self.overdispersion, self.fit.mean, tolerance=_STIFF_TOLERANCE
        )
        terms = [term.cut(CUBIC) if term is waves else term for term in self.terms]
        return replace(self, terms=terms, design=design, penalty=penalty, fit=fit)

    def slope_on(
        self, column: np.ndarray, response: np.ndarray, residuals: np.ndarray | None = None, least_dispersion: float = 0
    ) -> Slope:
        """Regress on a column that the other regressors have been taken out of.

        Few clusters can understate an error. So it is never less than the model's own, scaled up as far as the column
        and the residuals vary at the same frequencies.
        """
        fit, clusterings = self.fit, self.sample.clusterings
        weighted = fit.weights * column
        information = max(float(weighted @ column), 1e-14 * fit.weights.sum())
        value = float(weighted @ response) / information
        residuals = response - value * column if residuals is None else residuals
        spare = max(fit.degrees_of_freedom, 1.0)
        spectra = self._spectra(np.array([column, residuals]))
        resonance = float(spectra[0] @ spectra[1]) * spectra.shape[1]
        plain = max(self.dispersion, least_dispersion) * information * max(resonance, 1.0)
        clustered = clustered_variance(weighted * residuals, clusterings) * len(column) / spare
        clusters = min(int(way.max()) for way in clusterings)
        return Slope(value, np.sqrt(max(plain, clustered)) / information, min(spare, clusters))

    def place_of(self, term: Term) -> slice:
        """Where a term's columns stand in the design."""
        before = self.terms[: [each is term for each in self.terms].index(True)]
        start = len(self.prices) + sum(len(each.columns) for each in before)
        return slice(start, start + len(term.columns))

    def coefficient_of(self, term: Term) -> Slope:
        """The coefficient of a term's first column."""
        return self.combination(np.eye(len(self.design))[self.place_of(term).start])

    def combination(self, weights: np.ndarray) -> Slope:
        """A weighted sum of the coefficients."""
        fit = self.fit
        influence = weights @ fit.inverse
        column = influence @ fit.design / max(influence @ weights, 1e-300)
        # The posterior variance, which stays large where only the penalty holds a coefficient, scaled as for clusters.
        slope = self.slope_on(column, fit.residuals, fit.residuals)
        error = slope.error * np.sqrt(max(fit.weights @ column**2, 1e-14 * fit.weights.sum()) * (influence @ weights))
        return Slope(float(weights @ fit.coefficients), float(error), slope.degrees_of_freedom)


def fit_model(sample: Sample, prices: np.ndarray, prior_precision: np.ndarray, *, is_poisson: bool = False) -> Model:
    """Choose the terms and fit them. With instruments, by the control function (Wooldridge 2015).

    Args:
        sample: The rows.
        prices: The price's columns, of which the first is its logarithm.
        prior_precision: For each of them, a weak prior that keeps a flexible curve from chasing noise.
        is_poisson: Fit plain Poisson regression, with one effect of price for all rows. Otherwise the weights allow
            for overdispersion, which is more efficient, and promotions may change the slope.
    """
    terms = candidates(sample) + ([] if is_poisson else list(interactions(sample)))
    design = np.vstack([prices, *(term.columns for term in generous(terms))])
    typical_noise = 1.0 if sample.are_counts else _NOISE_OF_AMOUNTS * sample.units.mean()
    first = fit_counts(
        sample.counts, design, _padded(prior_precision * typical_noise, design), tolerance=_ROUGH_TOLERANCE
    )
    alpha = 0.0 if is_poisson else first.overdispersion()
    if alpha:
        first = fit_counts(sample.counts, design, _padded(prior_precision, design), alpha, first.mean, tolerance=np.inf)
    penalty = prior_precision * first.dispersion
    terms = select(terms, prices, penalty, first)

    design, strength = np.vstack([prices, *(term.columns for term in terms)]), None
    if sample.instruments:
        residual, strength = _first_stage(sample, design[len(prices) :])
        design = np.vstack([design, residual])
    penalty = _padded(penalty, design)
    tolerance = _EXACT_TOLERANCE if is_poisson else _FINAL_TOLERANCE
    fit = fit_counts(sample.counts, design, penalty, alpha, first.mean, tolerance)
    if alpha and fit.dispersion < _STALE_DISPERSION:
        alpha = fit.overdispersion()
        fit = fit_counts(sample.counts, design, penalty, alpha, fit.mean, tolerance=_FINAL_TOLERANCE)
    return Model(sample, prices, terms, design, penalty, alpha, fit, strength)


def _padded(penalty: np.ndarray, design: np.ndarray) -> np.ndarray:
    return np.concatenate([penalty, np.zeros(len(design) - len(penalty))])


def _first_stage(sample: Sample, controls: np.ndarray) -> tuple[np.ndarray, float]:
    """The part of log price that neither instruments nor controls explain, and the instruments' F statistic."""
    instruments = np.vstack(list(sample.instruments.values()))
    columns = sample.counts.within(np.vstack([sample.log_price, instruments, controls]), np.ones(len(sample)))

    def residual_on(given: np.ndarray) -> np.ndarray:
        return columns[0] - (given @ columns[0]) @ stable_inverse(given @ given.T, len(sample)) @ given

    with_instruments, without = residual_on(columns[1:]), residual_on(columns[1 + len(instruments) :])
    moved = without - with_instruments
    spare = max(len(sample) - len(columns) + 1 - len(sample.counts.starts), 1)
    plain = (with_instruments @ with_instruments) / spare * (moved @ moved)
    variance = max(plain, clustered_variance(moved * with_instruments, sample.clusterings), 1e-300)
    return with_instruments, float((moved @ moved) ** 2 / variance / len(instruments))
