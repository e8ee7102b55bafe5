"""Correlated equilibria (Aumann, 1974), selected by Greenwald and Hall's four objectives."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from tatonne.core.errors import InputError, Unsolved, suggest
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.linear import best_mixture, is_exact
from tatonne.games.solvers.regret import Number, allowance, swap_gains

Objective = Literal["utilitarian", "egalitarian", "republican", "libertarian"]
_MOST_ENTRIES = 5_000_000


class Correlated(NamedTuple):
    distribution: np.ndarray
    """With an axis for each player."""
    payoffs: tuple[Number, ...]


def correlated_equilibrium(
    game: NormalForm, objective: Objective = "utilitarian", *, player: int = 0, coarse: bool = False
) -> Correlated:
    """The equilibrium with the largest sum of payoffs, smallest payoff, largest payoff, or payoff to `player`.

    In a coarse one, players must commit to following the draw before they see it.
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
    constraints = _temptations(game, exact, coarse)
    answers = [(goal, weights) for goal in goals if (weights := best_mixture(goal, constraints)) is not None]
    if answers:
        _, weights = max(answers, key=lambda answer: (answer[0] @ answer[1]).min())
        found = Correlated(weights.reshape(game.shape), tuple(payoffs @ weights))
        gains = (swap_gains(game, found.distribution, i) for i in range(len(game.shape)))
        worst = [(gain.sum(axis=0) if coarse else gain).max() for gain in gains]
        if all(gain <= allowance(game, i, found.payoffs[i]) for i, gain in enumerate(worst)):
            return found
    raise Unsolved("the correlated equilibrium failed verification")


def _temptations(game: NormalForm, exact: bool, coarse: bool) -> Any:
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
