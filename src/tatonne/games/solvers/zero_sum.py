"""Values of strictly competitive games, and what a player can guarantee in any game."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tatonne.core.errors import InputError, Unsolved
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.linear import best_mixture, is_exact
from tatonne.games.solvers.regret import Equilibrium, Number, allowance, insist

_MOST_DENSE_ROWS = 2000
"""QuantEcon's tableau is square in the rows."""


class Safety(NamedTuple):
    level: Number
    strategy: np.ndarray
    """Earns at least the level, whatever the others do."""
    punishment: np.ndarray
    """A distribution over the others' joint actions that holds the player to the level."""


def safety(game: NormalForm, player: int = 0) -> Safety:
    """The player's maximin value, when the others may act together.

    Each side's strategy bounds the value, so the answer is verified when the two bounds meet.
    """
    exact = is_exact(game, game.payoffs.size // len(game.shape))
    table = game.facing(player, exact)
    if not exact and len(table) <= _MOST_DENSE_ROWS:
        mine, theirs = np.empty(table.shape[0]), np.empty(table.shape[1])
        low, high = _bracket()(table.copy(), game.ranges[player], mine, theirs)
        if high - low <= allowance(game, player, low):
            return Safety(low, mine, theirs)
    strategy, punishment = best_mixture(table.T), best_mixture(-table)
    if strategy is not None and punishment is not None:
        level = (strategy @ table).min()
        if (table @ punishment).max() - level <= allowance(game, player, level):
            return Safety(level, strategy, punishment)
    raise Unsolved("the safety level failed verification")


@cache
def _bracket() -> Callable[..., tuple[float, float]]:
    """Imported on first use, because exact games do without Numba."""
    from tatonne.games.solvers.minmax import bracket

    return bracket


def saddle_point(game: NormalForm) -> Equilibrium:
    """Optimal strategies in a two-player constant-sum game. The first payoff is the game's value."""
    game.require_two_players("a zero-sum solution")
    if not game.is_constant_sum:
        raise InputError("the payoffs do not add up to a constant. Use --method safety for what each can guarantee")
    level, strategy, punishment = safety(game)
    profile = strategy, punishment
    if isinstance(level, float):  # the gap between its bounds is the two regrets added up
        return Equilibrium(profile, (level, game.payoffs.item(0, 0, 0) + game.payoffs.item(1, 0, 0) - level))
    return insist(game, profile)
