"""From a learner's own coordinates to the action that a role takes.

A learner picks an option for each head of a discrete action. For a continuous one it picks a position, which runs
from -1 to 1 over the range worth trying.
"""

from math import ceil

import jax
import jax.numpy as jnp
from jaxtyping import Array

from tatonne.core.contracts import Continuous, Discrete, Key
from tatonne.core.types import RealLike, Tensor

_E_FOLDS = 2.0  # for each unit of position, where the range has no end
_FARTHEST = 20  # a position beyond this would overflow float32
ILLEGAL = -1e30
"""The value of an illegal option. It is finite, so that its probability times its logarithm is 0 and not NaN."""


def action_at(position: Array, actions: Continuous, low: Array, high: Array) -> Array:
    """The action at a position whose last axis is the heads. Towards an infinite end, it grows exponentially."""
    position = position.reshape(*position.shape[:-1], *actions.shape).astype(jnp.result_type(float))
    has_low, has_high = jnp.isfinite(low), jnp.isfinite(high)
    low, high = jnp.where(has_low, low, 0), jnp.where(has_high, high, 0)
    exponent = _E_FOLDS * position.clip(-_FARTHEST, _FARTHEST)
    rising, falling = jnp.exp(exponent), jnp.exp(-exponent)
    without_low = jnp.where(has_high, high - falling, (rising - falling) / 2)
    unbounded = jnp.where(has_low, low + rising, without_low)
    between = low + (high - low) * (position + 1) / 2
    return jnp.where(has_low & has_high, between, unbounded).clip(actions.low, actions.high)


def position_of(option: Array, levels: int) -> Array:
    """The position of one of `levels` evenly spaced options."""
    return 2 * option / (levels - 1) - 1


def action_of(option: Array, actions: Discrete) -> Array:
    """The role's action, from an option for each head."""
    return option.reshape(*option.shape[:-1], *actions.shape).astype(int)


def legal_only(values: Array, mask: Tensor | None) -> Array:
    """The options' values, with `ILLEGAL` for those that the mask forbids."""
    return values if mask is None else jnp.where(mask, values, ILLEGAL)


def greedy(values: Array, actions: Continuous | Discrete, mask: Tensor | None) -> Array:
    """The best legal option of each head, as a policy states it: log-probabilities, or a position."""
    best = legal_only(values, mask).argmax(axis=-1)
    if isinstance(actions, Discrete):
        return jnp.where(best[..., None] == jnp.arange(actions.choices), 0.0, ILLEGAL)
    return position_of(best, values.shape[-1])


def epsilon_greedy(key: Key, values: Array, mask: Tensor | None, epsilon: RealLike) -> Array:
    """The best legal option of each head or, with probability `epsilon`, any legal one."""
    draw = jax.random.uniform(key, values.shape[:-1], jnp.float32)
    # Given that it explores, the same draw is uniform again on a finer scale.
    share = jnp.minimum(draw / jnp.maximum(epsilon, 1e-30), 1 - 1e-6)
    if mask is None:
        anything = (share * values.shape[-1]).astype(int)
    else:
        counted = jnp.cumsum(mask, axis=-1)
        anything = (counted > share[..., None] * counted[..., -1:]).argmax(axis=-1)
    return jnp.where(draw < epsilon, anything, legal_only(values, mask).argmax(axis=-1))


def mirrored_noise(key: Key, shape: tuple[int, ...]) -> Array:
    """Normal draws shaped (seats, copies, ...). Paired copies get opposite ones, so that their luck cancels."""
    seats, copies, *rest = shape
    half = jax.random.normal(key, (seats, ceil(copies / 2), *rest), jnp.float32)
    return jnp.concatenate([half, -half], axis=1)[:, :copies]
