"""The one linear program behind safety levels, correlated equilibria and commitment."""

from typing import TYPE_CHECKING

import numpy as np

from tatonne.core.errors import Unsolved
from tatonne.games.normal_form import NormalForm, as_integers
from tatonne.games.solvers.tableau import Tableau, normalised

if TYPE_CHECKING:
    from scipy.sparse import coo_array

_MOST_EXACT_ENTRIES = 4000


def is_exact(game: NormalForm, entries: int) -> bool:
    """Whether a program with this many entries is solved in fractions."""
    return game.rational and entries <= _MOST_EXACT_ENTRIES


def best_mixture(objectives: np.ndarray, constraints: "np.ndarray | coo_array | None" = None) -> np.ndarray | None:
    """The probabilities p that maximise the least of `objectives @ p`, with `constraints @ p ≤ 0`; None if none can.

    Fractions are solved exactly. Floats go to HiGHS, and their constraints, which may be sparse, should be of size 1.
    """
    constraints = objectives[:0] if constraints is None else constraints
    return (_exactly if objectives.dtype == object else _by_highs)(objectives, constraints)


def _exactly(objectives: np.ndarray, constraints: np.ndarray) -> np.ndarray | None:
    # With positive objectives, Σp ≤ 1 binds unless only p = 0 is feasible. So the origin can start the search.
    gains, count = as_integers(objectives), objectives.shape[1]
    matrix = np.vstack([gains.min() - 1 - gains, as_integers(constraints), np.ones((1, count), int).astype(object)])
    level = np.array([1] * len(gains) + [0] * (len(constraints) + 1), object)
    start = Tableau.at_origin(np.column_stack([matrix, level]), [0] * (len(matrix) - 1) + [1], [0] * count + [1])
    weights = start.optimised().point()[:-1]
    return normalised(weights) if any(weights) else None


def _by_highs(objectives: np.ndarray, constraints: "np.ndarray | coo_array") -> np.ndarray | None:
    from scipy import sparse
    from scipy.optimize import linprog

    gains = (objectives - objectives.min()) / (np.ptp(objectives) or 1)
    count = gains.shape[1]
    if len(gains) == 1:
        cost, upper = -gains[0], constraints
    else:
        cost = np.append(np.zeros(count), -1)
        upper = sparse.block_array([[-gains, np.ones((len(gains), 1))], [sparse.coo_array(constraints), None]])
    total = (np.arange(len(cost)) < count)[None].astype(float)
    options = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    answer = linprog(cost, upper, np.zeros(upper.shape[0]), total, [1], options=options)
    if answer.status == 2:
        return None
    if not answer.success:
        raise Unsolved(f"the linear program was not solved: {answer.message}")
    weights = np.maximum(answer.x[:count], 0)
    return weights / weights.sum()
