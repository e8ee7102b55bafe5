"""Correlated equilibria (Aumann, 1974), selected by Greenwald and Hall's four objectives."""

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from tatonne.core.errors import InputError, Unsolved, suggest
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.linear import best_mixture, is_exact
from tatonne.games.solvers.regret import Number, allowance, swap_gains

if TYPE_CHECKING:
    from scipy.sparse import coo_array

Objective = Literal["utilitarian", "egalitarian", "republican", "libertarian"]
_MOST_ENTRIES = 5_000_000


class Correlated(NamedTuple):
    """A distribution over joint actions that no player gains by departing from, with what each earns."""

    distribution: np.ndarray
    """With an axis for each player."""
    payoffs: tuple[Number, ...]


def correlated_equilibrium(
    game: NormalForm, objective: Objective = "utilitarian", *, player: int = 0, coarse: bool = False
) -> Correlated:
    """Find the best correlated equilibrium, by a linear program.

    Args:
        game: Any table.
        objective: `utilitarian` maximises the sum of payoffs, `egalitarian` the smallest, `republican` the largest, and
            `libertarian` that of `player`.
        player: Counted from 0.
        coarse: Whether players must commit to following the draw before they see it.

    Returns:
        The `distribution` over joint actions, and the `payoffs`.

    Example:
        >>> from tatonne import games
        >>> games.correlated_equilibrium(games.load("chicken")).payoffs
        (Fraction(21, 4), Fraction(21, 4))
    """
    if objective not in get_args(Objective):
        raise InputError(f"unknown objective {objective!r}. {suggest(objective, get_args(Objective))}")
    game.require_player(player)
    cells = game.payoffs[0].size
    if cells * sum(game.shape) > _MOST_ENTRIES:
        raise InputError(f"this {game.size} game is too large for a correlated equilibrium. Use --method one")
    exact = is_exact(game, cells * sum(count if coarse else count * (count - 1) for count in game.shape))
    payoffs = game.table(exact).reshape(len(game.shape), cells)
    goals = {
        "utilitarian": [payoffs.sum(axis=0, keepdims=True)],
        "egalitarian": [payoffs],
        "republican": [own[None] for own in payoffs],
        "libertarian": [payoffs[player][None]],
    }[objective]
    constraints = _incentive_constraints(game, exact, coarse)
    answers = [(goal, weights) for goal in goals if (weights := best_mixture(goal, constraints)) is not None]
    if answers:
        scores = [(goal @ weights).min() for goal, weights in answers]
        _, weights = answers[scores.index(max(scores))]
        found = Correlated(weights.reshape(game.shape), tuple(payoffs @ weights))
        gains = (swap_gains(game, found.distribution, i) for i in range(len(game.shape)))
        worst = [(gain.sum(axis=0) if coarse else gain).max() for gain in gains]
        if all(gain <= allowance(game, i, found.payoffs[i]) for i, gain in enumerate(worst)):
            return found
    raise Unsolved("the correlated equilibrium failed verification")


def _incentive_constraints(game: NormalForm, exact: bool, coarse: bool) -> "np.ndarray | coo_array":
    """A row for each deviation and a column for each cell, holding what the deviation gains there."""
    from scipy.sparse import coo_array

    cells = np.arange(game.payoffs[0].size).reshape(game.shape)
    parts, height = [], 0
    for player, count in enumerate(game.shape):
        table = game.facing(player, True) if exact else game.facing(player) / game.ranges[player]
        told, played = np.nonzero(~np.eye(count, dtype=bool))
        row = height + (played if coarse else np.arange(len(told)))
        columns = np.moveaxis(cells, player, 0).reshape(count, -1)[told]
        parts.append(((table[played] - table[told]).ravel(), row.repeat(table.shape[1]), columns.ravel()))
        height += count if coarse else len(told)
    gains, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    if not exact:
        return coo_array((gains, (rows, columns)), shape=(height, cells.size))
    dense = np.zeros((height, cells.size), object)
    dense[rows, columns] = gains
    return dense
