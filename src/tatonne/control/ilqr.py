"""Augmented-Lagrangian iLQR with exact second derivatives, over scenarios that share their first control.

Control bounds hold in every iterate, so the dynamics are never asked about a control that makes no sense.
Arrays are shaped (step, scenario, ...). All of it can be traced and batched, and it needs float64. Matrix
algebra is spelt out as sums, so that a whole solve compiles to one kernel.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tatonne.control.problem import Problem

TOLERANCE = 1e-8
"""How far a solution may break a limit."""
_MOST_ITERATIONS = 3000
_FIRST_PENALTY, _LAST_PENALTY = 30.0, 1e14
_BACKTRACK, _SHORTEST_STEP = 0.4, 1e-4


class Guess(NamedTuple):
    controls: Any
    multipliers: Any

    def shifted(self) -> "Guess":
        """The warm start for one step later."""
        return jax.tree.map(lambda rows: jnp.concatenate([rows[1:], rows[-1:]]), self)


class Solution(NamedTuple):
    guess: Guess
    states: Any
    """After each step."""
    cost: Any
    violation: Any
    solved: Any
    iterations: Any


class _Path(NamedTuple):
    origins: Any
    """The state before each step."""
    controls: Any
    last: Any
    cost: Any
    excess: Any


class _Search(NamedTuple):
    path: _Path
    multipliers: Any
    penalty: Any
    damping: Any
    iterations: Any
    solved: Any


class _Trial(NamedTuple):
    """One try of the line search."""

    length: Any
    path: _Path
    is_better: Any


def cold_guess(problem: Problem, state: Any, forecast: Any, control: Any = 0.0) -> Guess:
    """The same control at every step. The forecast has one more row than the plan has steps."""
    shape = (len(forecast) - 1, forecast.shape[1])
    controls = problem.clip(jnp.zeros((*shape, problem.controls)) + control)
    limits = jax.eval_shape(problem.excess, state, controls[0, 0], forecast[0, 0])
    return Guess(controls, jnp.zeros((*shape, *limits.shape)))


def solve(problem: Problem, state: Any, forecast: Any, weights: Any, guess: Guess) -> Solution:
    """Minimise the weighted cost of the scenarios. Check `solved` before using the answer.

    After a large surprise the last plan can be a worse start than none, so a failure is tried again from rest.
    """
    rest = cold_guess(problem, state, forecast)

    def attempt(carry: tuple[Any, Solution]) -> tuple[Any, Solution]:
        tries, _ = carry
        first = jax.tree.map(lambda warm, cold: jnp.where(tries == 0, warm, cold), guess, rest)
        return tries + 1, _descend(problem, state, forecast, weights, first)

    def is_open(carry: tuple[Any, Solution]) -> Any:
        tries, found = carry
        return (tries < 2) & ~found.solved

    states = jnp.zeros((*rest.controls.shape[:2], len(state)))
    nothing = Solution(rest, states, jnp.zeros(()), jnp.zeros(()), jnp.array(False), jnp.int32(0))
    return jax.lax.while_loop(is_open, attempt, (jnp.int32(0), nothing))[1]


def _descend(problem: Problem, state: Any, forecast: Any, weights: Any, guess: Guess) -> Solution:
    def roll(control_at: Callable[[Any, Any], Any], inputs: Any) -> _Path:
        def step(carry: Any, inputs: Any) -> tuple[Any, Any]:
            states, cost = carry
            own, rows = inputs
            controls = problem.clip(control_at(states, own))
            cost += jax.vmap(problem.stage_cost)(states, controls, rows)
            following = jax.vmap(problem.dynamics)(states, controls, rows)
            return (following, cost), (states, controls, jax.vmap(problem.excess)(states, controls, rows))

        first = jnp.broadcast_to(state, (len(weights), len(state))), jnp.zeros(len(weights))
        (last, cost), (origins, controls, excess) = jax.lax.scan(step, first, (inputs, forecast[:-1]))
        cost += jax.vmap(problem.final_cost)(last, forecast[-1])
        return _Path(origins, controls, last, (weights * cost).sum(), excess)

    def iterate(search: _Search) -> _Search:
        old, multipliers, penalty = search.path, search.multipliers, search.penalty
        offsets, gains, slope, is_convex = _backward(problem, search, forecast, weights)

        def merit(path: _Path) -> Any:
            penalties = weights[:, None] * _penalties(path.excess, multipliers, penalty)
            return path.cost / problem.cost_scale + penalties.sum()

        before = merit(old)
        size = jnp.abs(before) + 1e-6

        def attempt(last: _Trial) -> _Trial:
            length = last.length * _BACKTRACK
            path = roll(_with_feedback, (old.controls + length * offsets, gains, old.origins))
            return _Trial(length, path, merit(path) <= before + 1e-4 * length * slope + 1e-13 * size)

        def is_open(last: _Trial) -> Any:
            return is_convex & ~last.is_better & (last.length > _SHORTEST_STEP)

        untried = _Trial(jnp.array(1 / _BACKTRACK), old, jnp.array(False))
        length, path, is_better = jax.lax.while_loop(is_open, attempt, untried)
        path = jax.tree.map(lambda new, kept: jnp.where(is_better, new, kept), path, old)
        gain = jnp.abs(slope) * (1 + search.damping) / size
        # Multipliers move once the inner problem is solved about as well as the limits are met.
        slack = jnp.abs(jnp.maximum(path.excess, -multipliers / penalty)).max()
        is_settled = is_convex & (gain < jnp.clip(1e-3 * slack, 1e-9, 1e-4))
        return _Search(
            path,
            jnp.where(is_settled, jnp.maximum(multipliers + penalty * path.excess, 0), multipliers),
            jnp.where(is_settled, 10 * penalty, penalty),
            jnp.where(is_better & (length > 0.02), search.damping / 5, jnp.maximum(10 * search.damping, 1e-2)),
            search.iterations + 1,
            is_settled & (slack < TOLERANCE),
        )

    def is_running(search: _Search) -> Any:
        has_hope = (search.penalty < _LAST_PENALTY) & (search.damping < 1e20)
        return ~search.solved & has_hope & (search.iterations < _MOST_ITERATIONS)

    shared = (weights[:, None] * guess.controls[0]).sum(0)
    path = roll(lambda states, own: own, jnp.where(_is_first(guess.controls)[:, None, None], shared, guess.controls))
    first = _Search(path, guess.multipliers, jnp.array(_FIRST_PENALTY), jnp.zeros(()), jnp.int32(0), jnp.array(False))
    found = jax.lax.while_loop(is_running, iterate, first)
    path = found.path
    states = jnp.concatenate([path.origins[1:], path.last[None]])
    guess = Guess(path.controls, found.multipliers)
    return Solution(guess, states, path.cost, jnp.maximum(path.excess.max(), 0), found.solved, found.iterations)


def _with_feedback(states: Any, law: tuple[Any, Any, Any]) -> Any:
    controls, gains, origins = law
    return controls + (gains * (states - origins)[:, None]).sum(-1)


def _is_first(rows: Any) -> Any:
    return jnp.arange(len(rows)) == 0


def _penalties(excess: Any, multipliers: Any, penalty: Any) -> Any:
    is_active = multipliers + penalty * excess > 0
    return jnp.where(is_active, excess * (multipliers + penalty * excess / 2), -(multipliers**2) / (2 * penalty))


def _backward(problem: Problem, search: _Search, forecast: Any, weights: Any) -> tuple[Any, Any, Any, Any]:
    """The Newton step as offsets and feedback gains, the merit's slope along it, and whether it is a descent."""
    path = search.path
    size = path.last.shape[-1]
    damping = jnp.full(problem.controls, search.damping) / problem.control_scale**2

    def expand(point: Any, row: Any, multipliers: Any, slope: Any, curve: Any) -> Any:
        """The Hessian of the cost-to-go by (state, control), with its gradient as a last column."""

        def hamiltonian(point: Any) -> tuple[Any, Any]:
            arguments = point[:size], point[size:], row
            following, cost = problem.dynamics(*arguments), problem.stage_cost(*arguments) / problem.cost_scale
            penalties = _penalties(problem.excess(*arguments), multipliers, search.penalty)
            return cost + penalties.sum() + (slope * following).sum(), following

        def first_order(point: Any) -> Any:
            gradient, following = jax.grad(hamiltonian, has_aux=True)(point)
            return (gradient, following), gradient

        (hessian, jacobian), gradient = jax.jacfwd(first_order, has_aux=True)(point)
        return jnp.concatenate([hessian + _product(jacobian.T, _product(curve, jacobian)), gradient[:, None]], 1)

    def minimise(model: Any, control: Any) -> tuple[Any, ...]:
        """The control's change, linear in the state's, and the cost-to-go that follows from it."""
        model += jnp.eye(len(model), len(model) + 1) * jnp.append(jnp.zeros(size), damping)[:, None]
        law, is_convex = _boxed(model[size:], size, problem.control_low - control, problem.control_high - control)
        moved = _outside(model, size) + _product(model[:, size:-1], law)
        value = moved[:size] + _product(law[:, :-1].T, moved[size:])
        curve = (value[:, :-1] + value[:, :-1].T) / 2
        descent = (model[size:, -1] * law[:, -1]).sum()
        return value[:, -1], curve, law[:, -1], law[:, :-1], descent, is_convex

    def step(carry: Any, inputs: Any) -> tuple[Any, Any]:
        slope, curve = carry
        points, rows, multipliers, is_first = inputs
        model = jax.vmap(expand)(points, rows, multipliers, slope, curve)
        model = jnp.where(is_first, (weights[:, None, None] * model).sum(0), model)
        slope, curve, offsets, gains, descents, is_convex = jax.vmap(minimise)(model, points[:, size:])
        return (slope, curve), (offsets, gains, (weights * descents).sum(), is_convex.all())

    def final(state: Any, row: Any) -> Any:
        return jnp.asarray(problem.final_cost(state, row) / problem.cost_scale, float)

    last = tuple(jax.vmap(order(final))(path.last, forecast[-1]) for order in (jax.grad, jax.hessian))
    points = jnp.concatenate([path.origins, path.controls], -1)
    inputs = points, forecast[:-1], search.multipliers, _is_first(points)
    offsets, gains, descents, is_convex = jax.lax.scan(step, last, inputs, reverse=True)[1]
    return offsets, gains, descents.sum(), is_convex.all()


