"""The shapes of array that recur throughout the package."""

from typing import TypeVar

import numpy as np
from jaxtyping import Array, Bool, Float, Int

Scalar = Float[Array, ""]
Flag = Bool[Array, ""]
Index = Int[Array, ""]
BySeller = Float[Array, " sellers"]
Values = TypeVar("Values", Array, np.ndarray)
"""JAX's arrays or NumPy's, in a function that serves both."""
