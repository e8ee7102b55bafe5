"""One plan, and model-predictive control: plan, apply the first control, and plan again."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from tatonne.control import ilqr
from tatonne.control.problem import Problem
from tatonne.core.compiling import call_compiled
from tatonne.core.cores import spread
from tatonne.core.errors import InputError

_MOST_STEPS = 100_000


class Trajectory(NamedTuple):
    """With several scenarios, `controls` and `states` have a scenario axis after the step axis."""

    controls: np.ndarray
    states: np.ndarray
    """After each step."""
    cost: float


class ClosedLoop(NamedTuple):
    """With several starts, each field has a leading axis for them."""

    controls: np.ndarray
    states: np.ndarray
    cost: Any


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
    """The best controls over `horizon` steps, by constrained iLQR. It is a local optimum, or an error."""
    found = MPC(problem, horizon, weights=weights, guess=guess)
    found.act(state, forecast, scenarios=scenarios)
    return found.planned


class MPC:
    """Looks `horizon` steps ahead, and starts each solve from the last.

    A `forecast` has a row for each step, from now to the end of the horizon. `scenarios` is a stack of forecasts,
    which makes the control robust: they share the first control, and their costs are averaged by `weights`.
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

    def act(self, state: ArrayLike, forecast: ArrayLike | None = None, *, scenarios: ArrayLike | None = None) -> Any:
        """The control to apply now."""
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
        """Close the loop from one start, or from each row of `state`. The plant follows the first scenario."""
        if steps < 1:
            raise InputError(f"steps = {steps}: it must be at least 1.")
        starts = np.atleast_2d(np.asarray(state, float))
        rows, weights = self._outlook(forecast, scenarios, steps + self.horizon)

        def one(start: np.ndarray, stop: Any = None) -> Any:
            with jax.enable_x64(True):
                arguments = start, rows, weights, self._first_control, np.arange(steps)
                loop, solved, violations = _call(_close_loop, self.problem, *arguments)
            require_solved(solved, violations)
            return loop

        first = one(starts[0])  # compiles, before the threads start
        if np.ndim(state) == 1:
            return first
        return ClosedLoop(*map(np.stack, zip(first, *spread(one, list(starts[1:])), strict=True)))

    def _outlook(self, forecast: Any, scenarios: Any, length: int) -> tuple[np.ndarray, np.ndarray]:
        if scenarios is None:
            scenarios = [np.zeros(length) if forecast is None else forecast]
        rows = np.asarray(scenarios, float).swapaxes(0, 1)
        if len(rows) < length:
            raise InputError(f"the forecast has {len(rows)} rows, but {length} are needed. Extend it.")
        weights = np.ones(rows.shape[1]) if self._weights is None else np.asarray(self._weights, float)
        if weights.shape != rows.shape[1:2] or not (weights > 0).all():
            raise InputError(f"weights must be {rows.shape[1]} numbers above 0, one for each scenario.")
        return rows[:length], weights / weights.sum()


def require_solved(solved: Any, violation: Any) -> None:
    """Raise unless every solve, in order of steps, succeeded."""
    if np.all(solved):
        return
    step = int(np.argmin(solved))
    when = f" at step {step}" if np.ndim(solved) else ""
    broken = np.ravel(violation)[step]
    if broken > 100 * ilqr.TOLERANCE:
        raise InputError(f"no feasible plan was found{when}: a limit is still broken by {broken:.3g}. Relax a limit.")
    raise InputError(f"the plan did not converge{when}. Check that the cost is finite, smooth and bounded below.")


def _solve(problem: Problem, *arguments: Any) -> tuple[ilqr.Solution, ilqr.Guess]:
    found = ilqr.solve(problem, *arguments)
    return found, found.guess.shifted()


def _close_loop(problem: Problem, state: Any, rows: Any, weights: Any, control: Any, steps: Any) -> Any:
    length = len(rows) - len(steps) + 1

    def step(carry: Any, now: Any) -> tuple[Any, Any]:
        state, guess = carry
        outlook = jax.lax.dynamic_slice_in_dim(rows, now, length)
        found, guess = _solve(problem, state, outlook, weights, guess)
        applied, row = found.guess.controls[0, 0], outlook[0, 0]
        following, cost = problem.dynamics(state, applied, row), problem.stage_cost(state, applied, row)
        return (following, guess), (applied, following, cost, found.solved, found.violation)

    first = state, ilqr.cold_guess(problem, state, rows[:length], control)
    controls, states, costs, solved, violations = jax.lax.scan(step, first, steps)[1]
    cost = jnp.sum(costs) + problem.final_cost(states[-1], rows[len(steps), 0])
    return ClosedLoop(controls, states, cost), solved, violations


def _call(function: Callable[..., Any], problem: Problem, *arguments: Any) -> Any:
    return jax.tree.map(np.asarray, call_compiled(function, *arguments, given=(problem,)))
