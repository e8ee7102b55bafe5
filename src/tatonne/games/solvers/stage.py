"""Compiled solvers for the small games inside a stochastic game, which are met millions of times."""

import numpy as np

from tatonne.core.kernels import kernel

_SLACK = 1e-10


@kernel
def _pivot(table: np.ndarray, labels: np.ndarray, scaled: np.ndarray, row: int, column: int) -> None:
    height, width = table.shape
    inverse = 1 / table[row, column]
    table[row, column] = 1
    for j in range(width):
        scaled[j] = table[row, j] * inverse
    for i in range(height):
        factor = table[i, column]
        if factor != 0 and i != row:
            table[i, column] = 0
            for j in range(width):
                table[i, j] -= factor * scaled[j]
    for j in range(width):
        table[row, j] = scaled[j]
    labels[width + row], labels[column] = labels[column], labels[width + row]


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
    table, scaled = np.zeros((height + 2, count + 2)), np.empty(count + 2)
    labels = np.arange(count + height + 4)
    level, bound = count, count + 1
    total, objective = height, height + 1
    shrink = 1 / size
    for i in range(height):
        for j in range(count):
            table[i, j] = shrink * (rows[0, 0] - rows[i, j] if i < goals else rows[i, j])
        table[i, level] = i < goals
    for j in range(count):
        table[total, j] = 1
        table[objective, j] = _SLACK * (j * 0.6180339887 % 1)  # breaks the ties that would make it cycle
    table[total, bound], table[objective, level] = 1, -1
    _pivot(table, labels, scaled, 0, level)
    first = 0
    for j in range(count):
        first = j if table[objective, j] < table[objective, first] else first
    _pivot(table, labels, scaled, total, first)
    for _ in range(20 * (height + count)):
        row, worst = -1, -_SLACK
        for i in range(1, height + 1):
            if table[i, bound] < worst:
                row, worst = i, table[i, bound]
        if row < 0:
            break
        column, least = -1, np.inf
        for j in range(count + 1):
            if j != first and table[row, j] < -1e-9:
                ratio = (max(table[objective, j], 0.0) + 1e-13) / -table[row, j]
                if ratio < least:
                    column, least = j, ratio
        if column < 0:
            break
        _pivot(table, labels, scaled, row, column)
    weights[:count] = 0
    mass = 0.0
    for i in range(height + 1):
        if labels[count + 2 + i] < count and table[i, bound] > 0:
            weights[labels[count + 2 + i]] = table[i, bound]
            mass += table[i, bound]
    value, breach = np.inf, 0.0
    earned = np.zeros(height)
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
    return value if mass > 0 and max(breach, shortfall) <= 1e-6 * size + 1e-13 * abs(value) else np.nan


@kernel
def secure_all(q: np.ndarray, own: np.ndarray, others: np.ndarray, width: int, policy: np.ndarray) -> np.ndarray:
    """Each state's maximin value, with its strategy in `policy`. A state's Q is flattened `width` to a row."""
    values = np.empty(len(q))
    for state in range(len(q)):
        rows = np.empty((others[state], own[state]))
        for i in range(own[state]):
            for j in range(others[state]):
                rows[j, i] = q[state, i * width + j]
        values[state] = maximin(rows, others[state], policy[state])
    return values
