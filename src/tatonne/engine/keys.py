"""Random keys. Each derives from a seed, a stream and a moment, so that no way of batching changes a draw.

Step t restarts an episode at moment 2t, acts at 2t + 1 and learns at 2t + 2. Moment 0 starts the run.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tatonne.core.contracts import Key
from tatonne.core.types import IntLike, Tensor

_KEYS_TO_A_BLOCK = 2**14  # 128 kB: enough to spread the cost of a call from Python
_MOST_MOMENTS = 2048


class Keys(NamedTuple):
    """A key for the world, and for each group a row of keys for its members."""

    world: Key
    groups: list[Key]


@partial(jax.jit, static_argnums=1)
def streams_of(seed: IntLike, counts: tuple[int, ...]) -> Keys:
    """The streams of one seed, for groups of these sizes. The world's draws do not depend on who plays."""
    world, agents = jax.random.split(jax.random.key_data(jax.random.key(seed, impl="threefry2x32")))
    each = jax.vmap(jax.random.fold_in, (None, 0))(agents, jnp.arange(sum(counts)))
    return Keys(world, jnp.split(each, np.cumsum(counts)[:-1]) if counts else [])


@jax.jit
def _at(streams: Keys, moment: IntLike) -> Keys:
    of_members = jax.vmap(jax.random.fold_in, (0, None))
    return Keys(jax.random.fold_in(streams.world, moment), [of_members(group, moment) for group in streams.groups])


@jax.jit
def keys_during(streams: Keys, moments: Tensor) -> Keys:
    """The keys of several moments, along a new first axis."""
    return jax.vmap(_at, (None, 0))(streams, moments)


class KeyBlocks:
    """Streams for a loop in Python. It works out a block of moments in each compiled call."""

    def __init__(self, streams: Keys) -> None:
        members = 1 + sum(map(len, streams.groups))
        self._streams, self._length = streams, int(np.clip(_KEYS_TO_A_BLOCK // members, 2, _MOST_MOMENTS))
        self._number = -1

    def at(self, moment: int) -> Keys:
        number, row = divmod(moment, self._length)
        if number != self._number:
            moments = np.arange(number * self._length, (number + 1) * self._length, dtype=np.uint32)
            self._number, self._block = number, jax.device_get(keys_during(self._streams, moments))
        return Keys(self._block.world[row], [group[row] for group in self._block.groups])


def keys_at(streams: Keys | KeyBlocks, moment: IntLike) -> Keys:
    """The world's key and each group's, at one moment."""
    return streams.at(int(moment)) if isinstance(streams, KeyBlocks) else _at(streams, moment)
