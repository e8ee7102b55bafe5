"""Whole episodes as pure functions, to batch and to differentiate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array
from numpy.typing import ArrayLike

from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Key, Outcome
from tatonne.core.errors import InputError
from tatonne.engine.rollout import begin, rollout
from tatonne.engine.schedule import Carry, Cast
from tatonne.engine.wrapping import Wrapper
from tatonne.pandemic.model import LEVELS
from tatonne.pandemic.world import Pandemic, Score, State, row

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


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Steered(Wrapper):
    """The pandemic under one function that makes every choice. Its state also holds the scores so far."""

    world: Pandemic
    choose: Partial
    """From the world and today's state to tomorrow's stringency and subsidy."""

    def init(self, key: Key) -> tuple[State, Score]:
        each, whole = jnp.zeros(len(self.world.country.names)), jnp.zeros(())
        return self.world.init(), Score(each, each, whole, whole)

    def step(self, key: Key, state: tuple[State, Score], actions: Any) -> tuple[Any, Outcome]:
        after, score = self.world.advance(state[0], *self.choose(self.world, state[0]))
        return (after, jax.tree.map(jnp.add, state[1], score)), Outcome()


def play(world: Pandemic, choose: Partial) -> Episode:
    """One episode. Under `jit`, what the caller does not use is not computed."""

    def keep(carry: Carry, played: Any) -> Days:
        return Days._make(getattr(carry.world[0], name) for name in Days._fields)

    cast = Cast(_Steered(world, choose), teams=())
    carry, _, days = rollout(cast, begin(cast, np.uint32(0)), 0, world.steps, keep)
    health, economy = (total / world.steps for total in carry.world[1].joined())
    return Episode(world.weigh(health, economy), health, economy, days)


def _by_day(levels: Any, subsidies: Any, world: Pandemic, state: State, days_to_a_row: int) -> tuple[Array, Array]:
    return row(levels, state.day // days_to_a_row), row(subsidies, state.day)


def follow(world: Pandemic, levels: Any, subsidies: Any, days_to_a_row: int = 1) -> Episode:
    """An episode under series of choices."""
    return play(world, Partial(partial(_by_day, days_to_a_row=days_to_a_row), levels, subsidies))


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
    return jax.vmap(lambda plan: follow(world, plan, jnp.zeros(1), world.rules.cooldown).welfare)(plans)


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
