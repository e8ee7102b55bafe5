"""Compiled solvers for the small games inside a stochastic game, which are met millions of times."""

import numpy as np

from tatonne.core.kernels import kernel
from tatonne.games.solvers.pivoting import pivot

_SLACK = 1e-10
"""A bound may be broken by this much. Payoffs are scaled to a size of 1."""
_LEAST_PIVOT = 1e-9
_PIVOTS_A_LINE = 20
"""For each row and column. More would be a cycle."""
_TOLERANCE = 1e-6
"""The loss allowed to an answer, as a share of the payoffs' size."""
_GOLDEN = 0.6180339887


@kernel
def maximin(rows: np.ndarray, goals: int, weights: np.ndarray) -> float:
    """Fill `weights` with the p that maximises the least of `rows[:goals] @ p`, with `rows[goals:] @ p ≤ 0`.

    This is `linear.best_mixture`'s program, by the dual simplex method: it starts from the best pure choice, which
    in a learner's table is often the answer. It returns the value, or NaN if p fails verification.
    """
    height, count = rows.shape
    size = 1e-300
    for i in range(height):
        for j in range(count):
            size = max(size, abs(rows[i, j] - (rows[0, 0] if i < goals else 0)))
    # Columns: p, the level, the bounds. Rows: the given ones, Σp = 1, the objective.
    # Only np.empty is used, since each other way of making an array takes Numba a while to compile.
    table, scaled = np.empty((height + 2, count + 2)), np.empty(count + 2)
    labels = np.empty(count + height + 4, np.int64)
    table[:] = 0
    for variable in range(len(labels)):
        labels[variable] = variable
    level, bound = count, count + 1
    total, objective = height, height + 1
    shrink = 1 / size
    for i in range(height):
        for j in range(count):
            table[i, j] = shrink * (rows[0, 0] - rows[i, j] if i < goals else rows[i, j])
        table[i, level] = i < goals
    for j in range(count):
        table[total, j] = 1
        table[objective, j] = _SLACK * (j * _GOLDEN % 1)  # breaks the ties that would make it cycle
    table[total, bound], table[objective, level] = 1, -1
    pivot(table, labels, scaled, 0, level)
    first = 0
    for j in range(count):
        first = j if table[objective, j] < table[objective, first] else first
    pivot(table, labels, scaled, total, first)
    for _ in range(_PIVOTS_A_LINE * (height + count)):
        row, worst = -1, -_SLACK
        for i in range(1, height + 1):
            if table[i, bound] < worst:
                row, worst = i, table[i, bound]
        if row < 0:
            break
        column, least = -1, np.inf
        for j in range(count + 1):
            if j != first and table[row, j] < -_LEAST_PIVOT:
                ratio = (max(table[objective, j], 0.0) + 1e-13) / -table[row, j]
                if ratio < least:
                    column, least = j, ratio
        if column < 0:
            break
        pivot(table, labels, scaled, row, column)
    weights[:count] = 0
    mass = 0.0
    for i in range(height + 1):
        if labels[count + 2 + i] < count and table[i, bound] > 0:
            weights[labels[count + 2 + i]] = table[i, bound]
            mass += table[i, bound]
    value, breach = np.inf, 0.0
    earned = np.empty(height)
    earned[:] = 0
    for j in range(count):
        if weights[j] > 0:
            weights[j] /= mass
            for i in range(height):
                earned[i] += rows[i, j] * weights[j]
    for i in range(height):
        if i < goals:
            value = min(value, earned[i])
        else:
            breach = max(breach, earned[i])
    shortfall = rows[0, 0] + size * table[0, bound] - value
    allowed = _TOLERANCE * size + 1e-13 * abs(value)
    return value if mass > 0 and max(breach, shortfall) <= allowed else np.nan


@kernel
def maximin_by_state(q: np.ndarray, own: np.ndarray, others: np.ndarray, width: int, policy: np.ndarray) -> np.ndarray:
    """Each state's maximin value, with its strategy in `policy`. A state's Q is flattened `width` to a row."""
    values = np.empty(len(q))
    for state in range(len(q)):
        rows = np.empty((others[state], own[state]))
        for i in range(own[state]):
            for j in range(others[state]):
                rows[j, i] = q[state, i * width + j]
        values[state] = maximin(rows, others[state], policy[state])
    return values
