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
from tatonne.engine.schedule import Cast
from tatonne.engine.teams import Team, is_compiled
from tatonne.engine.wrapping import static


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FrozenTeam(Team):
    """A team that starts in a given state, and stays in it."""

    role: Role = static()
    first: int = static()
    count: int = static()
    team: Team = field(kw_only=True)
    states: Tree = field(kw_only=True)

    def init(self, keys: Key) -> Tree:  # type: ignore[override]
        return self.states

    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[Array, Tree]:  # type: ignore[override]
        return self.team.act(keys, states, observations)

    def learn(self, keys: Key, states: Tree, experience: Experience) -> Tree:  # type: ignore[override]
        return states


def learning_teams(cast: Cast, seed: int) -> tuple[bool, ...]:
    """Which teams learn as they play.

    Tit for tat also has a `learn`, but without it there would be no rule left. So unless an agent's class says
    otherwise, it counts as learning only if its reward can change its state.
    """

    def first_seen(cast: Cast) -> Mapping[str, Tree]:
        return cast.world.observe(rollout.begin(cast, np.uint32(seed)).world)

    def learns(team: Team) -> bool:
        if (said := getattr(team.agent, "learns", None)) is not None:
            return bool(said)
        return is_compiled(team.agent) and _heeds_reward(team, seen[team.role.name])

    seen = jax.eval_shape(first_seen, cast) if cast.compiled else first_seen(cast)
    return tuple(map(learns, cast.teams))


def _heeds_reward(team: Team, observations: Tree) -> bool:
    def learnt(team: Team, observations: Tree, reward: Array) -> Tree:
        keys, own = np.zeros((team.count, 2), np.uint32), team.mine({team.role.name: observations})
        states = team.init(keys)
        action, memo = team.act(keys, states, own)
        return team.learn(keys, states, Experience(own, action, memo, reward, own, np.int32(0)))

    return any(
        jax.tree.leaves(batched_leaves(learnt, (team, observations, np.zeros(team.count)), (False, False, True)))
    )


def _last_states(cast: Cast, seed: IntLike, steps: IntLike) -> tuple[Tree, ...]:
    return rollout.rollout(cast, rollout.begin(cast, seed), 0, steps).carry.agents


def frozen(cast: Cast, learning: tuple[bool, ...], seed: int, steps: int) -> Cast:
    """The cast with the `learning` teams held in the states in which this seed's run leaves them."""
    if not any(learning):
        return cast
    if cast.compiled:
        states = call_compiled(_last_states, jax.tree.map(np.asarray, cast), np.uint32(seed), np.int32(steps))
    else:
        states = _last_states(cast, np.uint32(seed), steps)
    teams = (
        FrozenTeam(team.agent, team.role, team.first, team.count, team=team, states=state) if learns else team
        for team, state, learns in zip(cast.teams, states, learning, strict=True)
    )
    return cast._replace(teams=tuple(teams))
