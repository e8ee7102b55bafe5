"""Values of strictly competitive games, and what a player can guarantee in any game."""

from typing import NamedTuple

import numpy as np

from tatonne.core.errors import InputError
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.linear import best_mixture, is_exact
from tatonne.games.solvers.regret import Equilibrium, Number, Unsolved, allowance, insist

_MOST_DENSE_ROWS = 2000
"""QuantEcon's tableau is square in the rows."""


class Safety(NamedTuple):
    level: Number
    strategy: np.ndarray
    """Earns at least the level, whatever the others do."""
    punishment: np.ndarray
    """A distribution over the others' joint actions that holds the player to the level."""


def safety(game: NormalForm, player: int = 0) -> Safety:
    """The player's maximin value, when the others may act together."""
    exact = is_exact(game, game.payoffs[0].size)
    table = game.facing(player, exact)
    if not exact and len(table) <= _MOST_DENSE_ROWS:
        from quantecon.optimize import minmax

        scaled = np.ascontiguousarray(table / game.ranges[player])
        _, strategy, punishment = minmax(scaled - scaled.flat[0], 50 * sum(table.shape))
        if found := _bounded(game, player, table, strategy, punishment):
            return found
    if found := _bounded(game, player, table, best_mixture(table.T), best_mixture(-table)):
        return found
    raise Unsolved("the safety level failed verification")


def _bounded(
    game: NormalForm, player: int, table: np.ndarray, strategy: np.ndarray | None, punishment: np.ndarray | None
) -> Safety | None:
    """Each side's strategy bounds the value, so it is proved when the bounds meet."""
    if strategy is None or punishment is None:
        return None
    strategy, punishment = abs(strategy), abs(punishment)
    if not abs(strategy.sum() - 1) + abs(punishment.sum() - 1) < 1e-10:
        return None
    low, high = (strategy @ table).min(), (table @ punishment).max()
    return Safety(low, strategy, punishment) if high - low <= allowance(game, player, low) / 2 else None


def saddle_point(game: NormalForm) -> Equilibrium:
    """Optimal strategies in a two-player constant-sum game. The first payoff is the game's value."""
    game.require_two_players("a zero-sum solution")
    if not game.is_constant_sum:
        raise InputError("the payoffs do not add up to a constant. Use --method safety for what each can guarantee")
    return insist(game, safety(game)[1:])
