"""From the queries that sellers can expect to the counts that they see."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import Field

from tatonne.core.contracts import Key
from tatonne.core.params import Params
from tatonne.pricing.arrays import Scalar

# Above this mean, float32 rejection sampling drifts and the normal approximation is good.
_NORMAL_ABOVE = 10_000.0


class Noise(Params):
    """How the counts that sellers see differ from those that they can expect."""

    family: ClassVar[str] = "noise"

    @abstractmethod
    def draw(self, key: Key, memory: Scalar, expected: Float[Array, "..."]) -> tuple[Scalar, Float[Array, "..."]]:
        """Draw one step's counts.

        Args:
            key: A random key.
            memory: A scalar that the last step passed on. It starts at 0.
            expected: Each seller's expected count.

        Returns:
            The scalar to pass on, and the counts.
        """


class Gaussian(Noise):
    """Every count is multiplied by the same 1 + spread · N(0, 1)."""

    spread: Annotated[float, Field(ge=0, le=10)] = 0.05
    """The standard deviation, as a share of the count."""

    def draw(self, key: Key, memory: Scalar, expected: Float[Array, "..."]) -> tuple[Scalar, Float[Array, "..."]]:
        return memory, expected * jnp.maximum(1 + self.spread * jax.random.normal(key), 0)


class Poisson(Noise):
    """Queries arrive independently."""

    def draw(self, key: Key, memory: Scalar, expected: Float[Array, "..."]) -> tuple[Scalar, Float[Array, "..."]]:
        return memory, _poisson(key, expected)


class Bursty(Noise):
    """Poisson counts whose mean has a log-normal factor of mean 1: z ← persistence · z + spread · N(0, 1)."""

    persistence: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """How much of a burst is left a step later."""
    spread: Annotated[float, Field(ge=0, le=3)] = 0.3
    """The standard deviation of each step's shock, in logs."""

    def draw(self, key: Key, memory: Scalar, expected: Float[Array, "..."]) -> tuple[Scalar, Float[Array, "..."]]:
        burst_key, count_key = jax.random.split(key)
        burst = self.persistence * memory + self.spread * jax.random.normal(burst_key)
        variance = self.spread**2 / (1 - self.persistence**2)
        return burst, _poisson(count_key, expected * jnp.exp(burst - variance / 2))


def _poisson(key: Key, mean: Float[Array, "..."]) -> Float[Array, "..."]:
    many = jnp.round(mean + jnp.sqrt(mean) * jax.random.normal(key, mean.shape))
    return jnp.where(mean > _NORMAL_ABOVE, many, jax.random.poisson(key, jnp.minimum(mean, _NORMAL_ABOVE)))
