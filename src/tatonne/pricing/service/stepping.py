"""One seller's methods, compiled for single calls. A program serves every setting of its kind of seller.

Each array in a compiled call costs more than the arithmetic on it. So the state travels as one array, and all that
comes in with a window as another.
"""

from functools import cache
from typing import Generic, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, PyTreeDef, UInt32

from tatonne.core.compiling import compile_kernel, dispatch_inline
from tatonne.core.contracts import Agent, Continuous, Experience, Key, Role
from tatonne.core.freshness import cleared_on_edit, refresh
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.sellers.guarded import GuardedSeller
from tatonne.pricing.trade import Number, Window

_SEED, _WINDOWS, _COUNTERS = range(3)
"""The places of the seed and the count of windows at the head of a message, and how many such counters there are."""
Words = UInt32[Array, " words"]
"""A message as one array: the counters, and then the bits of each of its numbers."""


class Message(NamedTuple):
    """What a call needs besides the state."""

    price: Array
    """The price that was in force."""
    before: Window
    after: Window
    agent: Agent


class Answer(NamedTuple):
    """What a call gives back besides the state. What an agent cannot tell is NaN. A catalogue has a list of each."""

    price: float
    lowest: float
    highest: float
    """The range that the agent's limits allow for it."""
    effect: float
    carryover: float
    """See `GuardedSeller.effect`."""


class Field(NamedTuple):
    """One array of an agent's state."""

    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return int(np.prod(self.shape))


class Program:
    """A seller's `init`, `learn` and `describe`, compiled for one structure of message.

    Args:
        structure: The message's tree.
        types: The type of each of its leaves.
        seats: `()` for one price, or `(n,)` for a joint agent's n prices. Every leaf has this shape.
    """

    def __init__(self, structure: PyTreeDef, types: tuple[np.dtype, ...], seats: tuple[int, ...]) -> None:
        dispatch_inline()
        self._structure, self._seats = structure, seats
        self._types = [jax.dtypes.canonicalize_dtype(dtype) for dtype in types]
        self._role = Role("seller", int(np.prod(seats)), Continuous(0, np.inf))
        words = np.zeros(_COUNTERS + len(types) * self._role.count, np.uint32)
        self._like = jax.eval_shape(lambda words: self._read(words).agent.init(words[:2], self._role), words)
        self.fields = [
            Field(jax.tree_util.keystr(path, simple=True, separator="."), like.dtype.name, like.shape)
            for path, like in jax.tree.leaves_with_path(self._like)
        ]
        self.start = compile_kernel(self._start, words)
        self.advance = compile_kernel(self._advance, words, self.start.out_info[0], donate=(1,))
        self.describe = jax.jit(lambda words, packed: self._read(words).agent.describe(self.unpack(packed)))

    def _read(self, words: Words) -> Message:
        rows = words[_COUNTERS:].view(np.float32).reshape(-1, *self._seats)
        leaves = [row.astype(dtype) for row, dtype in zip(rows, self._types, strict=True)]
        return Message(*jax.tree.unflatten(self._structure, leaves))

    def _starts(self) -> list[int]:
        return np.cumsum([0, *(field.size for field in self.fields)]).tolist()

    def _pack(self, state: object) -> Array:
        starts = self._starts()
        packed = jnp.zeros(starts[-1] + 1, np.float32)
        # The barriers keep XLA from fusing the copying into the learner's loops, which would stop them vectorising.
        for start, part in zip(starts, jax.tree.leaves(jax.lax.optimization_barrier(state)), strict=False):
            words = jnp.ravel(part).astype(_word(part)).view(np.float32)
            packed = jax.lax.dynamic_update_slice(packed, words, (start,))
        return packed

    def unpack(self, packed: Array | np.ndarray) -> object:
        """The agent's own state, from a JAX or a NumPy array."""
        leaves = [
            packed[start : start + like.size].view(_word(like)).astype(like.dtype).reshape(like.shape)
            for start, like in zip(self._starts(), jax.tree.leaves(self._like), strict=False)
        ]
        return jax.tree.unflatten(jax.tree.structure(self._like), leaves)

    def _start(self, words: Words) -> tuple[Array, Array]:
        message = self._read(words)
        state = message.agent.init(_key(words, 0), self._role)
        return self._pack(state), self._answer(_key(words, 1), message, state)

    def _advance(self, words: Words, packed: Array) -> tuple[Array, Array]:
        message, state = self._read(words), jax.lax.optimization_barrier(self.unpack(packed))
        price, before, after, agent = message
        # The memo is made again from the key of the proposal, so that it need not be stored.
        _, memo = agent.act(_key(words, 1), state, before)
        reward = jnp.where(jnp.isnan(after.fees), price * after.queries, after.fees) - after.cost * after.queries
        experience = Experience(before, price, memo, reward, after, step=words[_WINDOWS].astype(np.int32))
        state = agent.learn(_key(words, 2), state, experience)
        return self._pack(state), self._answer(_key(words, 3), message, state)

    def _answer(self, key: Key, message: Message, state: object) -> Array:
        agent, window = message.agent, message.after
        allowed: tuple[Scalar | float, Scalar | float] = (-jnp.inf, jnp.inf)
        effect: tuple[Scalar | float, Scalar | float] = (jnp.nan, 0.0)
        if isinstance(agent, GuardedSeller):
            allowed = agent.allowed(state, window)
            effect = effect if agent.joint else agent.effect(state, window)
        lowest, highest = (getattr(agent, "start_price", 1.0) * jnp.exp(limit) for limit in allowed)
        price, _ = agent.act(key, state, window)
        return jnp.stack(jnp.broadcast_arrays(price, lowest, highest, *effect))  # in the order of `Answer`


