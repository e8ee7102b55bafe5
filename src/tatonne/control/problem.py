"""A constrained optimal-control problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

AnyArray = Array | np.ndarray
"""An array of JAX's or of NumPy's."""
_OPEN = 1e30
"""Stands in for the distance to an infinite bound, whose square would not be a number."""
_ARRAYS = ("control_low", "control_high", "control_scale", "state_low", "state_high", "state_scale")


@dataclass(frozen=True, eq=False)
class Problem:
    """Functions are written in `jax.numpy`. Their last argument is that step's row of the forecast."""

    dynamics: Callable[[Any, Any, Any], Any]
    """(state, control, row) to the next state."""
    stage_cost: Callable[[Any, Any, Any], Any]
    """(state, control, row) to a number."""
    controls: int
    final_cost: Callable[[Any, Any], Any] = lambda state, row: 0.0
    control_low: Any = -np.inf
    control_high: Any = np.inf
    state_low: Any = None
    """State bounds hold from step 1 to the end."""
    state_high: Any = None
    constraints: Callable[[Any, Any, Any], Any] | None = None
    """(state, control, row) to a vector that must be at most 0."""
    state_scale: Any = 1.0
    """Typical sizes, for a problem whose numbers are far from 1. Limits are met to 1e-8 of them."""
    control_scale: Any = 1.0
    cost_scale: Any = 1.0

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            if isinstance(given := getattr(self, name), list | tuple):
                object.__setattr__(self, name, np.array(given, float))

    def excess(self, state: Any, control: Any, row: Any) -> Any:
        """By how much each state bound and constraint is broken; negative where it holds."""
        following = self.dynamics(state, control, row)
        parts = [jnp.full(1, -1.0)]  # so that there is always one
        if self.state_low is not None:
            parts.append((self.state_low - following) / self.state_scale)
        if self.state_high is not None:
            parts.append((following - self.state_high) / self.state_scale)
        if self.constraints is not None:
            parts.append(jnp.atleast_1d(self.constraints(state, control, row)))
        return jnp.maximum(jnp.concatenate(parts), -_OPEN)

    def clip(self, control: Any) -> Any:
        return jnp.clip(control, self.control_low, self.control_high)
