"""When revenue first holds at 90% of the optimum: from the start, and again after a change."""

from typing import Any, NamedTuple

import jax.numpy as jnp

_WINDOW, _TARGET = 20, 0.9


class Stopwatch(NamedTuple):
    margins: Any
    """Revenue less 90% of the optimum, over the trailing window."""
    streak: Any
    """Steps in a row that had anything to earn."""
    elapsed: Any
    """Steps taken to converge and to recover. Each runs until its target is met."""
    met: Any

    @classmethod
    def ready(cls) -> "Stopwatch":
        return cls(jnp.zeros(_WINDOW), jnp.int32(0), jnp.zeros(2, jnp.int32), jnp.zeros(2, bool))

    def tick(self, step: Any, revenue: Any, optimum: Any, recovery: tuple[Any, Any]) -> "Stopwatch":
        margins = jnp.where(jnp.arange(_WINDOW) == step % _WINDOW, revenue - _TARGET * optimum, self.margins)
        streak = jnp.where(optimum > 0, self.streak + 1, 0)
        running = jnp.array([True, (recovery[0] <= step) & (step < recovery[1])]) & ~self.met
        elapsed = self.elapsed + running
        holds = (streak >= _WINDOW) & (margins.sum() >= 0)
        return Stopwatch(margins, streak, elapsed, self.met | (running & holds & (elapsed >= _WINDOW)))
