"""The normal-inverse Gaussian distribution, in SciPy's parameters."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import model_validator
from scipy.optimize import minimize
from scipy.special import k0e, k1e

from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.spec import Positive
from tatonne.treasury.samplers import Sampler, SamplerState

_LEAST_KURTOSIS = 0.1
"""Where the search starts, for returns whose tails are no heavier than a normal's."""
_BOUNDS = [(-9, 9), (-5, 5), (-50, 50), (-9, 9)]
"""On (log γ, atanh(b / a), location, log scale) for standardised returns. They only keep the search from overflow."""


class NormalInverseGaussian(Sampler):
    """Independent normal-inverse Gaussian log returns, which may be skewed and heavy-tailed.

    A return is location + scale · (b V + √V Z), with Z normal and V inverse Gaussian of mean 1 / √(a² - b²) and shape
    1.
    """

    a: Positive
    """The larger it is, the lighter the tails."""
    b: float = 0.0
    """The skew, smaller in size than `a`."""
    location: float = 0.0
    """A shift of every log return."""
    scale: Positive
    """A factor on them."""

    @model_validator(mode="after")
    def _is_proper(self) -> Self:
        if abs(self.b) >= self.a:
            raise InputError(f"b = {self.b:g} must be smaller in size than a = {self.a:g}")
        if self.martingale and abs(self.b + self.scale) >= self.a:
            raise InputError("the right tail is so heavy that the price has no mean. Set martingale = false")
        return self

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        """Maximum likelihood on standardised returns, with exact gradients."""
        centre, spread = returns.mean(), returns.std()
        standard = (returns - centre) / spread
        excess_kurtosis = max((standard**4).mean() - 3, _LEAST_KURTOSIS)
        shape = 3 / excess_kurtosis  # by the method of moments, with no skew
        first = [np.log(shape), 0, 0, np.log(shape) / 2]
        found = minimize(_loss, first, (standard,), jac=True, bounds=_BOUNDS, method="SLSQP", tol=1e-12)
        gamma, scale = np.exp(found.x[[0, 3]])
        tilt, location = found.x[1:3]
        shapes = {"a": gamma * np.cosh(tilt), "b": gamma * np.sinh(tilt)}
        return cls(**shapes, location=centre + spread * location, scale=spread * scale, martingale=False)

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        return _terms(self.a, self.b, (returns - self.location) / self.scale)[0] - np.log(self.scale)

    def draw(self, key: Key, state: SamplerState) -> tuple[SamplerState, Array]:
        gamma = jnp.sqrt(self.a**2 - self.b**2)
        chi, coin, normal = jax.random.normal(key, (3,), jnp.float32).astype(float)
        # Michael, Schucany and Haas's two roots, in a form that does not cancel.
        half = chi**2 / (2 * gamma)
        root = 1 + half + jnp.sqrt(half * (half + 2))
        uniform = jax.lax.erfc(coin / 2**0.5) / 2
        variance = jnp.where(uniform * (1 + root) <= root, 1 / root, root) / gamma
        drift = jnp.sqrt(self.a**2 - (self.b + self.scale) ** 2) - gamma if self.martingale else self.location
        return state, drift + self.scale * (self.b * variance + jnp.sqrt(variance) * normal)


def _terms(a: float, b: float, standard: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    radius = np.sqrt(1 + standard**2)
    bessel = k1e(a * radius)
    return np.log(a / np.pi * bessel / radius) - a * radius + b * standard + np.sqrt(a**2 - b**2), radius, bessel


def _loss(point: np.ndarray, returns: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean negative log-density and its gradient, by (log γ, atanh(b / a), location, log scale)."""
    gamma, scale = np.exp(point[[0, 3]])
    tilt, location = point[1:3]
    a, b = gamma * np.cosh(tilt), gamma * np.sinh(tilt)
    standard = (returns - location) / scale
    densities, radius, bessel = _terms(a, b, standard)
    ratio = k0e(a * radius) / bessel
    by_a, by_b = -(ratio * radius).mean(), standard.mean()
    by_return = b - standard * (a * ratio / radius + 2 / radius**2)
    gradient = [gamma + a * by_a + b * by_b, b * by_a + a * by_b, -by_return.mean() / scale]
    return point[3] - densities.mean(), -np.array([*gradient, -(by_return * standard).mean() - 1])
