"""An equilibrium of any two-player tree, by Lemke's algorithm on its sequence form.

This is the tracing procedure of von Stengel, van den Elzen and Talman (2002). Each player meets a prior s with
probability z, and best responses x otherwise. With G the payoffs, p the information sets' values and w the slacks,

    G (x + z s) − Eᵀp + w = 0   and   E x + z e = e,   where x, w and z are not negative, and x·w = 0.

The path begins at z = 1, with the best responses to the prior, and ends at z = 0, which is an equilibrium.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tatonne.games.trees.sequences import SequenceForm

_PERTURBATIONS = (1e-7, 1e-9, 1e-8)
"""Ties are broken by raising the first basis's variables at random, by about this much. Each is one attempt."""
_LEAST_PIVOT = 1e-9
_MOST_PIVOTS_A_ROW = 5


class _Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    numbers: np.ndarray


def candidates(form: SequenceForm, exact: bool) -> Iterator[np.ndarray]:
    """Behaviours to verify, from the ends of paths with different priors.

    Paths are followed in floating point. If `exact`, the last basis is solved again in fractions.
    """
    rows = form.size + len(form.constrained)
    bounds = np.isin(np.arange(rows) - form.size, range(form.players)).astype(float)
    entries = _equations(form, exact=False)
    equations = sparse.csc_array((entries.numbers, (entries.rows, entries.columns)))
    for attempt, perturbation in enumerate(_PERTURBATIONS):
        random = np.random.default_rng(attempt)
        prior = form.realisation(form.normalised(random.uniform(0.5, 1, form.size)))
        covering = np.append((equations[:, : form.size] @ prior)[: form.size], bounds[form.size :])
        matrix = sparse.hstack([equations, sparse.csc_array(covering[:, None])], format="csc")
        basic = _best_responses(form, covering[: form.size])
        moved = bounds + matrix[:, basic] @ (perturbation * random.uniform(0.5, 1, rows))
        if not _follow(matrix, moved, basic, form.size):
            continue
        if exact:
            yield form.normalised(_solve_exactly(_equations(form, exact=True), bounds, basic)[: form.size])
        point = np.zeros(matrix.shape[1])
        point[basic] = splu(matrix[:, basic]).solve(bounds)
        yield form.normalised(point[: form.size])


def _equations(form: SequenceForm, exact: bool) -> _Entries:
    """The columns of x, of w and of p, in that order. Entries in the same place add up."""
    chances, payoffs = form.at_leaves(exact)
    stakes = chances * (payoffs - payoffs.min(axis=1, keepdims=True))
    gains = np.concatenate([own / (own.max() or 1) for own in stakes])
    rules, sequences, signs = form.constraints()
    every = np.arange(form.size)
    return _Entries(
        np.concatenate([form.leaves.ravel(), form.size + rules, every, sequences]),
        np.concatenate([form.leaves[::-1].ravel(), sequences, form.size + every, 2 * form.size + rules]),
        np.concatenate([gains, signs, np.ones(form.size, int), -signs]),
    )


def _best_responses(form: SequenceForm, earned: np.ndarray) -> np.ndarray:
    """The first basis: x for each best move, w for every other move, and all of p."""
    moves = np.arange(form.size) + np.where(form.best_moves(earned), 0, form.size)
    return np.append(moves, 2 * form.size + np.arange(len(form.constrained)))


def _follow(matrix: sparse.csc_array, bounds: np.ndarray, basic: np.ndarray, size: int) -> bool:
    """Pivot `basic` in place until z reaches 0, and say whether it did. Each basis is factorised anew."""

    def column(variable: int) -> np.ndarray:
        dense, span = np.zeros(len(bounds)), slice(*matrix.indptr[variable : variable + 2])
        dense[matrix.indices[span]] = matrix.data[span]
        return dense

    # z falls from 1 where every later variable rises from 0, so the first step is taken apart.
    z = matrix.shape[1] - 1
    basis = splu(matrix[:, basic])
    row, step = _blocking(basis.solve(bounds - column(z)), -basis.solve(column(z)), basic < 2 * size)
    if step >= 1:
        return True
    left, basic[row] = basic[row], z
    for _ in range(_MOST_PIVOTS_A_ROW * len(basic)):
        try:
            basis = splu(matrix[:, basic])
        except RuntimeError:  # rounding has led to a singular basis
            return False
        entering = (left + size) % (2 * size)
        row, step = _blocking(basis.solve(bounds), basis.solve(column(entering)), (basic < 2 * size) | (basic == z))
        left, basic[row] = basic[row], entering
        if left == z or step == np.inf:
            return step < np.inf
    return False


def _blocking(levels: np.ndarray, rates: np.ndarray, is_bounded: np.ndarray) -> tuple[int, float]:
    """The row whose variable first falls to 0, and the step at which it does."""
    steps = np.divide(levels, rates, out=np.full(len(levels), np.inf), where=is_bounded & (rates > _LEAST_PIVOT))
    return int(steps.argmin()), steps.min()


def _solve_exactly(entries: _Entries, bounds: np.ndarray, basic: np.ndarray) -> np.ndarray:
    """Every variable's level in a basis, by sparse Gauss-Jordan elimination. A row keeps its bound in column −1."""
    rows: list[dict[int, Fraction]] = [{-1: Fraction(bound)} for bound in bounds]
    kept = np.isin(entries.columns, basic)
    for place, column, number in zip(*(part[kept].tolist() for part in entries), strict=True):
        rows[place][column] = rows[place].get(column, Fraction(0)) + number
    pending, solved = set(range(len(rows))), {}
    while pending:
        pending.remove(place := min(pending, key=lambda each: len(rows[each])))
        row = {column: number for column, number in rows[place].items() if number}
        if (pivot := max(row, default=-1)) < 0:
            continue
        solved[pivot] = place
        for other in rows:
            if other is not rows[place] and other.get(pivot):
                factor = other[pivot] / row[pivot]
                for column, number in row.items():
                    other[column] = other.get(column, 0) - factor * number
                del other[pivot]
    levels = np.full(entries.columns.max() + 1, Fraction(0))
    for pivot, place in solved.items():
        levels[pivot] = rows[place][-1] / rows[place][pivot]
    return levels
