"""What the learners with tables share: sorting observations into rows, and averaging what lands in each entry."""

from math import prod
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.errors import InputError
from tatonne.core.types import RealLike, Tensor

_MOST_ROWS = 8147  # a safe prime: no small number's powers repeat early, so rows that wrap around it stay apart
_MOST_EXACT_VALUES = 128  # a feature with more is treated as continuous
_CONTINUOUS_CELLS = 1500  # shared among the continuous features
_FEWEST_BINS, _MOST_BINS = 3, 20
_DENSE_WORK = 2**16
"""Entries times decisions, below which comparing them all beats scattering: a round then compiles as one kernel."""
_LAST_WINDOW = 0.25


class Grid(NamedTuple):
    """Each feature's bins. An observation's row is the number whose digits they are."""

    edges: Tensor
    """By feature, padded with infinity."""
    strides: Tensor

    @classmethod
    def of(cls, features: np.ndarray) -> tuple["Grid", int]:
        """A grid that suits a sample of observations, and its number of rows."""
        columns = [column[np.isfinite(column)] for column in features.astype(float).T]
        distinct = [np.unique(column) for column in columns]
        continuous = sum(len(values) > _MOST_EXACT_VALUES for values in distinct)
        bins = min(int(_CONTINUOUS_CELLS ** (1 / max(continuous, 1))), _MOST_BINS)
        if bins < _FEWEST_BINS:
            raise InputError(
                f'{continuous} of the observed numbers are continuous: too many for a table. Use kind = "dqn".'
            )
        edges = [
            np.unique(np.quantile(column, np.arange(1, bins) / bins))
            if len(values) > _MOST_EXACT_VALUES
            else _between(values)
            for column, values in zip(columns, distinct, strict=True)
        ]
        sizes = [len(own) + 1 for own in edges]
        rows = min(prod(sizes), _MOST_ROWS)
        padded = [np.pad(own, (0, max(sizes) - len(own)), constant_values=np.inf) for own in edges]
        return cls(np.array(padded), np.array([prod(sizes[:place]) % rows for place in range(len(sizes))])), rows

    def row(self, features: Array, rows: int) -> Array:
        digits = (features[..., None] > self.edges).sum(axis=-1)
        return (digits * jnp.asarray(self.strides).astype(int) % rows).sum(axis=-1) % rows


def _between(values: np.ndarray) -> np.ndarray:
    """Edges that part each of a few values, with room for as many again that only better play will reach."""
    if len(values) < 2:
        return values + np.maximum(np.abs(values), 1) / 2
    if len(values) > 2:
        further = np.median(np.diff(values)) * np.arange(1, len(values) + 1)
        lower = values[0] - further[::-1]
        values = np.concatenate([lower[(lower >= 0) | (values[0] < 0)], values, values[-1] + further])
    return (values[1:] + values[:-1]) / 2


def tally(shape: tuple[int, ...], row: Array, option: Array, amounts: Array) -> Array:
    """A table (rows, heads, options) of the sums of `amounts`. They and `option` have a last axis of heads."""
    _, heads, options = shape
    entry = ((row[..., None] * heads + jnp.arange(heads)) * options + option).ravel()
    amounts = jnp.broadcast_to(amounts, option.shape).ravel()
    if prod(shape) * len(entry) <= _DENSE_WORK:
        return jnp.where(entry[:, None] == jnp.arange(prod(shape)), amounts[:, None], 0).sum(axis=0).reshape(shape)
    return jnp.zeros(prod(shape), amounts.dtype).at[entry].add(amounts).reshape(shape)


def kept_share(rounds: Array, progress: RealLike) -> Array:
    """How much of its earlier visits an entry keeps after a round.

    It is little at first, so that values travel fast and follow rivals who change. By the end an entry averages the
    last quarter of the rounds.
    """
    return 1 - 1 / (1 + _LAST_WINDOW * rounds * progress**2)
