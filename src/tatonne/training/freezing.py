"""Freezing agents that learn as they play, where a run has left them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import jax
import numpy as np
from jaxtyping import Array

from tatonne.core.compiling import batched_leaves, call_compiled
from tatonne.core.contracts import Experience, Key, Role
from tatonne.core.types import IntLike, Tree
from tatonne.engine import rollout
from tatonne.engine.groups import SeatedGroup, is_compiled
from tatonne.engine.schedule import System
from tatonne.engine.wrapping import static


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FrozenGroup(SeatedGroup):
    """A group that starts in a given state, and stays in it."""

    role: Role = static()
    first: int = static()
    count: int = static()
    group: SeatedGroup = field(kw_only=True)
    states: Tree = field(kw_only=True)

    def init(self, keys: Key) -> Tree:  # type: ignore[override]
        return self.states

    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[Array, Tree]:  # type: ignore[override]
        return self.group.act(keys, states, observations)

    def learn(self, keys: Key, states: Tree, experience: Experience) -> Tree:  # type: ignore[override]
        return states


def learning_groups(system: System, seed: int) -> tuple[bool, ...]:
    """Which groups learn as they play.

    Tit for tat also has a `learn`, but without it there would be no rule left. So unless an agent's class says
    otherwise, it counts as learning only if its reward can change its state.
    """

    def first_seen(system: System) -> Mapping[str, Tree]:
        return system.world.observe(rollout.begin(system, np.uint32(seed)).world)

    def learns(group: SeatedGroup) -> bool:
        if (said := getattr(group.agent, "learns", None)) is not None:
            return bool(said)
        return is_compiled(group.agent) and _heeds_reward(group, seen[group.role.name])

    seen = jax.eval_shape(first_seen, system) if system.compiled else first_seen(system)
    return tuple(map(learns, system.groups))


def _heeds_reward(group: SeatedGroup, observations: Tree) -> bool:
    def learnt(group: SeatedGroup, observations: Tree, reward: Array) -> Tree:
        keys, own = np.zeros((group.count, 2), np.uint32), group.mine({group.role.name: observations})
        states = group.init(keys)
        action, memo = group.act(keys, states, own)
        return group.learn(keys, states, Experience(own, action, memo, reward, own, np.int32(0)))

    return any(
        jax.tree.leaves(batched_leaves(learnt, (group, observations, np.zeros(group.count)), (False, False, True)))
    )


def _last_states(system: System, seed: IntLike, steps: IntLike) -> tuple[Tree, ...]:
    return rollout.rollout(system, rollout.begin(system, seed), 0, steps).carry.agents


def frozen(system: System, learning: tuple[bool, ...], seed: int, steps: int) -> System:
    """The system with the `learning` groups held in the states in which this seed's run leaves them."""
    if not any(learning):
        return system
    if system.compiled:
        states = call_compiled(_last_states, jax.tree.map(np.asarray, system), np.uint32(seed), np.int32(steps))
    else:
        states = _last_states(system, np.uint32(seed), steps)
    groups = (
        FrozenGroup(group.agent, group.role, group.first, group.count, group=group, states=state) if learns else group
        for group, state, learns in zip(system.groups, states, learning, strict=True)
    )
    return system._replace(groups=tuple(groups))
