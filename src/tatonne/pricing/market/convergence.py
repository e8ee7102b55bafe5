"""When revenue first holds at 90% of the optimum: from the start, and again after a change."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from tatonne.pricing.arrays import Index, Scalar

_WINDOW, _TARGET = 20, 0.9
"""Revenue has converged when its mean over so many steps reaches this part of the optimum."""


class Convergence(NamedTuple):
    """Two timers: one from the first step, and one from the start of the recovery."""

    margins: Float[Array, " window"]
    """Revenue less 90% of the optimum, over the trailing window."""
    streak: Index
    """Steps in a row that had anything to earn."""
    elapsed: Int[Array, "2"]
    """Steps taken to converge and to recover. Each runs until its target is met."""
    met: Bool[Array, "2"]
    """Whether each of the two targets has been met."""

    @classmethod
    def ready(cls) -> "Convergence":
        """Before the first step."""
        return cls(jnp.zeros(_WINDOW), jnp.int32(0), jnp.zeros(2, jnp.int32), jnp.zeros(2, bool))

    def tick(self, step: Index, revenue: Scalar, optimum: Scalar, recovery: tuple[int, int]) -> "Convergence":
        """The timers after a step. `recovery` holds the steps from which and until which the second runs."""
        margins = jnp.where(jnp.arange(_WINDOW) == step % _WINDOW, revenue - _TARGET * optimum, self.margins)
        streak = jnp.where(optimum > 0, self.streak + 1, 0)
        running = jnp.array([True, (recovery[0] <= step) & (step < recovery[1])]) & ~self.met
        elapsed = self.elapsed + running
        holds = (streak >= _WINDOW) & (margins.sum() >= 0)
        return Convergence(margins, streak, elapsed, self.met | (running & holds & (elapsed >= _WINDOW)))
