"""GARCH(1, 1) with Laplace innovations: the baseline in which large moves come in clusters."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import model_validator
from scipy.optimize import minimize
from scipy.signal import lfilter

from tatonne.control.problem import AnyArray
from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, Positive
from tatonne.treasury.samplers import Sampler, SamplerState, standard_laplace

_FIRST_GUESS = (0.95, 0.1)
"""The persistence α + β, and α's share of it, that are usual for daily prices."""
_MOST_PERSISTENCE = 0.999
_WIDEST_SCALE = 0.45  # from 0.5 up, the price would have no variance


class Garch(Sampler):
    """GARCH(1, 1) log returns, whose large moves come in clusters.

    variance ← (1 - α - β) · volatility² + α · innovation² + β · variance.
    """

    location: float = 0.0
    """The mean log return."""
    volatility: Positive
    """The standard deviation of a log return, in the long run."""
    alpha: Fraction = 0.1
    """GARCH's α: the weight of the last squared innovation."""
    beta: Fraction = 0.85
    """GARCH's β: the weight of the last variance."""

    @model_validator(mode="after")
    def _is_stationary(self) -> Self:
        if self.alpha + self.beta >= 1:
            raise InputError("alpha + beta must be below 1, or the variance grows without bound")
        return self

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        """Maximum likelihood, with the long-run variance held at the sample's."""
        fixed = {"location": np.median(returns), "volatility": returns.std(), "martingale": False}

        def settings(point: np.ndarray) -> dict[str, float]:
            persistence, share = point
            return {"alpha": persistence * share, "beta": persistence * (1 - share), **fixed}

        def loss(point: np.ndarray) -> float:
            return -cls.model_validate(settings(point)).log_densities(returns).mean()

        found = minimize(loss, _FIRST_GUESS, bounds=[(0, _MOST_PERSISTENCE), (0, 1)])
        return cls.model_validate(settings(found.x))

    def _news(self, innovation: AnyArray) -> AnyArray:
        return (1 - self.alpha - self.beta) * self.volatility**2 + self.alpha * innovation**2

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        innovations = returns - self.location
        variances = lfilter([1], [1, -self.beta], [self.volatility**2, *self._news(innovations[:-1])])
        scales = np.sqrt(variances / 2)
        return -np.abs(innovations) / scales - np.log(2 * scales)

    def start(self) -> SamplerState:
        return (jnp.asarray(self.volatility**2, float),)

    def draw(self, key: Key, state: SamplerState) -> tuple[SamplerState, Array]:
        (variance,) = state
        scale = jnp.minimum(jnp.sqrt(variance / 2), _WIDEST_SCALE)
        innovation = scale * standard_laplace(key)
        drift = jnp.log1p(-(scale**2)) if self.martingale else self.location
        return (self.beta * variance + self._news(innovation),), drift + innovation
