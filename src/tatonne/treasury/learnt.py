"""The treasury as a Markov decision process: tables, regression and networks that choose the tilt."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import Field, model_validator

from tatonne.control.dynamic_programming import policy_iteration, value_iteration
from tatonne.control.fitted_values import fitted_value_iteration, quadratic_values
from tatonne.control.process import Solved
from tatonne.core.compiling import compile_kernel
from tatonne.core.contracts import Agent, Discrete, Experience, Key
from tatonne.core.errors import InputError
from tatonne.core.params import Numbers
from tatonne.learners import dqn, ppo, q_learning
from tatonne.learners.networks import forward
from tatonne.learners.policies import Gaussian
from tatonne.learners.rounds import key_of
from tatonne.learners.tasks import collect
from tatonne.treasury import signals
from tatonne.treasury.controllers import Controller
from tatonne.treasury.world import Treasury, View

_Trained = TypeVar("_Trained")
Effort = Annotated[int, Field(ge=1, le=10**6)]
TILTS = np.linspace(-0.8, 0.8, 17)
"""A tilt moves this share of the buy-back limit from buying tokens back to paying them out."""
# The table's axes are the signals n1 and n4.
_NEEDS, _TRENDS = np.linspace(-2, 2, 21), np.linspace(-0.8, 0.8, 9)
_EXPLORATION = 0.35
"""The standard deviation of the tilt in random play. It covers the grid of tilts."""
_CELLS = len(_NEEDS) * len(_TRENDS)


def _nearest(grid: np.ndarray, value: Array) -> Array:
    return jnp.clip(jnp.round((value - grid[0]) / (grid[1] - grid[0])), 0, len(grid) - 1).astype(jnp.int32)


def _cell(seen: Array) -> Array:
    return _nearest(_NEEDS, seen[..., 0]) * len(_TRENDS) + _nearest(_TRENDS, seen[..., 2])


def _trained(train: Callable[[Key], _Trained], seed: int) -> _Trained:
    key = key_of(seed)
    return jax.device_get(compile_kernel(train, key)(key))


class _Explorer(Agent):
    """Closes half the shortfall, with wide noise."""

    def act(self, key: Key, state: object, observation: Array) -> tuple[Array, tuple[()]]:
        return _nearest(TILTS, observation[0] / 4 + _EXPLORATION * jax.random.normal(key)), ()


def _explore(world: Treasury, steps: int, episodes: int, seed: int) -> Experience:
    task = signals.task(world, steps, TILTS)
    return _trained(lambda key: collect(key, task, _Explorer(), Discrete(len(TILTS)), episodes), seed)


class _Learnt(Controller):
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """Of later costs, for each step."""

    @abstractmethod
    def tilt(self, seen: Array) -> Array: ...

    def act(self, key: Key, state: object, observation: View) -> tuple[Array, tuple[()]]:
        return signals.control(observation, self.tilt(signals.read(observation))), ()


class _Tabular(_Learnt):
    shapes: ClassVar[dict[str, tuple[int, ...]]] = {"table": (len(_NEEDS), len(_TRENDS))}

    table: Numbers | None = None
    """The tilt in each cell. Fitting fills it in."""

    def _with_choices(self, choices: np.ndarray, is_known: np.ndarray) -> Controller:
        """A cell that training never reached closes half the shortfall."""
        fallback = np.repeat(_NEEDS / 4, len(_TRENDS))
        return self.replace(table=np.where(is_known, TILTS[choices], fallback).reshape(self.shapes["table"]).round(6))

    def tilt(self, seen: Array) -> Array:
        return jnp.asarray(self.table).ravel()[_cell(seen)]

    def formula(self) -> str:
        assert self.table is not None
        lines = ["a = the entry in the row nearest to n1 and the column nearest to n4:"]
        lines.append(" " * 7 + "".join(f"{trend:6.1f}" for trend in _TRENDS))
        lines += [f"{n:6.1f}:" + "".join(f"{a:6.2f}" for a in row) for n, row in zip(_NEEDS, self.table, strict=True)]
        return signals.explained("\n".join(lines))


class ValueIteration(_Tabular):
    """Solves the finite process that is estimated from simulated transitions."""

    solver: ClassVar[Callable[[np.ndarray, np.ndarray, float], Solved]] = staticmethod(value_iteration)

    episodes: Effort = 4000
    """Of random play, from which the process is estimated."""

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        seen = _explore(world, steps, self.episodes, seed)
        here, there = np.asarray(_cell(seen.observation)), np.asarray(_cell(seen.next_observation))
        counts, totals = np.zeros((_CELLS, len(TILTS), _CELLS)), np.zeros((_CELLS, len(TILTS)))
        np.add.at(counts, (here, seen.action, there), 1)
        np.add.at(totals, (here, seen.action), seen.reward)
        visits = counts.sum(2)
        is_known = visits.any(1)
        rewards = np.where(visits > 0, totals / np.maximum(visits, 1), -np.inf)
        # A cell with no data is made to look as bad as the worst one seen.
        rewards[~is_known, 0] = rewards.max(1)[is_known].min()
        counts[~is_known, 0] = np.eye(_CELLS)[~is_known]
        solved = type(self).solver(counts / np.maximum(counts.sum(2, keepdims=True), 1), rewards, self.discount)
        return self._with_choices(solved.policy, is_known)


class PolicyIteration(ValueIteration):
    """The same table as `ValueIteration`'s, found by policy iteration."""

    solver: ClassVar[Callable[[np.ndarray, np.ndarray, float], Solved]] = staticmethod(policy_iteration)


