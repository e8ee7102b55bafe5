"""Any observation as a learner reads it: one vector of numbers, brought to a common scale."""

from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Continuous, Discrete, field_of
from tatonne.core.types import Tensor, Tree

_FARTHEST = 10.0  # standard deviations, beyond which a feature is clipped
_LEAST_RELATIVE_SPREAD = 1e-6  # below this, a feature's changes are rounding


class Seen(NamedTuple):
    """Observations with any leading axes."""

    features: Array
    mask: Array | None = None
    """Which options are legal, shaped (..., heads, options)."""
    hindsight: Array | None = None
    """What each option would have earned at the last decision, in the same shape."""


def heads_of(actions: Continuous | Discrete) -> int:
    """The numbers that make up one action."""
    return prod(actions.shape)


def numbers_in(observation: Tree) -> list[tuple[str, Tensor]]:
    """Each array of an observation with its name, other than its `mask` and its `hindsight`."""
    paths = jax.tree.leaves_with_path(observation)
    leaves = ((jax.tree_util.keystr(path, simple=True, separator="."), leaf) for path, leaf in paths)
    return [(name, leaf) for name, leaf in leaves if name not in ("mask", "hindsight")]


def names_in(observation: Tree, rows: int) -> tuple[str, ...]:
    """The name of each feature of an observation that has so many leading axes."""
    sizes = [(name or "observation", prod(np.shape(leaf)[rows:])) for name, leaf in numbers_in(observation)]
    return tuple(name if size == 1 else f"{name}[{index}]" for name, size in sizes for index in range(size))


def seen_in(observation: Tree, actions: Continuous | Discrete, rows: tuple[int, ...]) -> Seen:
    """Flatten an observation whose leading axes are `rows`. One that holds no numbers becomes a constant."""
    columns = [jnp.reshape(leaf, (*rows, prod(np.shape(leaf)[len(rows) :]))) for _, leaf in numbers_in(observation)]
    columns = [column.astype(jnp.result_type(column, float)) for column in columns if column.size]
    features = jnp.concatenate(columns, axis=-1) if columns else jnp.zeros((*rows, 1))
    if not isinstance(actions, Discrete):
        return Seen(features)

    def by_option(name: str, kind: type) -> Array | None:
        given = field_of(observation, name)
        if given is None:
            return None
        by_head = jnp.reshape(jnp.asarray(given, kind), (*rows, -1, actions.choices))
        return jnp.broadcast_to(by_head, (*rows, heads_of(actions), actions.choices))

    return Seen(features, by_option("mask", bool), by_option("hindsight", float))


class Scaler(NamedTuple):
    """The running mean and variance of each feature."""

    mean: Tensor
    variance: Tensor
    count: Any  # as a tuple has a method of this name

    @classmethod
    def of(cls, features: np.ndarray) -> "Scaler":
        """From a sample with a row for each decision. What is not finite is passed over."""
        known = np.ma.masked_invalid(features.astype(float))
        return cls(known.mean(axis=0).filled(0), known.var(axis=0).filled(0), np.array(float(len(features))))

    @classmethod
    def identity(cls, size: int) -> "Scaler":
        return cls(np.zeros(size), np.ones(size), np.array(np.inf))

    @property
    def spread(self) -> Array:
        floor = _LEAST_RELATIVE_SPREAD * jnp.abs(self.mean)
        spread = jnp.sqrt(self.variance)
        return jnp.where(spread > floor, spread, jnp.where(floor > 0, jnp.abs(self.mean), 1))

    @property
    def farthest(self) -> Array:
        """The identity clips nothing."""
        return jnp.where(jnp.isinf(self.count), jnp.inf, _FARTHEST)

    def including(self, features: Array) -> "Scaler":
        """With more decisions counted (Chan, Golub and LeVeque, 1979)."""
        rows = features.reshape(-1, features.shape[-1])
        gaps = jnp.where(jnp.isfinite(rows), rows - self.mean, 0)
        share, shift = len(rows) / (self.count + len(rows)), gaps.mean(axis=0)
        variance = (1 - share) * self.variance + share * (gaps**2).mean(axis=0) - (share * shift) ** 2
        return Scaler(self.mean + share * shift, variance, self.count + len(rows))


def standardised(features: Array, mean: Tensor, spread: Tensor, farthest: Tensor) -> Array:
    """In standard deviations from the mean, as float32. What is not known (NaN) counts as the mean."""
    scores = ((features - mean) / spread).astype(jnp.float32)
    return jnp.where(jnp.isnan(scores), 0, scores.clip(-farthest, farthest)).astype(jnp.float32)
