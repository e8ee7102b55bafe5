"""The discrete-time linear-quadratic regulator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_discrete_are

from tatonne.core.errors import InputError

_MARGIN = 1e-7


class Regulator(NamedTuple):
    gain: np.ndarray
    """The control is -gain @ state."""
    cost_to_go: np.ndarray
    poles: np.ndarray
    """Of the closed loop, largest first."""


def linearise(dynamics: Callable[[Any, Any], Any], state: ArrayLike, control: ArrayLike) -> tuple[Any, Any]:
    """The derivatives of `dynamics(state, control)` by each of its arguments."""
    with jax.enable_x64(True):
        slopes = jax.jit(jax.jacfwd(dynamics, (0, 1)))(np.asarray(state, float), np.asarray(control, float))
    return np.asarray(slopes[0]), np.asarray(slopes[1])


def lqr(transition: ArrayLike, influence: ArrayLike, state_cost: ArrayLike, control_cost: ArrayLike) -> Regulator:
    """Minimise Σ x'Qx + u'Ru subject to x' = Ax + Bu, given A, B, Q and R in that order."""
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
