"""QuantEcon's simplex method for matrix games, scaled and verified in the same compiled call."""

import numpy as np

from tatonne.core.caches import numba_cache
from tatonne.core.kernels import kernel_with

with numba_cache():
    from quantecon.optimize import minmax


@kernel_with(fastmath={"reassoc"})
def bracket(table: np.ndarray, size: float, strategy: np.ndarray, punishment: np.ndarray) -> tuple[float, float]:
    """Fill in both sides' strategies. Give what the first guarantees, and what the second holds it to."""
    rows, columns = table.shape
    scaled, shrink = np.empty((rows, columns)), 1 / size  # its pivoting tolerances are absolute
    for i in range(rows):
        for j in range(columns):
            scaled[i, j] = (table[i, j] - table[0, 0]) * shrink
    _, x, y = minmax(scaled, 50 * (rows + columns))
    for found, mixed in ((x, strategy), (y, punishment)):
        total = 0.0
        for weight in found:
            total += abs(weight)
        for i in range(len(found)):
            mixed[i] = abs(found[i]) / total
    earned, high = np.zeros(columns), -np.inf
    for i in range(rows):
        conceded = 0.0
        for j in range(columns):
            earned[j] += strategy[i] * table[i, j]
            conceded += table[i, j] * punishment[j]
        high = conceded if not conceded <= high else high  # NaN must not pass for a bound
    return earned.min(), high
