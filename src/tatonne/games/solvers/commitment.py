"""Stackelberg equilibria: the best mixed strategy to commit to (Conitzer and Sandholm, 2006)."""

from typing import NamedTuple

import numpy as np

from tatonne.core.errors import Unsolved
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.linear import best_mixture, is_exact
from tatonne.games.solvers.regret import Number, allowance


class Commitment(NamedTuple):
    """A leader's mixed strategy, with the follower's best response to it."""

    strategy: np.ndarray
    response: int
    payoffs: tuple[Number, ...]
    """In the game's order of players."""


def stackelberg(game: NormalForm, leader: int = 0, margin: float = 0.0) -> Commitment:
    """Find the best mixed strategy to commit to, when the follower breaks ties in the leader's favour.

    Args:
        game: Any two-player table.
        leader: 0 or 1.
        margin: The response must beat every distinct action by this share of the follower's payoff range.

    Returns:
        The leader's `strategy`, the follower's `response`, and both `payoffs`.

    Example:
        >>> from tatonne import games
        >>> games.stackelberg(games.load("teaching")).payoffs[0]
        Fraction(11, 3)
    """
    game.require_two_players("a Stackelberg equilibrium")
    follower = 1 - leader
    exact = not margin and is_exact(game, game.payoffs[0].size * max(game.shape) // 2)
    own, theirs = game.facing(leader, exact).T, game.facing(follower, exact)
    scaled = theirs if exact else theirs / game.ranges[follower]
    best, most = None, -np.inf
    for response in np.argsort(-own.max(axis=1), kind="stable").tolist():
        if own[response].max() <= most:
            break
        gains = scaled - scaled[response]
        gains = gains[(gains != 0).any(axis=1)]
        strategy = best_mixture(own[response][None], gains + margin if margin else gains)
        if strategy is not None and own[response] @ strategy > most:
            best, most = (strategy, response), own[response] @ strategy
    if best is None:
        raise Unsolved(f"no commitment leaves the follower a best response with a margin of {margin:g}. Lower it")
    strategy, response = best
    answers = theirs @ strategy
    if answers.max() - answers[response] > allowance(game, follower, answers[response]):
        raise Unsolved("the Stackelberg equilibrium failed verification")
    payoffs = (most, answers[response])
    return Commitment(strategy, response, payoffs[::-1] if leader else payoffs)
