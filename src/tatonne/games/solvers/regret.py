"""Best responses and regret: the one judge of every solver's answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tatonne.core.errors import InputError, Unsolved
from tatonne.games.normal_form import GivenNumbers, NormalForm, Profile
from tatonne.games.trees.nodes import Number

TOLERANCE = 1e-8
"""The regret allowed to a floating-point answer, as a share of the player's payoff range. An exact one has none."""


class Equilibrium(NamedTuple):
    """A mixed strategy for each player, as `profile`, and what each earns, as `payoffs`."""

    profile: tuple[np.ndarray, ...]
    payoffs: tuple[Number, ...]


class TooLarge(InputError):
    """Raised when a game has too many equilibria, or too many candidates, to list them all.

    Args:
        game: The game, for the message.
    """

    def __init__(self, game: NormalForm) -> None:
        super().__init__(
            f"this {game.size} game is too large to list every equilibrium. "
            "Use --method one (in Python, one_equilibrium) to find one quickly."
        )


def best_response(game: NormalForm, strategies: Sequence[GivenNumbers], player: int) -> tuple[int, Number]:
    """Find a player's best action against the others' mixed strategies.

    Args:
        game: Any table.
        strategies: For each player, the probability of each action.
        player: Counted from 0.

    Returns:
        The lowest-numbered best action, and what it earns.
    """
    game.require_player(player)
    values = game.action_values(game.profile(strategies), player)
    return int(values.argmax()), values.max()


def regrets(game: NormalForm, strategies: Sequence[GivenNumbers]) -> list[Number]:
    """Measure what each player would gain by deviating alone.

    Args:
        game: Any table.
        strategies: For each player, the probability of each action.

    Returns:
        Each player's gain, which is exact unless the strategies hold floats.
    """
    return payoffs_and_regrets(game, game.profile(strategies))[1]


def exploitability(game: NormalForm, strategies: Sequence[GivenNumbers]) -> Number:
    """Measure how far a profile is from a Nash equilibrium.

    Args:
        game: Any table.
        strategies: For each player, the probability of each action.

    Returns:
        The most that any one player would gain by deviating. It is 0 exactly at an equilibrium.

    Example:
        >>> from tatonne import games
        >>> games.exploitability(games.load("dilemma"), [[1, 0], [1, 0]])
        Fraction(2, 1)
    """
    return max(regrets(game, strategies))


def payoffs_and_regrets(game: NormalForm, profile: Profile) -> tuple[list[Number], list[Number]]:
    """What each player earns under a checked profile, and would gain by deviating alone."""
    payoffs, gains = [], []
    for player, strategy in enumerate(profile):
        values = game.action_values(profile, player)
        payoffs.append(values @ strategy)
        gains.append(values[values.argmax()] - payoffs[-1])
    return payoffs, gains


def allowance(game: NormalForm, player: int, payoff: Number) -> float:
    """The regret that rounding explains."""
    return TOLERANCE * game.ranges.item(player) + 1e-14 * abs(payoff) if isinstance(payoff, float) else 0


def verified(game: NormalForm, profile: Profile) -> Equilibrium | None:
    """The profile with its payoffs, if it is a Nash equilibrium."""
    if not all(x[x.argmin()] >= 0 and abs(x.sum() - 1) < 1e-9 for x in profile):
        return None
    payoffs, gains = payoffs_and_regrets(game, profile)
    if all(gain <= allowance(game, player, payoffs[player]) for player, gain in enumerate(gains)):
        return Equilibrium(tuple(profile), tuple(payoffs))
    return None


def require_equilibrium(game: NormalForm, profile: Profile) -> Equilibrium:
    """The profile with its payoffs. If it is not a Nash equilibrium, raise `Unsolved`."""
    if (found := verified(game, profile)) is None:
        raise Unsolved("the solver's answer failed verification: a player can gain by deviating")
    return found


def swap_gains(game: NormalForm, joint: np.ndarray, player: int) -> np.ndarray:
    """Hart and Mas-Colell's D[j, k]: the gain, under a joint distribution, from playing k whenever j is drawn."""
    drawn = np.moveaxis(joint, player, 0).reshape(game.shape[player], -1)
    earned = drawn @ game.facing(player, joint.dtype == object).T
    return earned - earned.diagonal()[:, None]