def _product(left: Any, right: Any) -> Any:
    return (left[:, :, None] * right[None]).sum(1)


def _outside(rows: Any, size: int) -> Any:
    """The columns of the state and of the gradient, without the control's."""
    return jnp.concatenate([rows[:, :size], rows[:, -1:]], 1)


def _boxed(rows: Any, size: int, low: Any, high: Any) -> tuple[Any, Any]:
    """Minimise the control's quadratic model within bounds, by primal-dual active sets. A held control has no gain."""
    gradient, unit = rows[:, -1], jnp.eye(len(rows), rows.shape[1] - 1, k=size)

    def refine(search: Any) -> Any:
        count, _, (at_low, at_high), _, _ = search
        is_free, held = ~(at_low | at_high), jnp.where(at_low, low, high)
        system = jnp.where(is_free[:, None], rows, jnp.concatenate([unit, -held[:, None]], 1))
        solved, is_convex = _eliminate(system, size)
        law = -_outside(solved, size)
        offset = law[:, -1]
        push = gradient + (rows[:, size:-1] * offset).sum(1)
        sides = (
            jnp.where(is_free, offset < low, at_low & (push > 0)),
            jnp.where(is_free, offset > high, at_high & (push < 0)),
        )
        return count + 1, ((sides[0] != at_low) | (sides[1] != at_high)).any(), sides, law, is_convex

    sides = (low >= 0) & (gradient > 0), (high <= 0) & (gradient < 0)
    first = jnp.int32(0), jnp.array(True), sides, _outside(rows, size), jnp.array(False)
    _, is_cycling, _, law, is_convex = jax.lax.while_loop(lambda s: s[1] & (s[0] < 2 * len(rows) + 2), refine, first)
    return law, is_convex & ~is_cycling


def _eliminate(rows: Any, first: int) -> tuple[Any, Any]:
    """Gauss-Jordan on the square block from column `first`. Its pivots are positive only if it is definite."""
    is_definite = jnp.array(True)
    for index in range(len(rows)):
        column = rows[:, first + index]
        is_definite &= column[index] > 0
        unit = rows[index] / column[index]
        rows = jnp.where((jnp.arange(len(rows)) == index)[:, None], unit, rows - column[:, None] * unit)
    return rows, is_definite
