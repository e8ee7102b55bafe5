"""The contract of a treasury's controller, and the controllers that fit in one formula."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike
from pydantic import Field, model_validator

from tatonne.control.pid import PID, Memory
from tatonne.control.problem import AnyArray
from tatonne.control.riccati import linearise, lqr
from tatonne.core.compiling import compile_kernel
from tatonne.core.contracts import Agent, Experience, Key, Role
from tatonne.core.errors import InputError
from tatonne.core.params import Numbers
from tatonne.core.spec import Fraction, Positive
from tatonne.engine.rollout import begin, rollout
from tatonne.learners import evolution
from tatonne.learners.rounds import FIRST_TRAINING_SEED
from tatonne.treasury import measures, signals
from tatonne.treasury.economy import cambridge_supply
from tatonne.treasury.rollouts import system_of
from tatonne.treasury.world import Books, Treasury, View

Paths = Annotated[int, Field(ge=1, le=10_000)]
_GAINS = ("proportional", "integral", "derivative")
_FIRST_PID_GUESS = np.array([0.2, 0.1, 0.4])
"""The square roots of the gains, as shares of the supply."""
_PID_ROUNDS = 40
_POPULATION, _FIRST_SPREAD = 24, 0.2
"""CMA-ES's candidates in a generation, and their standard deviation at first."""


class Controller(Agent):
    """An agent that runs a treasury. It sees a `View`, can be fitted to its world, and can be published."""

    family: ClassVar[str] = "controller"
    shapes: ClassVar[dict[str, tuple[int, ...]]] = {}
    """The arrays that fitting fills in."""

    @model_validator(mode="after")
    def _has_its_shapes(self) -> Self:
        for name, shape in self.shapes.items():
            if (array := getattr(self, name)) is not None and array.shape != shape:
                raise InputError(f"{name} must be shaped {shape}, not {array.shape}")
        return self

    @property
    def is_fitted(self) -> bool:
        """Whether it is ready to act."""
        return all(getattr(self, name) is not None for name in self.shapes)

    def fitted(self, world: Treasury, steps: int, seed: int = 0) -> "Controller":
        """Tune it, train it, or give it its model of the world.

        Args:
            world: The treasury that it will run.
            steps: The length of a run.
            seed: Of the training paths, which no run uses.

        Returns:
            The controller, ready to act. One that was ready comes back as it is.
        """
        return self if self.is_fitted else self._fit(world, steps, seed)

    def _fit(self, world: Treasury, steps: int, seed: int) -> "Controller":
        raise NotImplementedError

    @abstractmethod
    def formula(self) -> str:
        """Write the policy out for a white paper.

        Returns:
            Its rules in symbols, over several lines.
        """


def tuned(
    build: Callable[[Array], Controller],
    first: np.ndarray,
    world: Treasury,
    steps: int,
    paths: int,
    seed: int,
    rounds: int,
) -> np.ndarray:
    """The numbers for which `build(numbers)` does best on training paths, by CMA-ES."""
    count = paths if world.shocks else 1
    seeds = np.random.default_rng(seed).integers(FIRST_TRAINING_SEED, 2**32, count, np.uint32)

    def metrics(numbers: Array, seed: Array) -> tuple[Array, Array]:
        system = system_of(world, build(numbers))
        carry, sums, _ = rollout(system, begin(system, seed), 0, steps)
        found = measures.metrics(jax.tree.map(jnp.asarray, sums), world.describe(carry.world), steps)
        return found["cost"], found["value"]

    def losses(candidates: np.ndarray) -> np.ndarray:
        costs, values = jax.device_get(program(candidates, seeds))
        return costs.mean(1) - world.weights.wealth * world.preference.certainty_equivalent(values)

    with jax.enable_x64(True):
        program = compile_kernel(
            jax.vmap(jax.vmap(metrics, (None, 0)), (0, None)), np.zeros((_POPULATION, len(first))), seeds
        )
        best, _ = evolution.minimise(
            losses, first, _FIRST_SPREAD, generations=rounds, population=_POPULATION, seed=seed
        )
    return best


class IncomeClearing(Controller):
    """No control: all income buys tokens back, and providers are paid as many."""

    def act(self, key: Key, state: object, observation: View) -> tuple[Array, tuple[()]]:
        return jnp.stack([observation.income, observation.income / observation.price, 0]), ()

    def formula(self) -> str:
        return "buy-back = income\npayout = income / price\npremium = 0"


