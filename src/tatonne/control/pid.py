"""PID control with a leaky integral and anti-windup, and its tuning."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import differential_evolution

from tatonne.core.compiling import compile_kernel
from tatonne.core.errors import InputError, suggest
from tatonne.core.params import Params
from tatonne.core.spec import Fraction


class Memory(NamedTuple):
    integral: Any
    error: Any


class PID(Params):
    """z ← leak · z + e; output = proportional · e + integral · z + derivative · (e - previous e)."""

    proportional: float = 0.0
    integral: float = 0.0
    derivative: float = 0.0
    leak: Fraction = 1.0
    """The share of the integral that is kept each step."""
    anti_windup: bool = True
    """Stop integrating while that would push the output further past a limit."""

    def start(self) -> Memory:
        return Memory(jnp.zeros(()), jnp.zeros(()))

    def step(self, memory: Memory, error: Any, low: Any = -np.inf, high: Any = np.inf) -> tuple[Memory, Any]:
        """The new memory, and the output within the actuator's limits."""
        kept = self.leak * memory.integral
        total = kept + error
        output = self.proportional * error + self.integral * total + self.derivative * (error - memory.error)
        limited = jnp.clip(output, low, high)
        if self.anti_windup:
            total = jnp.where((output - limited) * self.integral * error > 0, kept, total)
        return Memory(total, jnp.asarray(error, total.dtype)), limited


def tune_pid(
    cost: Callable[[PID], Any], bounds: Mapping[str, tuple[float, float]], base: PID | None = None, seed: int = 0
) -> PID:
    """The PID of least `cost`, by a global search over the settings in `bounds`. JAX must be able to trace `cost`."""
    pid, tunable = base or PID(), ("proportional", "integral", "derivative", "leak")
    for name in bounds:
        if name not in tunable:
            raise InputError(f"cannot tune {name!r}. {suggest(name, tunable)}")

    def loss(numbers: Any) -> Any:
        found = cost(pid.model_copy(update=dict(zip(bounds, numbers, strict=True))))
        return jnp.where(jnp.isfinite(found), found, jnp.inf)

    ranges = np.array(list(bounds.values()), float)
    # Squaring crowds the first population near the low ends, where loops are stable.
    population = ranges[:, 0] + np.ptp(ranges, axis=1) * np.random.default_rng(seed).random((32, len(bounds))) ** 2
    with jax.enable_x64(True):
        losses = compile_kernel(jax.vmap(loss, 1), population.T)
        options = {"init": population, "rng": seed, "tol": 1e-5, "maxiter": 80, "polish": False}
        best = differential_evolution(
            lambda x: np.array(losses(x)), ranges, vectorized=True, updating="deferred", **options
        )
    if not np.isfinite(best.fun):
        raise InputError("no gains within the bounds give a finite cost. Widen the bounds, or check their signs.")
    return pid.replace(**dict(zip(bounds, best.x.tolist(), strict=True)))
