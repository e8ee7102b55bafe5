"""PID control with a leaky integral and anti-windup, and its tuning."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike
from scipy.optimize import differential_evolution

from tatonne.core.compiling import compile_kernel
from tatonne.core.errors import InputError, suggest
from tatonne.core.params import Params
from tatonne.core.spec import Fraction

_POPULATION, _MOST_GENERATIONS = 32, 80
_SETTLED = 1e-5
"""Tuning stops once the population's costs agree to this share."""


class Memory(NamedTuple):
    """What a PID controller keeps between steps: its leaky sum of errors, and the last error."""

    integral: Array
    error: Array


class PID(Params):
    """A proportional-integral-derivative controller, with a leaky integral and anti-windup.

    For an error e: z ← leak · z + e, and output = proportional · e + integral · z + derivative · (e - previous e).

    Example:
        >>> from tatonne import control
        >>> pid = control.PID(proportional=2, integral=0.5)
        >>> memory, output = pid.step(pid.start(), error=1.0)
        >>> float(output)
        2.5
    """

    proportional: float = 0.0
    """The gain on the error."""
    integral: float = 0.0
    """The gain on the leaky sum of errors."""
    derivative: float = 0.0
    """The gain on the error's last change."""
    leak: Fraction = 1.0
    """The share of the integral that is kept each step."""
    anti_windup: bool = True
    """Stop integrating while that would push the output further past a limit."""

    def start(self) -> Memory:
        """Begin a run.

        Returns:
            The memory before any error.
        """
        return Memory(jnp.zeros(()), jnp.zeros(()))

    def step(
        self, memory: Memory, error: Array | float, low: ArrayLike = -np.inf, high: ArrayLike = np.inf
    ) -> tuple[Memory, Array]:
        """Respond to one error.

        Args:
            memory: From `start`, or from the step before.
            error: The set point minus the measured value.
            low: The least that the actuator can do.
            high: The most that it can do.

        Returns:
            The new memory, and the output within those limits.
        """
        kept = self.leak * memory.integral
        total = kept + error
        output = self.proportional * error + self.integral * total + self.derivative * (error - memory.error)
        limited = jnp.clip(output, low, high)
        if self.anti_windup:
            total = jnp.where((output - limited) * self.integral * error > 0, kept, total)
        return Memory(total, jnp.asarray(error, total.dtype)), limited


def tune_pid(
    cost: Callable[[PID], Array], bounds: Mapping[str, tuple[float, float]], base: PID | None = None, seed: int = 0
) -> PID:
    """Find the gains of least cost, by differential evolution.

    Args:
        cost: From a `PID` to the cost of a run under it. JAX must be able to trace it.
        bounds: The lowest and highest value of each setting to tune: `proportional`, `integral`, `derivative` or
            `leak`.
        base: The controller whose other settings are kept.
        seed: Of the search.

    Returns:
        The best controller found.

    Raises:
        InputError: If no gains within the bounds give a finite cost.
    """
    pid, tunable = base or PID(), ("proportional", "integral", "derivative", "leak")
    for name in bounds:
        if name not in tunable:
            raise InputError(f"cannot tune {name!r}. {suggest(name, tunable)}")

    def loss(numbers: Array) -> Array:
        found = cost(pid.model_copy(update=dict(zip(bounds, numbers, strict=True))))
        return jnp.where(jnp.isfinite(found), found, jnp.inf)

    ranges = np.array(list(bounds.values()), float)
    # Squaring crowds the first population near the low ends, where loops are stable.
    draws = np.random.default_rng(seed).random((_POPULATION, len(bounds)))
    population = ranges[:, 0] + np.ptp(ranges, axis=1) * draws**2
    with jax.enable_x64(True):
        losses = compile_kernel(jax.vmap(loss, 1), population.T)
        options = {"init": population, "rng": seed, "tol": _SETTLED, "maxiter": _MOST_GENERATIONS, "polish": False}
        best = differential_evolution(
            lambda x: np.array(losses(x)), ranges, vectorized=True, updating="deferred", **options
        )
    if not np.isfinite(best.fun):
        raise InputError("no gains within the bounds give a finite cost. Widen the bounds, or check their signs.")
    return pid.replace(**dict(zip(bounds, best.x.tolist(), strict=True)))
