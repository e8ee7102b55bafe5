"""One seller's methods, compiled for single calls. A program serves every setting of its kind of seller."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tatonne.core.compiling import compile_kernel, dispatch_inline
from tatonne.core.contracts import Continuous, Experience, Role
from tatonne.pricing.trade import Window

_ROLE = Role("seller", 1, Continuous(0, np.inf))
_HEAD = 11
"""Words before the settings in a message: seed, windows, price, and the windows before and after."""


class Program:
    """State travels as one float32 array, because each array in a call costs more than its arithmetic."""

    def __init__(self, structure: Any, types: tuple[np.dtype, ...]) -> None:
        dispatch_inline()
        self._structure, self._types = structure, [jax.dtypes.canonicalize_dtype(dtype) for dtype in types]
        message = np.zeros(_HEAD + len(types), np.uint32)
        self._like = jax.eval_shape(lambda message: self._read(message)[0].init(message[:2], _ROLE), message)
        start = compile_kernel(self._start, message)
        self.start, self.advance = start, compile_kernel(self._advance, message, start.out_info[0], donate=(1,))
        self.describe = jax.jit(lambda message, state: self._read(message)[0].describe(self.unpack(state)))

    def _read(self, message: Any) -> tuple[Any, Any, Window, Window]:
        numbers = message.view(np.float32)
        leaves = [numbers[_HEAD + i].astype(dtype) for i, dtype in enumerate(self._types)]
        return jax.tree.unflatten(self._structure, leaves), numbers[2], Window(*numbers[3:7]), Window(*numbers[7:11])

    def _places(self) -> list[tuple[int, Any]]:
        likes = jax.tree.leaves(self._like)
        return list(zip(np.cumsum([0, *(like.size for like in likes)]).tolist(), likes, strict=False))

    def _pack(self, state: Any) -> Any:
        packed = jnp.zeros(sum(like.size for _, like in self._places()) + 1, np.float32)
        # The barriers keep XLA from fusing the copying into the learner's loops, which would stop them vectorising.
        for (start, like), part in zip(
            self._places(), jax.tree.leaves(jax.lax.optimization_barrier(state)), strict=True
        ):
            words = jnp.ravel(part).astype(_word(like)).view(np.float32)
            packed = jax.lax.dynamic_update_slice(packed, words, (start,))
        return packed

    def unpack(self, packed: Any) -> Any:
        leaves = [
            packed[start : start + like.size].view(_word(like)).astype(like.dtype).reshape(like.shape)
            for start, like in self._places()
        ]
        return jax.tree.unflatten(jax.tree.structure(self._like), leaves)

    def _start(self, message: Any) -> tuple[Any, Any]:
        agent, _, window, _ = self._read(message)
        state = agent.init(_key(message, 0), _ROLE)
        return self._pack(state), agent.act(_key(message, 1), state, window)[0]

    def _advance(self, message: Any, packed: Any) -> tuple[Any, Any]:
        (agent, price, before, after), state = self._read(message), jax.lax.optimization_barrier(self.unpack(packed))
        # The memo is made again from the key of the proposal, so that it need not be stored.
        memo = agent.act(_key(message, 1), state, before)[1]
        reward = jnp.where(jnp.isnan(after.fees), price * after.queries, after.fees) - after.cost * after.queries
        experience = Experience(before, price, memo, reward, after, message[1].astype(np.int32))
        state = agent.learn(_key(message, 2), state, experience)
        return self._pack(state), agent.act(_key(message, 3), state, after)[0]


def _word(like: Any) -> Any:
    return like.dtype if like.dtype.itemsize == 4 else np.int32


def _key(message: Any, moment: int) -> Any:
    """As in the simulator, window t acts at moment 2t + 1 and learns at 2t + 2."""
    return jax.random.fold_in(jnp.stack([np.uint32(0), message[0]]), 2 * message[1] + moment)


program_for = cache(Program)