class QLearning(_Tabular):
    """A table of tilts over two of the signals, found by Q-learning."""

    rounds: Effort = 600
    """Of training."""

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        task = signals.task(world, steps, TILTS)
        values = _trained(
            lambda key: q_learning.train(key, task, _cell, _CELLS, len(TILTS), self.discount, self.rounds), seed
        )
        return self._with_choices(np.asarray(values.argmax(1)), np.asarray(np.isfinite(values).any(1)))


class FittedValues(_Learnt):
    """Chooses the tilt by a quadratic Q function of the signals, found by fitted value iteration."""

    shapes: ClassVar[dict[str, tuple[int, ...]]] = {"form": (len(signals.NAMES) + 2,) * 2}

    episodes: Effort = 500
    """Of random play, to fit the values to."""
    form: Numbers | None = None
    """The quadratic form of the values. Fitting fills it in."""

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        seen = _explore(world, steps, self.episodes, seed)
        rows = seen.observation, TILTS[seen.action], seen.reward, seen.next_observation
        return self.replace(form=fitted_value_iteration(*rows, TILTS, self.discount, iterations=20))

    def tilt(self, seen: Array) -> Array:
        return jnp.asarray(TILTS)[quadratic_values(jnp.asarray(self.form), seen, TILTS[:, None]).argmax()]

    def formula(self) -> str:
        assert self.form is not None
        slope = f"{2 * self.form[0, -1]:.6g} {signals.as_sum(2 * self.form[1:-1, -1], signals.NAMES)}"
        return signals.explained(
            f"a = that of -0.8, -0.7, ..., 0.8 which maximises {self.form[-1, -1]:.6g} * a^2 + a * ({slope})"
        )


class _Network(_Learnt):
    rounds: Effort = 200
    """Of training."""
    layers: tuple[Numbers, ...] = ()
    """The network's matrices and biases. Fitting fills them in."""
    outputs: ClassVar[int]

    @model_validator(mode="after")
    def _is_a_network(self) -> Self:
        sizes = [len(signals.NAMES), *(bias.size for bias in self.layers[1:-1:2]), self.outputs]
        shapes = [shape for pair in pairwise(sizes) for shape in (pair, pair[1:])]
        if self.layers and [layer.shape for layer in self.layers] != shapes:
            raise InputError(f"layers must be matrices and biases that lead from {sizes[0]} signals to {sizes[-1]}")
        return self

    @property
    def is_fitted(self) -> bool:
        return bool(self.layers)

    def formula(self) -> str:
        sizes = "-".join(str(len(layer)) for layer in (self.layers[0], *self.layers[1::2]))
        return signals.explained(
            f"a = the choice of a {sizes} network of the signals; its weights are in the JSON form"
        )


class Dqn(_Network):
    """A deep Q-network that picks one of 17 tilts."""

    outputs: ClassVar[int] = 1 + len(TILTS)

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        task = signals.task(world, steps, TILTS)
        return self.replace(
            layers=_trained(lambda key: dqn.train(key, task, len(TILTS), self.discount, self.rounds), seed)
        )

    def tilt(self, seen: Array) -> Array:
        return jnp.asarray(TILTS)[dqn.q_values(self.layers, seen).argmax()]


class Ppo(_Network):
    """A network that sets the tilt, trained by proximal policy optimisation."""

    outputs: ClassVar[int] = 1

    def _fit(self, world: Treasury, steps: int, seed: int) -> Controller:
        settings = ppo.Settings(discount=self.discount, gae_lambda=0.8)
        task = signals.task(world, steps)
        policy, _ = _trained(lambda key: ppo.train(key, task, Gaussian(), settings, self.rounds), seed)
        return self.replace(layers=policy.actor)

    def tilt(self, seen: Array) -> Array:
        return forward(self.layers, seen)[0]
