"""Augmented-Lagrangian iLQR with exact second derivatives, over scenarios that share their first control.

Control bounds hold in every iterate, so the dynamics are never asked about a control that makes no sense.
Arrays are shaped (step, scenario, ...). All of it can be traced and batched, and it needs float64. Matrix
algebra is spelt out as sums, so that a whole solve compiles to one kernel.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from tatonne.control.backward_pass import Path, newton_step, penalties
from tatonne.control.problem import AnyArray, Problem

TOLERANCE = 1e-8
"""How far a solution may break a limit."""
_MOST_ITERATIONS = 3000
_FIRST_PENALTY, _PENALTY_GROWTH, _LAST_PENALTY = 30.0, 10, 1e14
"""The weight of a broken limit's square. It grows each time that the multipliers move."""
_BACKTRACK, _SHORTEST_STEP = 0.4, 1e-4
"""The line search shortens its step by this factor, down to this share of the Newton step."""
_ARMIJO = 1e-4
"""A step must gain this share of what the slope promises."""
_ROUNDING = 1e-13
"""A step may lose this share of the merit to rounding."""
_SMALLEST_MERIT = 1e-6
"""Gains are measured as a share of the merit, or of this if the merit is near 0."""
_GOOD_STEP = 0.02
"""After a longer step than this the damping falls. Otherwise it rises."""
_DAMPING_FALL, _DAMPING_RISE, _FIRST_DAMPING, _LAST_DAMPING = 5, 10, 1e-2, 1e20
_INNER_SHARE, _TIGHTEST_INNER, _LOOSEST_INNER = 1e-3, 1e-9, 1e-4
"""The inner problem is solved to this share of the limits' slack, within these bounds."""

_Inputs = TypeVar("_Inputs")


class Guess(NamedTuple):
    """Where a solve starts: a control, and a Lagrange multiplier for each limit, at every step."""

    controls: Array
    multipliers: Array

    def shifted(self) -> "Guess":
        """The warm start for one step later."""
        return jax.tree.map(lambda rows: jnp.concatenate([rows[1:], rows[-1:]]), self)


class Solution(NamedTuple):
    """Where a solve ended. It is an optimum only if `solved`."""

    guess: Guess
    states: Array
    """After each step."""
    cost: Array
    violation: Array
    solved: Array
    is_too_costly: Array
    """Whether the solve stopped early, because it could no longer get under its ceiling."""
    iterations: Array


class _Search(NamedTuple):
    path: Path
    multipliers: Array
    penalty: Array
    damping: Array
    iterations: Array
    solved: Array
    is_too_costly: Array


class _Trial(NamedTuple):
    """One try of the line search."""

    length: Array
    path: Path
    is_better: Array


def cold_guess(problem: Problem, state: AnyArray, forecast: AnyArray, control: ArrayLike = 0.0) -> Guess:
    """The same control at every step. The forecast has one more row than the plan has steps."""
    shape = (len(forecast) - 1, forecast.shape[1])
    controls = problem.clip(jnp.zeros((*shape, problem.controls)) + control)
    limits = jax.eval_shape(problem.excess, state, controls[0, 0], forecast[0, 0])
    return Guess(controls, jnp.zeros((*shape, *limits.shape)))


def solve(
    problem: Problem, state: Array, forecast: Array, weights: Array, guess: Guess, ceiling: ArrayLike = jnp.inf
) -> Solution:
    """Minimise the weighted cost of the scenarios. Check `solved` before using the answer.

    After a large surprise the last plan can be a worse start than none, so a failure is tried again from rest.
    A search among many problems can give its best cost so far as `ceiling`, and so drop a worse one early.
    """
    rest = cold_guess(problem, state, forecast)

    def attempt(carry: tuple[Array, Solution]) -> tuple[Array, Solution]:
        tries, _ = carry
        first = jax.tree.map(lambda warm, cold: jnp.where(tries == 0, warm, cold), guess, rest)
        return tries + 1, _descend(problem, state, forecast, weights, first, ceiling)

    def is_open(carry: tuple[Array, Solution]) -> Array:
        tries, found = carry
        return (tries < 2) & ~found.solved & ~found.is_too_costly

    states, zero, no = jnp.zeros((*rest.controls.shape[:2], len(state))), jnp.zeros(()), jnp.array(False)
    nothing = Solution(rest, states, cost=zero, violation=zero, solved=no, is_too_costly=no, iterations=jnp.int32(0))
    _, found = jax.lax.while_loop(is_open, attempt, (jnp.int32(0), nothing))
    return found


