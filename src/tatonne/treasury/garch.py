"""GARCH(1, 1) with Laplace innovations: the baseline in which large moves come in clusters."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from pydantic import model_validator
from scipy.optimize import minimize
from scipy.signal import lfilter

from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, Positive
from tatonne.treasury.samplers import Sampler, standard_laplace

_WIDEST_SCALE = 0.45  # from 0.5 up, the price would have no variance


class Garch(Sampler):
    """variance ← (1 - reaction - memory) · volatility² + reaction · surprise² + memory · variance."""

    location: float = 0.0
    """The mean log return."""
    volatility: Positive
    """In the long run."""
    reaction: Fraction = 0.1
    """GARCH's α: the weight of the last squared surprise."""
    memory: Fraction = 0.85
    """GARCH's β: the weight of the last variance."""

    @model_validator(mode="after")
    def _is_stationary(self) -> Self:
        if self.reaction + self.memory >= 1:
            raise InputError("reaction + memory must be below 1, or the variance grows without bound")
        return self

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        """Maximum likelihood, with the long-run variance held at the sample's."""
        fixed = {"location": np.median(returns), "volatility": returns.std(), "martingale": False}

        def model(point: np.ndarray) -> Any:
            persistence, share = point
            return cls(reaction=persistence * share, memory=persistence * (1 - share), **fixed)

        found = minimize(lambda x: -model(x).log_densities(returns).mean(), [0.95, 0.1], bounds=[(0, 0.999), (0, 1)])
        return model(found.x)

    def _renewed(self, surprise: Any) -> Any:
        return (1 - self.reaction - self.memory) * self.volatility**2 + self.reaction * surprise**2

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        surprises = returns - self.location
        scales = np.sqrt(lfilter([1], [1, -self.memory], [self.volatility**2, *self._renewed(surprises[:-1])]) / 2)
        return -np.abs(surprises) / scales - np.log(2 * scales)

    def start(self) -> Any:
        return jnp.asarray(self.volatility**2, float)

    def draw(self, key: Key, state: Any) -> tuple[Any, Any]:
        scale = jnp.minimum(jnp.sqrt(state / 2), _WIDEST_SCALE)
        surprise = scale * standard_laplace(key)
        drift = jnp.log1p(-(scale**2)) if self.martingale else self.location
        return self._renewed(surprise) + self.memory * state, drift + surprise
