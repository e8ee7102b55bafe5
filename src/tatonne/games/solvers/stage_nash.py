"""A compiled choice of one Nash equilibrium in a two-player stage game."""

import numpy as np
from numba.extending import register_jitable

from tatonne.core.kernels import kernel
from tatonne.games.solvers.pivoting import SPARE_COLUMNS, follow_path

_TOLERANCE = 1e-7
"""The regret allowed, in payoffs scaled to a range of 1."""
_PIVOTS_AN_ACTION = 50


@kernel
def _is_equilibrium(a: np.ndarray, b: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    for table, own, other in ((a, x, y), (b, y, x)):
        best = earned = mass = 0.0
        for i in range(len(own)):
            value = 0.0
            for j in range(len(other)):
                value += table[i, j] * other[j]
            best = max(best, value)
            earned += own[i] * value
            mass += abs(own[i])
        if not (best - earned < _TOLERANCE and abs(mass - 1) < _TOLERANCE):
            return False
    return True


@register_jitable
def _scaled(q: np.ndarray, own: int, others: int, width: int, is_second: bool) -> np.ndarray:
    """A player's payoffs by own action and the other's, from 1 to 2, laid out as `follow_path` takes them."""
    table, low, high = np.empty((own, others + SPARE_COLUMNS)), np.inf, -np.inf
    for i in range(own):
        for j in range(others):
            table[i, j] = q[j * width + i if is_second else i * width + j]
            low, high = min(low, table[i, j]), max(high, table[i, j])
    for i in range(own):
        for j in range(others):
            table[i, j] = 1 + (table[i, j] - low) / max(high - low, 1e-300)
    return table


@kernel
def select_nash(
    first: np.ndarray, second: np.ndarray, rows: int, columns: int, width: int, label: int, joint: np.ndarray
) -> bool:
    """Fill `joint` with an equilibrium of two flattened tables, and say whether one passed verification.

    A negative label takes the pure equilibrium with the largest sum, if there is one. Otherwise Lemke-Howson starts
    from that label, and moves on to the next if its answer fails.
    """
    chosen, most = -1, -np.inf
    for i in range(rows if label < 0 else 0):
        for j in range(columns):
            cell = i * width + j
            stable = first[cell] + second[cell] > most
            for k in range(rows):
                stable = stable and first[k * width + j] <= first[cell]
            for k in range(columns):
                stable = stable and second[i * width + k] <= second[cell]
            if stable:
                chosen, most = cell, first[cell] + second[cell]
    if chosen >= 0:
        joint[:] = 0
        joint[chosen] = 1
        return True
    a = _scaled(first, rows, columns, width, False)
    b = _scaled(second, columns, rows, width, True)
    total = rows + columns
    x, y = np.empty(rows), np.empty(columns)
    for attempt in range(total):
        has_ended = follow_path(a, b, (max(label, 0) + attempt) % total, _PIVOTS_AN_ACTION * total, x, y)
        if has_ended and _is_equilibrium(a, b, x, y):
            joint[:] = 0
            for i in range(rows):
                for j in range(columns):
                    joint[i * width + j] = x[i] * y[j]
            return True
    return False


@kernel
def select_all(q: np.ndarray, choices: np.ndarray, width: int, label: int, joint: np.ndarray) -> None:
    """Run `select_nash` in every state, on Q by [player, state, joint action]."""
    for state in range(len(joint)):
        select_nash(q[0, state], q[1, state], choices[state, 0], choices[state, 1], width, label, joint[state])
