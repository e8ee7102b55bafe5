"""Whole episodes as pure functions, to batch and to differentiate."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from tatonne.core.compiling import call_compiled
from tatonne.core.errors import InputError
from tatonne.pandemic.model import LEVELS
from tatonne.pandemic.world import Pandemic, Score, State, row

Choose = Callable[[State], tuple[Array, Array]]
"""From today's state to tomorrow's stringency and subsidy."""
_LANES = 32


class Days(NamedTuple):
    """A row for each of steps 1, 2, ..."""

    deaths: Any
    infected: Any
    vaccinated: Any
    unemployment: Any
    output: Any
    level: Any
    subsidy: Any


class Episode(NamedTuple):
    """Daily means for each region and then the planner, and the days themselves."""

    welfare: Any
    health: Any
    economy: Any
    days: Days


def play(world: Pandemic, choose: Choose) -> Episode:
    """One episode. Under `jit`, what the caller does not use is not computed."""

    def day(carry: Any, _: None) -> tuple[Any, Days]:
        state, sums = carry
        state, score = world.advance(state, *choose(state))
        return (state, jax.tree.map(jnp.add, sums, score)), Days._make(getattr(state, f) for f in Days._fields)

    each, whole = jnp.zeros(len(world.country.names)), jnp.zeros(())
    (_, sums), days = jax.lax.scan(day, (world.init(), Score(each, each, whole, whole)), length=world.steps)
    health, economy = (total / world.steps for total in sums.joined())
    return Episode(world.weigh(health, economy), health, economy, days)


def follow(world: Pandemic, levels: Any, subsidies: Any) -> Episode:
    """An episode under daily series of choices."""
    return play(world, lambda state: (row(levels, state.day), row(subsidies, state.day)))


def in_double(function: Callable[..., Any], *args: Any, given: tuple[Any, ...] = ()) -> Any:
    """Call a function compiled in float64, for NumPy arrays."""
    with jax.enable_x64(True):
        return jax.device_get(call_compiled(function, *args, given=given))


def replay(world: Pandemic, levels: ArrayLike | None = None, subsidies: ArrayLike | None = None) -> Episode:
    """An episode under given daily choices, by default history's, which ignore cooldowns. A number is a constant."""
    country = world.country
    levels = np.asarray(country.levels if levels is None else levels, float)
    subsidies = np.asarray(country.subsidies if subsidies is None else subsidies, float)
    levels = np.broadcast_to(levels, levels.shape if levels.ndim == 2 else country.levels.shape)
    subsidies = np.broadcast_to(subsidies, subsidies.shape or country.subsidies.shape)
    return in_double(follow, world, levels, subsidies)


def _score(world: Pandemic, plans: Array) -> Array:
    def one(plan: Array) -> Array:
        return play(world, lambda state: (row(plan, state.day // world.rules.cooldown), jnp.zeros(()))).welfare

    return jax.vmap(one)(plans)


def single(tree: Any) -> Any:
    """In float32."""
    return jax.tree.map(partial(np.asarray, dtype=np.float32), tree)


def score_plans(world: Pandemic, plans: ArrayLike) -> np.ndarray:
    """Welfare [plan, government] of open-loop `plans` [plan, cooldown period, region], without subsidy, in float32."""
    plans, regions = np.asarray(plans, np.float32), len(world.country.names)
    if plans.ndim != 3 or plans.shape[2] != regions or not plans.size or not ((plans >= 1) & (plans <= LEVELS)).all():
        raise InputError(f"plans should hold levels from 1 to {LEVELS}, shaped [plan, period, {regions} regions].")
    batches = np.resize(plans, (-(-len(plans) // _LANES), _LANES, *plans.shape[1:]))
    with jax.enable_x64(False):
        world = jax.device_put(single(world))
        return np.concatenate([call_compiled(_score, world, batch) for batch in batches])[: len(plans)]


def best_plans(world: Pandemic, sweeps: int = 4) -> np.ndarray:
    """A yardstick [period, region]: each region searches its own open-loop plan, one period at a time."""
    periods, regions = -(-world.days // world.rules.cooldown), len(world.country.names)
    levels = np.arange(1.0, LEVELS + 1)
    plan = np.zeros((periods, regions))
    for part in [slice(None), *[slice(period, period + 1) for period in range(periods)] * sweeps]:
        trials = np.repeat(plan[None], LEVELS, axis=0)
        trials.transpose(1, 2, 0)[part] = levels
        plan[part] = levels[score_plans(world, trials)[:, :-1].argmax(axis=0)]
    return plan
