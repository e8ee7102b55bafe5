"""Pivoting in floating point: the Lemke-Howson method, and the simplex method for a zero-sum game.

Each function here runs both as plain Python and inside a Numba kernel. One game is solved sooner than a kernel is
compiled, so `when_worth_it` compiles only for a large game or after many small ones. The answers are the same.

A tableau has a column for each variable that is not in the basis, and then two more: a perturbation of the bounds,
which breaks ties, and the bounds. Its labels name the variable of each column, and then that of each row.
"""

from collections.abc import Callable
from math import sin
from time import thread_time
from typing import ParamSpec, TypeVar

import numpy as np
from numba.extending import overload, register_jitable

from tatonne.core.kernels import kernel

SPARE_COLUMNS = 2
_PERTURBATION, _BOUND = -2, -1
_LEAST_PIVOT = 1e-9
_TIE = 1e-12
"""Ratios and gains within this of each other are equal. Payoffs are scaled to a range of 1."""
_LIFT = 2
"""Added to payoffs that lie between -1 and 1, to make them positive."""
_PIVOTS_AN_ACTION = 50
"""The simplex method needs about 3, so more than this is a cycle."""
_SECONDS_BEFORE_COMPILING = 0.5
"""Of plain Python in one process. That is about what loading a compiled kernel from the cache costs."""
_MOST_INTERPRETED_ENTRIES = 100_000

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")
_jitable = register_jitable(error_model="numpy")


