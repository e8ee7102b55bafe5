"""The order of play, written once for the compiled engine and the host driver.

Each step, every agent acts on what it last observed, the world steps, and every agent learns. A slow role
holds its action for its whole period and then learns from the summed reward.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tatonne.core.contracts import Experience, Role
from tatonne.engine import vetting
from tatonne.engine.teams import Team
from tatonne.engine.vetting import Foul


class Cast(NamedTuple):
    """A world and the teams in it, in seating order."""

    world: Any
    teams: tuple[Team, ...]

    @property
    def roles(self) -> list[Role]:
        return list({team.role.name: team.role for team in self.teams}.values())


class Decision(NamedTuple):
    observation: Any
    action: Any
    memo: Any
    reward: Any


class Carry(NamedTuple):
    """All that passes from one step to the next."""

    streams: Any
    world: Any
    agents: tuple[Any, ...]
    held: tuple[Decision | None, ...]
    foul: Foul | None
    """None in a world that takes any action."""


@partial(jax.jit, static_argnums=1)
def _streams(seed: Any, counts: tuple[int, ...]) -> Any:
    """A key for the world and one for each agent. The world's draws do not depend on who plays."""
    world, agents = jax.random.split(jax.random.key_data(jax.random.key(seed, impl="threefry2x32")))
    each = jax.vmap(jax.random.fold_in, (None, 0))(agents, jnp.arange(sum(counts)))
    return world, jnp.split(each, np.cumsum(counts)[:-1])


@jax.jit
def keys_at(streams: Any, moment: Any) -> Any:
    """The world's key and each team's. Step t acts at moment 2t + 1 and learns at 2t + 2."""
    world, teams = streams
    return jax.random.fold_in(world, moment), [jax.vmap(jax.random.fold_in, (0, None))(t, moment) for t in teams]


def _when(condition: Any, then: Callable[[], Any], otherwise: Any, blamed: tuple[Any, str]) -> Any:
    if isinstance(condition, bool):
        return then() if condition else otherwise
    return jax.lax.cond(condition, lambda: vetting.kept_like(otherwise, then(), *blamed), lambda: otherwise)


