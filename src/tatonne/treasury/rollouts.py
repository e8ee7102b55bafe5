"""Whole paths as one pure function: what tuning, probing and large Monte Carlo runs are built from."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from tatonne.core.compiling import compile_kernel
from tatonne.core.contracts import Experience, Key
from tatonne.core.cores import spread
from tatonne.core.errors import InputError
from tatonne.treasury import measures
from tatonne.treasury.world import ROLE, State, Treasury

_WIDTH = 512
_MOST_PATHS = 10**7
_TRAINING_STREAM = 2**31 + 1  # above every seed, so that no policy is judged on the paths that it was fitted to


def training_key(seed: int) -> Key:
    return jax.random.fold_in(jax.random.PRNGKey(np.uint32(_TRAINING_STREAM)), seed)


def advance(world: Treasury, agent: Any, key: Key, state: State, memory: Any) -> tuple[State, Any, Any, Any]:
    """One step: the next state, the agent's memory, its action and the flows."""
    view = world.view(state)
    action, memo = agent.act(jax.random.fold_in(key, 1), memory, view)
    after, outcome = world.step(key, state, {ROLE: action[None]})
    experience = Experience(view, action, memo, outcome.rewards[ROLE][0], world.view(after), state.step)
    return after, agent.learn(jax.random.fold_in(key, 2), memory, experience), action, outcome.metrics


def begin(world: Treasury, agent: Any, key: Key) -> tuple[State, Any]:
    return world.init(key), agent.init(key, world.roles()[0])


def play(world: Treasury, agent: Any, key: Key, steps: Any) -> dict[str, Any]:
    """The metrics of one path."""

    def step(now: Any, carry: Any) -> Any:
        state, memory, _, flows = advance(world, agent, jax.random.fold_in(key, now), *carry[:2])
        return state, memory, jax.tree.map(jnp.add, carry[2], flows)

    first = begin(world, agent, key)
    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, world, agent, key, *first)[3])
    state, _, sums = jax.lax.fori_loop(0, steps, step, (*first, nothing))
    return measures.metrics(sums, world.describe(state), steps)


def training_paths(world: Treasury, steps: int, paths: int, seed: int) -> Callable[[Any], dict[str, Any]]:
    """A function that JAX can trace, from an agent to its metrics on fixed paths."""
    keys = jax.random.split(training_key(seed), paths if world.shocks else 1)
    return lambda agent: jax.vmap(lambda key: play(world, agent, key, steps))(keys)


def monte_carlo(world: Treasury, controller: Any, steps: int, paths: int, seed: int = 0) -> pl.DataFrame:
    """The metrics of many paths, a row each. It keeps no series, and is the fastest way to run a fitted controller."""
    if not (1 <= paths <= _MOST_PATHS and steps >= 1):
        raise InputError(f"paths must be from 1 to {_MOST_PATHS:,} and steps at least 1, not {paths:,} and {steps:,}.")
    if not getattr(controller, "is_fitted", True):
        controller = controller.fitted(world, steps, seed)
    width = 1 if getattr(controller, "is_solver", False) else min(_WIDTH, 1 << (paths - 1).bit_length())
    leaves, structure = jax.tree.flatten((world, controller))
    with jax.enable_x64(True):
        leaves = jax.device_put([np.asarray(leaf) for leaf in leaves])
        program = _program(structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in leaves), width)

    def batch(first: int, stop: Any) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(program(leaves, np.array([seed, first, steps], np.int32)))

    columns = np.hstack(spread(batch, range(0, paths, width)))[:, :paths]
    measures.require_finite(columns[0])
    return pl.DataFrame(dict(zip(measures.MEANINGS, columns, strict=True)))


@lru_cache(maxsize=32)
def _program(structure: Any, shapes: tuple[Any, ...], width: int) -> Any:
    def batch(leaves: list[Any], numbers: Any) -> Any:
        (world, agent), (seed, first, steps) = structure.unflatten(leaves), numbers

        def path(index: Any) -> Any:
            return play(world, agent, jax.random.fold_in(jax.random.PRNGKey(seed), index), steps)

        found = jax.vmap(path)(first + jnp.arange(width, dtype=np.int32))
        return jnp.stack([found[name] for name in measures.MEANINGS])

    return compile_kernel(batch, list(shapes), np.zeros(3, np.int32))
