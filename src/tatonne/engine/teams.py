"""A team applies one agent's methods to every member of its group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from tatonne.core.contracts import Agent, Experience, Role
from tatonne.engine.vetting import require_action_shape


def is_double(world: Any) -> bool:
    return bool(getattr(world, "double", True))


def is_compiled(part: Any) -> bool:
    return bool(getattr(part, "compiled", False))


def overrides(part: Any, contract: type, method: str) -> bool:
    """Whether a world or an agent has its own version of an optional method."""
    default = getattr(contract, method)
    return getattr(type(part), method, default) is not default


@partial(jax.tree_util.register_dataclass, data_fields=["agent"], meta_fields=["role", "first", "count"])
@dataclass(frozen=True)
class Team:
    """Members whose states are stacked in arrays. They hold seats `first` onwards of their role."""

    agent: Any
    role: Role
    first: int
    count: int

    @property
    def rows(self) -> tuple[int, ...]:
        """The leading axes of its observations, actions and rewards."""
        return (self.count,)

    def _vetted(self, actions: Any, memos: Any) -> tuple[Any, Any]:
        require_action_shape(self.agent, self.role, actions)
        return actions, memos

    def of_seed(self, seed: Any) -> "Team":
        """The team that starts this seed."""
        is_trained = overrides(self.agent, Agent, "of_seed")
        return replace(self, agent=self.agent.of_seed(seed)) if is_trained else self

    def mine(self, by_role: Mapping[str, Any]) -> Any:
        """This team's rows of its role's observations or rewards."""
        return jax.tree.map(lambda rows: rows[self.first : self.first + self.count], by_role[self.role.name])

    @jax.jit
    def init(self, keys: Any) -> Any:
        return jax.vmap(lambda key: self.agent.init(key, self.role))(keys)

    @jax.jit
    def act(self, keys: Any, states: Any, observations: Any) -> tuple[Any, Any]:
        return self._vetted(*jax.vmap(self.agent.act)(keys, states, observations))

    @jax.jit
    def learn(self, keys: Any, states: Any, experience: Experience) -> Any:
        axes = Experience(0, 0, 0, 0, 0, step=None, ended=None)
        return jax.vmap(self.agent.learn, (0, 0, axes))(keys, states, experience)

    @jax.jit
    def describe(self, states: Any) -> Mapping[str, Any]:
        return jax.vmap(self.agent.describe, axis_size=self.count)(states)


@partial(jax.tree_util.register_dataclass, data_fields=["agent"], meta_fields=["role", "first", "count"])
class JointTeam(Team):
    """Members who share one state. Their agent sees them all at once, and draws from the first one's keys."""

    @jax.jit
    def init(self, keys: Any) -> Any:
        return self.agent.init(keys[0], replace(self.role, count=self.count))

    @jax.jit
    def act(self, keys: Any, states: Any, observations: Any) -> tuple[Any, Any]:
        return self._vetted(*self.agent.act(keys[0], states, observations))

    @jax.jit
    def learn(self, keys: Any, states: Any, experience: Experience) -> Any:
        return self.agent.learn(keys[0], states, experience)

    @jax.jit
    def describe(self, states: Any) -> Mapping[str, Any]:
        return self.agent.describe(states)


class Uncached:
    """A compiled team whose agent's own code runs in every trace."""

    def __init__(self, team: Team) -> None:
        self._team = team

    def __getattr__(self, name: str) -> Any:
        method = getattr(type(self._team), name, None)
        return (
            partial(method.__wrapped__, self._team)
            if method and hasattr(method, "__wrapped__")
            else getattr(self._team, name)
        )


class PlainTeam(Team):
    """Members written in plain Python. States and memos are any objects; all else arrives as NumPy."""

    def init(self, keys: Any) -> list[Any]:  # type: ignore[override]
        start = getattr(self.agent, "init", lambda key, role: ())
        return [start(key, self.role) for key in np.asarray(keys)]

    def act(self, keys: Any, states: Any, observations: Any) -> tuple[Any, Any]:  # type: ignore[override]
        actions, memos = zip(*map(self.agent.act, np.asarray(keys), states, self._each(observations)), strict=True)
        return self._vetted(np.stack(actions), memos)

    def learn(self, keys: Any, states: Any, experience: Experience, resting: Any = False) -> list[Any]:  # type: ignore[override]
        if not hasattr(self.agent, "learn"):
            return states
        shares = self._each(experience._replace(memo=None, step=None, ended=None))
        common = {"step": int(experience.step), "ended": bool(experience.ended)}
        members = zip(np.asarray(keys), states, shares, experience.memo, np.full(self.count, resting), strict=True)
        return [
            state if rests else self.agent.learn(key, state, share._replace(memo=memo, **common))
            for key, state, share, memo, rests in members
        ]

    def describe(self, states: Any) -> Mapping[str, Any]:  # type: ignore[override]
        described: list[Any] = [getattr(self.agent, "describe", lambda state: {})(state) for state in states]
        return {name: np.array([one[name] for one in described]) for name in described[0]}

    def _each(self, stacked: Any) -> list[Any]:
        leaves, structure = jax.tree.flatten(stacked)
        arrays = list(map(np.asarray, leaves))
        return [jax.tree.unflatten(structure, [array[i] for array in arrays]) for i in range(self.count)]
