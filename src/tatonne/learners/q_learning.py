"""Tabular Q-learning (Watkins, 1989). With one copy of the world and one step to a round, it is the textbook's."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Continuous, Discrete, Key
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF
from tatonne.core.spec import Fraction, NonNegative, internal
from tatonne.core.types import RealLike
from tatonne.learners.actions import ILLEGAL, epsilon_greedy, greedy, legal_only
from tatonne.learners.contract import Batch, Effort, OnGrid, Survey
from tatonne.learners.features import Seen
from tatonne.learners.tabular import Grid, kept_share, tally
from tatonne.learners.tasks import Task, train_alone
from tatonne.learners.trained import Weights

_LAST_EXPLORATION = 0.05  # as a share of the first
_MOST_ENTRIES = 2_000_000


class State(NamedTuple):
    """The Q table, and how often each entry has been updated."""

    grid: Grid
    values: Array
    """By row, head and option."""
    visits: Array
    """Those that each entry still counts."""
    tried: Array
    rounds: Array
    decisions: Array
    """Made in each copy of the world."""


class QLearning(OnGrid[State]):
    """A table with a row for each observation, which suits worlds with few of them. Frozen, it takes the best option.

    Where an observation has a `hindsight`, every option learns from what it would have earned.
    """

    effort: ClassVar[Effort] = Effort(copies=32, decisions=16, rounds=1000)
    usual_discount: ClassVar[float] = 0.98
    one_step: ClassVar[bool] = True

    learning_rate: Fraction | None = None
    """The share of the way to its target that an entry moves in a round. By default it averages its recent targets."""
    exploration: Fraction = 1.0
    """The chance of a random action, at first."""
    exploration_decay: NonNegative | None = None
    """That chance is multiplied by exp(-this) at each decision. By default it falls evenly, to a twentieth."""
    initial_value: float | None = None
    """Of every entry. A high one makes it try everything. By default, what random play earns."""

    grid: Annotated[Any, LEAF] = internal()
    rows: int = internal(1)

    def informed(self, survey: Survey) -> Self:
        learner, (grid, rows) = super().informed(survey), Grid.of(survey.features)
        if (entries := rows * self.heads * self.options) > _MOST_ENTRIES:
            raise InputError(
                f'its table would have {entries:,} entries; the limit is {_MOST_ENTRIES:,}. Use kind = "dqn".'
            )
        usual = float(survey.returns(learner.gamma).mean())
        first = usual if self.initial_value is None else self.initial_value
        return learner.model_copy(update={"grid": grid, "rows": rows, "initial_value": first})

    def begin(self, key: Key, rows: tuple[int, int, int], weights: Weights | None) -> State:
        if weights is None:
            assert self.initial_value is not None
            grid = Grid(*map(jnp.asarray, self.grid))
            values = jnp.full((self.rows, self.heads, self.options), self.initial_value, float)
        else:
            grid, values = Grid(weights["edges"], weights["strides"]), weights["values"]
            if (len(grid.edges), values.shape[-1]) != (len(self.grid.edges), self.options):
                raise InputError("start was trained on other observations, or on another number of levels.")
        tried = jnp.zeros(values.shape, bool) if weights is None else weights["tried"] > 0
        return State(grid, values, jnp.zeros_like(values), tried, jnp.zeros(()), jnp.zeros(()))

    def explore(self, key: Key, state: State, seen: Seen, progress: RealLike) -> Array:
        if self.exploration_decay is None:
            left = 1 - (1 - _LAST_EXPLORATION) * jnp.minimum(2 * progress, 1)
        else:
            left = jnp.exp(-self.exploration_decay * state.decisions)
        values = state.values[state.grid.row(seen.features, len(state.values))]
        return epsilon_greedy(key, values, seen.mask, self.exploration * left)

    def update(self, key: Key, state: State, batch: Batch, progress: RealLike) -> State:
        """Each entry moves towards the mean of its targets, r + γ max Q(s')."""
        grid, values, shape = state.grid, state.values, state.values.shape
        row, next_row = (grid.row(seen.features, len(values)) for seen in (batch.seen, batch.following))
        next_value = legal_only(values[next_row], batch.following.mask).max(axis=-1).mean(axis=-1)
        next_value = (self.gamma * jnp.where(batch.continues > 0, next_value, 0))[..., None]
        option, rewards = batch.choice, batch.reward[..., None]
        if batch.following.hindsight is not None:  # each option becomes a decision of its own, on a new first axis
            rewards = jnp.moveaxis(batch.following.hindsight, -1, 0)
            option = jnp.moveaxis(jnp.broadcast_to(jnp.arange(self.options), batch.following.hindsight.shape), -1, 0)
        totals = tally(shape, row, option, (rewards + next_value).astype(values.dtype))
        counts = tally(shape, row, option, jnp.ones((), values.dtype))
        visits = kept_share(state.rounds, progress) * state.visits + counts
        rate = counts / jnp.maximum(visits, 1) if self.learning_rate is None else self.learning_rate * (counts > 0)
        values += rate * (totals / jnp.maximum(counts, 1) - values)
        return State(grid, values, visits, state.tried | (counts > 0), state.rounds + 1, state.decisions + len(row))

    def weights(self, state: State) -> Weights:
        return {**state.grid._asdict(), "values": state.values, "tried": state.tried}

    @staticmethod
    def decide(weights: Weights, actions: Continuous | Discrete, seen: Seen) -> Array:
        row = Grid(weights["edges"], weights["strides"]).row(seen.features, len(weights["values"]))
        # An option that was never tried ranks below all that were, and above the illegal ones.
        values = jnp.where(jnp.asarray(weights["tried"])[row] > 0, jnp.asarray(weights["values"])[row], ILLEGAL / 2)
        return greedy(values, actions, seen.mask)


def train(
    key: Key,
    task: Task,
    cell: Callable[[Array], Array],
    cells: int,
    options: int,
    discount: float = 0.9,
    rounds: int = 400,
    episodes: int = 64,
    epsilon: float = 0.2,
) -> Array:
    """Learn a Q table on a task.

    Args:
        key: For every random draw.
        task: The episode to learn.
        cell: Gives an observation's row of the table.
        cells: How many rows there are.
        options: The actions to choose among.
        discount: Of later rewards, for each step.
        rounds: How many to train for.
        episodes: How many to play in each round.
        epsilon: The chance of a random action.

    Returns:
        The table, shaped (cells, options), with -inf for what was never tried.
    """
    by_row = replace(task, observe=lambda state: jnp.asarray(cell(task.observe(state)))[None])
    grid = Grid(edges=np.arange(cells)[None] + 0.5, strides=np.ones(1))
    settings = {"discount": discount, "exploration": epsilon, "exploration_decay": 0, "initial_value": 0}
    learner = QLearning.model_validate(settings | {"grid": grid, "rows": cells})
    state = train_alone(key, by_row, learner, Discrete(options), rounds, episodes)[0]
    return jnp.where(state.tried, state.values, -jnp.inf)[:, 0]
