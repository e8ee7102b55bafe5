"""The treasury's best plan as a Stackelberg leader, when price-taking holders choose how much to sell.

Holders weigh price + premium now against discount × next price. Their KKT conditions are

    reluctance = discount × next price - (price + premium) ≥ 0,   buy-back ≥ 0,   reluctance × buy-back = 0.

Saying at each step which of the two is zero leaves a smooth problem for iLQR. The leader searches over those patterns.
"""

from dataclasses import replace
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.control import ilqr
from tatonne.control.mpc import Trajectory, require_solved
from tatonne.control.problem import Problem
from tatonne.core.compiling import call_compiled, compiled_once
from tatonne.core.cores import end_if_stopped
from tatonne.core.errors import InputError
from tatonne.treasury.planning import outlook, problem
from tatonne.treasury.world import Books, Treasury

Pattern = tuple[int, ...]
"""What holders do at each step. A forecast's row ends in it."""
_HOLD, _SELL, _OBLIGE, _OVER = range(4)
"""Obliging holders sell whatever is asked for, at the market price. Once the plan is over, nothing happens."""
MOST_STEPS = 120
"""Every plan is padded to this length. That costs milliseconds, where compiling for each length would cost seconds."""
PRICE = Books._fields.index("price")
_EXHAUSTIVE_STEPS = 8
"""Up to here every pattern is tried."""
_LEAST_GAIN = 1e-7
"""A pattern must cut the cost by this share, or the search would follow the solver's rounding."""


def _posed(treasury: Treasury, discount: Array) -> Problem:
    free, units = problem(treasury), treasury.units

    def dynamics(state: Array, control: Array, row: Array) -> Array:
        return jnp.where(row[-1] == _OVER, state, free.dynamics(state, control, row))

    def stage_cost(state: Array, control: Array, row: Array) -> Array:
        idling = free.cost_scale * ((control / free.control_scale) ** 2).sum()  # keeps the controls at 0
        return jnp.where(row[-1] == _OVER, idling, free.stage_cost(state, control, row))

    def limits(state: Array, control: Array, row: Array) -> Array:
        """The treasury's own, and then the holders' conditions. A limit that does not apply is -1, and so is met."""
        (buy_back, _, premium), holders = control, row[-1]
        price, next_price = state[PRICE], free.dynamics(state, control, row)[PRICE]
        reluctance = (discount * next_price - price - premium) * 100 / units.price  # in percent
        kept_at_zero = jnp.where(holders == _SELL, reluctance, buy_back / units.dollars)
        conditions = jnp.where(holders == _OBLIGE, -1.0, jnp.stack([-reluctance, kept_at_zero]))
        return jnp.where(holders == _OVER, -1.0, jnp.append(free.excess(state, control, row), conditions))

    return replace(free, dynamics=dynamics, stage_cost=stage_cost, constraints=limits, state_low=None)


def _setting(treasury: Treasury, steps: Array) -> tuple[Array, Array, ilqr.Guess]:
    """The opening books, the forecast and a cold start. The forecast stands still once the plan is over."""
    books, rows = jnp.stack(treasury.opening()), outlook(treasury, jnp.minimum(jnp.arange(MOST_STEPS + 1), steps))
    return books, rows, ilqr.cold_guess(_posed(treasury, jnp.ones(())), books, rows)


def _solve(
    treasury: Treasury, discount: Array, books: Array, rows: Array, pattern: Array, guess: ilqr.Guess, ceiling: Array
) -> ilqr.Solution:
    rows = jnp.concatenate([rows, pattern[:, None, None]], -1)
    return ilqr.solve(_posed(treasury, discount), books, rows, jnp.ones(1), guess, ceiling)


class _Planner:
    """Solves the leader's problem for any pattern, with one compiled program."""

    def __init__(self, treasury: Treasury, discount: float, steps: int) -> None:
        self.books, rows, self._cold = call_compiled(_setting, treasury, np.int32(steps))
        self._fixed = jax.device_put((treasury, np.float64(discount), self.books, rows))
        self._program = compiled_once(_solve, *self._fixed, np.zeros(MOST_STEPS + 1), self._cold, np.float64(0))

    def solve(self, pattern: Pattern, rival: ilqr.Solution | None = None) -> ilqr.Solution:
        """With a solved `rival`, start from its plan and multipliers, and give up once it cannot be beaten."""
        end_if_stopped()
        guess = rival.guess if rival is not None and rival.solved else self._cold
        ceiling = np.float64(np.inf if rival is None else _cost(rival))
        padded = np.append(pattern, np.full(MOST_STEPS + 1 - len(pattern), float(_OVER)))
        return jax.device_get(self._program(*self._fixed, padded, guess, ceiling))

    def best_of_all(self, steps: int) -> ilqr.Solution:
        first, *others = product((_SELL, _HOLD), repeat=steps)
        best = self.solve(first)
        for pattern in others:
            best = min(best, self.solve(pattern, best), key=_cost)
        return best

    def descend(self, pattern: Pattern) -> ilqr.Solution:
        """Flip one step at a time, from the last back to the first and round again, until no flip helps.

        A late flip disturbs the plan least, so its warm start is the best. Holders tend to do the same for many
        steps running, so after a flip that helps, twice as many steps are tried at once.
        """
        best, end, width, failures = self.solve(pattern), len(pattern), 1, 0
        while failures < len(pattern):
            start, other = max(end - width, 0), _SELL if pattern[end - 1] == _HOLD else _HOLD
            flipped = (*pattern[:start], *[other] * (end - start), *pattern[end:])
            found = self.solve(flipped, best)
            if _cost(found) < _cost(best) * (1 - _LEAST_GAIN):
                pattern, best, end, width, failures = flipped, found, start, 2 * width, 0
            elif width > 1:
                width = 1
            else:
                end, failures = start, failures + 1
            end = end or len(pattern)
        return best


def _cost(found: ilqr.Solution) -> float:
    return float(found.cost) if found.solved else np.inf


def _trajectory(found: ilqr.Solution, steps: int) -> Trajectory:
    return Trajectory(
        np.asarray(found.guess.controls[:steps, 0]), np.asarray(found.states[:steps, 0]), float(found.cost)
    )


def leaders_plans(treasury: Treasury, discount: float, steps: int) -> tuple[Trajectory, Trajectory]:
    """The leader's best plan, and the plan that it would make if holders had no say."""
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"steps = {steps}: the game looks from 1 to {MOST_STEPS} steps ahead.")
    with jax.enable_x64(True):
        planner = _Planner(treasury, discount, steps)
        naive = planner.solve((_OBLIGE,) * steps)
        require_solved(naive.solved, naive.violation)
        if steps <= _EXHAUSTIVE_STEPS:
            best = planner.best_of_all(steps)
        else:
            prices = np.append(np.asarray(planner.books)[PRICE], naive.states[:steps, 0, PRICE])
            on_rises = tuple(np.where(discount * prices[1:] >= prices[:-1], _SELL, _HOLD).tolist())
            best = min(map(planner.descend, dict.fromkeys([(_SELL,) * steps, on_rises])), key=_cost)
    if not best.solved:
        raise InputError(
            f"no feasible plan was found: holders with discount = {discount:g} keep their tokens only if the "
            f"price rises {1 / discount - 1:.2%} a step, and the treasury cannot buy enough for that. "
            "Raise the discount, the dollar reserve or the buy-back limit."
        )
    return _trajectory(best, steps), _trajectory(naive, steps)
