"""Values of strictly competitive games, and what a player can guarantee in any game."""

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
    found = None if exact else _verified(game, player, table, *_by_pivoting(table, game.ranges[player]))
    found = found or _verified(game, player, table, best_mixture(table.T), best_mixture(-table))
    if found is None:
        raise Unsolved("the safety level failed verification")
    return found


def _by_pivoting(table: np.ndarray, size: float) -> tuple[np.ndarray | None, np.ndarray | None]:
    from tatonne.games.solvers import pivoting  # exact games do without Numba

    strategy, punishment = np.empty(table.shape[0]), np.empty(table.shape[1])
    is_solved = pivoting.optimal_strategies(pivoting.padded(table, size, spare_rows=1), strategy, punishment)
    return (strategy, punishment) if is_solved else (None, None)


def _verified(
    game: NormalForm, player: int, table: np.ndarray, strategy: np.ndarray | None, punishment: np.ndarray | None
) -> Safety | None:
    if strategy is None or punishment is None:
        return None
    level = (strategy @ table).min()
    is_tight = (table @ punishment).max() - level <= allowance(game, player, level)
    return Safety(level, strategy, punishment) if is_tight else None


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
