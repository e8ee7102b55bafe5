"""A compiled choice of one Nash equilibrium in a two-player stage game."""

import numpy as np

# QuantEcon's public function is plain Python, so compiled code calls the two kernels behind it.
from tatonne.core.caches import numba_cache
from tatonne.core.kernels import kernel

with numba_cache():
    from quantecon.game_theory.lemke_howson import _get_mixed_actions, _lemke_howson_capping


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
        if not (best - earned < 1e-7 and abs(mass - 1) < 1e-7):
            return False
    return True


@kernel
def _scaled(q: np.ndarray, own: int, others: int, own_step: int, other_step: int) -> np.ndarray:
    table, low, high = np.empty((own, others)), np.inf, -np.inf
    for i in range(own):
        for j in range(others):
            table[i, j] = q[i * own_step + j * other_step]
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
    a = _scaled(first, rows, columns, width, 1)
    b = _scaled(second, columns, rows, 1, width)
    total = rows + columns
    tableaux = (np.empty((columns, total + 1)), np.empty((rows, total + 1)))
    bases = (np.empty(columns, np.int64), np.empty(rows, np.int64))
    for attempt in range(total):
        _lemke_howson_capping((a, b), tableaux, bases, (max(label, 0) + attempt) % total, 50 * total, 50 * total)
        x, y = _get_mixed_actions(tableaux, bases)
        if _is_equilibrium(a, b, x, y):
            joint[:] = 0
            for i in range(rows):
                for j in range(columns):
                    joint[i * width + j] = abs(x[i] * y[j])
            return True
    return False


@kernel
def select_all(q: np.ndarray, choices: np.ndarray, width: int, label: int, joint: np.ndarray) -> None:
    for state in range(len(joint)):
        select_nash(q[0, state], q[1, state], choices[state, 0], choices[state, 1], width, label, joint[state])
