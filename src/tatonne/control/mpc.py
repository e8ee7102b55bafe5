"""One plan, and model-predictive control: plan, apply the first control, and plan again."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from tatonne.control import ilqr
from tatonne.control.problem import AnyArray, Problem
from tatonne.core.compiling import call_compiled
from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError

_MOST_STEPS = 100_000


class Trajectory(NamedTuple):
    """A plan. With several scenarios, `controls` and `states` have a scenario axis after the step axis."""

    controls: np.ndarray
    """A row for each step."""
    states: np.ndarray
    """After each step."""
    cost: float
    """Of the whole plan."""


class ClosedLoop(NamedTuple):
    """A run under MPC. With several starts, each field has a leading axis for them."""

    controls: np.ndarray
    """The control applied at each step."""
    states: np.ndarray
    """The state after each step."""
    cost: np.ndarray
    """The stage costs and the final cost, added up."""


def plan(
    problem: Problem,
    state: ArrayLike,
    horizon: int,
    forecast: ArrayLike | None = None,
    *,
    scenarios: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    guess: ArrayLike = 0.0,
) -> Trajectory:
    """Find the best controls over a horizon, by constrained iLQR. The answer is a local optimum.

    Args:
        problem: The dynamics, costs and limits.
        state: Where the plan starts.
        horizon: How many steps to plan.
        forecast: A row for each step and one for the end. Without it every row is 0.
        scenarios: Several forecasts, in place of one. They share the first control.
        weights: Of the scenarios' costs; equal by default.
        guess: The control from which the search starts, at every step.

    Returns:
        The controls, the states that they lead to, and their cost.

    Raises:
        InputError: If no feasible plan is found, or the search does not converge.
    """
    found = MPC(problem, horizon, weights=weights, guess=guess)
    found.act(state, forecast, scenarios=scenarios)
    return found.planned


class MPC:
    """Model-predictive control: plan ahead, apply the first control, and start the next plan from this one.

    A forecast has a row for each step, from now to the end of the horizon. Scenarios are a stack of forecasts, which
    makes the control robust: they share the first control, and their costs are averaged.

    Args:
        problem: The dynamics, costs and limits.
        horizon: How many steps each plan looks ahead.
        weights: Of the scenarios' costs; equal by default.
        guess: The control from which the first search starts.
    """

    planned: Trajectory
    """The latest plan."""

    def __init__(
        self, problem: Problem, horizon: int, *, weights: ArrayLike | None = None, guess: ArrayLike = 0.0
    ) -> None:
        if not 1 <= horizon <= _MOST_STEPS:
            raise InputError(f"horizon = {horizon}: it must be from 1 to {_MOST_STEPS:,}.")
        self.problem, self.horizon, self._weights = problem, horizon, weights
        self._first_control = np.asarray(guess, float)
        self._guess: ilqr.Guess | None = None

    def act(
        self, state: ArrayLike, forecast: ArrayLike | None = None, *, scenarios: ArrayLike | None = None
    ) -> np.ndarray:
        """Plan from a state. The whole plan is kept as `planned`.

        Args:
            state: The state now.
            forecast: At least `horizon + 1` rows, from now on.
            scenarios: Several forecasts, in place of one.

        Returns:
            The control to apply now.

        Raises:
            InputError: If no feasible plan is found, or the search does not converge.
        """
        state = np.asarray(state, float)
        rows, weights = self._outlook(forecast, scenarios, self.horizon + 1)
        with jax.enable_x64(True):
            if self._guess is None or self._guess.controls.shape[1] != len(weights):
                self._guess = ilqr.cold_guess(self.problem, state, rows, self._first_control)
            found, following = _call(_solve, self.problem, state, rows, weights, self._guess)
        require_solved(found.solved, found.violation)
        self._guess = following
        lanes = 0 if scenarios is None else slice(None)
        self.planned = Trajectory(found.guess.controls[:, lanes], found.states[:, lanes], float(found.cost))
        return found.guess.controls[0, 0]

    def run(
        self, state: ArrayLike, steps: int, forecast: ArrayLike | None = None, *, scenarios: ArrayLike | None = None
    ) -> ClosedLoop:
        """Close the loop in compiled code. The plant follows the problem's own dynamics, under the first scenario.

        Args:
            state: One start, or a row for each of several.
            steps: How many controls to apply.
            forecast: At least `steps + horizon` rows.
            scenarios: Several forecasts, in place of one.

        Returns:
            The controls applied, the states reached and the total cost.
        """
        if steps < 1:
            raise InputError(f"steps = {steps}: it must be at least 1.")
        starts = np.atleast_2d(np.asarray(state, float))
        rows, weights = self._outlook(forecast, scenarios, steps + self.horizon)

        def one(start: np.ndarray, stop: object = None) -> ClosedLoop:
            with jax.enable_x64(True):
                arguments = start, rows, weights, self._first_control, np.arange(steps)
                loop, solved, violations = _call(_close_loop, self.problem, *arguments)
            require_solved(solved, violations)
            return ClosedLoop(*loop)

        first = one(starts[0])  # compiles, before the threads start
        if np.ndim(state) == 1:
            return first
        return ClosedLoop(*map(np.stack, zip(first, *on_threads(one, list(starts[1:])), strict=True)))

    def _outlook(
        self, forecast: ArrayLike | None, scenarios: ArrayLike | None, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if scenarios is None:
            scenarios = np.zeros((1, length)) if forecast is None else np.asarray(forecast, float)[None]
        rows = np.asarray(scenarios, float).swapaxes(0, 1)
        if len(rows) < length:
            raise InputError(f"the forecast has {len(rows)} rows, but {length} are needed. Extend it.")
        weights = np.ones(rows.shape[1]) if self._weights is None else np.asarray(self._weights, float)
        if weights.shape != rows.shape[1:2] or not (weights > 0).all():
            raise InputError(f"weights must be {rows.shape[1]} numbers above 0, one for each scenario.")
        return rows[:length], weights / weights.sum()


def require_solved(solved: AnyArray, violation: AnyArray) -> None:
    """Raise unless every solve, in order of steps, succeeded."""
    if np.all(solved):
        return
    step = int(np.argmin(solved))
    when = f" at step {step}" if np.ndim(solved) else ""
    broken = np.ravel(violation)[step]
    if broken > 100 * ilqr.TOLERANCE:
        raise InputError(f"no feasible plan was found{when}: a limit is still broken by {broken:.3g}. Relax a limit.")
    raise InputError(f"the plan did not converge{when}. Check that the cost is finite, smooth and bounded below.")


def _solve(
    problem: Problem, state: Array, rows: Array, weights: Array, guess: ilqr.Guess
) -> tuple[ilqr.Solution, ilqr.Guess]:
    found = ilqr.solve(problem, state, rows, weights, guess)
    return found, found.guess.shifted()


def _close_loop(
    problem: Problem, state: Array, rows: Array, weights: Array, control: Array, steps: Array
) -> tuple[tuple[Array, Array, Array], Array, Array]:
    length = len(rows) - len(steps) + 1

    def step(
        carry: tuple[Array, ilqr.Guess], now: Array
    ) -> tuple[tuple[Array, ilqr.Guess], tuple[Array, Array, Array, Array, Array]]:
        state, guess = carry
        outlook = jax.lax.dynamic_slice_in_dim(rows, now, length)
        found, guess = _solve(problem, state, outlook, weights, guess)
        applied, row = found.guess.controls[0, 0], outlook[0, 0]
        following, cost = problem.dynamics(state, applied, row), problem.stage_cost(state, applied, row)
        return (following, guess), (applied, following, cost, found.solved, found.violation)

    first = state, ilqr.cold_guess(problem, state, rows[:length], control)
    _, played = jax.lax.scan(step, first, steps)
    controls, states, costs, solved, violations = played
    cost = jnp.sum(costs) + problem.final_cost(states[-1], rows[len(steps), 0])
    return (controls, states, cost), solved, violations


def _call(function: Callable[..., object], problem: Problem, *arguments: object) -> Any:
    return jax.tree.map(np.asarray, call_compiled(function, *arguments, given=(problem,)))
