"""What a model of log returns owes, and the two simplest ones."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Key
from tatonne.core.kinds import locate
from tatonne.core.params import Params
from tatonne.core.spec import NonNegative, as_data
from tatonne.treasury import stored


class Sampler(Params):
    """In a scenario: a table with a `kind`, or the path of a JSON file that `tatonne fit prices` wrote."""

    family: ClassVar[str] = "returns"

    martingale: bool = True
    """Replace the drift with the one under which the expected price stays level."""

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        if isinstance(value, str | Path) and str(value).endswith(".json"):
            return as_data(stored.load(locate(Path(value)), Sampler))
        return super().shorthand(value)

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        """The model of these returns, with their own drift."""
        raise NotImplementedError

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        """Each return's log-density given those before it, under the model's own drift."""
        raise NotImplementedError

    def start(self) -> Any:
        return ()

    @abstractmethod
    def draw(self, key: Key, state: Any) -> tuple[Any, Any]:
        """The next state and one log return."""

    def walk(self, key: Key, state: Any, steps: int) -> tuple[Any, Any]:
        """The state after `steps` draws, and the returns."""
        return jax.lax.scan(lambda state, key: self.draw(key, state), state, jax.random.split(key, steps))

    def sample(self, steps: int, paths: int = 1, seed: int = 0) -> np.ndarray:
        """Log returns, a row for each path."""
        return np.asarray(call_compiled(_paths, self, seed, given=(steps, paths)), float)


def _paths(steps: int, paths: int, sampler: Sampler, seed: Any) -> Any:
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.PRNGKey(seed), jnp.arange(paths))
    return jax.vmap(lambda key: sampler.walk(key, sampler.start(), steps)[1])(keys)


def standard_normal(key: Key) -> Any:
    # Drawn in float32, which is several times faster and as good for a shock.
    return jax.random.normal(key, dtype=jnp.float32).astype(float)


def standard_laplace(key: Key) -> Any:
    return jax.random.laplace(key, dtype=jnp.float32).astype(float)


class Normal(Sampler):
    location: float = 0.0
    """The mean log return."""
    scale: NonNegative = 0.02
    """Its standard deviation."""

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        return cls(location=returns.mean(), scale=returns.std(), martingale=False)

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        return -(((returns - self.location) / self.scale) ** 2 + np.log(2 * np.pi * self.scale**2)) / 2

    def draw(self, key: Key, state: Any) -> tuple[Any, Any]:
        return state, (-(self.scale**2) / 2 if self.martingale else self.location) + self.scale * standard_normal(key)


class Laplace(Sampler):
    location: float = 0.0
    """The median log return."""
    scale: Annotated[float, Field(gt=0, lt=1)] = 0.02
    """From 1 up, the price would have no mean."""

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        middle = np.median(returns)
        return cls(location=middle, scale=np.abs(returns - middle).mean(), martingale=False)

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        return -np.abs(returns - self.location) / self.scale - np.log(2 * self.scale)

    def draw(self, key: Key, state: Any) -> tuple[Any, Any]:
        drift = jnp.log1p(-(self.scale**2)) if self.martingale else self.location
        return state, drift + self.scale * standard_laplace(key)
