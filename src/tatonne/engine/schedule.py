"""The order of play, written once for compiled loops and for loops in Python.

Each step, an episode that has ended starts again, every agent acts on what it observes, the world steps, and every
agent learns. A slow role holds its action for its whole period and then learns from the summed reward.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from tatonne.core.contracts import Experience, Key, Role
from tatonne.core.types import BoolLike, IntLike, Tensor, Tree
from tatonne.engine import vetting
from tatonne.engine.keys import KeyBook, Keys, keys_at, streams_of
from tatonne.engine.playable import Playable
from tatonne.engine.teams import Team, is_compiled
from tatonne.engine.vetting import Foul, is_traced

Value = TypeVar("Value")


class Cast(NamedTuple):
    """A world and the teams in it, in seating order."""

    world: Playable
    teams: tuple[Team, ...]

    @property
    def roles(self) -> list[Role]:
        return list({team.role.name: team.role for team in self.teams}.values())

    @property
    def compiled(self) -> bool:
        return is_compiled(self.world) and all(is_compiled(team.agent) for team in self.teams)


class Decision(NamedTuple):
    """What a team saw and did, and the reward that has come of it so far."""

    observation: Tree
    action: Array
    memo: Tree
    reward: Tensor


class Episode(NamedTuple):
    """How the current episode stands."""

    ended: Tensor
    returns: Tensor
    """Each agent's rewards in it so far."""


class Carry(NamedTuple):
    """All that passes from one step to the next."""

    streams: Keys | KeyBook
    world: Any
    agents: tuple[Tree, ...]
    held: tuple[Decision | None, ...]
    foul: Foul | None
    """None in a world that takes any action."""
    episode: Episode | None
    """None in a world whose episodes never end."""


class Played(NamedTuple):
    """What one step produced."""

    flows: dict[str, ArrayLike]
    experiences: tuple[Experience, ...]
    """Each team's. A slow role's is complete at the last step of its period."""


class Feedback(NamedTuple):
    """What a step left for agents to learn from."""

    rewards: Mapping[str, Tensor]
    observations: Mapping[str, Tree]
    ended: BoolLike | None


def _when(condition: BoolLike, then: Callable[[], Value], otherwise: Value, blamed: tuple[object, str]) -> Value:
    if not is_traced(condition):
        return then() if condition else otherwise
    return jax.lax.cond(condition, lambda: vetting.kept_like(otherwise, then(), *blamed), lambda: otherwise)


