"""Training as a pure function: a round plays copies of the world, and then each learner updates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Experience, Key
from tatonne.engine import rollout
from tatonne.engine.schedule import Carry, Cast, Played
from tatonne.engine.teams import Team
from tatonne.engine.vetting import is_traced
from tatonne.engine.wrapping import pytree, static
from tatonne.learners.contract import Batch, Learner
from tatonne.learners.features import seen_in
from tatonne.learners.trained import Weights

FIRST_TRAINING_SEED = np.uint32(2**31)
"""It is above every scenario's seeds, so that no policy is judged on draws that it was trained on."""


@dataclass(frozen=True)
class Rounds:
    """The shape of training."""

    count: int
    steps: int
    """In each round."""
    to_a_run: int = 1
    """After so many rounds, every copy of the world starts afresh."""
    ends_run: bool = False
    """Whether a round is the whole run, so that nothing after it counts."""


@pytree
@dataclass(frozen=True)
class Trainee(Team):
    """A learner's seats in every copy of the world."""

    role: Any = static()
    first: int = static()
    count: int = static()
    copies: int = static()
    state: Any = None
    """With a leading axis of members, which is 1 if they share it."""
    progress: Any = 0.0
    """Through its schedules, from 0 to 1. One that starts above 0 takes smaller steps and explores less."""
    learns: bool = static(default=True)
    """If False, it goes on exploring, and is never updated."""

    @classmethod
    def of(cls, team: Team, copies: int) -> "Trainee":
        return cls(team.agent, team.role, team.first, team.count, copies)

    @property
    def rows(self) -> tuple[int, ...]:
        return self.count, self.copies

    @property
    def members(self) -> int:
        return 1 if self.agent.shared else self.count

    def progress_at(self, share: Any) -> Any:
        """Its progress once this share of the rounds has been played."""
        return self.progress + (1 - self.progress) * share

    def _each_member(self, function: Any, key: Key, seats_axis: int, arrays: Any) -> Any:
        """Call `function(key, state, arrays)` for each state, with the rows of the seats that share it."""
        if self.members == 1:  # a batch of one would slow the products of matrices
            return jax.tree.map(lambda leaf: leaf[None], function(key, _first(self.state), arrays))
        alone = jax.tree.map(lambda rows: jnp.expand_dims(rows, seats_axis + 1), arrays)
        return jax.vmap(function, (0, 0, seats_axis))(jax.random.split(key, self.count), self.state, alone)

    def begun(self, key: Key, steps: int) -> "Trainee":
        """With its first state, for rounds of so many steps."""
        learner: Learner = self.agent
        rows = -(-steps // self.role.every), self.count // self.members, self.copies
        keys = jax.random.split(key, self.members)
        if learner.start is None:
            return replace(self, state=jax.vmap(lambda key: learner.begin(key, rows, None))(keys))
        weights = jax.tree.map(lambda x: jnp.broadcast_to(x[: self.members], (self.members, *x.shape[1:])), self._start)
        return replace(self, state=jax.vmap(lambda key, own: learner.begin(key, rows, own))(keys, weights))

    @property
    def _start(self) -> Weights:
        return self.agent.start.of_seats(self.count)

    def init(self, keys: Any) -> tuple[()]:  # type: ignore[override]
        return ()

    @jax.jit
    def act(self, keys: Any, states: Any, observations: Any) -> tuple[Any, Any]:
        def explore(key: Key, state: Any, seen: Any) -> Array:
            return self.agent.explore(key, state, seen, self.progress)

        choice = self._each_member(explore, keys[0], 0, seen_in(observations, self.role.actions, self.rows))
        choice = choice.reshape(*self.rows, -1)
        return self.agent.action_for(choice), choice

    def learn(self, keys: Any, states: Any, experience: Experience) -> Any:  # type: ignore[override]
        return states

    @jax.jit
    def updated(self, key: Key, experiences: Experience, last_seen: Any, ends_run: Any) -> Any:
        """Its state after a round, given the experience of each step, and what it saw after the last."""
        steps, every, actions = len(experiences.reward), self.role.every, self.role.actions
        if every > 1:
            experiences = jax.tree.map(lambda rows: rows[closing_steps(steps, every)], experiences)
        rows = experiences.reward.shape
        continues = 1 - jnp.broadcast_to(experiences.ended.reshape(rows[0], 1, -1), rows).astype(jnp.float32)
        continues *= 1 - ends_run * (np.arange(rows[0]) == rows[0] - 1)[:, None, None].astype(np.float32)
        if self.agent.one_step:
            following = seen_in(experiences.next_observation, actions, rows)
        else:
            following = jax.tree.map(lambda leaf: leaf[None], seen_in(last_seen, actions, rows[1:]))
        seen = seen_in(experiences.observation, actions, rows)
        batch = Batch(seen, experiences.memo, experiences.reward, continues, following)

        def update(key: Key, state: Any, batch: Batch) -> Any:
            after = self.agent.update(key, state, batch, self.progress)
            return jax.tree.map(lambda old, new: jnp.asarray(new, old.dtype), state, after)

        return self._each_member(update, key, 1, batch)

    @jax.jit
    def weights(self) -> Weights:
        """Each member's, with the range of actions."""
        low, high = (jnp.broadcast_to(end, (self.members, *end.shape)) for end in self.agent.ends)
        return {**jax.vmap(self.agent.weights)(self.state), "low": low, "high": high}


def closing_steps(steps: int, every: int) -> np.ndarray:
    """The last step of each of a role's periods, of which the last may be cut short."""
    return np.minimum(np.arange(every, steps + every, every), steps) - 1


def _first(tree: Any) -> Any:
    return jax.tree.map(lambda rows: rows[0], tree)


def _learns(team: Team) -> bool:
    return isinstance(team, Trainee) and team.learns


def trainees_in(cast: Cast) -> list[Trainee]:
    """Those that learn."""
    return [team for team in cast.teams if _learns(team)]  # type: ignore[misc]


def with_trainees(cast: Cast, trainees: Sequence[Trainee]) -> Cast:
    """The cast with these in place of its own, in order."""
    waiting = iter(trainees)
    return cast._replace(teams=tuple(next(waiting) if _learns(team) else team for team in cast.teams))


class Learning(NamedTuple):
    """All that passes from one round to the next."""

    states: tuple[Any, ...]
    """Each trainee's."""
    carry: Carry | None = None
    """The copies, in the middle of a run; None if each round starts afresh."""


class Score(NamedTuple):
    """What some rounds earned, summed over steps and copies."""

    rewards: Any
    """By seat."""
    episodes: Any


def key_of(seed: int, *purpose: int) -> Any:
    """The key of one seed's training, for one purpose."""
    return np.random.SeedSequence([seed, *purpose]).generate_state(2)


@jax.jit
def _draws(key: Key, number: Any) -> tuple[Array, Key]:
    """The seed of a run that starts at this round, and the key of the round's updates."""
    playing, updating = jax.random.split(jax.random.fold_in(key, number))
    return playing[0] | FIRST_TRAINING_SEED, updating


def play_round(cast: Cast, rounds: Rounds, learning: Learning, key: Key, number: Any) -> tuple[Learning, Score]:
    """Round `number`, counted from 0. It runs in Python if any of the cast does, and can otherwise be traced."""
    standing = zip(trainees_in(cast), learning.states, strict=True)
    trainees = [
        replace(team, state=state, progress=team.progress_at(number / rounds.count)) for team, state in standing
    ]
    if not cast.compiled:  # or else each step's call would convert their settings again
        trainees = jax.device_put(trainees)
    cast, (seed, updating) = with_trainees(cast, trainees), _draws(key, number)
    place = number % rounds.to_a_run
    if learning.carry is None or (not is_traced(place) and place == 0):
        carry = rollout.begin(cast, seed)
    elif is_traced(place):
        carry = jax.lax.cond(place == 0, lambda: rollout.begin(cast, seed), lambda: learning.carry)
    else:
        carry = learning.carry

    def keep(carry: Carry, played: Played) -> list[Experience]:
        lessons = ((team, own) for team, own in zip(cast.teams, played.experiences, strict=True) if _learns(team))
        return [
            own._replace(action=None, step=None, next_observation=own.next_observation if team.agent.one_step else None)
            for team, own in lessons
        ]

    carry, sums, kept = rollout.rollout(cast, carry, place * rounds.steps, rounds.steps, keep)
    last_seen = cast.world.observe(carry.world)
    states = tuple(
        team.updated(updating + np.uint32(index), experiences, team.mine(last_seen), rounds.ends_run)
        for index, (team, experiences) in enumerate(zip(trainees, kept, strict=True))
    )
    score = Score(sums["reward"].sum(axis=1), sums["episodes"].sum() if "episodes" in sums else 0.0)
    return Learning(states, carry if rounds.to_a_run > 1 else None), score


def begin(cast: Cast, rounds: Rounds, key: Key) -> Learning:
    """Training before its first round."""
    keys = jax.random.split(jax.random.fold_in(key, rounds.count), len(cast.teams))
    return Learning(
        tuple(team.begun(key, rounds.steps).state for team, key in zip(trainees_in(cast), keys, strict=False))
    )


def play_rounds(
    rounds: Rounds, cast: Cast, learning: Learning, key: Key, first: Any, last: Any
) -> tuple[Learning, Score]:
    """Rounds `first` to `last - 1`."""

    def one(number: Any, loop: tuple[Learning, Score]) -> tuple[Learning, Score]:
        learning, score = play_round(cast, rounds, loop[0], key, number)
        return learning, jax.tree.map(lambda total, more: total + more, loop[1], score)

    loop = learning, Score(np.zeros(sum(team.count for team in cast.teams)), np.zeros(()))
    if cast.compiled:
        return jax.lax.fori_loop(first, last, one, loop)
    for number in range(first, last):
        loop = one(number, loop)
    return loop


def blank_carry(cast: Cast, rounds: Rounds, learning: Learning) -> Carry | None:
    """The carry that a compiled loop needs from the first. Round 0 replaces it."""
    if rounds.to_a_run == 1 or not cast.compiled:
        return None
    trainees = [replace(team, state=state) for team, state in zip(trainees_in(cast), learning.states, strict=True)]
    shapes = rollout.start.eval_shape(with_trainees(cast, trainees), np.uint32(0))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
