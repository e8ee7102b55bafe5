"""Names for the kinds of value that pass through the engine."""

from typing import TypeAlias

import numpy as np
from jaxtyping import Array

Tensor: TypeAlias = Array | np.ndarray
"""An array: JAX's in compiled code, and NumPy's in plain Python."""
IntLike: TypeAlias = int | np.integer | Tensor
"""One whole number, such as a seed or a step. It may be traced."""
RealLike: TypeAlias = float | np.floating | Tensor
"""A real number, or an array of them. It may be traced."""
BoolLike: TypeAlias = bool | np.bool_ | Tensor
"""True or false, or an array of them. It may be traced."""
Tree: TypeAlias = object
"""Arrays in any nesting of tuples and dicts (a pytree), which the code at hand passes on and does not look into."""