def _join(parts: Sequence[ArrayLike]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return jnp.concatenate(parts) if any(map(is_traced, parts)) else np.concatenate(parts)


def has_ended(world: object, state: Tree) -> BoolLike | None:
    """Whether the episode is over; None if the world has no episodes."""
    ended = getattr(world, "ended", None)
    return ended(state) if callable(ended) else None


def restarted(world: Playable, key: Key, state: Tree, ended: BoolLike) -> Tree:
    """A new first state if the episode has ended, and otherwise the same one."""
    if hasattr(world, "restart_copies"):
        return world.restart_copies(key, state, ended)
    return _when(ended, lambda: world.init(key), state, (world, "init"))


def _decide(team: Team, keys: Key, state: Tree, observe: Callable[[], Mapping[str, Tree]]) -> Decision:
    observation = team.mine(observe())
    action, memo = team.act(keys, state, observation)
    return Decision(observation, action, memo, np.zeros(team.rows))


def act(
    team: Team, keys: Key, state: Tree, held: Decision | None, observe: Callable[[], Mapping[str, Tree]], now: IntLike
) -> Decision:
    """A team's decision for this step. Observations are worked out only when one is due."""
    decide = partial(_decide, team, keys, state, observe)
    return decide() if held is None else _when(now % team.role.every == 0, decide, held, (team.agent, "act"))


def learn(
    team: Team, keys: Key, state: Tree, decision: Decision, after: Feedback, now: IntLike
) -> tuple[Tree, Decision | None, Experience]:
    """A team's next state, the decision that it holds if its role is slow, and its experience."""
    every = team.role.every
    earlier_reward = decision.reward if every > 1 else 0
    decision = decision._replace(reward=team.mine(after.rewards) + earlier_reward)
    ended = False if after.ended is None else after.ended
    experience = Experience._make([*decision, team.mine(after.observations), now // every, ended])
    is_over = every == 1 or (now + 1) % every == 0
    learnt = _when(is_over, partial(team.learn, keys, state, experience), state, (team.agent, "learn"))
    return learnt, decision if every > 1 else None, experience


def start(cast: Cast, seed: IntLike) -> Carry:
    """Everything before the first step of one seed, for a loop in Python."""
    streams = streams_of(seed, tuple(team.count for team in cast.teams))
    return _start(cast, seed, streams if is_traced(streams.world) else KeyBook(streams))


def start_compiled(cast: Cast, seed: IntLike) -> Carry:
    """The same for a compiled loop, whose carry must have its final shapes and types from the first."""
    carry = _start(cast, seed, streams_of(seed, tuple(team.count for team in cast.teams)))

    def blank_decision(team: Team, keys: Key, state: Tree) -> Decision | None:
        if team.role.every == 1:
            return None
        shapes = jax.eval_shape(lambda: _decide(team, keys, state, partial(cast.world.observe, carry.world)))
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

    held = tuple(map(blank_decision, cast.teams, keys_at(carry.streams, 1).teams, carry.agents))
    return vetting.widened(carry._replace(held=held))


def _start(cast: Cast, seed: IntLike, streams: Keys | KeyBook) -> Carry:
    keys = keys_at(streams, 0)
    world = cast.world.init(keys.world)
    if cast.teams:
        vetting.require_observations(cast.world, cast.roles, cast.world.observe(world))
    agents = tuple(team.of_seed(seed).init(own) for team, own in zip(cast.teams, keys.teams, strict=True))
    foul = None if getattr(cast.world, "takes_any_action", False) else Foul.none()
    episode = None
    if (ended := has_ended(cast.world, world)) is not None:
        vetting.require_ended(cast.world, ended)
        seats = sum(team.count for team in cast.teams)
        episode = Episode(np.zeros(np.shape(ended), bool), np.zeros((seats, *np.shape(ended))))
    return Carry(streams, world, agents, (None,) * len(agents), foul, episode)


def opened(cast: Cast, carry: Carry, now: IntLike) -> Carry:
    """The carry as step `now` finds it. An episode restarts only here, so that its last state can be read."""
    if carry.episode is None:
        return carry
    ended, returns = carry.episode
    world = restarted(cast.world, keys_at(carry.streams, 2 * now).world, carry.world, ended)
    where = jnp.where if is_traced(ended) else np.where
    return carry._replace(world=world, episode=Episode(ended & False, where(ended, 0, returns)))


def step(cast: Cast, carry: Carry, now: IntLike) -> tuple[Carry, Played]:
    """Play step `now`, counted from 0."""
    before = carry = opened(cast, carry, now)
    keys = keys_at(carry.streams, 2 * now + 1)
    as_array = jnp.asarray if is_traced(now) else np.asarray
    observe = _observer(cast, carry.world, now)
    teams = zip(cast.teams, keys.teams, carry.agents, carry.held, strict=True)
    decisions = [act(*team, observe, now) for team in teams]
    by_role = dict[str, list[Array]]()
    foul = carry.foul
    for place, (team, decision) in enumerate(zip(cast.teams, decisions, strict=True)):
        by_role.setdefault(team.role.name, []).append(decision.action)
        foul = foul and foul.after(now, place, team.role, decision.action, decision.observation)
    if foul and not is_traced(now):
        foul.refuse(cast.teams)

    returned = cast.world.step(keys.world, carry.world, {role: _join(parts) for role, parts in by_role.items()})
    if is_traced(now) or now == 0:
        vetting.require_outcome(cast.world, cast.roles, returned, has_episodes=carry.episode is not None)
    world, outcome = returned

    rewards = {role: as_array(outcome.rewards[role]) for role in by_role}
    ended = as_array(has_ended(cast.world, world), bool) if carry.episode else None
    after = Feedback(rewards, _observer(cast, world, now)(), ended)
    lessons = zip(cast.teams, keys_at(carry.streams, 2 * now + 2).teams, carry.agents, decisions, strict=True)
    learnt = [learn(*lesson, after, now) for lesson in lessons]
    agents, held, experiences = zip(*learnt, strict=True) if learnt else ((), (), ())

    flows, episode = dict(outcome.metrics), None
    if rewards:
        flows["reward"] = _join(list(rewards.values()))
    if carry.episode and ended is not None:
        episode = Episode(ended, carry.episode.returns + flows.get("reward", 0))
        flows["episodes"] = ended
        if rewards:
            flows["return"] = episode.returns * ended
    carry = Carry(carry.streams, world, agents, held, foul, episode)
    return (_kept_like(cast, before, carry) if is_traced(now) else carry), Played(flows, experiences)


def _observer(cast: Cast, state: Tree, now: IntLike) -> Callable[[], Mapping[str, Tree]]:
    """What gives the observations of a state. In a trace each caller works out its own, inside its own branch."""
    if not cast.teams:
        return dict
    if is_traced(now) and any(team.role.every > 1 for team in cast.teams):
        return partial(cast.world.observe, state)
    observations = cast.world.observe(state)
    return lambda: observations


def _kept_like(cast: Cast, before: Carry, after: Carry) -> Carry:
    """A compiled loop needs the same shapes and types after every step."""
    states = zip(cast.teams, before.agents, after.agents, strict=True)
    decisions = zip(cast.teams, before.held, after.held, strict=True)
    return after._replace(
        world=vetting.kept_like(before.world, after.world, cast.world, "step"),
        agents=tuple(vetting.kept_like(old, new, team.agent, "learn") for team, old, new in states),
        held=tuple(vetting.kept_like(old, new, team.agent, "act") for team, old, new in decisions),
        episode=vetting.kept_like(before.episode, after.episode, cast.world, "ended"),
    )


def describe(cast: Cast, carry: Carry) -> dict[str, ArrayLike]:
    """The levels to record."""
    described = [team.describe(state) for team, state in zip(cast.teams, carry.agents, strict=True)]
    return joined(cast, described, cast.world.describe(carry.world))


def joined(
    cast: Cast, of_teams: Sequence[Mapping[str, ArrayLike]], of_world: Mapping[str, ArrayLike]
) -> dict[str, ArrayLike]:
    """What the agents and the world describe, as one set of levels."""
    of_agents = _by_agent(cast.teams, of_teams)
    vetting.require_signals(cast.world, "describe", cast.roles, of_world, taken=list(of_agents))
    for team, own in zip(cast.teams, of_teams, strict=True):
        vetting.require_signals(team.agent, "describe", [replace(team.role, count=team.count)], own)
    return {**of_agents, **of_world}


def _by_agent(teams: Sequence[Team], described: Sequence[Mapping[str, ArrayLike]]) -> dict[str, Tensor]:
    """Each team's signals, joined in seating order. An agent that lacks one gets NaN."""
    return {
        name: _join([one.get(name, np.full(t.count, np.nan)) for t, one in zip(teams, described, strict=True)])
        for name in dict.fromkeys(name for one in described for name in one)
    }
