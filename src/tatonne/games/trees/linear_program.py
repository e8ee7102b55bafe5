"""Optimal play in a two-player constant-sum tree, by one linear program (Koller, Megiddo and von Stengel, 1994).

With A the first player's payoffs by pair of sequences, E x = e and F y = f the rules of a realisation, and q the
second player's value at each information set: maximise q₀ subject to Fᵀq ≤ Aᵀx and E x = e. The dual solution is y.
"""

from typing import TypeVar

import numpy as np

from tatonne.core.errors import Unsolved
from tatonne.games.normal_form import as_integers
from tatonne.games.solvers.tableau import Tableau
from tatonne.games.trees.sequences import SequenceForm

_Matrix = TypeVar("_Matrix", bound=np.ndarray)
_MOST_SECONDS = 120


def optimal_behaviour(form: SequenceForm, exact: bool) -> np.ndarray:
    """Both players' optimal behaviour: by pivoting in whole numbers, or else by HiGHS."""
    return form.normalised(_exactly(form) if exact else _by_highs(form))


def _by_player(form: SequenceForm, rules: _Matrix) -> tuple[np.ndarray, np.ndarray, _Matrix, _Matrix]:
    """Each player's sequences, and then E and F."""
    first, second = (np.flatnonzero(form.owners == player) for player in (0, 1))
    return first, second, rules[form.constrained == 0][:, first], rules[form.constrained == 1][:, second]


def _exactly(form: SequenceForm) -> np.ndarray:
    # With no payoff below 0, E x ≤ e and q ≥ 0 lose nothing, and the origin can start the search.
    chances, payoffs = form.at_leaves(exact=True)
    gains, rules = np.zeros((form.size, form.size), object), np.zeros((len(form.constrained), form.size), object)
    np.add.at(gains, tuple(form.leaves), as_integers(chances * (payoffs[0] - payoffs[0].min())))
    rows, columns, entries = form.constraints()
    rules[rows, columns] = entries.tolist()
    first, second, own_rules, other_rules = _by_player(form, rules)
    unused = np.zeros((len(own_rules), len(other_rules)), object)
    matrix = np.block([[-gains[np.ix_(first, second)].T, other_rules.T], [own_rules, unused]])
    bounds = [int(row == len(second)) for row in range(len(matrix))]
    objective = [int(column == len(first)) for column in range(matrix.shape[1])]
    solved = Tableau.at_origin(matrix, bounds, objective).optimised()
    prices = dict(zip(solved.free, solved.rows[-1], strict=False))
    weights = np.zeros(form.size, object)
    weights[first] = solved.point()[: len(first)]
    weights[second] = [prices.get(matrix.shape[1] + row, 0) for row in range(len(second))]
    return weights


def _by_highs(form: SequenceForm) -> np.ndarray:
    from scipy import sparse
    from scipy.optimize import linprog

    chances, payoffs = form.at_leaves()
    # HiGHS's tolerances are absolute, so entries are centred on 0 and scaled to a size of 1.
    stakes = chances * (payoffs[0] - (payoffs[0].min() + payoffs[0].max()) / 2)
    gains = sparse.csr_array((stakes / (abs(stakes).max() or 1), tuple(form.leaves)), shape=(form.size, form.size))
    rows, columns, entries = form.constraints()
    rules = sparse.csr_array((entries, (rows, columns)))
    first, second, own_rules, other_rules = _by_player(form, rules)
    values = other_rules.shape[0]
    answer = linprog(
        -np.eye(1, len(first) + values, len(first))[0],
        A_ub=sparse.hstack([-gains[first][:, second].T, other_rules.T]),
        b_ub=np.zeros(len(second)),
        A_eq=sparse.hstack([own_rules, sparse.csr_array((own_rules.shape[0], values))]),
        b_eq=np.eye(1, own_rules.shape[0])[0],
        bounds=np.repeat([[0, np.inf], [-np.inf, np.inf]], [len(first), values], axis=0),
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9, "time_limit": _MOST_SECONDS},
    )
    if not answer.success:
        raise Unsolved(f"the linear program was not solved: {answer.message} Use --method cfr")
    weights = np.zeros(form.size)
    weights[first], weights[second] = answer.x[: len(first)], -answer.ineqlin.marginals
    return weights
