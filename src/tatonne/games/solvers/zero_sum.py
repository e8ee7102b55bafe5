"""Values of strictly competitive games, and what a player can guarantee in any game."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tatonne.core.errors import InputError, Unsolved
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.linear import best_mixture, is_exact
from tatonne.games.solvers.regret import Equilibrium, Number, allowance, require_equilibrium


class Safety(NamedTuple):
    """What a player can guarantee, with the two strategies that prove it."""

    level: Number
    strategy: np.ndarray
    """Earns at least the level, whatever the others do."""
    punishment: np.ndarray
    """A distribution over the others' joint actions that holds the player to the level."""


def safety(game: NormalForm, player: int = 0) -> Safety:
    """Find a player's maximin value, when the others may act together.

    Each side's strategy bounds the value, so the answer is verified when the two bounds meet.

    Args:
        game: Any table.
        player: Counted from 0.

    Returns:
        The `level`, the `strategy` that guarantees it, and the others' `punishment` that holds the player to it.
    """
    exact = is_exact(game, game.payoffs.size // len(game.shape))
    table = game.facing(player, exact)
    if not exact and (found := _by_pivoting(game, player, table)):
        return found
    strategy, punishment = best_mixture(table.T), best_mixture(-table)
    if strategy is not None and punishment is not None:
        level = (strategy @ table).min()
        if (table @ punishment).max() - level <= allowance(game, player, level):
            return Safety(level, strategy, punishment)
    raise Unsolved("the safety level failed verification")


def _by_pivoting(game: NormalForm, player: int, table: np.ndarray) -> Safety | None:
    strategy, punishment = np.empty(table.shape[0]), np.empty(table.shape[1])
    low, high = _bracket_value()(table.copy(), game.ranges[player], strategy, punishment)
    is_verified = low > -np.inf and high - low <= allowance(game, player, low)
    return Safety(low, strategy, punishment) if is_verified else None


@cache
def _bracket_value() -> Callable[..., tuple[float, float]]:
    """Imported on first use, because exact games do without Numba."""
    from tatonne.games.solvers.pivoting import bracket_value

    return bracket_value


def saddle_point(game: NormalForm) -> Equilibrium:
    """Find optimal strategies in a constant-sum game.

    Args:
        game: For two players.

    Returns:
        The equilibrium. Its first payoff is the game's value.

    Example:
        >>> from tatonne import games
        >>> games.saddle_point(games.load("pennies")).profile[0].tolist()
        [Fraction(1, 2), Fraction(1, 2)]
    """
    game.require_two_players("a zero-sum solution")
    if not game.is_constant_sum:
        raise InputError("the payoffs do not add up to a constant. Use --method safety for what each can guarantee")
    level, strategy, punishment = safety(game)
    profile = strategy, punishment
    if isinstance(level, float):  # the gap between its bounds is the two regrets added up
        return Equilibrium(profile, (level, game.payoffs.item(0, 0, 0) + game.payoffs.item(1, 0, 0) - level))
    return require_equilibrium(game, profile)
