"""The contract of a model of log returns, and the two simplest models."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import Field

from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Key
from tatonne.core.kinds import locate
from tatonne.core.params import Params
from tatonne.core.spec import NonNegative, as_data
from tatonne.treasury import stored

SamplerState = tuple[Array, ...]
"""What a model carries from one return to the next."""

_GARCH_IN_FORMAT_1 = {"reaction": "alpha", "memory": "beta"}
"""The names that earlier samplers, policies and run folders hold."""


class Sampler(Params):
    """A model of log returns, from which shocks to demand are drawn.

    In a scenario it is a table with a `kind`, or the path of a JSON file that `tatonne fit prices` wrote.
    """

    family: ClassVar[str] = "returns"

    martingale: bool = True
    """Replace the drift with the one under which the expected price stays level."""

    @classmethod
    def shorthand(cls, value: object) -> object:
        if isinstance(value, str | Path) and str(value).endswith(".json"):
            return as_data(stored.load(locate(Path(value)), Sampler))
        if isinstance(value, Mapping) and value.get("kind") == "garch":
            return {_GARCH_IN_FORMAT_1.get(key, key): setting for key, setting in value.items()}
        return super().shorthand(value)

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        """Fit the model by maximum likelihood, unless its class says otherwise.

        Args:
            returns: Log returns, oldest first.

        Returns:
            The fitted model, with the returns' own drift.
        """
        raise NotImplementedError

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        """Score returns under the model's own drift.

        Args:
            returns: Log returns, oldest first.

        Returns:
            Each one's log-density, given those before it.
        """
        raise NotImplementedError

    def start(self) -> SamplerState:
        """Begin a path.

        Returns:
            What the model remembers before its first return: any tree of arrays.
        """
        return ()

    @abstractmethod
    def draw(self, key: Key, state: SamplerState) -> tuple[SamplerState, Array]:
        """Draw one return. JAX must be able to trace it.

        Args:
            key: The source of randomness.
            state: From `start`, or from the draw before.

        Returns:
            The next state, and the log return.
        """

    def walk(self, key: Key, state: SamplerState, steps: int) -> tuple[SamplerState, Array]:
        """Draw several returns in a row.

        Args:
            key: The source of randomness.
            state: From `start`, or from the draw before.
            steps: How many.

        Returns:
            The state after them, and the log returns.
        """
        return jax.lax.scan(lambda state, key: self.draw(key, state), state, jax.random.split(key, steps))

    def sample(self, steps: int, paths: int = 1, seed: int = 0) -> np.ndarray:
        """Draw whole paths.

        Args:
            steps: The returns in each.
            paths: How many paths.
            seed: The same seed gives the same paths.

        Returns:
            Log returns, with a row for each path.
        """
        return np.asarray(call_compiled(_paths, self, seed, given=(steps, paths)), float)


def _paths(steps: int, paths: int, sampler: Sampler, seed: Array) -> Array:
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.PRNGKey(seed), jnp.arange(paths))
    _, returns = jax.vmap(lambda key: sampler.walk(key, sampler.start(), steps))(keys)
    return returns


def standard_normal(key: Key) -> Array:
    """One draw with mean 0 and standard deviation 1."""
    # Drawn in float32, which is several times faster and as good for a shock.
    return jax.random.normal(key, dtype=jnp.float32).astype(float)


def standard_laplace(key: Key) -> Array:
    """One Laplace draw with location 0 and scale 1."""
    return jax.random.laplace(key, dtype=jnp.float32).astype(float)


class Normal(Sampler):
    """Independent normal log returns, so that the price is a geometric random walk."""

    location: float = 0.0
    """The mean log return."""
    scale: NonNegative = 0.02
    """Its standard deviation."""

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        return cls(location=returns.mean(), scale=returns.std(), martingale=False)

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        return -(((returns - self.location) / self.scale) ** 2 + np.log(2 * np.pi * self.scale**2)) / 2

    def draw(self, key: Key, state: SamplerState) -> tuple[SamplerState, Array]:
        drift = -(self.scale**2) / 2 if self.martingale else self.location
        return state, drift + self.scale * standard_normal(key)


class Laplace(Sampler):
    """Independent Laplace log returns, whose tails fall exponentially and so are heavier than a normal's."""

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

    def draw(self, key: Key, state: SamplerState) -> tuple[SamplerState, Array]:
        drift = jnp.log1p(-(self.scale**2)) if self.martingale else self.location
        return state, drift + self.scale * standard_laplace(key)
