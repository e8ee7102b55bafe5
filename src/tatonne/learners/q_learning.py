"""Tabular Q-learning (Watkins, 1989), on many episodes at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from tatonne.core.contracts import Key
from tatonne.learners.tasks import Task, collect, epsilon_greedy


def train(
    key: Key,
    task: Task,
    cell: Callable[[Any], Any],
    cells: int,
    options: int,
    discount: float = 0.9,
    rounds: int = 400,
    episodes: int = 64,
    epsilon: float = 0.2,
) -> Any:
    """The Q table, with -inf for what was never tried. `cell(observation)` gives an observation's row.

    An entry's n-th update moves it n^-0.6 of the way to its mean target of that round, r + γ max Q(s').
    """

    def one_round(carry: Any, key: Key) -> tuple[Any, None]:
        table, updates = carry
        seen = collect(task, lambda key, x: epsilon_greedy(key, table[cell(x)], epsilon), key, episodes)
        here, there = jax.vmap(cell)(seen.observation), jax.vmap(cell)(seen.next_observation)
        errors = seen.reward + discount * seen.continues * table[there].max(-1) - table[here, seen.action]
        totals, visits = (jnp.zeros_like(table).at[here, seen.action].add(x) for x in (errors, 1.0))
        updates += visits > 0
        return (table + jnp.maximum(updates, 1) ** -0.6 * totals / jnp.maximum(visits, 1), updates), None

    @jax.jit
    def run(key: Key) -> Any:
        blank = jnp.zeros((cells, options))
        table, updates = jax.lax.scan(one_round, (blank, blank), jax.random.split(key, rounds))[0]
        return jnp.where(updates > 0, table, -jnp.inf)

    return run(key)
