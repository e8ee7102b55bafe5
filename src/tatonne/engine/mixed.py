"""Plain-Python agents in a compiled world. All the rest of a step is one compiled call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Agent, Key
from tatonne.core.types import IntLike, Tensor, Tree
from tatonne.engine import schedule
from tatonne.engine.keys import keys_at
from tatonne.engine.rollout import add_flows
from tatonne.engine.schedule import Carry, Cast
from tatonne.engine.stepper import Stepper
from tatonne.engine.teams import PlainTeam, Team


class _StandIn(Agent):
    """Plays the action that was put in its state."""

    def act(self, key: Key, state: Array, observation: Tree) -> tuple[Array, Tree]:
        return state, ()


def _shown(cast: Cast, carry: Carry, moment: IntLike) -> tuple[Mapping[str, Tree], list[tuple[Key, Key]]]:
    """What the plain agents need next: observations, and their keys at this moment and the one after."""
    keys = (keys_at(carry.streams, moment + later).teams for later in (0, 1))
    pairs = zip(cast.teams, zip(*keys, strict=True), strict=True)
    return cast.world.observe(carry.world), [pair for team, pair in pairs if isinstance(team.agent, _StandIn)]


def _start(cast: Cast, seed: IntLike) -> tuple[Carry, Tree]:
    carry = schedule.start_compiled(cast, seed)
    return carry, _shown(cast, carry, 0)


def _step(cast: Cast, carry: Carry, now: IntLike, actions: dict[int, Array]) -> tuple[Carry, Tree]:
    given = carry._replace(agents=tuple(actions.get(i, state) for i, state in enumerate(carry.agents)))
    carry, played = schedule.step(cast, given, now)
    carry = carry._replace(agents=tuple(() if i in actions else state for i, state in enumerate(carry.agents)))
    # The world's own state stays as the step left it, so that `describe` can read an episode's end.
    left = carry.episode and (cast.world.observe(carry.world), carry.episode.ended)
    return carry, (played.flows, left, *_shown(cast, schedule.opened(cast, carry, now + 1), 2 * now + 2))


def _describe(cast: Cast, carry: Carry) -> tuple[Carry, Tree]:
    agents = [team.describe(state) for team, state in zip(cast.teams, carry.agents, strict=True)]
    return carry, (agents, cast.world.describe(carry.world), carry.foul)


class MixedRun:
    """One seed, in progress."""

    def __init__(self, cast: Cast, seed: int) -> None:
        self._cast, self._seed = cast, seed
        self._plain = {i: team for i, team in enumerate(cast.teams) if isinstance(team, PlainTeam)}
        stand_ins = {i: Team(_StandIn(), replace(t.role, every=1), t.first, t.count) for i, t in self._plain.items()}
        rest = cast._replace(teams=tuple(stand_ins.get(i, team) for i, team in enumerate(cast.teams)))
        ends = np.cumsum([team.count for team in cast.teams])
        self._roles = {t.role.name: slice(end - t.role.count, end) for t, end in zip(cast.teams, ends, strict=True)}

        self._stepper = Stepper(rest, _start, seed)
        self._observations, keys = self._stepper.first
        self._keys = dict(zip(self._plain, keys, strict=True))
        self._memories: dict[int, tuple[Any, schedule.Decision | None]] = {
            i: (team.init(self._keys[i][0]), None) for i, team in self._plain.items()
        }
        """Each plain team's state, and the decision that it holds."""

    def advance(self, first: int, last: int) -> dict[str, Tensor]:
        """Play these steps, and sum each flow over them."""
        sums: dict[str, Tensor] = {}
        for now in range(first, last):
            add_flows(sums, self.step(now))
        return sums

    def step(self, now: int) -> dict[str, Tensor]:
        decisions = {
            i: schedule.act(team, self._keys[i][1], *self._memories[i], lambda: self._observations, now)
            for i, team in self._plain.items()
        }
        actions = {i: decision.action for i, decision in decisions.items()}
        flows, left, self._observations, keys = self._stepper.call(_step, np.int32(now), actions)
        self._keys = dict(zip(self._plain, keys, strict=True))
        rewards = {role: flows["reward"][seats] for role, seats in self._roles.items()}
        observations, ended = left or (self._observations, None)
        after = schedule.Feedback(rewards, observations, ended)
        self._memories = {
            i: schedule.learn(team, self._keys[i][0], self._memories[i][0], decisions[i], after, now)[:2]
            for i, team in self._plain.items()
        }
        return flows

    def describe(self) -> Mapping[str, ArrayLike]:
        agents, world, foul = self._stepper.call(_describe)
        if foul:
            foul.refuse(self._cast.teams, [self._seed])
        for i, team in self._plain.items():
            agents[i] = team.describe(self._memories[i][0])
        return schedule.joined(self._cast, agents, world)
