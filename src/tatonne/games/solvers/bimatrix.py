"""Nash equilibria of two-player games, from the best-response polytopes (von Stengel, 2002).

With payoffs made positive, P = {x ≥ 0 : Bᵀx ≤ 1} and Q = {y ≥ 0 : Ay ≤ 1}. A pair of vertices is an extreme
equilibrium when every action is either unplayed or a best response.
"""

from collections.abc import Iterator
from fractions import Fraction
from math import comb

import numpy as np

from tatonne.core.errors import InputError, Unsolved
from tatonne.games.normal_form import NormalForm, as_integers
from tatonne.games.solvers.regret import Equilibrium, TooLarge, require_equilibrium, verified
from tatonne.games.solvers.tableau import Tableau, normalised

_MOST_BASES = comb(28, 14)
_MOST_WORK = 20_000_000
"""Tableau entries, summed over the vertices of one polytope."""
_MOST_EQUILIBRIA = 20_000
MOST_EXACT_CELLS = 900
_MOST_RESCUED_CELLS = 90_000
"""Up to here, a game that defeats floating point is solved again in whole numbers."""
_FIRST_PIVOTS, _PIVOTS_GROWTH, _MOST_PIVOTS = 10, 3, 2_000_000
"""Each path's allowance at first, its factor after each round of the labels, and the limit on one round."""
_MOST_DOMINANCE_ROUNDS = 50
_MOST_COMPARISONS = 20_000_000
"""In one round of dominance. Past it only the strongest actions are tried as rivals."""


def _polytopes(payoffs: np.ndarray) -> list[Tableau]:
    matrices = [as_integers(payoffs[1].T), as_integers(payoffs[0])]
    return [Tableau.at_origin(matrix - matrix.min() + 1, [1] * len(matrix)) for matrix in matrices]


def _undominated(game: NormalForm) -> list[np.ndarray]:
    """The actions that survive iterated strict dominance. Rounding keeps order, so floats remove none wrongly."""
    kept = [np.arange(count) for count in game.shape]
    for _ in range(_MOST_DOMINANCE_ROUNDS):
        before = sum(map(len, kept))
        for player in (0, 1):
            table = game.facing(player)[np.ix_(kept[player], kept[1 - player])]
            strongest = table[np.argsort(-table.sum(axis=1))[: 1 + _MOST_COMPARISONS // table.size]]
            kept[player] = kept[player][~np.any([(rival > table).all(axis=1) for rival in strongest], axis=0)]
        if sum(map(len, kept)) == before:
            break
    return kept


def _vertices(origin: Tableau, game: NormalForm) -> dict[int, list[int]]:
    """Every vertex but the origin, keyed by the bit set of the variables that are positive there."""
    first = sum(1 << variable for variable in origin.basic)
    seen, stack, found = {first}, [(first, origin)], {}
    most = _MOST_WORK // (len(origin.basic) * (len(origin.free) + 1))
    while stack:
        basis, tableau = stack.pop()
        positive = sum(1 << variable for variable, row in zip(tableau.basic, tableau.rows, strict=True) if row[-1])
        found[positive] = tableau.point()
        for column, entering in enumerate(tableau.free):
            row = tableau.leaving(column)
            if (neighbour := basis ^ (1 << entering) ^ (1 << tableau.basic[row])) not in seen:
                seen.add(neighbour)
                stack.append((neighbour, tableau.pivot(row, column)))
        if len(seen) > most:
            raise TooLarge(game)
    del found[first]
    return found


def _members(bits: int) -> Iterator[int]:
    while bits:
        member = bits.bit_length() - 1
        yield member
        bits ^= 1 << member


def extreme_equilibria(game: NormalForm) -> list[Equilibrium]:
    """List every extreme Nash equilibrium of a two-player game. Any other is a mixture of some of these.

    Args:
        game: Of at most about 14 undominated actions each.

    Returns:
        The equilibria, in exact fractions.

    Raises:
        TooLarge: If the list would take too long.
    """
    game.require_two_players("listing every equilibrium")
    kept = _undominated(game)
    rows, columns = map(len, kept)
    if comb(rows + columns, rows) > _MOST_BASES:
        raise TooLarge(game)
    xs, ys = (_vertices(origin, game) for origin in _polytopes(game.exact[:, kept[0]][..., kept[1]]))
    y_points = list(ys.values())
    # For each of P's variables, the bit set of Q's vertices at which its complement is zero.
    allowed = [
        int("".join("10"[positive >> complement & 1] for positive in reversed(ys)), 2)
        for complement in (*range(columns, columns + rows), *range(columns))
    ]
    pairs: list[tuple[list[int], list[int]]] = []
    for positive, x in xs.items():
        partners = (1 << len(ys)) - 1
        for variable in _members(positive):
            partners &= allowed[variable]
        pairs += [(x, y_points[partner]) for partner in _members(partners)]
        if len(pairs) > _MOST_EQUILIBRIA:
            raise TooLarge(game)
    found = []
    for pair in pairs:
        profile = [np.full(count, Fraction(0)) for count in game.shape]
        for strategy, actions, weights in zip(profile, kept, pair, strict=True):
            strategy[actions] = normalised(weights)
        found.append(require_equilibrium(game, profile))
    return sorted(found, key=lambda equilibrium: [list(x) for x in equilibrium.profile], reverse=True)


def lemke_howson(game: NormalForm, label: int = 0) -> Equilibrium:
    """Find one Nash equilibrium of a two-player game, by the Lemke-Howson method.

    It is exact for a small rational game. Otherwise it pivots in floating point, and leaves a long path for another
    label.

    Args:
        game: Any two-player table.
        label: The action that the path starts by dropping: a row, or a column counted after the rows.

    Returns:
        The equilibrium, verified.
    """
    game.require_two_players("Lemke-Howson")
    rows, columns = game.shape
    if not 0 <= label < rows + columns:
        raise InputError(f"label = {label}: it should be from 0 to {rows + columns - 1}")
    if game.rational and rows * columns <= MOST_EXACT_CELLS:
        return _exact_path(game, label)
    if found := _floating_path(game, label):
        return found
    if rows * columns > _MOST_RESCUED_CELLS:
        raise Unsolved("Lemke-Howson found no equilibrium that passes verification. Try --method correlated")
    return _exact_path(game, label)


def _floating_path(game: NormalForm, label: int) -> Equilibrium | None:
    """Paths differ widely in length, so every label gets a few pivots before any gets many."""
    from tatonne.games.solvers import pivoting  # exact games do without Numba

    first, second = (pivoting.padded(game.facing(player), game.ranges[player]) for player in (0, 1))
    profile, labels, most = [np.empty(count) for count in game.shape], sum(game.shape), _FIRST_PIVOTS
    while most == _FIRST_PIVOTS or most * labels <= _MOST_PIVOTS:
        if pivoting.follow_any_path(first, second, label, most, *profile):
            if found := verified(game, profile):
                return found
            label = (label + 1) % labels  # rounding led that path astray
        most *= _PIVOTS_GROWTH
    return None


def _exact_path(game: NormalForm, label: int) -> Equilibrium:
    rows, columns = game.shape
    sides = _polytopes(game.exact)
    side, entering = int(label >= rows), label
    while True:
        shift = side * columns  # Q numbers its variables from the first column
        column = sides[side].free.index((entering + shift) % (rows + columns))
        row = sides[side].leaving(column)
        entering = (sides[side].basic[row] - shift) % (rows + columns)
        sides[side] = sides[side].pivot(row, column)
        side = 1 - side
        if entering == label:
            return require_equilibrium(game, [normalised(tableau.point()) for tableau in sides])
