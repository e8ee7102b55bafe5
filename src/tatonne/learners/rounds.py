"""Training as a pure function: a round plays copies of the world, and then each learner updates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Experience, Key
from tatonne.core.types import IntLike, Tensor
from tatonne.engine import rollout
from tatonne.engine.groups import SeatedGroup, without
from tatonne.engine.schedule import Carry, Played, System
from tatonne.engine.vetting import is_traced
from tatonne.learners.trainees import is_learning, trainees_in, with_trainees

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


class Learning(NamedTuple):
    """All that passes from one round to the next."""

    states: tuple[Any, ...]
    """Each trainee's."""
    carry: Carry | None = None
    """The copies, in the middle of a run; None if each round starts afresh."""


class Score(NamedTuple):
    """What some rounds earned, summed over steps and copies."""

    rewards: Tensor
    """By seat."""
    returns: Tensor
    """The same, of the episodes that ended in those rounds."""
    episodes: Tensor


def key_of(seed: int, *purpose: int) -> Any:
    """The key of one seed's training, for one purpose."""
    return np.random.SeedSequence([seed, *purpose]).generate_state(2)


@jax.jit
def _draws(key: Key, number: IntLike) -> tuple[Array, Key]:
    """The seed of a run that starts at this round, and the key of the round's updates."""
    playing, updating = jax.random.split(jax.random.fold_in(key, number))
    return playing[0] | FIRST_TRAINING_SEED, updating


def play_round(system: System, rounds: Rounds, learning: Learning, key: Key, number: IntLike) -> tuple[Learning, Score]:
    """Round `number`, counted from 0. It runs in Python if any of the system does, and can otherwise be traced."""
    standing = zip(trainees_in(system), learning.states, strict=True)
    trainees = [
        replace(group, state=state, progress=group.progress_at(number / rounds.count)) for group, state in standing
    ]
    if not system.compiled:  # or else each step's call would convert their settings again
        trainees = jax.device_put(trainees)
    system, (seed, updating) = with_trainees(system, trainees), _draws(key, number)
    place = number % rounds.to_a_run
    if learning.carry is None or (not is_traced(place) and place == 0):
        carry = rollout.begin(system, seed)
    elif is_traced(place):
        carry = jax.lax.cond(place == 0, lambda: rollout.begin(system, seed), lambda: learning.carry)
    else:
        carry = learning.carry

    def keep(carry: Carry, played: Played) -> list[Experience]:
        experiences = [own for group, own in zip(system.groups, played.experiences, strict=True) if is_learning(group)]
        return [
            without(own, "action", "step", *(() if group.agent.one_step else ("next_observation",)))
            for group, own in zip(trainees, experiences, strict=True)
        ]

    carry, sums, kept = rollout.rollout(system, carry, place * rounds.steps, rounds.steps, keep)
    last_seen = system.world.observe(carry.world)
    states = tuple(
        group.updated(updating + np.uint32(index), experiences, group.mine(last_seen), rounds.ends_run)
        for index, (group, experiences) in enumerate(zip(trainees, kept, strict=True))
    )
    returns, episodes = sums.get("return", 0 * sums["reward"]), sums.get("episodes", np.zeros(()))
    score = Score(sums["reward"].sum(axis=1), returns.sum(axis=1), episodes.sum())
    return Learning(states, carry if rounds.to_a_run > 1 else None), score


def begin(groups: Sequence[SeatedGroup], rounds: Rounds, key: Key) -> Learning:
    """Training before its first round."""
    keys = jax.random.split(jax.random.fold_in(key, rounds.count), len(groups))
    trainees = filter(is_learning, groups)
    return Learning(tuple(group.begun(key, rounds.steps).state for group, key in zip(trainees, keys, strict=False)))


def play_rounds(
    rounds: Rounds, system: System, learning: Learning, key: Key, first: IntLike, last: IntLike
) -> tuple[Learning, Score]:
    """Rounds `first` to `last - 1`."""

    def one(number: IntLike, loop: tuple[Learning, Score]) -> tuple[Learning, Score]:
        learning, score = play_round(system, rounds, loop[0], key, number)
        return learning, jax.tree.map(lambda total, more: total + more, loop[1], score)

    nothing = np.zeros(sum(group.count for group in system.groups))
    loop = learning, Score(nothing, nothing, np.zeros(()))
    if system.compiled:
        return jax.lax.fori_loop(first, last, one, loop)
    for number in range(first, last):
        loop = one(number, loop)
    return loop


def blank_carry(system: System, rounds: Rounds, learning: Learning) -> Carry | None:
    """The carry that a compiled loop needs from the first. Round 0 replaces it."""
    if rounds.to_a_run == 1 or not system.compiled:
        return None
    trainees = [replace(group, state=state) for group, state in zip(trainees_in(system), learning.states, strict=True)]
    shapes = rollout.start.eval_shape(with_trainees(system, trainees), np.uint32(0))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