def _descend(
    problem: Problem, state: Array, forecast: Array, weights: Array, guess: Guess, ceiling: ArrayLike
) -> Solution:
    def forward_pass(control_at: Callable[[Array, _Inputs], Array], inputs: _Inputs) -> Path:
        def step(
            carry: tuple[Array, Array], given: tuple[_Inputs, Array]
        ) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
            (states, cost), (own, rows) = carry, given
            controls = problem.clip(control_at(states, own))
            cost += jax.vmap(problem.stage_cost)(states, controls, rows)
            following = jax.vmap(problem.dynamics)(states, controls, rows)
            return (following, cost), (states, controls, jax.vmap(problem.excess)(states, controls, rows))

        first = jnp.broadcast_to(state, (len(weights), len(state))), jnp.zeros(len(weights))
        (last, cost), (origins, controls, excess) = jax.lax.scan(step, first, (inputs, forecast[:-1]))
        cost += jax.vmap(problem.final_cost)(last, forecast[-1])
        return Path(origins, controls, last, (weights * cost).sum(), excess)

    def iterate(search: _Search) -> _Search:
        old, multipliers, penalty = search.path, search.multipliers, search.penalty
        newton = newton_step(problem, old, forecast, weights, multipliers, penalty, search.damping)

        def merit(path: Path) -> Array:
            charged = weights[:, None] * penalties(path.excess, multipliers, penalty)
            return path.cost / problem.cost_scale + charged.sum()

        before = merit(old)
        size = jnp.abs(before) + _SMALLEST_MERIT

        def attempt(last: _Trial) -> _Trial:
            length = last.length * _BACKTRACK
            path = forward_pass(_with_feedback, (old.controls + length * newton.offsets, newton.gains, old.origins))
            return _Trial(length, path, merit(path) <= before + _ARMIJO * length * newton.slope + _ROUNDING * size)

        def is_open(last: _Trial) -> Array:
            return newton.is_convex & ~last.is_better & (last.length > _SHORTEST_STEP)

        untried = _Trial(jnp.array(1 / _BACKTRACK), old, jnp.array(False))
        length, path, is_better = jax.lax.while_loop(is_open, attempt, untried)
        path = jax.tree.map(lambda new, kept: jnp.where(is_better, new, kept), path, old)
        gain = jnp.abs(newton.slope) * (1 + search.damping) / size
        # Multipliers move once the inner problem is solved about as well as the limits are met.
        slack = jnp.abs(jnp.maximum(path.excess, -multipliers / penalty)).max()
        is_settled = newton.is_convex & (gain < jnp.clip(_INNER_SHARE * slack, _TIGHTEST_INNER, _LOOSEST_INNER))
        # The least merit is a lower bound on the cost of any plan nearby that meets the limits.
        least_cost = (before - 2 * gain * size) * problem.cost_scale
        more_damping = jnp.maximum(_DAMPING_RISE * search.damping, _FIRST_DAMPING)
        return _Search(
            path=path,
            multipliers=jnp.where(is_settled, jnp.maximum(multipliers + penalty * path.excess, 0), multipliers),
            penalty=jnp.where(is_settled, _PENALTY_GROWTH * penalty, penalty),
            damping=jnp.where(is_better & (length > _GOOD_STEP), search.damping / _DAMPING_FALL, more_damping),
            iterations=search.iterations + 1,
            solved=is_settled & (slack < TOLERANCE),
            is_too_costly=is_settled & (least_cost > ceiling),
        )

    def is_running(search: _Search) -> Array:
        has_hope = (search.penalty < _LAST_PENALTY) & (search.damping < _LAST_DAMPING) & ~search.is_too_costly
        return ~search.solved & has_hope & (search.iterations < _MOST_ITERATIONS)

    shared = (weights[:, None] * guess.controls[0]).sum(0)
    is_first = jnp.arange(len(guess.controls)) == 0
    path = forward_pass(lambda states, own: own, jnp.where(is_first[:, None, None], shared, guess.controls))
    no = jnp.array(False)
    first = _Search(path, guess.multipliers, jnp.array(_FIRST_PENALTY), jnp.zeros(()), jnp.int32(0), no, no)
    found = jax.lax.while_loop(is_running, iterate, first)
    path = found.path
    return Solution(
        guess=Guess(path.controls, found.multipliers),
        states=jnp.concatenate([path.origins[1:], path.last[None]]),
        cost=path.cost,
        violation=jnp.maximum(path.excess.max(), 0),
        solved=found.solved,
        is_too_costly=found.is_too_costly,
        iterations=found.iterations,
    )


def _with_feedback(states: Array, law: tuple[Array, Array, Array]) -> Array:
    controls, gains, origins = law
    return controls + (gains * (states - origins)[:, None]).sum(-1)
