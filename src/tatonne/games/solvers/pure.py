"""Equilibria in pure strategies: the cells in which no player has a better action."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.regret import Equilibrium, TooLarge

_MOST_PROBABILITIES = 20_000_000


def stable_cells(game: NormalForm) -> np.ndarray:
    """A mask over joint actions, judged in floating point. It holds every pure equilibrium."""
    is_best = [table == table.max(axis=player, keepdims=True) for player, table in enumerate(game.payoffs)]
    return np.all(is_best, axis=0)


def pure_equilibria(game: NormalForm) -> list[Equilibrium]:
    """List the cells in which no player has a better action.

    Args:
        game: Any table.

    Returns:
        Every pure equilibrium, exactly. There may be none.
    """
    stable = stable_cells(game)
    if stable.sum() * sum(game.shape) > _MOST_PROBABILITIES:
        raise TooLarge(game)
    return list(_among(game, stable))


def first_pure_equilibrium(game: NormalForm) -> Equilibrium | None:
    """The first that `pure_equilibria` would list, if there is any."""
    return next(_among(game, stable_cells(game)), None)


def _among(game: NormalForm, stable: np.ndarray) -> Iterator[Equilibrium]:
    cells = map(tuple, np.argwhere(stable))
    return (_playing(game, cell) for cell in cells if not game.rational or game.is_stable(cell))


def _playing(game: NormalForm, cell: Sequence[int]) -> Equilibrium:
    profile = tuple(np.full(count, Fraction(0) if game.rational else 0.0) for count in game.shape)
    for strategy, action in zip(profile, cell, strict=True):
        strategy[action] += 1
    return Equilibrium(profile, game.payoffs_at(cell))