def when_worth_it(function: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
    """`function`, as plain Python until it has cost enough to be worth compiling. Its first argument is a table."""
    compiled, spent = kernel(function), 0.0

    def call(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Answer:
        nonlocal spent
        if spent >= _SECONDS_BEFORE_COMPILING or np.size(np.asarray(arguments[0])) > _MOST_INTERPRETED_ENTRIES:
            return compiled(*arguments, **named)
        began = thread_time()
        answer = function(*arguments, **named)
        spent += thread_time() - began
        return answer

    return call


def _eliminate(table: np.ndarray, row: int, column: int, pivot_row: np.ndarray) -> None:
    """Take from each row its entry in `column` times `pivot_row`, which then replaces `row`."""
    factors, table[:, column] = table[:, column].copy(), 0
    table -= np.outer(factors, pivot_row)
    table[row] = pivot_row


@overload(_eliminate)
def _eliminate_in_loops(table, row, column, pivot_row):  # type: ignore[no-untyped-def]  # Numba compares signatures
    """Numba takes seconds to compile whole-array expressions, and they allocate."""

    def eliminate(table, row, column, pivot_row):  # type: ignore[no-untyped-def]
        for i in range(len(table)):
            factor, table[i, column] = table[i, column], 0.0
            if factor != 0:
                for j in range(len(pivot_row)):
                    table[i, j] -= factor * pivot_row[j]
        for j in range(len(pivot_row)):
            table[row, j] = pivot_row[j]

    return eliminate


@_jitable
def pivot(table: np.ndarray, labels: np.ndarray, scratch: np.ndarray, row: int, column: int) -> None:
    """Exchange a row's variable for a column's. `scratch` is as long as a row."""
    width, inverse = table.shape[1], 1 / table[row, column]
    for j in range(width):
        scratch[j] = table[row, j] * inverse
    scratch[column] = inverse
    _eliminate(table, row, column, scratch)
    labels[width + row], labels[column] = labels[column], labels[width + row]


@_jitable
def _leaving_row(table: np.ndarray, rows: int, column: int) -> int:
    """Which of the first `rows` falls to 0 first as the column's variable grows, or -1 if none does."""
    best, least, least_perturbed = -1, np.inf, np.inf
    for row in range(rows):
        rate = table[row, column]
        if rate > _LEAST_PIVOT:
            ratio = table[row, _BOUND] / rate
            if ratio < least + _TIE:
                perturbed = table[row, _PERTURBATION] / rate
                if ratio < least - _TIE or perturbed < least_perturbed:
                    best, least, least_perturbed = row, ratio, perturbed
    return best


@_jitable
def _start_at_origin(table: np.ndarray, first_variable: int, first_slack: int) -> np.ndarray:
    """Write bounds of 1, and give the labels. No sum of whole multiples of these sines is 0, so no tie survives."""
    height, width = table.shape
    labels = np.empty(width + height, np.int64)
    for column in range(width):
        labels[column] = first_variable + column
    for row in range(height):
        table[row, _PERTURBATION], table[row, _BOUND] = 2 + sin(row + 1), 1
        labels[width + row] = first_slack + row
    return labels


@_jitable
def _read_strategy(weights: np.ndarray, labels: np.ndarray, first: int, strategy: np.ndarray) -> bool:
    """Fill `strategy` in proportion to the weights of the variables from `first` on, unless they are all 0."""
    total = 0.0
    for action in range(len(strategy)):
        strategy[action] = 0
    for place in range(len(weights)):
        if 0 <= labels[place] - first < len(strategy) and weights[place] > 0:
            strategy[labels[place] - first] = weights[place]
            total += weights[place]
    if not 0 < total < np.inf:
        return False
    for action in range(len(strategy)):
        strategy[action] /= total
    return True


@_jitable
def follow_path(first: np.ndarray, second: np.ndarray, label: int, most: int, x: np.ndarray, y: np.ndarray) -> bool:
    """Fill `x` and `y` with the end of the Lemke-Howson path from `label`, if it takes at most `most` pivots.

    `first` and `second` are the players' positive payoffs, by own action and the other's, with `SPARE_COLUMNS` more.
    """
    rows = len(x)
    # The second player's payoffs bound x, and the first's bound y.
    tables = second.copy(), first.copy()
    labels = _start_at_origin(tables[0], 0, rows), _start_at_origin(tables[1], rows, 0)
    scratch = np.empty(len(x) + len(y) + SPARE_COLUMNS)
    side, entering = 0 if label < rows else 1, label
    for _ in range(most):
        table, own, column = tables[side], labels[side], 0
        width = table.shape[1]
        while own[column] != entering:
            column += 1
        row = _leaving_row(table, len(table), column)
        if row < 0:
            return False
        entering, side = own[width + row], 1 - side
        pivot(table, own, scratch[:width], row, column)
        if entering == label:
            has_x = _read_strategy(tables[0][:, _BOUND], labels[0][tables[0].shape[1] :], 0, x)
            return has_x and _read_strategy(tables[1][:, _BOUND], labels[1][tables[1].shape[1] :], rows, y)
    return False


@when_worth_it
def follow_any_path(first: np.ndarray, second: np.ndarray, label: int, most: int, x: np.ndarray, y: np.ndarray) -> bool:
    """`follow_path` from each label in turn, beginning at `label`, until one ends within `most` pivots."""
    labels, tried = len(x) + len(y), 0
    while tried < labels and not follow_path(first, second, (label + tried) % labels, most, x, y):
        tried += 1
    return tried < labels


@_jitable
def _simplex(table: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    """Maximise Σy subject to A y ≤ 1, whose dual solution is x. `table` has A, and one more row for the objective."""
    rows, columns, width = len(x), len(y), table.shape[1]
    labels, scratch, objective = _start_at_origin(table, rows, 0), np.empty(width), table[rows]
    for j in range(width):
        objective[j] = -1.0 if j < columns else 0.0
    for _ in range(_PIVOTS_AN_ACTION * (rows + columns)):
        column = 0
        for j in range(columns):
            column = j if objective[j] < objective[column] else column
        if objective[column] > -_TIE:
            has_x = _read_strategy(objective[:columns], labels, 0, x)
            return has_x and _read_strategy(table[:rows, _BOUND], labels[width:], rows, y)
        row = _leaving_row(table, rows, column)
        if row < 0:
            break
        pivot(table, labels, scratch, row, column)
    return False


@when_worth_it
def bracket_value(payoffs: np.ndarray, size: float, x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Fill `x` and `y` with optimal strategies in a zero-sum game, whose payoffs have a range of `size`.

    Give what `x` guarantees and what `y` concedes. They meet at the value, and are infinitely apart after a failure.
    """
    rows, columns = payoffs.shape
    table = np.empty((rows + 1, columns + SPARE_COLUMNS))
    for i in range(rows):
        for j in range(columns):
            table[i, j] = (payoffs[i, j] - payoffs[0, 0]) / size + _LIFT
    if not _simplex(table, x, y):
        return -np.inf, np.inf
    guaranteed, conceded, earned = np.inf, -np.inf, table[rows]
    for j in range(columns):
        earned[j] = 0
    for i in range(rows):
        paid = 0.0
        for j in range(columns):
            earned[j] += x[i] * payoffs[i, j]
            paid += payoffs[i, j] * y[j]
        conceded = paid if paid > conceded else conceded
    for j in range(columns):
        guaranteed = earned[j] if earned[j] < guaranteed else guaranteed
    return guaranteed, conceded


def padded(payoffs: np.ndarray, size: float) -> np.ndarray:
    """Payoffs whose range is `size`, moved to lie between 1 and 3, with room for a tableau's spare columns."""
    height, width = payoffs.shape
    table = np.zeros((height, width + SPARE_COLUMNS))
    table[:height, :width] = (payoffs - payoffs[0, 0]) / size + _LIFT
    return table
