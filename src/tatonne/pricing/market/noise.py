"""From the queries that sellers can expect to the counts that they see."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import Field

from tatonne.core.contracts import Key
from tatonne.core.params import Params

# Above this mean, float32 rejection sampling drifts and the normal approximation is good.
_NORMAL_ABOVE = 10_000.0


class Noise(Params):
    family: ClassVar[str] = "noise"

    @abstractmethod
    def draw(self, key: Key, memory: Any, expected: Float[Array, "..."]) -> tuple[Any, Float[Array, "..."]]:
        """A scalar to carry to the next window, which starts at 0, and the counts."""


class Gaussian(Noise):
    """Every count is multiplied by the same 1 + spread · N(0, 1)."""

    spread: Annotated[float, Field(ge=0, le=10)] = 0.05
    """The standard deviation, as a share of the count."""

    def draw(self, key: Key, memory: Any, expected: Float[Array, "..."]) -> tuple[Any, Float[Array, "..."]]:
        return memory, expected * jnp.maximum(1 + self.spread * jax.random.normal(key), 0)


class Poisson(Noise):
    """Queries arrive independently."""

    def draw(self, key: Key, memory: Any, expected: Float[Array, "..."]) -> tuple[Any, Float[Array, "..."]]:
        return memory, _poisson(key, expected)


class Bursty(Noise):
    """Poisson counts whose mean has a log-normal factor of mean 1: z ← persistence · z + spread · N(0, 1)."""

    persistence: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """How much of a burst is left a step later."""
    spread: Annotated[float, Field(ge=0, le=3)] = 0.3
    """Of each step's shock, in logs."""

    def draw(self, key: Key, memory: Any, expected: Float[Array, "..."]) -> tuple[Any, Float[Array, "..."]]:
        burst_key, count_key = jax.random.split(key)
        burst = self.persistence * memory + self.spread * jax.random.normal(burst_key)
        variance = self.spread**2 / (1 - self.persistence**2)
        return burst, _poisson(count_key, expected * jnp.exp(burst - variance / 2))


def _poisson(key: Key, mean: Float[Array, "..."]) -> Float[Array, "..."]:
    many = jnp.round(mean + jnp.sqrt(mean) * jax.random.normal(key, mean.shape))
    return jnp.where(mean > _NORMAL_ABOVE, many, jax.random.poisson(key, jnp.minimum(mean, _NORMAL_ABOVE)))
