"""How demand moves with time: daily and weekly cycles, and the prices that buyers remember.

The live pricers and the estimates from past sales share these definitions. Each function takes the array library as
`xp`, so that it serves NumPy and JAX alike.
"""

from types import ModuleType

import numpy as np

from tatonne.pricing.arrays import Values

DAY = 86_400.0
WEEK = 7 * DAY


def harmonics(time: Values, period: float, count: int, seconds: Values | float = 0.0, xp: ModuleType = np) -> Values:
    """Fourier terms of a cycle, averaged over a window.

    Averaging is what lets windows of any length share one model: a window of a whole day sees no daily cycle.

    Args:
        time: The middle of each window, in seconds.
        period: The cycle's length, in seconds.
        count: How many harmonics.
        seconds: Each window's length.
        xp: `numpy` or `jax.numpy`.

    Returns:
        The cosines and then the sines, along a new last axis of length `2 * count`.
    """
    frequency = np.arange(1, count + 1) / period
    angle = 2 * np.pi * frequency * (xp.asarray(time) % period)[..., None]
    visible = xp.sinc(frequency * xp.asarray(seconds)[..., None])
    return xp.concatenate([visible * xp.cos(angle), visible * xp.sin(angle)], axis=-1)


def remember(
    remembered: Values | float,
    price: Values | float,
    seconds: Values | float,
    memory: Values | float,
    xp: ModuleType = np,
) -> tuple[Values, Values]:
    """Move a remembered price towards the one in force, as dh/dt = (price − h) / memory.

    Args:
        remembered: What buyers had in mind when the window began.
        price: The price in force throughout the window, on the same scale.
        seconds: The window's length.
        memory: The seconds in which the gap shrinks by a factor of e.
        xp: `numpy` or `jax.numpy`.

    Returns:
        The remembered price at the end of the window, and its mean over the window.
    """
    elapsed = seconds / memory
    closed = -xp.expm1(-elapsed)
    gap = remembered - price
    return remembered - closed * gap, price + gap * closed / elapsed
