"""A learner in its seats, while it trains: the group that explores in every copy of the world, and updates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Experience, Key, Role
from tatonne.core.types import BoolLike, RealLike, Tree
from tatonne.engine.groups import SeatedGroup
from tatonne.engine.schedule import System
from tatonne.engine.wrapping import static
from tatonne.learners.contract import Batch, Learner
from tatonne.learners.features import Seen, seen_in
from tatonne.learners.trained import Weights


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Trainee(SeatedGroup):
    """A learner's seats in every copy of the world."""

    agent: Learner
    role: Role = static()
    first: int = static()
    count: int = static()
    copies: int = static()
    state: Any = None
    """With a leading axis of members, which is 1 if they share it."""
    progress: RealLike = 0.0
    """Through its schedules, from 0 to 1. One that starts above 0 takes smaller steps and explores less."""
    learns: bool = static(default=True)
    """If False, it goes on exploring, and is never updated."""

    @classmethod
    def of(cls, group: SeatedGroup, copies: int) -> "Trainee":
        assert isinstance(group.agent, Learner)
        return cls(group.agent, group.role, group.first, group.count, copies)

    @property
    def rows(self) -> tuple[int, ...]:
        return self.count, self.copies

    @property
    def members(self) -> int:
        return 1 if self.agent.shared else self.count

    def progress_at(self, share: RealLike) -> RealLike:
        """Its progress once this share of the rounds has been played."""
        return self.progress + (1 - self.progress) * share

    def _each_member(self, function: Callable[..., Tree], key: Key, seats_axis: int, arrays: Tree) -> Any:
        """Call `function(key, state, arrays)` for each state, with the rows of the seats that share it."""
        if self.members == 1:  # a batch of one would slow the products of matrices
            return jax.tree.map(lambda leaf: leaf[None], function(key, _first(self.state), arrays))
        alone = jax.tree.map(lambda rows: jnp.expand_dims(rows, seats_axis + 1), arrays)
        return jax.vmap(function, (0, 0, seats_axis))(jax.random.split(key, self.count), self.state, alone)

    def begun(self, key: Key, steps: int) -> "Trainee":
        """With its first state, for rounds of so many steps."""
        learner: Learner = self.agent
        rows = ceil(steps / self.role.every), self.count // self.members, self.copies
        keys = jax.random.split(key, self.members)
        if learner.start is None:
            return replace(self, state=jax.vmap(lambda key: learner.begin(key, rows, None))(keys))
        # A shared policy starts every member; and of several members' policies, a shared learner takes the first.
        given = learner.start.of_seats(self.count)
        weights = {name: jnp.resize(rows, (self.members, *rows.shape[1:])) for name, rows in given.items()}
        return replace(self, state=jax.vmap(lambda key, own: learner.begin(key, rows, own))(keys, weights))

    def init(self, keys: Key) -> tuple[()]:  # type: ignore[override]
        return ()

    @jax.jit
    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[Array, Tree]:
        def explore(key: Key, state: Tree, seen: Seen) -> Array:
            return self.agent.explore(key, state, seen, self.progress)

        choice = self._each_member(explore, keys[0], 0, seen_in(observations, self.role.actions, self.rows))
        choice = choice.reshape(*self.rows, -1)
        return self.agent.action_for(choice), choice

    def learn(self, keys: Key, states: Tree, experience: Experience) -> Tree:  # type: ignore[override]
        return states

    @jax.jit
    def updated(self, key: Key, experiences: Experience, last_seen: Tree, ends_run: BoolLike) -> Tree:
        """Its state after a round, given the experience of each step, and what it saw after the last."""
        steps, every, actions = len(experiences.reward), self.role.every, self.role.actions
        if every > 1:
            experiences = jax.tree.map(lambda rows: rows[closing_steps(steps, every)], experiences)
        rows = experiences.reward.shape
        is_last = (np.arange(rows[0]) == rows[0] - 1)[:, None, None]
        ended = jnp.reshape(experiences.ended, (rows[0], 1, -1)) | (ends_run & is_last)
        continues = jnp.broadcast_to(~ended, rows).astype(jnp.float32)
        if self.agent.one_step:
            following = seen_in(experiences.next_observation, actions, rows)
        else:
            following = jax.tree.map(lambda leaf: leaf[None], seen_in(last_seen, actions, rows[1:]))
        seen = seen_in(experiences.observation, actions, rows)
        batch = Batch(seen, experiences.memo, experiences.reward, continues, following)

        def update(key: Key, state: Tree, batch: Batch) -> Tree:
            after = self.agent.update(key, state, batch, self.progress)
            return jax.tree.map(lambda old, new: jnp.asarray(new, old.dtype), state, after)

        return self._each_member(update, key, 1, batch)

    @jax.jit
    def weights(self) -> Weights:
        """Each member's, with the range of actions."""
        assert self.agent.ends is not None
        low, high = (jnp.broadcast_to(end, (self.members, *end.shape)) for end in self.agent.ends)
        return {**jax.vmap(self.agent.weights)(self.state), "low": low, "high": high}


def closing_steps(steps: int, every: int) -> np.ndarray:
    """The last step of each of a role's periods, of which the last may be cut short."""
    return np.minimum(np.arange(every, steps + every, every), steps) - 1


def _first(tree: Tree) -> Tree:
    return jax.tree.map(lambda rows: rows[0], tree)


def is_learning(group: SeatedGroup) -> TypeGuard[Trainee]:
    """Whether a group is a learner that is being trained."""
    return isinstance(group, Trainee) and group.learns


def trainees_in(system: System) -> list[Trainee]:
    """The groups of a system that are being trained."""
    return [group for group in system.groups if is_learning(group)]


def with_trainees(system: System, trainees: Sequence[Trainee]) -> System:
    """The system with these in place of its own, in order."""
    waiting = iter(trainees)
    return system._replace(groups=tuple(next(waiting) if is_learning(group) else group for group in system.groups))
