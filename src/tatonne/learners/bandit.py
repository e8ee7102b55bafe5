"""Thompson sampling (1933) with normal rewards, and a memory that fades so that it can follow rivals."""

from math import prod
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Continuous, Discrete, Key
from tatonne.core.errors import InputError
from tatonne.core.types import RealLike
from tatonne.learners.actions import ILLEGAL, greedy, legal_only
from tatonne.learners.contract import Batch, Effort, Levels, OnGrid
from tatonne.learners.features import Seen
from tatonne.learners.tabular import kept_share, tally
from tatonne.learners.trained import Weights

_LEAST_NOISE = 0.3  # as a share of the rewards' spread in random play, so that no option is given up for good
_LEAST_VISITS = 1e-4  # so that a faded option's standard error stays finite
_UNTRIED_BONUS = 1e3  # in spreads of the reward: more than any option that has been tried can draw


class State(NamedTuple):
    """What the bandit knows of each option."""

    means: Array
    """By head and option."""
    visits: Array
    """Those that each option still counts."""
    variance: Array
    """Of a reward about its option's mean."""
    rounds: Array


class Bandit(OnGrid[State]):
    """Finds the one action that pays best at once. It ignores what it observes, apart from which actions are legal."""

    effort: ClassVar[Effort] = Effort(copies=16, decisions=16, rounds=400)
    usual_discount: ClassVar[float] = 0.0

    levels: Levels = 41
    """How many continuous actions it tries, from `low` to `high`."""

    def begin(self, key: Key, rows: tuple[int, int, int], weights: Weights | None) -> State:
        none = jnp.zeros((self.heads, self.options))
        if weights is not None and weights["means"].shape != none.shape:
            raise InputError("start was trained on another number of levels.")
        means, visits = (none, none) if weights is None else (weights["means"], weights["visits"])
        return State(means, visits, jnp.square(self.reward_spread), jnp.zeros(()))

    def _errors(self, state: State) -> Array:
        """The standard error of each mean."""
        variance = jnp.maximum(state.variance, (_LEAST_NOISE * self.reward_spread) ** 2)
        return jnp.sqrt(variance / jnp.maximum(state.visits, _LEAST_VISITS))

    def explore(self, key: Key, state: State, seen: Seen, progress: RealLike) -> Array:
        # Each decision reads its own window of one row of draws. Drawing them all would cost far more than the world.
        rows = seen.features.shape[:-1]
        windows = np.add.outer(np.arange(prod(rows)), np.arange(state.means.size))
        draws = jax.random.normal(key, (windows.max() + 1,), jnp.float32)[windows].reshape(*rows, *state.means.shape)
        # An option with no mean yet goes first, wherever the rewards lie.
        untried = jnp.abs(state.means).max() + self.reward_spread * (_UNTRIED_BONUS + draws)
        beliefs = jnp.where(state.visits > 0, state.means + self._errors(state) * draws, untried)
        return legal_only(beliefs, seen.mask).argmax(axis=-1)

    def update(self, key: Key, state: State, batch: Batch, progress: RealLike) -> State:
        shape, row = (1, *state.means.shape), jnp.zeros(batch.reward.shape, int)
        rewards = batch.reward[..., None].astype(state.means.dtype)
        totals, counts = (tally(shape, row, batch.choice, amounts)[0] for amounts in (rewards, jnp.ones_like(rewards)))
        kept = kept_share(state.rounds, progress)
        visits = jnp.where(state.visits > 0, jnp.maximum(kept * state.visits, _LEAST_VISITS), 0) + counts
        means = state.means + (totals - counts * state.means) / jnp.maximum(visits, 1)
        misses = rewards - means[jnp.arange(self.heads), batch.choice]
        return State(means, visits, kept * state.variance + (1 - kept) * (misses**2).mean(), state.rounds + 1)

    def weights(self, state: State) -> Weights:
        return {"means": state.means, "visits": state.visits, "errors": self._errors(state)}

    @staticmethod
    def decide(weights: Weights, actions: Continuous | Discrete, seen: Seen) -> Array:
        """The option whose mean is best after two standard errors are taken off it."""
        assured = jnp.where(weights["visits"] > 0, weights["means"] - 2 * weights["errors"], ILLEGAL / 10)
        return greedy(jnp.broadcast_to(assured, (*seen.features.shape[:-1], *assured.shape)), actions, seen.mask)
