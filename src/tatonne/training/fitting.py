"""Driving the rounds of training from Python, a stretch at a time, and spreading the seeds over the cores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from threading import Event
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array

from tatonne.core.compiling import compiled_once, use_disk_cache
from tatonne.core.contracts import Key
from tatonne.core.cores import end_if_stopped, on_threads
from tatonne.core.errors import InputError
from tatonne.core.processes import on_processes
from tatonne.core.types import Tensor, Tree
from tatonne.engine.groups import is_double
from tatonne.engine.schedule import System
from tatonne.learners import rounds as pure
from tatonne.learners.rounds import Learning, Rounds, Score
from tatonne.learners.trained import Weights
from tatonne.learners.trainees import Trainee, trainees_in, with_trainees

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_STRETCHES = 50  # each is a point of the learning curve, and a chance to notice Ctrl-C


class Fitted(NamedTuple):
    """What training came to, in some lanes. A lane is one seed."""

    weights: list[Weights]
    """Each trainee's, with the leading axes (lanes, members)."""
    rounds: np.ndarray
    """The rounds done at the end of each stretch."""
    rewards: np.ndarray
    """By lane, stretch and seat: the mean for a step or, in a world with episodes, for an episode."""
    by_episode: bool


def on_all_cores(
    work: Callable[[Job], Answer],
    jobs: Sequence[Job],
    is_compiled: bool,
    finished: Callable[[Job], None],
    workers: int | None,
) -> list[Answer]:
    """Threads for compiled work, and processes for plain Python."""
    if not is_compiled:
        return on_processes(work, jobs, lambda job, _: finished(job), workers)

    def on_thread(job: Job, stop: Event) -> Answer:
        answer = work(job)
        finished(job)
        return answer

    return on_threads(on_thread, jobs, workers)


def _each_lane(function: Callable[..., Any], *lanes: Tree) -> Any:
    """`vmap`, except for a single lane: a batch of one would slow the products of matrices."""
    if len(jax.tree.leaves(lanes)[-1]) > 1:
        return jax.vmap(function)(*lanes)
    only_lane = jax.tree.map(lambda rows: rows[0], lanes)
    return jax.tree.map(lambda leaf: leaf[None], function(*only_lane))


def _begin(rounds: Rounds, trainees: tuple[Trainee, ...], keys: Tensor) -> Tree:
    return _each_lane(lambda key: pure.begin(trainees, rounds, key).states, keys)


def _stretch(rounds: Rounds, system: System, learning: Learning, keys: Tensor, edges: Array) -> Any:
    def one(learning: Learning, key: Key) -> tuple[Learning, Score, list[Weights]]:
        learning, score = pure.play_rounds(rounds, system, learning, key, edges[0], edges[1])
        trainees = zip(trainees_in(system), learning.states, strict=True)
        return learning, score, [replace(group, state=state).weights() for group, state in trainees]

    if system.compiled:
        return _each_lane(one, learning, keys)
    learning, *found = one(learning, keys[0])
    return learning, *jax.tree.map(lambda leaf: np.asarray(leaf)[None], found)


def fit(system_at: Callable[[float], System], rounds: Rounds, keys: np.ndarray) -> Fitted:
    """Train the trainees of a system of copies.

    Args:
        system_at: The system at each share of the training, which a curriculum may change in its numbers.
        rounds: How long to train.
        keys: One for each lane. Plain Python takes only one.
    """
    use_disk_cache()
    edges = np.unique(np.linspace(0, rounds.count, _STRETCHES + 1).round().astype(np.int32))
    system = system_at(0.0)
    with jax.enable_x64(is_double(system.world)):
        trainees = jax.tree.map(np.asarray, tuple(trainees_in(system)))
        states = compiled_once(_begin, trainees, keys, given=(rounds,))(trainees, keys)
        # What they started from is in their states now, and would only make another program.
        bare = jax.device_put(
            [replace(group, agent=group.agent.model_copy(update={"start": None})) for group in trainees]
        )

        def system_from(first: int) -> System:
            own = with_trainees(system_at(first / rounds.count), bare)
            return jax.tree.map(np.asarray, own) if own.compiled else own

        system, learning = system_from(0), Learning(jax.tree.map(lambda lanes: np.asarray(lanes)[0], states))
        play: Callable[..., Any] = partial(_stretch, rounds)
        if system.compiled:
            carry = jax.tree.map(lambda leaf: np.stack([leaf] * len(keys)), pure.blank_carry(system, rounds, learning))
            learning = Learning(states, carry)
            play = compiled_once(_stretch, system, learning, keys, edges[:2], given=(rounds,))
        scores = []
        for first, last in pairwise(edges):
            end_if_stopped()
            learning, score, weights = play(system_from(first), learning, keys, np.array([first, last]))
            scores.append(jax.device_get(score))
    rewards, returns, episodes = (np.stack(part, axis=1) for part in zip(*scores, strict=True))
    if not np.isfinite(rewards).all():
        raise InputError("in training, the rewards stopped being finite. Keep them finite for every legal action.")
    steps = np.diff(edges) * rounds.steps * trainees[0].copies
    by_episode = returns / np.where(episodes > 0, episodes, np.nan)[..., None]
    means = by_episode if episodes.any() else rewards / steps[:, None]
    return Fitted(jax.device_get(weights), edges[1:], means, bool(episodes.any()))
