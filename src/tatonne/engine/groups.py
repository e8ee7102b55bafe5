"""A group of agents in its seats: it applies one agent's methods to every member."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import ArrayLike

from tatonne.core.contracts import Agent, Experience, Key, Role
from tatonne.core.types import BoolLike, IntLike, Tree
from tatonne.engine.vetting import require_action_shape

Stacked = TypeVar("Stacked")
Actions = TypeVar("Actions", bound=ArrayLike)
BY_MEMBER = Experience._make([0, 0, 0, 0, 0, None, None])
"""The axis of a group's members in each field of its experience. They all share the step and the episode's end."""


def is_double(world: object) -> bool:
    """Whether a world runs in float64."""
    return bool(getattr(world, "double", True))


def is_compiled(part: object) -> bool:
    """Whether a world or an agent can be compiled. A plain class cannot."""
    return bool(getattr(part, "compiled", False))


def without(experience: Experience, *fields: str) -> Experience:
    """An experience with None in some fields, so that a map over its arrays passes them by."""
    return Experience._make(None if name in fields else value for name, value in experience._asdict().items())


def overrides(part: object, contract: type, method: str) -> bool:
    """Whether a world or an agent has its own version of an optional method."""
    default = getattr(contract, method)
    return getattr(type(part), method, default) is not default


@partial(jax.tree_util.register_dataclass, data_fields=["agent"], meta_fields=["role", "first", "count"])
@dataclass(frozen=True)
class SeatedGroup:
    """Members whose states are stacked in arrays. They hold seats `first` onwards of their role."""

    agent: Agent
    role: Role
    first: int
    count: int

    @property
    def rows(self) -> tuple[int, ...]:
        """The leading axes of its observations, actions and rewards."""
        return (self.count,)

    def _vetted(self, actions: Actions, memos: Tree) -> tuple[Actions, Tree]:
        require_action_shape(self.agent, self.role, actions)
        return actions, memos

    def of_seed(self, seed: IntLike) -> "SeatedGroup":
        """The group that starts this seed."""
        is_trained = overrides(self.agent, Agent, "of_seed")
        return replace(self, agent=self.agent.of_seed(seed)) if is_trained else self

    def mine(self, by_role: Mapping[str, Tree]) -> Any:
        """This group's rows of its role's observations or rewards."""
        return jax.tree.map(lambda rows: rows[self.first : self.first + self.count], by_role[self.role.name])

    @jax.jit
    def init(self, keys: Key) -> Tree:
        return jax.vmap(lambda key: self.agent.init(key, self.role))(keys)

    @jax.jit
    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[ArrayLike, Tree]:
        return self._vetted(*jax.vmap(self.agent.act)(keys, states, observations))

    @jax.jit
    def learn(self, keys: Key, states: Tree, experience: Experience) -> Tree:
        return jax.vmap(self.agent.learn, (0, 0, BY_MEMBER))(keys, states, experience)

    @jax.jit
    def describe(self, states: Tree) -> Mapping[str, ArrayLike]:
        return jax.vmap(self.agent.describe, axis_size=self.count)(states)


@partial(jax.tree_util.register_dataclass, data_fields=["agent"], meta_fields=["role", "first", "count"])
class JointGroup(SeatedGroup):
    """Members who share one state. Their agent sees them all at once, and draws from the first one's keys."""

    @jax.jit
    def init(self, keys: Key) -> Tree:
        return self.agent.init(keys[0], replace(self.role, count=self.count))

    @jax.jit
    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[ArrayLike, Tree]:
        return self._vetted(*self.agent.act(keys[0], states, observations))

    @jax.jit
    def learn(self, keys: Key, states: Tree, experience: Experience) -> Tree:
        return self.agent.learn(keys[0], states, experience)

    @jax.jit
    def describe(self, states: Tree) -> Mapping[str, ArrayLike]:
        return self.agent.describe(states)


class Uncached:
    """A compiled group whose agent's own code runs in every trace."""

    def __init__(self, group: SeatedGroup) -> None:
        self._group = group

    def __getattr__(self, name: str) -> object:
        method = getattr(type(self._group), name, None)
        return (
            partial(method.__wrapped__, self._group)
            if method and hasattr(method, "__wrapped__")
            else getattr(self._group, name)
        )


class PlainGroup(SeatedGroup):
    """Members written in plain Python. States and memos are any objects; all else arrives as NumPy."""

    def init(self, keys: Key) -> Tree:  # type: ignore[override]
        start = getattr(self.agent, "init", lambda key, role: ())
        return [start(key, self.role) for key in np.asarray(keys)]

    def act(self, keys: Key, states: Sequence[Tree], observations: Tree) -> tuple[np.ndarray, Tree]:  # type: ignore[override]
        actions, memos = zip(*map(self.agent.act, np.asarray(keys), states, self._each(observations)), strict=True)
        return self._vetted(np.stack(actions), memos)

    def learn(self, keys: Key, states: Sequence[Tree], experience: Experience, resting: BoolLike = False) -> Tree:  # type: ignore[override]
        if not hasattr(self.agent, "learn"):
            return states
        shares = self._each(without(experience, "memo", "step", "ended"))
        step, ended = int(experience.step), bool(experience.ended)
        members = zip(np.asarray(keys), states, shares, experience.memo, np.full(self.count, resting), strict=True)
        return [
            state if rests else self.agent.learn(key, state, share._replace(memo=memo, step=step, ended=ended))
            for key, state, share, memo, rests in members
        ]

    def describe(self, states: Sequence[Tree]) -> Mapping[str, ArrayLike]:  # type: ignore[override]
        described = list(map(self.agent.describe, states)) if hasattr(self.agent, "describe") else [{}]
        return {name: np.array([one[name] for one in described]) for name in described[0]}

    def _each(self, stacked: Stacked) -> list[Stacked]:
        leaves, structure = jax.tree.flatten(stacked)
        arrays = list(map(np.asarray, leaves))
        return [jax.tree.unflatten(structure, [array[i] for array in arrays]) for i in range(self.count)]
