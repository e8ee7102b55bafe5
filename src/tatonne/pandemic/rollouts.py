"""Whole episodes as pure functions, to batch and to differentiate."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array
from numpy.typing import ArrayLike

from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Key, Outcome
from tatonne.core.errors import InputError
from tatonne.core.types import Tensor, Tree
from tatonne.engine.rollout import begin, rollout
from tatonne.engine.schedule import Carry, Played, System
from tatonne.engine.wrapping import Wrapper
from tatonne.pandemic.model import LEVELS
from tatonne.pandemic.world import Pandemic, Score, State, row

_BATCH_SIZE = 32  # plans that are scored in one call. It is fixed, so that any number of them compile once.
_Found = TypeVar("_Found")


class Days(NamedTuple):
    """The course of an episode, with a row for each day from day 1. The fields are those of the world's `State`."""

    deaths: np.ndarray
    infected: np.ndarray
    vaccinated: np.ndarray
    unemployment: np.ndarray
    output: np.ndarray
    level: np.ndarray
    subsidy: np.ndarray


class Episode(NamedTuple):
    """Mean daily welfare, health and economy, for each region and then the planner; and the days themselves.

    Inside compiled code they are JAX's arrays.
    """

    welfare: np.ndarray
    health: np.ndarray
    economy: np.ndarray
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

    def step(
        self, key: Key, state: tuple[State, Score], actions: Mapping[str, Array]
    ) -> tuple[tuple[State, Score], Outcome]:
        today, so_far = state
        tomorrow, score = self.world.advance(today, *self.choose(self.world, today))
        return (tomorrow, jax.tree.map(jnp.add, so_far, score)), Outcome()


def play(world: Pandemic, choose: Partial) -> Episode:
    """One episode. Under `jit`, what the caller does not use is not computed."""

    def keep(carry: Carry, played: Played) -> Days:
        today, _ = carry.world
        return Days._make(getattr(today, name) for name in Days._fields)

    system = System(_Steered(world, choose), groups=())
    carry, _, days = rollout(system, begin(system, np.uint32(0)), 0, world.steps, keep)
    _, totals = carry.world
    health, economy = (total / world.steps for total in totals.joined())
    return Episode._make([world.weigh(health, economy), health, economy, days])


def _by_day(
    levels: Tensor, subsidies: Tensor, world: Pandemic, state: State, days_to_a_row: int
) -> tuple[Array, Array]:
    return row(levels, state.day // days_to_a_row), row(subsidies, state.day)


def follow(world: Pandemic, levels: Tensor, subsidies: Tensor, days_to_a_row: int = 1) -> Episode:
    """An episode under series of choices."""
    return play(world, Partial(partial(_by_day, days_to_a_row=days_to_a_row), levels, subsidies))


def call_in_float64(function: Callable[..., _Found], *args: Tree, given: tuple[Hashable, ...] = ()) -> _Found:
    """Compile a function in float64 and call it. Its results are NumPy arrays."""
    with jax.enable_x64(True):
        return jax.device_get(call_compiled(function, *args, given=given))


def replay(world: Pandemic, levels: ArrayLike | None = None, subsidies: ArrayLike | None = None) -> Episode:
    """Play an episode under given daily choices, which ignore cooldowns.

    Args:
        world: The epidemic, as from `Ensemble.world`.
        levels: Stringency by day and region, or one number for all. By default, history's.
        subsidies: The level of subsidy by day, or one number for all. By default, history's.

    Returns:
        Each government's `welfare`, and each day's deaths, unemployment and so on in `days`.

    Example:
        >>> from tatonne import pandemic
        >>> world = pandemic.Synthetic(count=2).ensemble().world(days=295)
        >>> opened, closed = (pandemic.replay(world, levels=level) for level in (1, 10))
        >>> bool(closed.days.deaths[-1].sum() < opened.days.deaths[-1].sum())
        True
    """
    country = world.country
    levels = np.asarray(country.levels if levels is None else levels, float)
    subsidies = np.asarray(country.subsidies if subsidies is None else subsidies, float)
    levels = np.broadcast_to(levels, levels.shape if levels.ndim == 2 else country.levels.shape)
    subsidies = np.broadcast_to(subsidies, subsidies.shape or country.subsidies.shape)
    return call_in_float64(follow, world, levels, subsidies)


def _score(world: Pandemic, plans: Array) -> Tensor:
    return jax.vmap(lambda plan: follow(world, plan, jnp.zeros(1), world.rules.cooldown).welfare)(plans)


def in_float32(tree: _Found) -> _Found:
    """The same tree of arrays, in float32."""
    return jax.tree.map(partial(np.asarray, dtype=np.float32), tree)


def score_plans(world: Pandemic, plans: ArrayLike) -> np.ndarray:
    """Score many open-loop plans, which fix every level in advance. There is no subsidy, and it runs in float32.

    Args:
        world: The epidemic, as from `Ensemble.world`.
        plans: Levels from 1 to 10, by plan, cooldown period and region.

    Returns:
        Welfare by plan and government, with the planner last.
    """
    plans, regions = np.asarray(plans, np.float32), len(world.country.names)
    if plans.ndim != 3 or plans.shape[2] != regions or not plans.size or not ((plans >= 1) & (plans <= LEVELS)).all():
        raise InputError(f"plans should hold levels from 1 to {LEVELS}, shaped [plan, period, {regions} regions].")
    batches = np.resize(plans, (ceil(len(plans) / _BATCH_SIZE), _BATCH_SIZE, *plans.shape[1:]))
    with jax.enable_x64(False):
        world = jax.device_put(in_float32(world))
        return np.concatenate([call_compiled(_score, world, batch) for batch in batches])[: len(plans)]


def best_plans(world: Pandemic, sweeps: int = 4) -> np.ndarray:
    """Search for each region's best open-loop plan, one period at a time. It is a yardstick for policies.

    Args:
        world: The epidemic, as from `Ensemble.world`.
        sweeps: How many times to go through the periods.

    Returns:
        Levels by cooldown period and region.
    """
    periods, regions = ceil(world.days / world.rules.cooldown), len(world.country.names)
    levels = np.arange(1.0, LEVELS + 1)
    plan = np.zeros((periods, regions))
    one_sweep = [slice(period, period + 1) for period in range(periods)]
    for part in [slice(None), *one_sweep * sweeps]:  # it starts from the best constant level
        trials = np.repeat(plan[None], LEVELS, axis=0)
        trials.transpose(1, 2, 0)[part] = levels
        plan[part] = levels[score_plans(world, trials)[:, :-1].argmax(axis=0)]
    return plan
