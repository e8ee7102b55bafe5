"""Exact pivoting in whole numbers, for the polyhedron {x ≥ 0 : Mx ≤ b} with b ≥ 0.

Every division is exact (Edmonds, 1967), so entries stay as small as the matrix's minors. Ties in the ratio test are
broken lexicographically, which makes a degenerate polyhedron behave as a simple one (Avis et al., 2010).
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Tableau(NamedTuple):
    """Variables are numbered x first, then the slacks. Row i reads `scale·basic[i] + row·free = row[-1]`."""

    rows: list[list[int]]
    """A row past the last basic variable is an objective."""
    basic: list[int]
    free: list[int]
    scale: int

    @classmethod
    def at_origin(cls, matrix: np.ndarray, bounds: Sequence[int], objective: Sequence[int] = ()) -> "Tableau":
        height, width = matrix.shape
        rows = [[*row, bound] for row, bound in zip(matrix.tolist(), bounds, strict=True)]
        rows += [[*(-gain for gain in objective), 0]] if objective else []
        return cls(rows, list(range(width, width + height)), list(range(width)), 1)

    def leaving(self, column: int) -> int:
        """The row whose variable first falls to zero as the column's variable grows."""
        rows = self.rows
        tied = [i for i in range(len(self.basic)) if rows[i][column] > 0]
        tied = self._least(tied, column, -1)
        slack = len(self.free)
        while len(tied) > 1:
            if slack in self.free:
                tied = self._least(tied, column, self.free.index(slack))
            else:
                tied = [i for i in tied if self.basic[i] != slack]
            slack += 1
        return tied[0]

    def _least(self, candidates: list[int], column: int, tested: int) -> list[int]:
        least, best = candidates[:1], self.rows[candidates[0]]
        for i in candidates[1:]:
            row = self.rows[i]
            excess = row[tested] * best[column] - best[tested] * row[column]
            if excess < 0:
                least, best = [i], row
            elif excess == 0:
                least.append(i)
        return least

    def pivot(self, row: int, column: int) -> "Tableau":
        chosen, scale = self.rows[row], self.scale
        element, rows = chosen[column], []
        for old in self.rows:
            factor = old[column]
            if old is chosen:
                new = old.copy()
            else:
                new = [(entry * element - factor * other) // scale for entry, other in zip(old, chosen, strict=True)]
            new[column] = scale if old is chosen else -factor
            rows.append(new)
        basic, free = self.basic.copy(), self.free.copy()
        basic[row], free[column] = free[column], basic[row]
        return Tableau(rows, basic, free, element)

    def optimised(self) -> "Tableau":
        """The simplex method on the objective row. The polyhedron must be bounded."""
        tableau = self
        while (steepest := min(tableau.rows[-1][:-1])) < 0:
            column = tableau.rows[-1].index(steepest)
            tableau = tableau.pivot(tableau.leaving(column), column)
        return tableau

    def point(self) -> list[int]:
        """x, times `scale`."""
        point = [0] * len(self.free)
        for variable, row in zip(self.basic, self.rows, strict=False):
            if variable < len(point):
                point[variable] = row[-1]
        return point


def normalised(weights: Sequence[int]) -> np.ndarray:
    """Whole weights as exact probabilities."""
    total = sum(weights)
    return np.array([Fraction(weight, total) for weight in weights])
