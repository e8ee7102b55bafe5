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
from tatonne.engine.groups import SeatedGroup, is_compiled
from tatonne.engine.keys import KeyBlocks, Keys, keys_at, streams_of
from tatonne.engine.playable import Playable
from tatonne.engine.vetting import IllegalAction, is_traced

Value = TypeVar("Value")


class System(NamedTuple):
    """A multi-agent system: a world, and the groups of agents in it, in seating order."""

    world: Playable
    groups: tuple[SeatedGroup, ...]

    @property
    def roles(self) -> list[Role]:
        return list({group.role.name: group.role for group in self.groups}.values())

    @property
    def compiled(self) -> bool:
        return is_compiled(self.world) and all(is_compiled(group.agent) for group in self.groups)


class Decision(NamedTuple):
    """What a group saw and did, and the reward that has come of it so far."""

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

    streams: Keys | KeyBlocks
    world: Any
    agents: tuple[Tree, ...]
    held: tuple[Decision | None, ...]
    illegal: IllegalAction | None
    """None in a world that takes any action."""
    episode: Episode | None
    """None in a world whose episodes never end."""


class Played(NamedTuple):
    """What one step produced."""

    flows: dict[str, ArrayLike]
    experiences: tuple[Experience, ...]
    """Each group's. A slow role's is complete at the last step of its period."""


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


def _decide(group: SeatedGroup, keys: Key, state: Tree, observe: Callable[[], Mapping[str, Tree]]) -> Decision:
    observation = group.mine(observe())
    action, memo = group.act(keys, state, observation)
    return Decision(observation, action, memo, np.zeros(group.rows))


def act(
    group: SeatedGroup,
    keys: Key,
    state: Tree,
    held: Decision | None,
    observe: Callable[[], Mapping[str, Tree]],
    now: IntLike,
) -> Decision:
    """A group's decision for this step. Observations are worked out only when one is due."""
    decide = partial(_decide, group, keys, state, observe)
    return decide() if held is None else _when(now % group.role.every == 0, decide, held, (group.agent, "act"))