class Pid(Controller):
    """PID control of the price's error, which tilts buy-backs against payouts.

    Gains that are left out are 0. If all are left out, they are tuned.

    Example:
        >>> from tatonne import treasury
        >>> treasury.Pid(proportional=20).formula().splitlines()[2]
        'v = 20 * e + 0 * z + 0 * (e - previous e)'
    """

    proportional: float | None = None
    """Dollars for each dollar of the price's error."""
    integral: float | None = None
    """The same, for the leaky sum of errors."""
    derivative: float | None = None
    """The same, for the error's last change."""
    leak: Fraction = 0.9
    """The share of the sum of errors that a step keeps."""
    anti_windup: bool = False
    """Stop integrating while the buy-back is at its limit, or the output at the same size the other way."""
    paths: Paths = 128
    """To tune the gains on."""

    @property
    def _gains(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _GAINS if getattr(self, name) is not None}

    @property
    def _pid(self) -> PID:
        return PID().model_copy(update={"leak": self.leak, "anti_windup": self.anti_windup, **self._gains})

    @property
    def is_fitted(self) -> bool:
        return bool(self._gains)

    def _fit(self, world: Treasury, steps: int, seed: int) -> "Pid":
        def gains(roots: AnyArray) -> dict[str, Array]:
            # Squares keep the gains from going negative. The supply is their natural unit.
            return dict(zip(_GAINS, world.supply * roots**2, strict=True))

        def build(roots: Array) -> Pid:
            return self.model_copy(update=gains(roots))

        best = gains(tuned(build, _FIRST_PID_GUESS, world, steps, self.paths, seed, _PID_ROUNDS))
        rounded = {name: round(float(gain / world.supply), 5) * world.supply for name, gain in best.items()}
        return self.replace(**rounded)

    def init(self, key: Key, role: Role) -> Memory:
        return self._pid.start()

    def act(self, key: Key, state: Memory, observation: View) -> tuple[Array, Memory]:
        seen = observation
        limits: tuple[ArrayLike, ...] = ()
        if self.anti_windup:
            limits = (seen.income - jnp.minimum(seen.most_buy_back, seen.dollars + seen.income), seen.most_buy_back)
        memory, tilt = self._pid.step(state, seen.price - seen.target, *limits)
        return jnp.stack([seen.income - tilt, seen.income / seen.price + tilt / seen.opening_target, 0]), memory

    def learn(self, key: Key, state: Memory, experience: Experience) -> Memory:
        return experience.memo

    def formula(self) -> str:
        pid = self._pid
        limited = "v stays between income - the largest affordable buy-back, and the buy-back limit; z stops there\n"
        return (
            f"e = price - target\nz = {pid.leak:.6g} * previous z + e\n"
            f"v = {pid.proportional:.6g} * e + {pid.integral:.6g} * z + {pid.derivative:.6g} * (e - previous e)\n"
            f"{limited * self.anti_windup}buy-back = income - v\n"
            "payout = income / price + v / opening target\npremium = 0"
        )


class Lqr(Controller):
    """The regulator about the opening steady state, with the forecast's change of supply fed forward.

    The token reserve is left out of the state: with it, the system cannot be stabilised.
    """

    shapes: ClassVar[dict[str, tuple[int, ...]]] = {"gain": (3, 3)}

    dollar_weight: Positive = 0.01
    """The cost of the dollar reserve's squared distance from its start."""
    gain: Numbers | None = None
    """The feedback matrix. Fitting fills it in."""

    def _fit(self, world: Treasury, steps: int, seed: int) -> "Lqr":
        with jax.enable_x64(True):
            terms = world.terms(0)._replace(next_turnover=world.demand.at(0), unlocked=jnp.zeros(()))
            supply = cambridge_supply(terms.next_turnover, world.holding_time, terms.target)

        def dynamics(state: Array, control: Array) -> Array:
            supply, dollars, price = state
            books = world.move(Books(supply, dollars, jnp.zeros(()), price), control, terms)
            return jnp.stack([books.supply, books.dollars, books.price])

        income, target, weights = float(terms.income), float(terms.target), world.costs
        transition, influence = linearise(
            dynamics, [float(supply), world.dollars, target], [income, income / target, 0]
        )
        # Solved in the treasury's own units, since raw entries can span twenty orders of magnitude.
        units = world.units
        states, controls = np.array([units.tokens, units.dollars, units.price]), np.array(units.of_controls)
        found = lqr(
            transition * states / states[:, None],
            influence * controls / states[:, None],
            np.diag([0, self.dollar_weight, weights.price] * (states / units.dollars) ** 2),
            np.diag([weights.buy_back, weights.payout, weights.premium] * (controls / units.dollars) ** 2),
        )
        return self.replace(gain=found.gain * controls[:, None] / states)

    def act(self, key: Key, state: object, observation: View) -> tuple[Array, tuple[()]]:
        seen = observation
        excess = seen.supply * (1 - seen.price / seen.target)
        growth = (seen.shortfalls[0] + excess) / 2
        steady = jnp.stack([seen.income - growth * seen.target, seen.income / seen.target + growth, 0])
        deviation = jnp.stack([excess, seen.dollars - seen.opening_dollars, seen.price - seen.target])
        return steady - (jnp.asarray(self.gain) * deviation).sum(1), ()

    def formula(self) -> str:
        assert self.gain is not None
        steady = ("buy-back = income - g * target", "payout = income / target + g", "premium = 0")
        rows = (f"{start} {signals.as_sum(-row, 'xue')}" for start, row in zip(steady, self.gain, strict=True))
        terms = "x = supply * (1 - price / target)\nu = dollars - opening dollars\ne = price - target"
        return "\n".join([terms, "g = (shortfall(1) + x) / 2", signals.SHORTFALL, *rows])


class LinearRule(Controller):
    """A weighted sum of the signals, found by evolution strategies: a learnt policy that can be read."""

    shapes: ClassVar[dict[str, tuple[int, ...]]] = {"weights": (1 + len(signals.NAMES),)}

    paths: Paths = 256
    """To tune the weights on."""
    rounds: Annotated[int, Field(ge=1, le=100_000)] = 80
    """Generations of the search."""
    weights: Numbers | None = None
    """A constant, and then one for each signal. Fitting fills them in."""

    def _fit(self, world: Treasury, steps: int, seed: int) -> "LinearRule":
        def build(weights: Array) -> LinearRule:
            return self.model_copy(update={"weights": weights})

        best = tuned(build, np.zeros(self.shapes["weights"]), world, steps, self.paths, seed, self.rounds)
        return self.replace(weights=best.round(5))

    def act(self, key: Key, state: object, observation: View) -> tuple[Array, tuple[()]]:
        weights = jnp.asarray(self.weights)
        return signals.control(observation, weights[0] + (weights[1:] * signals.read(observation)).sum()), ()

    def formula(self) -> str:
        assert self.weights is not None
        return signals.explained(f"a = {self.weights[0]:.6g} {signals.as_sum(self.weights[1:], signals.NAMES)}")
