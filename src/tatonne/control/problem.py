"""A constrained optimal-control problem."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

AnyArray = Array | np.ndarray
"""An array of JAX's or of NumPy's."""
_OPEN = 1e30
"""Stands in for the distance to an infinite bound, whose square would not be a number."""
_ARRAYS = ("control_low", "control_high", "control_scale", "state_low", "state_high", "state_scale")


def _no_cost(state: Array, row: Array) -> float:
    return 0.0


@dataclass(frozen=True, eq=False)
class Problem:
    """An optimal-control problem: dynamics, costs, and limits on the controls and states.

    Write the functions in `jax.numpy`. Their last argument is that step's row of the forecast.

    Example:
        >>> from tatonne import control
        >>> tank = control.Problem(lambda x, u, row: x + u, lambda x, u, row: (x @ x + u @ u), 1, control_high=2.0)
        >>> tank.controls
        1
    """

    dynamics: Callable[[Array, Array, Array], Array]
    """(state, control, row) to the next state."""
    stage_cost: Callable[[Array, Array, Array], Array]
    """(state, control, row) to a number."""
    controls: int
    """How many numbers a control has."""
    final_cost: Callable[[Array, Array], Array | float] = field(default_factory=lambda: _no_cost)
    """(state, row) to a number, charged on the last state."""
    control_low: AnyArray | float = -np.inf
    """The least of each control, or of all."""
    control_high: AnyArray | float = np.inf
    """The most of each control, or of all."""
    state_low: AnyArray | float | None = None
    """The least of each state. State bounds hold from step 1 to the end."""
    state_high: AnyArray | float | None = None
    """The most of each state."""
    constraints: Callable[[Array, Array, Array], Array] | None = None
    """(state, control, row) to a vector that must be at most 0."""
    state_scale: AnyArray | float = 1.0
    """Typical sizes, for a problem whose numbers are far from 1. Limits are met to 1e-8 of them."""
    control_scale: AnyArray | float = 1.0
    """The controls' typical sizes."""
    cost_scale: float = 1.0
    """The typical cost of a step."""

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            if isinstance(given := getattr(self, name), list | tuple):
                object.__setattr__(self, name, np.array(given, float))

    def excess(self, state: Array, control: Array, row: Array) -> Array:
        """By how much one step breaks each state bound and constraint.

        Args:
            state: The state before the step.
            control: The control applied.
            row: That step's row of the forecast.

        Returns:
            A vector with an entry for each limit, which is negative where the limit holds.
        """
        following = self.dynamics(state, control, row)
        parts = [jnp.full(1, -1.0)]  # so that there is always one
        if self.state_low is not None:
            parts.append((self.state_low - following) / self.state_scale)
        if self.state_high is not None:
            parts.append((following - self.state_high) / self.state_scale)
        if self.constraints is not None:
            parts.append(jnp.atleast_1d(self.constraints(state, control, row)))
        return jnp.maximum(jnp.concatenate(parts), -_OPEN)

    def clip(self, control: Array) -> Array:
        """Cut a control to its bounds.

        Args:
            control: One control, or any array of them along the last axis.

        Returns:
            The nearest control within the bounds.
        """
        return jnp.clip(control, self.control_low, self.control_high)
