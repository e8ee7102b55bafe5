"""The discrete-time linear-quadratic regulator."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike
from scipy.linalg import solve_discrete_are

from tatonne.core.errors import InputError

_MARGIN = 1e-7
"""A pole this near the unit circle counts as on it."""


class Regulator(NamedTuple):
    """The optimal linear feedback that `lqr` finds."""

    gain: np.ndarray
    """The control is -gain @ state."""
    cost_to_go: np.ndarray
    """The matrix P for which the least cost from a state x is x'Px."""
    poles: np.ndarray
    """Of the closed loop, largest first."""


def linearise(
    dynamics: Callable[[Array, Array], Array], state: ArrayLike, control: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Linearise dynamics about a point, by automatic differentiation.

    Args:
        dynamics: From (state, control) to the next state, written in `jax.numpy`.
        state: The state to linearise about.
        control: The control to linearise about.

    Returns:
        The matrices A and B of x' = Ax + Bu, which are the derivatives by the state and by the control.
    """
    with jax.enable_x64(True):
        slopes = jax.jit(jax.jacfwd(dynamics, (0, 1)))(np.asarray(state, float), np.asarray(control, float))
    return np.asarray(slopes[0]), np.asarray(slopes[1])


def lqr(transition: ArrayLike, influence: ArrayLike, state_cost: ArrayLike, control_cost: ArrayLike) -> Regulator:
    """Minimise Σ x'Qx + u'Ru subject to x' = Ax + Bu, by the discrete algebraic Riccati equation.

    Args:
        transition: A, shaped (states, states).
        influence: B, shaped (states, controls).
        state_cost: Q, which must be positive semi-definite.
        control_cost: R, which must be positive definite.

    Returns:
        The feedback gain, with the cost-to-go and the poles of the closed loop.

    Raises:
        InputError: If the system cannot be stabilised. The message names the states at fault.

    Example:
        >>> from tatonne import control
        >>> control.lqr(1, 1, state_cost=1, control_cost=1).gain.round(3).tolist()
        [[0.618]]
    """
    a, b, q, r = (np.atleast_2d(np.asarray(m, float)) for m in (transition, influence, state_cost, control_cost))
    if np.shape(influence) == (len(a),):  # one control, as a plain list
        b = b.T
    states, controls = len(a), b.shape[1]
    shapes = {"transition": (a, states, states), "state_cost": (q, states, states)}
    shapes |= {"influence": (b, states, controls), "control_cost": (r, controls, controls)}
    for name, (matrix, *shape) in shapes.items():
        if list(matrix.shape) != shape or not np.isfinite(matrix).all():
            raise InputError(f"{name} must hold finite numbers in {shape[0]} rows and {shape[1]} columns.")
    q, r = (q + q.T) / 2, (r + r.T) / 2
    if np.linalg.eigvalsh(q)[0] < -1e-12 * np.abs(q).max() or np.linalg.eigvalsh(r)[0] <= 0:
        raise InputError("state_cost must be positive semi-definite, and control_cost positive definite.")
    _require_stabilisable(a, b)
    unweighted = "no gain is both stable and optimal: a mode on the unit circle has no cost. Weight it in state_cost."
    try:
        cost_to_go = solve_discrete_are(a, b, q, r)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise InputError(unweighted) from error
    gain = np.linalg.solve(r + b.T @ cost_to_go @ b, b.T @ cost_to_go @ a)
    poles = np.array(sorted(np.linalg.eigvals(a - b @ gain), key=abs, reverse=True))
    if abs(poles[0]) > 1 - _MARGIN:
        raise InputError(unweighted)
    return Regulator(gain, cost_to_go, poles)


def _require_stabilisable(a: np.ndarray, b: np.ndarray) -> None:
    """Hautus's test. SciPy alone can return a finite answer for a system that fails it."""
    directions = b / np.maximum(np.linalg.norm(b, axis=0), 1e-300)
    for pole in np.linalg.eigvals(a):
        left, sizes, _ = np.linalg.svd(np.hstack([a - pole * np.eye(len(a)), directions]))
        if abs(pole) > 1 - _MARGIN and sizes[-1] < 1e-12 * max(sizes[0], 1):
            involved = np.flatnonzero(np.abs(left[:, -1]) > 1e-6).tolist()
            raise InputError(
                f"the system cannot be stabilised: no control moves the mode at {pole:.4g}, in states {involved}. "
                "If they add up to a constant, drop one of them."
            )