def _word(like: Array | jax.ShapeDtypeStruct) -> DTypeLike:
    return like.dtype if like.dtype.itemsize == 4 else np.int32


def _key(words: Words, moment: int) -> Key:
    """As in the simulator, window t acts at moment 2t + 1 and learns at 2t + 2."""
    return jax.random.fold_in(jnp.stack([np.uint32(0), words[_SEED]]), 2 * words[_WINDOWS] + moment)


program_for = cleared_on_edit(cache(Program))


class Learner(Generic[Number]):
    """An agent, its state, and the compiled calls that move it on by one window.

    Args:
        agent: Any compiled seller. A joint one's settings are arrays, one value for each seat.
        seed: Of its random draws.
        window: What it sees before the first window.
    """

    def __init__(self, agent: Agent, seed: int, window: Window[Number]) -> None:
        self.agent, self.seed, self.windows = agent, seed, 0
        self.last: Window[Number] = window
        if not type(agent).__module__.startswith("tatonne."):
            refresh(agent)
        self._settings = jax.tree.leaves(agent)
        self._seats: tuple[int, ...] = np.shape(window.seconds)
        self._programs: dict[PyTreeDef, Program] = {}
        program, words = self._prepare(window.cost, window, window)
        self.fields = program.fields
        self.state, answer = program.start(words)
        self.answer = Answer(*np.asarray(answer).tolist())

    def _prepare(self, price: Number, before: Window[Number], after: Window[Number]) -> tuple[Program, np.ndarray]:
        leaves, structure = jax.tree.flatten((price, before, after))
        if (program := self._programs.get(structure)) is None:
            types = (*[np.dtype(np.float32)] * len(leaves), *map(np.result_type, self._settings))
            whole = jax.tree.structure((price, before, after, self.agent))
            program = self._programs[structure] = program_for(whole, types, self._seats)
        numbers = np.array(leaves + self._settings, np.float32).view(np.uint32).ravel()
        return program, np.concatenate([np.array([self.seed, self.windows], np.uint32), numbers])

    def advance(self, price: Number, before: Window[Number], after: Window[Number]) -> None:
        """Learn from one window, and work out the next price."""
        program, words = self._prepare(price, before, after)
        self.state, answer = program.advance(words, self.state)
        self.answer, self.last, self.windows = Answer(*np.asarray(answer).tolist()), after, self.windows + 1

    def describe(self) -> dict[str, np.ndarray]:
        """What the agent describes of its state, such as its best price."""
        program, words = self._prepare(self.last.cost, self.last, self.last)
        return {name: np.asarray(value) for name, value in program.describe(words, self.state).items()}

    def unpacked(self) -> object:
        """The agent's own state, in NumPy arrays."""
        return next(iter(self._programs.values())).unpack(np.asarray(self.state))
