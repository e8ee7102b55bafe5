"""A bank of Kalman filters for counts whose log-mean is linear in a hidden state.

This is the dynamic generalised linear model of West and Harrison (1997, chapter 14). The belief about a window's
log-mean is matched to a Gamma distribution, updated by the Poisson count in closed form, and carried back to the state.
The bank's members lie along the last axis of every array, where the CPU's vector unit can work across them.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Flag, Scalar

ByMember = Float[Array, " members"]
ByTerm = Float[Array, "terms members"]

_OUTLIER = 4.5
"""The deviance beyond which a count is put down to a shock, and no longer moves the slow terms in proportion."""
_LARGEST_COUNT = 1e4
"""Larger counts are scaled down to this. No market is steady to within their Poisson noise, and float32 would round."""
_LEAST_VARIANCE = 1e-4
"""No forecast of a log-mean is taken as surer than to within 1%."""
_ROUNDING = 1e-6
"""Each variance grows by this part a window, which outweighs float32's errors and so keeps the covariance positive."""
LARGEST_EXPONENT = 30
"""Log-counts are cut to this before they are exponentiated, to stay within float32."""
_LEAST_MEDIAN = 1e-3
"""A smaller forecast counts as this, since its Poisson variance in logs would have no bound."""
_LARGEST_SHOCK = 10
"""The most variance of log-traffic that one outlier may add."""
_LARGEST_Z = 5
"""A sold-out window counts as at most this many standard deviations out, where float32 can still divide the tails."""
_LEAST_CENSORED = 0.5
"""A window that sold out at no sales is taken to have had demand for at least this many."""


class Bank(NamedTuple):
    """Each member's Gaussian belief about the terms."""

    mean: ByTerm
    covariance: Float[Array, "terms terms members"]

    @classmethod
    def empty(cls, terms: int, members: int) -> "Bank":
        """A bank of the given size whose means and covariances are all 0."""
        return cls(jnp.zeros((terms, members)), jnp.zeros((terms, terms, members)))

    def elapse(self, kept: ByTerm, added: ByTerm) -> "Bank":
        """Let each term keep a part of its value, and gain some variance."""
        identity = np.eye(len(kept), dtype=np.float32)[..., None]
        scale = kept[:, None] * kept * (1 + _ROUNDING * identity)
        return Bank(kept * self.mean, scale * self.covariance + identity * added)

    def transform(self, matrix: Float[Array, "terms terms members"]) -> "Bank":
        """The belief about `matrix @ terms`. Products are written as sums, which compile into one kernel."""
        rows = (matrix[:, :, None] * self.covariance).sum(axis=1)
        covariance = (matrix * rows[:, None]).sum(axis=2)
        return Bank((matrix * self.mean).sum(axis=1), (covariance + covariance.swapaxes(0, 1)) / 2)

    def covariance_with(self, features: ByTerm) -> ByTerm:
        """The covariance of each term with the weighted sum of them all."""
        return (self.covariance * features[:, None]).sum(axis=0)


class Evidence(NamedTuple):
    """How a count compared with each member's forecast."""

    log_likelihood: ByMember
    """Up to a constant that all members share."""
    residual: ByMember
    """The forecast's error, in standard deviations."""
    variance: ByMember
    """The forecast variance of the log-count."""


class Count(NamedTuple):
    """One window's sales."""

    sales: Scalar
    log_exposure: Scalar
    """The log of the sales expected when every term is 0."""
    is_full: Flag
    """Whether supply ran out, so that demand was at least this."""
    is_known: Flag


def observe(bank: Bank, features: ByTerm, count: Count, shock: Float[Array, " terms"]) -> tuple[Bank, Evidence]:
    """Learn from a count whose log-mean is its log-exposure plus the features' sum with the terms.

    Args:
        bank: The beliefs before the count.
        features: Each term's multiplier in this window.
        count: What was seen. One that is not known changes nothing.
        shock: How the variance that explains an outlier is shared between terms whose feature is 1.

    Returns:
        The beliefs after the count, and each member's evidence.
    """
    shrink = jnp.minimum(1, _LARGEST_COUNT / jnp.maximum(count.sales, 1))
    sales = count.sales * shrink
    log_median = (features * bank.mean).sum(axis=0) + count.log_exposure + jnp.log(shrink)
    median = jnp.exp(jnp.clip(log_median, -LARGEST_EXPONENT, LARGEST_EXPONENT))
    covariance = bank.covariance_with(features)
    variance = jnp.maximum((features * covariance).sum(axis=0), 0) + _LEAST_VARIANCE

    deviance, normaliser = _negative_binomial(sales, median, variance)
    total_variance = variance + 1 / jnp.maximum(median, _LEAST_MEDIAN)
    excess = jnp.where(count.is_full | ~count.is_known, 0, jnp.maximum(deviance / _OUTLIER - 1, 0))
    shock_variance = jnp.minimum(excess * (variance + 1 / (1 + jnp.maximum(sales, median))), _LARGEST_SHOCK)
    covariance, widened = covariance + shock_variance * shock[:, None], variance + shock_variance

    score = (jnp.log1p(sales * widened) - jnp.log1p(median * widened)) / widened
    information = sales / (1 + sales * widened)
    log_likelihood = normaliser - (jnp.minimum(deviance, _OUTLIER) + _OUTLIER * jnp.log1p(excess)) / 2
    residual = (jnp.log1p(sales * variance) - jnp.log1p(median * variance)) / variance * jnp.sqrt(total_variance)

    if_full = _at_least(sales, median, variance)
    score, information, log_likelihood = (
        jnp.where(count.is_known, jnp.where(count.is_full, full, exact), 0)
        for full, exact in zip(if_full, (score, information, log_likelihood), strict=True)
    )
    root = covariance * jnp.sqrt(information)
    shocked = np.eye(len(shock), dtype=np.float32)[..., None] * shock[:, None] * shock_variance
    learnt = Bank(bank.mean + covariance * score, bank.covariance + shocked - root[:, None] * root)
    return learnt, Evidence(log_likelihood, residual, total_variance)


def _negative_binomial(sales: Scalar, median: ByMember, variance: ByMember) -> tuple[ByMember, ByMember]:
    """The count's deviance, and by Stirling's series the rest of its log-probability."""
    shape = 1 / variance + 0.5
    mean = median * (1 + variance / 2)
    own = sales * jnp.log(jnp.maximum(sales, 1e-9) / mean)
    deviance = 2 * (own - (sales + shape) * jnp.log((sales + shape) / (mean + shape)))
    return deviance, -jnp.log1p(sales / shape) / 2 + (1 / (sales + shape) - 1 / shape) / 12


def _at_least(sales: Scalar, median: ByMember, variance: ByMember) -> tuple[ByMember, ByMember, ByMember]:
    """The score, information and log-probability of a demand of at least `sales`, as in a Tobit model."""
    floor = jnp.maximum(sales, _LEAST_CENSORED)
    spread = jnp.sqrt(variance + 1 / floor)
    z = jnp.clip(jnp.log(median / floor) / spread, -_LARGEST_Z, _LARGEST_Z)
    probability = erfc(-z / np.sqrt(2)) / 2
    hazard = jnp.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / probability
    return hazard / spread, hazard * (hazard + z) / spread**2, jnp.log(probability)