def learn(
    group: SeatedGroup, keys: Key, state: Tree, decision: Decision, after: Feedback, now: IntLike
) -> tuple[Tree, Decision | None, Experience]:
    """A group's next state, the decision that it holds if its role is slow, and its experience."""
    every = group.role.every
    earlier_reward = decision.reward if every > 1 else 0
    decision = decision._replace(reward=group.mine(after.rewards) + earlier_reward)
    ended = False if after.ended is None else after.ended
    experience = Experience._make([*decision, group.mine(after.observations), now // every, ended])
    is_over = every == 1 or (now + 1) % every == 0
    learnt = _when(is_over, partial(group.learn, keys, state, experience), state, (group.agent, "learn"))
    return learnt, decision if every > 1 else None, experience


def start(system: System, seed: IntLike) -> Carry:
    """Everything before the first step of one seed, for a loop in Python."""
    streams = streams_of(seed, tuple(group.count for group in system.groups))
    return _start(system, seed, streams if is_traced(streams.world) else KeyBlocks(streams))


def start_compiled(system: System, seed: IntLike) -> Carry:
    """The same for a compiled loop, whose carry must have its final shapes and types from the first."""
    carry = _start(system, seed, streams_of(seed, tuple(group.count for group in system.groups)))

    def blank_decision(group: SeatedGroup, keys: Key, state: Tree) -> Decision | None:
        if group.role.every == 1:
            return None
        shapes = jax.eval_shape(lambda: _decide(group, keys, state, partial(system.world.observe, carry.world)))
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

    held = tuple(map(blank_decision, system.groups, keys_at(carry.streams, 1).groups, carry.agents))
    return vetting.widened(carry._replace(held=held))


def _start(system: System, seed: IntLike, streams: Keys | KeyBlocks) -> Carry:
    keys = keys_at(streams, 0)
    world = system.world.init(keys.world)
    if system.groups:
        vetting.require_observations(system.world, system.roles, system.world.observe(world))
    agents = tuple(group.of_seed(seed).init(own) for group, own in zip(system.groups, keys.groups, strict=True))
    illegal = None if getattr(system.world, "takes_any_action", False) else IllegalAction.none()
    episode = None
    if (ended := has_ended(system.world, world)) is not None:
        vetting.require_ended(system.world, ended)
        seats = sum(group.count for group in system.groups)
        episode = Episode(np.zeros(np.shape(ended), bool), np.zeros((seats, *np.shape(ended))))
    return Carry(streams, world, agents, (None,) * len(agents), illegal, episode)


def opened(system: System, carry: Carry, now: IntLike) -> Carry:
    """The carry as step `now` finds it. An episode restarts only here, so that its last state can be read."""
    if carry.episode is None:
        return carry
    ended, returns = carry.episode
    world = restarted(system.world, keys_at(carry.streams, 2 * now).world, carry.world, ended)
    where = jnp.where if is_traced(ended) else np.where
    return carry._replace(world=world, episode=Episode(ended & False, where(ended, 0, returns)))


def step(system: System, carry: Carry, now: IntLike) -> tuple[Carry, Played]:
    """Play step `now`, counted from 0."""
    before = carry = opened(system, carry, now)
    keys = keys_at(carry.streams, 2 * now + 1)
    as_array = jnp.asarray if is_traced(now) else np.asarray
    observe = _observer(system, carry.world, now)
    groups = zip(system.groups, keys.groups, carry.agents, carry.held, strict=True)
    decisions = [act(*group, observe, now) for group in groups]
    by_role = dict[str, list[Array]]()
    illegal = carry.illegal
    for place, (group, decision) in enumerate(zip(system.groups, decisions, strict=True)):
        by_role.setdefault(group.role.name, []).append(decision.action)
        illegal = illegal and illegal.after(now, place, group.role, decision.action, decision.observation)
    if illegal and not is_traced(now):
        illegal.refuse(system.groups)

    returned = system.world.step(keys.world, carry.world, {role: _join(parts) for role, parts in by_role.items()})
    if is_traced(now) or now == 0:
        vetting.require_outcome(system.world, system.roles, returned, has_episodes=carry.episode is not None)
    world, outcome = returned

    rewards = {role: as_array(outcome.rewards[role]) for role in by_role}
    ended = as_array(has_ended(system.world, world), bool) if carry.episode else None
    after = Feedback(rewards, _observer(system, world, now)(), ended)
    lessons = zip(system.groups, keys_at(carry.streams, 2 * now + 2).groups, carry.agents, decisions, strict=True)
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
    carry = Carry(carry.streams, world, agents, held, illegal, episode)
    return (_kept_like(system, before, carry) if is_traced(now) else carry), Played(flows, experiences)


def _observer(system: System, state: Tree, now: IntLike) -> Callable[[], Mapping[str, Tree]]:
    """What gives the observations of a state. In a trace each caller works out its own, inside its own branch."""
    if not system.groups:
        return dict
    if is_traced(now) and any(group.role.every > 1 for group in system.groups):
        return partial(system.world.observe, state)
    observations = system.world.observe(state)
    return lambda: observations


def _kept_like(system: System, before: Carry, after: Carry) -> Carry:
    """A compiled loop needs the same shapes and types after every step."""
    states = zip(system.groups, before.agents, after.agents, strict=True)
    decisions = zip(system.groups, before.held, after.held, strict=True)
    return after._replace(
        world=vetting.kept_like(before.world, after.world, system.world, "step"),
        agents=tuple(vetting.kept_like(old, new, group.agent, "learn") for group, old, new in states),
        held=tuple(vetting.kept_like(old, new, group.agent, "act") for group, old, new in decisions),
        episode=vetting.kept_like(before.episode, after.episode, system.world, "ended"),
    )


def describe(system: System, carry: Carry) -> dict[str, ArrayLike]:
    """The levels to record."""
    described = [group.describe(state) for group, state in zip(system.groups, carry.agents, strict=True)]
    return joined(system, described, system.world.describe(carry.world))


def joined(
    system: System, of_groups: Sequence[Mapping[str, ArrayLike]], of_world: Mapping[str, ArrayLike]
) -> dict[str, ArrayLike]:
    """What the agents and the world describe, as one set of levels."""
    of_agents = _by_agent(system.groups, of_groups)
    vetting.require_signals(system.world, "describe", system.roles, of_world, taken=list(of_agents))
    for group, own in zip(system.groups, of_groups, strict=True):
        vetting.require_signals(group.agent, "describe", [replace(group.role, count=group.count)], own)
    return {**of_agents, **of_world}


def _by_agent(groups: Sequence[SeatedGroup], described: Sequence[Mapping[str, ArrayLike]]) -> dict[str, Tensor]:
    """Each group's signals, joined in seating order. An agent that lacks one gets NaN."""
    return {
        name: _join([one.get(name, np.full(t.count, np.nan)) for t, one in zip(groups, described, strict=True)])
        for name in dict.fromkeys(name for one in described for name in one)
    }