def _join(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    traced = any(isinstance(part, jax.core.Tracer) for part in parts)
    return jnp.concatenate(parts) if traced else np.concatenate(parts)


def _decide(team: Team, keys: Any, state: Any, observations: Any) -> Decision:
    observation = team.mine(observations)
    action, memo = team.act(keys, state, observation)
    vetting.require_action_shape(team.agent, team.role, action)
    return Decision(observation, action, memo, np.zeros(team.count))


def begin(team: Team, keys: tuple[Any, Any], observations: Any) -> tuple[Any, Decision | None]:
    """A team's first state and, in a slow role, its first decision. `keys` are those of moments 0 and 1."""
    state = team.init(keys[0])
    return state, _decide(team, keys[1], state, observations) if team.role.every > 1 else None


def act(team: Team, keys: Any, state: Any, held: Decision | None, observations: Any, now: Any) -> Decision:
    is_due = held is None or (now % team.role.every == 0) & (now > 0)
    return _when(is_due, partial(_decide, team, keys, state, observations), held, (team.agent, "act"))


def learn(
    team: Team, keys: Any, state: Any, decision: Decision, rewards: Any, observations: Any, now: Any
) -> tuple[Any, Decision | None]:
    """A team's next state and, in a slow role, the decision that it holds."""
    every = team.role.every
    decision = decision._replace(reward=team.mine(rewards) + (decision.reward if every > 1 else 0))
    experience = Experience._make((*decision, team.mine(observations), now // every))
    is_over = every == 1 or (now + 1) % every == 0
    learnt = _when(is_over, partial(team.learn, keys, state, experience), state, (team.agent, "learn"))
    return learnt, decision if every > 1 else None


def start(cast: Cast, seed: Any) -> Carry:
    """Everything before the first step of one seed."""
    streams = _streams(seed, tuple(team.count for team in cast.teams))
    world_key, first_keys = keys_at(streams, 0)
    world = cast.world.init(world_key)
    keys, observations = zip(first_keys, keys_at(streams, 1)[1], strict=True), cast.world.observe(world)
    vetting.require_observations(cast.world, cast.roles, observations)
    agents, held = zip(*(begin(*part, observations) for part in zip(cast.teams, keys, strict=True)), strict=True)
    return Carry(streams, world, agents, held, None if getattr(cast.world, "takes_any_action", False) else Foul.none())


def start_compiled(cast: Cast, seed: Any) -> Carry:
    """The same for a compiled loop. A weakly typed start would make the first step trace differently from the rest."""
    return vetting.widened(start(cast, seed))


def step(cast: Cast, carry: Carry, now: Any) -> tuple[Carry, dict[str, Any]]:
    """Play step `now`, counted from 0. Also return the flows to record."""
    world_key, keys = keys_at(carry.streams, 2 * now + 1)
    observations = cast.world.observe(carry.world)
    decisions = [act(*part, observations, now) for part in zip(cast.teams, keys, carry.agents, carry.held, strict=True)]
    by_role = dict[str, list[Any]]()
    foul = carry.foul
    for place, (team, decision) in enumerate(zip(cast.teams, decisions, strict=True)):
        by_role.setdefault(team.role.name, []).append(decision.action)
        foul = foul and foul.after(now, place, team.role, decision.action, decision.observation)
    is_traced = isinstance(now, jax.core.Tracer)
    if foul and not is_traced:
        foul.refuse(cast.teams)

    returned = cast.world.step(world_key, carry.world, {role: _join(a) for role, a in by_role.items()})
    if is_traced or now == 0:
        vetting.require_outcome(cast.world, cast.roles, returned)
    world, outcome = returned

    observations = cast.world.observe(world)
    rewards = {role: (jnp if is_traced else np).asarray(reward) for role, reward in outcome.rewards.items()}
    parts = zip(cast.teams, keys_at(carry.streams, 2 * now + 2)[1], carry.agents, decisions, strict=True)
    agents, held = zip(*(learn(*part, rewards, observations, now) for part in parts), strict=True)
    flows = {**outcome.metrics, "reward": _join([rewards[role] for role in by_role])}
    after = Carry(carry.streams, world, agents, held, foul)
    return (_kept_like(cast, carry, after) if is_traced else after), flows


def _kept_like(cast: Cast, before: Carry, after: Carry) -> Carry:
    """A compiled loop needs the same shapes and types after every step."""
    pairs = list(zip(cast.teams, before.agents, after.agents, before.held, after.held, strict=True))
    return after._replace(
        world=vetting.kept_like(before.world, after.world, cast.world, "step"),
        agents=tuple(vetting.kept_like(old, new, team.agent, "learn") for team, old, new, _, _ in pairs),
        held=tuple(vetting.kept_like(old, new, team.agent, "act") for team, _, _, old, new in pairs),
    )


def describe(cast: Cast, carry: Carry) -> dict[str, Any]:
    """The levels to record."""
    described = [team.describe(state) for team, state in zip(cast.teams, carry.agents, strict=True)]
    return joined(cast, described, cast.world.describe(carry.world))


def joined(cast: Cast, of_teams: Sequence[Mapping[str, Any]], of_world: Mapping[str, Any]) -> dict[str, Any]:
    """What the agents and the world describe, as one set of levels."""
    of_agents = _by_agent(cast.teams, of_teams)
    vetting.require_signals(cast.world, "describe", cast.roles, of_world, taken=list(of_agents))
    for team, own in zip(cast.teams, of_teams, strict=True):
        vetting.require_signals(team.agent, "describe", [replace(team.role, count=team.count)], own)
    return {**of_agents, **of_world}


def _by_agent(teams: Sequence[Team], described: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each team's signals, joined in seating order. An agent that lacks one gets NaN."""
    return {
        name: _join([one.get(name, np.full(t.count, np.nan)) for t, one in zip(teams, described, strict=True)])
        for name in dict.fromkeys(name for one in described for name in one)
    }
