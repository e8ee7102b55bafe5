"""Plain-Python agents in a compiled world. All the rest of a step is one compiled call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Agent, Key
from tatonne.core.types import IntLike, Tensor, Tree
from tatonne.engine import schedule
from tatonne.engine.groups import PlainGroup, SeatedGroup
from tatonne.engine.keys import keys_at
from tatonne.engine.rollout import add_flows
from tatonne.engine.schedule import Carry, System
from tatonne.engine.stepper import Stepper


class _StandIn(Agent):
    """Plays the action that was put in its state."""

    def act(self, key: Key, state: Array, observation: Tree) -> tuple[Array, Tree]:
        return state, ()


def _shown(system: System, carry: Carry, moment: IntLike) -> tuple[Mapping[str, Tree], list[tuple[Key, Key]]]:
    """What the plain agents need next: observations, and their keys at this moment and the one after."""
    keys = (keys_at(carry.streams, moment + later).groups for later in (0, 1))
    pairs = zip(system.groups, zip(*keys, strict=True), strict=True)
    return system.world.observe(carry.world), [pair for group, pair in pairs if isinstance(group.agent, _StandIn)]


def _start(system: System, seed: IntLike) -> tuple[Carry, Tree]:
    carry = schedule.start_compiled(system, seed)
    return carry, _shown(system, carry, 0)


def _step(system: System, carry: Carry, now: IntLike, actions: dict[int, Array]) -> tuple[Carry, Tree]:
    given = carry._replace(agents=tuple(actions.get(i, state) for i, state in enumerate(carry.agents)))
    carry, played = schedule.step(system, given, now)
    carry = carry._replace(agents=tuple(() if i in actions else state for i, state in enumerate(carry.agents)))
    # The world's own state stays as the step left it, so that `describe` can read an episode's end.
    left = carry.episode and (system.world.observe(carry.world), carry.episode.ended)
    return carry, (played.flows, left, *_shown(system, schedule.opened(system, carry, now + 1), 2 * now + 2))


def _describe(system: System, carry: Carry) -> tuple[Carry, Tree]:
    agents = [group.describe(state) for group, state in zip(system.groups, carry.agents, strict=True)]
    return carry, (agents, system.world.describe(carry.world), carry.illegal)


class MixedRun:
    """One seed, in progress."""

    def __init__(self, system: System, seed: int) -> None:
        self._system, self._seed = system, seed
        self._plain = {i: group for i, group in enumerate(system.groups) if isinstance(group, PlainGroup)}
        stand_ins = {
            i: SeatedGroup(_StandIn(), replace(t.role, every=1), t.first, t.count) for i, t in self._plain.items()
        }
        rest = system._replace(groups=tuple(stand_ins.get(i, group) for i, group in enumerate(system.groups)))
        ends = np.cumsum([group.count for group in system.groups])
        self._roles = {t.role.name: slice(end - t.role.count, end) for t, end in zip(system.groups, ends, strict=True)}

        self._stepper = Stepper(rest, _start, seed)
        self._observations, keys = self._stepper.first
        self._keys = dict(zip(self._plain, keys, strict=True))
        self._memories: dict[int, tuple[Any, schedule.Decision | None]] = {
            i: (group.init(self._keys[i][0]), None) for i, group in self._plain.items()
        }
        """Each plain group's state, and the decision that it holds."""

    def advance(self, first: int, last: int) -> dict[str, Tensor]:
        """Play these steps, and sum each flow over them."""
        sums: dict[str, Tensor] = {}
        for now in range(first, last):
            add_flows(sums, self.step(now))
        return sums

    def step(self, now: int) -> dict[str, Tensor]:
        decisions = {
            i: schedule.act(group, self._keys[i][1], *self._memories[i], lambda: self._observations, now)
            for i, group in self._plain.items()
        }
        actions = {i: decision.action for i, decision in decisions.items()}
        flows, left, self._observations, keys = self._stepper.call(_step, np.int32(now), actions)
        self._keys = dict(zip(self._plain, keys, strict=True))
        rewards = {role: flows["reward"][seats] for role, seats in self._roles.items()}
        observations, ended = left or (self._observations, None)
        after = schedule.Feedback(rewards, observations, ended)
        self._memories = {
            i: schedule.learn(group, self._keys[i][0], self._memories[i][0], decisions[i], after, now)[:2]
            for i, group in self._plain.items()
        }
        return flows

    def describe(self) -> Mapping[str, ArrayLike]:
        agents, world, illegal = self._stepper.call(_describe)
        if illegal:
            illegal.refuse(self._system.groups, [self._seed])
        for i, group in self._plain.items():
            agents[i] = group.describe(self._memories[i][0])
        return schedule.joined(self._system, agents, world)
