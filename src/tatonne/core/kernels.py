"""What Numba kernels share: how they are compiled, and a random stream that they can draw from."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from tatonne.core.caches import numba_cache

FAST_MATH = {"reassoc", "nsz"}
"""Enough to vectorise sums. Infinities and NaN keep their meaning."""


def kernel_with(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `kernel`, with more of Numba's options."""

    def decorate(function: Callable[..., Any]) -> Any:
        with numba_cache():
            return njit(cache=True, nogil=True, error_model="numpy", **options)(function)

    return decorate


kernel = kernel_with()
"""Kept on disk, and run without the interpreter's lock, so that threads can share the work."""
# `_nrt` is private, and Numba has no public way to do this. `tests/core/test_private_parts.py` watches it.
uncounted = kernel_with(_nrt=False)
"""A kernel that counts no references to arrays, which can cost more than its arithmetic. It cannot allocate."""
tight = kernel_with(fastmath=FAST_MATH, forceinline=True, _nrt=False)
"""An uncounted kernel that is inlined in its callers."""
subroutine = register_jitable(error_model="numpy", _nrt=False)
"""A part of uncounted kernels that Python never calls. It compiles in half the time, since it needs no entry point
from Python, no file of its own in the cache, and no copy for each constant that it is passed."""


def random_streams(seed: int, count: int = 1) -> np.ndarray:
    """The states of so many independent streams, for `next_uniform`."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64)


@tight
def split_mix(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64 (Steele et al., 2014): the next state, and a draw from [0, 1).

    NumPy's generators cannot be used without reference counts.
    """
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@tight
def next_uniform(streams: np.ndarray, stream: int) -> float:
    """A draw from [0, 1), which moves one of the `streams` on."""
    streams[stream], draw = split_mix(streams[stream])
    return draw


@tight
def pick(probabilities: np.ndarray, draw: float) -> int:
    """The index at which the running total passes a uniform draw."""
    last = 0
    for index in range(len(probabilities)):
        draw -= probabilities[index]
        if draw < 0:
            return index
    for index in range(len(probabilities)):  # rounding left the total short of the draw
        last = index if probabilities[index] > 0 else last
    return last
