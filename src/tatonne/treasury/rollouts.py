"""Whole paths as one pure function: what tuning, probing and large Monte Carlo runs are built from.

The order of play and the draws are the engine's. Here the clock is the same on every path, so forecasts are
worked out once a step, which is ten times faster.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from tatonne.core.compiling import compiled_once
from tatonne.core.contracts import Key
from tatonne.core.cores import spread
from tatonne.core.errors import InputError
from tatonne.core.plan import Group
from tatonne.engine import schedule
from tatonne.engine.seating import teams_of
from tatonne.treasury import measures
from tatonne.treasury.world import ROLE, Treasury

_WIDTH = 256
_MOST_PATHS = 10**7
_FIRST_TRAINING_SEED = 2**31  # above every scenario's, so that no policy is judged on paths that it was fitted to


def training_key(seed: int) -> Key:
    return jax.random.fold_in(jax.random.PRNGKey(np.uint32(_FIRST_TRAINING_SEED)), seed)


def cast_of(world: Treasury, agent: Any) -> schedule.Cast:
    return schedule.Cast(world, teams_of(world, [Group(agent, role=ROLE)]))


def play(world: Treasury, agent: Any, seed: Any, steps: Any) -> dict[str, Any]:
    """The metrics of one path."""
    cast = cast_of(world, agent)

    def step(now: Any, loop: Any) -> Any:
        carry, sums = loop
        carry, (flows, _) = schedule.step(cast, carry, now)
        return carry, {name: total + flows[name] for name, total in sums.items()}

    first = schedule.start(cast, seed), dict.fromkeys(measures.FLOWS, jnp.zeros(()))
    carry, sums = jax.lax.fori_loop(0, steps, step, first)
    return measures.metrics(sums, world.describe(carry.world), steps)


def training_paths(world: Treasury, steps: int, paths: int, seed: int) -> Callable[[Any], dict[str, Any]]:
    """A function that JAX can trace, from an agent to its metrics on fixed paths."""
    seeds = np.random.default_rng(seed).integers(_FIRST_TRAINING_SEED, 2**32, paths if world.shocks else 1, np.uint32)
    return lambda agent: jax.vmap(lambda seed: play(world, agent, seed, steps))(seeds)


def monte_carlo(world: Treasury, controller: Any, steps: int, paths: int, seed: int = 0) -> pl.DataFrame:
    """The metrics of seeds `seed` onwards, a row each. It keeps no series, and is the fastest way to run."""
    if not (1 <= paths <= _MOST_PATHS and steps >= 1):
        raise InputError(f"paths must be from 1 to {_MOST_PATHS:,} and steps at least 1, not {paths:,} and {steps:,}.")
    if not getattr(controller, "is_fitted", True):
        controller = controller.fitted(world, steps)
    # Solvers take different numbers of iterations on each path, so they gain nothing from running abreast.
    width = 1 if getattr(controller, "is_solver", False) else min(_WIDTH, 8 * -(-paths // 8))
    with jax.enable_x64(True):
        parts = jax.tree.map(np.asarray, (world, controller))
        program = compiled_once(_batch, *parts, np.uint32(0), np.int32(0), given=(width,))
        parts = jax.device_put(parts) if paths > width else parts

    def batch(first: int, stop: Any = None) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(program(*parts, np.uint32(first), np.int32(steps)))

    batches = spread(batch, range(seed, seed + paths, width)) if paths > width else [batch(seed)]
    columns = dict(zip(measures.MEANINGS, np.hstack(batches)[:, :paths], strict=True))
    measures.require_finite(columns["cost"])
    return pl.DataFrame({"seed": seed + np.arange(paths), **columns})


def _batch(width: int, world: Treasury, agent: Any, first: Any, steps: Any) -> Any:
    found = jax.vmap(lambda seed: play(world, agent, seed, steps))(first + jnp.arange(width, dtype=np.uint32))
    return jnp.stack([found[name] for name in measures.MEANINGS])
