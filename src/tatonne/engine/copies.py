"""Many copies of one system, played as one. A learner draws its experience from all of them at once.

Observations, actions and rewards keep the seats on their first axis, and gain an axis of copies after it. So the
schedule plays copies just as it plays one world.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Experience, Key, Outcome
from tatonne.core.types import BoolLike, IntLike, Tensor, Tree
from tatonne.engine.groups import SeatedGroup, is_compiled, without
from tatonne.engine.playable import Playable
from tatonne.engine.schedule import System, has_ended, restarted
from tatonne.engine.wrapping import Wrapper, static

_SALT = np.uint32(0x9E3779B9)  # odd, so that its multiples differ
_BY_COPY = Experience._make([1, 1, 0, 1, 1, None, 0])  # the axis of copies in each field


@dataclass(frozen=True)
class Copies:
    """How many there are. In `paired` copies, those of the second half meet the same draws as those of the first."""

    count: int
    paired: bool = False

    @property
    def distinct(self) -> int:
        return ceil(self.count / 2) if self.paired else self.count

    def keys(self, keys: Key) -> Key:
        """For each copy, along a new first axis. Generators scramble their keys, so these need only differ."""
        salts = np.arange(self.count, dtype=np.uint32) % np.uint32(self.distinct) * _SALT
        return keys + salts.reshape(-1, *[1] * keys.ndim)


@dataclass(frozen=True)
class ManyWorlds(Wrapper):
    """What copies of any world have in common. Their agents' actions have been vetted in a single one."""

    layout: Copies = static()

    @property
    def copies(self) -> tuple[int, ...]:
        return (self.layout.count,)

    @property
    def takes_any_action(self) -> bool:
        return True


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _CompiledWorlds(ManyWorlds):
    @jax.jit
    def init(self, key: Key) -> Tree:
        return jax.vmap(self.world.init)(self.layout.keys(key))

    @jax.jit
    def observe(self, states: Tree) -> Mapping[str, Tree]:
        return jax.vmap(self.world.observe, out_axes=1, axis_size=self.layout.count)(states)

    @jax.jit
    def step(self, key: Key, states: Tree, actions: Mapping[str, Array]) -> tuple[Tree, Outcome]:
        def one(key: Key, state: Tree, actions: Mapping[str, Array]) -> tuple[Tree, dict[str, Array]]:
            state, outcome = self.world.step(key, state, actions)
            return state, {role: jnp.asarray(rewards) for role, rewards in outcome.rewards.items()}

        states, rewards = jax.vmap(one, (0, 0, 1), (0, 1))(self.layout.keys(key), states, actions)
        return states, Outcome(rewards)

    @jax.jit
    def ended(self, states: Tree) -> BoolLike | None:
        return jax.vmap(partial(has_ended, self.world), axis_size=self.layout.count)(states)

    @jax.jit
    def restart_copies(self, key: Key, states: Tree, ended: Tensor) -> Tree:
        return jax.vmap(partial(restarted, self.world))(self.layout.keys(key), states, ended)


def _side_by_side(parts: list[Tree]) -> Mapping[str, Tree]:
    """Trees with a leading axis of seats, as one tree with an axis of copies after it."""
    return jax.tree.map(lambda *rows: np.array(rows).swapaxes(0, 1), *parts)


def _of_copy(tree: Tree, number: int) -> Any:
    return jax.tree.map(lambda rows: rows[:, number], tree)


@dataclass
class _States:
    """The plain states of all copies. What they show is worked out once."""

    world: Playable
    each: list[Tree]

    @cached_property
    def observations(self) -> Mapping[str, Tree]:
        return _side_by_side(list(map(self.world.observe, self.each)))


@dataclass(frozen=True)
class _PlainWorlds(ManyWorlds):
    def init(self, key: Key) -> _States:
        return _States(self.world, list(map(self.world.init, self.layout.keys(key))))

    def observe(self, states: _States) -> Mapping[str, Tree]:
        return states.observations

    def step(self, key: Key, states: _States, actions: Mapping[str, Array]) -> tuple[_States, Outcome]:
        by_copy = zip(*(np.array(chosen).swapaxes(0, 1) for chosen in actions.values()), strict=True)
        moves = (dict(zip(actions, chosen, strict=True)) for chosen in by_copy)
        after, outcomes = zip(*map(self.world.step, self.layout.keys(key), states.each, moves), strict=True)
        rewards = {role: np.array([outcome.rewards[role] for outcome in outcomes], float).T for role in actions}
        return _States(self.world, list(after)), Outcome(rewards)

    def ended(self, states: _States) -> np.ndarray | None:
        flags = [has_ended(self.world, state) for state in states.each]
        return None if flags[0] is None else np.array(flags, bool)

    def restart_copies(self, key: Key, states: _States, ended: Tensor) -> _States:
        if not ended.any():
            return states
        return _States(self.world, list(map(partial(restarted, self.world), self.layout.keys(key), states.each, ended)))


@dataclass(frozen=True)
class ManyGroups:
    """A group in every copy. Each copy's members have states of their own."""

    group: SeatedGroup
    layout: Copies = static()

    def __getattr__(self, name: str) -> Any:
        if name not in ("agent", "role", "first", "count", "mine"):
            raise AttributeError(name)
        return getattr(self.group, name)

    def of_seed(self, seed: IntLike) -> "ManyGroups":
        return replace(self, group=self.group.of_seed(seed))

    @property
    def rows(self) -> tuple[int, ...]:
        return self.group.count, self.layout.count


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _CompiledGroups(ManyGroups):
    @jax.jit
    def init(self, keys: Key) -> Tree:
        return jax.vmap(self.group.init)(self.layout.keys(keys))

    @jax.jit
    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[Array, Tree]:
        return jax.vmap(self.group.act, (0, 0, 1), (1, 0))(self.layout.keys(keys), states, observations)

    @jax.jit
    def learn(self, keys: Key, states: Tree, experience: Experience) -> Tree:
        experience = experience._replace(ended=jnp.broadcast_to(experience.ended, self.layout.count))
        return jax.vmap(self.group.learn, (0, 0, _BY_COPY))(self.layout.keys(keys), states, experience)


@dataclass(frozen=True)
class _PlainGroups(ManyGroups):
    def init(self, keys: Key) -> list[Tree]:
        return list(map(self.group.init, self.layout.keys(keys)))

    def act(self, keys: Key, states: list[Tree], observations: Tree) -> tuple[np.ndarray, Tree]:
        seen = map(partial(_of_copy, jax.device_get(observations)), range(self.layout.count))
        actions, memos = zip(*map(self.group.act, self.layout.keys(keys), states, seen), strict=True)
        return np.stack(actions, axis=1), memos

    def learn(self, keys: Key, states: list[Tree], experience: Experience) -> list[Tree]:
        rows = jax.device_get(without(experience, "memo", "step", "ended"))
        ended = np.broadcast_to(experience.ended, self.layout.count)
        experiences = (
            _of_copy(rows, number)._replace(memo=memo, step=experience.step, ended=ended[number])
            for number, memo in enumerate(experience.memo)
        )
        return list(map(self.group.learn, self.layout.keys(keys), states, experiences))


def copied_group(group: SeatedGroup, layout: Copies) -> Any:
    """A group that plays in every copy."""
    return (_CompiledGroups if is_compiled(group.agent) else _PlainGroups)(group, layout)


def copied(system: System, layout: Copies) -> System:
    """Copies of a system, as one system."""
    worlds = (_CompiledWorlds if is_compiled(system.world) else _PlainWorlds)(system.world, layout)
    return System(worlds, tuple(copied_group(group, layout) for group in system.groups))
