"""Log-linear policies: P(level) ∝ exp((level · score − level² / 2) / temperature²), where score = w · x + bias.

The likeliest level is the one nearest the score, so a weight reads as levels per unit of its signal.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from tatonne.core.contracts import Agent, Key
from tatonne.core.params import Numbers
from tatonne.core.types import RealLike, Tensor, Tree
from tatonne.pandemic.model import LEVELS, MOST_SUBSIDY
from tatonne.pandemic.rollouts import Episode, play
from tatonne.pandemic.world import Pandemic, State, View

SIGNALS = (
    "infections are ten times higher",
    "10% more of the people have recovered",
    "10% more of the people are vaccinated",
    "2% more of the people are unemployed",
    "stringency is already 3 levels higher",
    "the subsidy is 10 levels higher",
    "a quarter more of the period has passed",
    "it is the first decision",
    "the period is in its last fifth",
)
"""One unit of each signal, in words."""
_FEWEST_INFECTED = 1e-6  # as a share of the people. It keeps the logarithm finite.


def signals(view: View) -> list[Array]:
    """The signals that policies read, in the units of `SIGNALS`. Each is about 0 in an ordinary epidemic."""
    return [
        jnp.log(view.infected + _FEWEST_INFECTED) / jnp.log(10) + 3,
        10 * (view.recovered - view.vaccinated),
        10 * view.vaccinated,
        50 * (view.unemployed - 0.06),
        (LEVELS * view.level - 5) / 3,
        MOST_SUBSIDY * view.subsidy / 10,
        4 * view.time - 2,
        1.0 * (view.time == 0),
        1.0 * (view.time >= 0.8),
    ]


def _level(score: Array, lowest: int, highest: int, temperature: RealLike | None) -> Array:
    """The likeliest level or, at a temperature, the expected one, which has a gradient."""
    if temperature is None:
        return jnp.clip(jnp.floor(score + 0.5), lowest, highest)
    levels = jnp.arange(lowest, highest + 1.0).reshape(-1, *[1] * score.ndim)
    return (levels * jax.nn.softmax((levels * score - levels**2 / 2) / temperature**2, axis=0)).sum(axis=0)


class _LogLinear(Agent):
    weights: Numbers
    """The levels that are added for one unit of each of `SIGNALS`."""
    bias: Numbers
    """The score when every signal is 0."""

    def _score(self, view: View) -> Array:
        return jnp.asarray(sum(weight * signal for weight, signal in zip(self.weights, signals(view), strict=True)))


class Stringency(_LogLinear):
    """The regions' policy: weights that they all share, and a bias for each. It sets a level whenever it may."""

    def level(self, view: View, bias: Tensor, temperature: RealLike | None = None) -> Array:
        """Choose a stringency.

        Args:
            view: What one region sees, or all of them.
            bias: The bias of the same regions.
            temperature: None for the likeliest level. Above 0, for the expected level, which has a gradient.

        Returns:
            A level from 1 to 10 for each.
        """
        return _level(self._score(view) + bias, 1, LEVELS, temperature)

    def act(self, key: Key, state: Tree, observation: View) -> tuple[Array, Tree]:
        level = self.level(observation, jnp.asarray(self.bias)[observation.region])
        return jnp.where(observation.mask[1], level, 0).astype(int), ()


class Subsidy(_LogLinear):
    """The planner's policy, which reads the regions' signals averaged by population."""

    def level(self, view: View, temperature: RealLike | None = None) -> Array:
        """Choose a subsidy.

        Args:
            view: What all the regions see.
            temperature: None for the likeliest level. Above 0, for the expected level, which has a gradient.

        Returns:
            One level from 0 to 20.
        """
        return _level((view.share * self._score(view)).sum() + self.bias, 0, MOST_SUBSIDY, temperature)

    def act(self, key: Key, state: Tree, observation: View) -> tuple[Array, Tree]:
        return self.level(observation).astype(int), ()


class Policy(NamedTuple):
    """The policies of both levels of government. Each is an agent for its role in a `Pandemic`.

    Attributes:
        regions: Sets stringency.
        planner: Sets the subsidy.
    """

    regions: Stringency
    planner: Subsidy


def _choices(policy: Policy, temperature: RealLike | None, world: Pandemic, state: State) -> tuple[Array, Array]:
    regions, planner = policy
    level = jax.lax.cond(
        state.day % world.rules.cooldown == 0,
        lambda: regions.level(world.view(state), regions.bias, temperature),
        lambda: state.level,
    )
    is_due = state.day % world.rules.subsidy_days == 0
    return level, jax.lax.cond(is_due, lambda: planner.level(world.view(state), temperature), lambda: state.subsidy)


def govern(world: Pandemic, policy: Policy, temperature: RealLike | None = None) -> Episode:
    """The episode that these agents would play in their roles. At a temperature, their choices have gradients."""
    return play(world, jax.tree_util.Partial(_choices, policy, temperature))
