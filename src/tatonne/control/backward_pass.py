"""The backward pass of iLQR: a Newton step on the augmented Lagrangian, within the bounds on the controls.

A quadratic model is one matrix. It holds the Hessian by (state, control), with the gradient as a last column.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from tatonne.control.problem import AnyArray, Problem


class Path(NamedTuple):
    """A plan, played forwards."""

    origins: Array
    """The state before each step."""
    controls: Array
    last: Array
    """The state after the last step."""
    cost: Array
    excess: Array
    """By how much each limit is broken."""


class NewtonStep(NamedTuple):
    """A change of plan. Each control moves by its offset, plus its gain times the state's change."""

    offsets: Array
    gains: Array
    slope: Array
    """The merit's derivative along the step."""
    is_convex: Array
    """Whether the model has a minimum, so that the step is a descent."""


class _CostToGo(NamedTuple):
    gradient: Array
    hessian: Array


class _ActiveSet(NamedTuple):
    rounds: Array
    has_changed: Array
    at_low: Array
    at_high: Array
    law: Array
    is_convex: Array


def penalties(excess: Array, multipliers: Array, penalty: Array) -> Array:
    """What the augmented Lagrangian adds to the cost for each limit."""
    is_active = multipliers + penalty * excess > 0
    return jnp.where(is_active, excess * (multipliers + penalty * excess / 2), -(multipliers**2) / (2 * penalty))


def newton_step(
    problem: Problem, path: Path, forecast: Array, weights: Array, multipliers: Array, penalty: Array, damping: Array
) -> NewtonStep:
    """The step from `path`, found from the last control back to the first, which the scenarios share."""
    size = path.last.shape[-1]
    diagonal = jnp.append(jnp.zeros(size), jnp.full(problem.controls, damping) / problem.control_scale**2)

    def expand(point: Array, row: Array, multipliers: Array, later: _CostToGo) -> Array:
        """The quadratic model of the cost-to-go, about a state and a control."""

        def hamiltonian(point: Array) -> tuple[Array, Array]:
            arguments = point[:size], point[size:], row
            following, cost = problem.dynamics(*arguments), problem.stage_cost(*arguments) / problem.cost_scale
            charged = penalties(problem.excess(*arguments), multipliers, penalty)
            return cost + charged.sum() + (later.gradient * following).sum(), following

        def first_order(point: Array) -> tuple[tuple[Array, Array], Array]:
            gradient, following = jax.grad(hamiltonian, has_aux=True)(point)
            return (gradient, following), gradient

        (hessian, jacobian), gradient = jax.jacfwd(first_order, has_aux=True)(point)
        carried = _product(jacobian.T, _product(later.hessian, jacobian))
        return jnp.concatenate([hessian + carried, gradient[:, None]], 1)

    def minimise(model: Array, control: Array) -> tuple[_CostToGo, NewtonStep]:
        """The control's change, linear in the state's, and the cost-to-go that follows from it."""
        model += jnp.eye(len(model), len(model) + 1) * diagonal[:, None]
        law, is_convex = _boxed(model[size:], size, problem.control_low - control, problem.control_high - control)
        gains, offsets = law[:, :-1], law[:, -1]
        moved = _without_controls(model, size) + _product(model[:, size:-1], law)
        value = moved[:size] + _product(gains.T, moved[size:])
        cost_to_go = _CostToGo(value[:, -1], (value[:, :-1] + value[:, :-1].T) / 2)
        return cost_to_go, NewtonStep(offsets, gains, (model[size:, -1] * offsets).sum(), is_convex)

    def step(later: _CostToGo, inputs: tuple[Array, Array, Array, Array]) -> tuple[_CostToGo, NewtonStep]:
        points, rows, multipliers, is_first = inputs
        model = jax.vmap(expand)(points, rows, multipliers, later)
        model = jnp.where(is_first, (weights[:, None, None] * model).sum(0), model)
        cost_to_go, own = jax.vmap(minimise)(model, points[:, size:])
        return cost_to_go, own._replace(slope=(weights * own.slope).sum(), is_convex=own.is_convex.all())

    def final(state: Array, row: Array) -> Array:
        return jnp.asarray(problem.final_cost(state, row) / problem.cost_scale, float)

    ends = path.last, forecast[-1]
    last = _CostToGo(jax.vmap(jax.grad(final))(*ends), jax.vmap(jax.hessian(final))(*ends))
    points = jnp.concatenate([path.origins, path.controls], -1)
    inputs = points, forecast[:-1], multipliers, jnp.arange(len(points)) == 0
    _, steps = jax.lax.scan(step, last, inputs, reverse=True)
    return steps._replace(slope=steps.slope.sum(), is_convex=steps.is_convex.all())


def _product(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[None]).sum(1)


def _without_controls(rows: Array, size: int) -> Array:
    """The columns of the state and of the gradient."""
    return jnp.concatenate([rows[:, :size], rows[:, -1:]], 1)


def _boxed(rows: Array, size: int, low: AnyArray, high: AnyArray) -> tuple[Array, Array]:
    """Minimise the control's quadratic model within bounds, by primal-dual active sets. A held control has no gain."""
    gradient, unit = rows[:, -1], jnp.eye(len(rows), rows.shape[1] - 1, k=size)
    most_rounds = 2 * len(rows) + 2  # enough to hold and release each control; any more would be a cycle

    def refine(last: _ActiveSet) -> _ActiveSet:
        is_free, held = ~(last.at_low | last.at_high), jnp.where(last.at_low, low, high)
        system = jnp.where(is_free[:, None], rows, jnp.concatenate([unit, -held[:, None]], 1))
        solved, is_convex = _eliminate(system, size)
        law = -_without_controls(solved, size)
        offset = law[:, -1]
        push = gradient + (rows[:, size:-1] * offset).sum(1)
        at_low = jnp.where(is_free, offset < low, last.at_low & (push > 0))
        at_high = jnp.where(is_free, offset > high, last.at_high & (push < 0))
        has_changed = ((at_low != last.at_low) | (at_high != last.at_high)).any()
        return _ActiveSet(last.rounds + 1, has_changed, at_low, at_high, law, is_convex)

    first = _ActiveSet(
        rounds=jnp.int32(0),
        has_changed=jnp.array(True),
        at_low=(gradient > 0) & (low >= 0),
        at_high=(gradient < 0) & (high <= 0),
        law=_without_controls(rows, size),
        is_convex=jnp.array(False),
    )
    found = jax.lax.while_loop(lambda last: last.has_changed & (last.rounds < most_rounds), refine, first)
    return found.law, found.is_convex & ~found.has_changed


def _eliminate(rows: Array, first: int) -> tuple[Array, Array]:
    """Gauss-Jordan on the square block from column `first`. Its pivots are positive only if it is definite."""
    is_definite = jnp.array(True)
    for index in range(len(rows)):
        column = rows[:, first + index]
        is_definite &= column[index] > 0
        unit = rows[index] / column[index]
        rows = jnp.where((jnp.arange(len(rows)) == index)[:, None], unit, rows - column[:, None] * unit)
    return rows, is_definite
