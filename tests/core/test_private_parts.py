"""The undocumented parts of JAX and Numba that are used for speed. Each test fails if a release changes one.

`tests/core/test_caches.py` does the same for Numba's cache, and `tests/games/test_pointers.py` for its extensions.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numba import njit
from numba.core.errors import NumbaError

from tatonne.core.compiling import compile_kernel
from tatonne.core.kernels import next_uniform, random_streams


def walk(start):
    return jax.lax.fori_loop(0, 1000, lambda _, x: jnp.sin(x) + x.mean(), start)


def test_xla_keeps_a_marked_program_as_one_call():
    start = np.linspace(0, 1, 4096, dtype=np.float32)
    kernel, usual = compile_kernel(walk, start), jax.jit(walk).lower(start).compile()
    entry, usual_entry = (program.as_text().partition("ENTRY")[2] for program in (kernel, usual))
    assert "xla_cpu_small_call" in entry and " while(" not in entry
    assert " while(" in usual_entry, "XLA now makes one kernel unasked, so the marker may be needless"
    np.testing.assert_allclose(kernel(start), usual(start), rtol=1e-4)


def test_numba_counts_no_references_in_an_uncounted_kernel():
    streams = random_streams(0)
    assert 0 <= next_uniform(streams, 0) < 1
    with pytest.raises(NumbaError, match="NRT"):
        njit(_nrt=next_uniform.targetoptions["_nrt"])(lambda: np.zeros(3))()
