"""What a learner owes the loop: what it must observe, its memory at the start, and how it acts and learns."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.kernels import tight
from tatonne.core.spec import Fraction, Positive, Spec
from tatonne.games.stochastic import StochasticGame

Observable = Literal["own-payoffs", "payoffs", "actions", "rewards", "strategies", "signal"]
OBSERVABLES: dict[Observable, str] = {
    "own-payoffs": "its own payoff table",
    "payoffs": "everyone's payoff tables",
    "actions": "the others' actions",
    "rewards": "the others' rewards",
    "strategies": "the others' mixed strategies",
    "signal": "a random draw that all players share",
}
MIXED = -1
"""What `act` returns to have its action drawn from `seat.strategy`."""


class Seat(NamedTuple):
    """One player's view of a match. What the learner has not declared in `needs` is left empty."""

    player: int
    discount: float
    settings: np.ndarray
    memory: np.ndarray
    """A matrix that is the learner's own."""
    strategy: np.ndarray
    """Where `act` writes a mixed strategy."""
    shape: np.ndarray
    """[state, player]: how many actions are legal. The last row holds the most in any state."""
    payoffs: np.ndarray
    """Needs own-payoffs. [the others' joint action, own action]."""
    rewards: np.ndarray
    """Needs rewards. Everyone's, from the last round."""
    strategies: np.ndarray
    """Needs strategies. [player, action], from the last round played. One that `moves_last` sees this round's."""


class Round(NamedTuple):
    """What a player has just experienced."""

    number: int
    """From 0."""
    state: int
    action: int
    reward: float
    next_state: int
    """-1 when the episode ends."""
    others: int
    """Needs actions. The others' joint action, with the last player's varying fastest."""
    joint: int
    """Needs actions. Everyone's joint action."""


class Learner(Spec):
    """A learning rule for one player of a finite game. Subclass it, declare its `needs`, and write `act` and `learn`.

    `docs/learning-in-games.md` shows one being written.
    """

    family: ClassVar[str] = "learner"
    needs: ClassVar[tuple[Observable, ...]] = ()
    """Every learner sees the state, its own action and its own reward. One that needs payoffs needs a repeated game."""
    players: ClassVar[int | None] = None
    """The number of players that it is limited to."""
    compiled: ClassVar[bool] = False
    """Set to True, once it works, to have Numba compile `act` and `learn`. Compiled code checks no index."""
    moves_last: ClassVar[bool] = False
    """Whether it sees the strategies of this round."""

    explore: Fraction = 0.0
    """The chance of a random action."""
    explore_halves_at: Positive | None = None
    """If given, that chance falls as 1 / (1 + step / this)."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        """Give the numbers that `act` and `learn` read as `seat.settings`.

        Args:
            game: The game to be played. A repeated game has its table as `game.stage`.
            player: This learner's seat, from 0.

        Returns:
            The numbers; by default none.
        """
        return ()

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        """Give the matrix that `seat.memory` starts as.

        Args:
            game: The game to be played.
            player: This learner's seat, from 0.

        Returns:
            By default one row of zeros, with a column for each action.
        """
        return np.zeros((1, game.shape[player]))

    def prime(self, memory: np.ndarray, policy: np.ndarray, values: np.ndarray) -> None:
        """Change a fresh memory so that play begins at a given policy.

        Args:
            memory: From `memory`. It is changed in place.
            policy: Probabilities by state and action.
            values: What that policy is worth in each state.
        """
        raise InputError("it cannot begin from a given policy. Use q-learning or fixed, or give no start")

    def estimate(self, seat: Seat) -> np.ndarray | None:
        """Say what the learner thinks each state is worth.

        Args:
            seat: Its view, with its memory.

        Returns:
            A value for each state, or None if it keeps no values.
        """
        return None

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        """Choose an action. It must not change the memory.

        Args:
            seat: The learner's view.
            state: The state's number, which is 0 in a repeated game with no memory.
            signal: A uniform draw that all players share, if it `needs` one.

        Returns:
            An action; or `MIXED`, after writing the probabilities to `seat.strategy`.
        """
        raise NotImplementedError

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        """Update `seat.memory` after a round.

        Args:
            seat: The learner's view.
            round: What it has just experienced.

        Returns:
            False only if it met a problem that it could not solve.
        """
        return True


class Compiled(Learner):
    """The base of the built-in learners."""

    compiled = True


def others_count(game: StochasticGame, player: int) -> int:
    """How many joint actions the other players have."""
    return prod(game.shape) // game.shape[player]


@tight
def first_best(values: np.ndarray) -> int:
    """The place of the largest value, and the first such place in a tie."""
    best, most = 0, values[0]
    for action in range(1, len(values)):
        if values[action] > most:
            best, most = action, values[action]
    return best


@tight
def share_among_best(values: np.ndarray, strategy: np.ndarray) -> int:
    """Write equal chances for the best actions. The two arrays may be one."""
    most, ties = values[first_best(values)], 0
    for action in range(len(values)):
        ties += values[action] == most
    for action in range(len(values)):
        strategy[action] = (values[action] == most) / ties
    return MIXED


@tight
def softmax(scores: np.ndarray, precision: float, strategy: np.ndarray) -> int:
    """Write probabilities in proportion to exp(precision × score), and return `MIXED`."""
    most, total = scores[first_best(scores)], 0.0
    for action in range(len(scores)):
        strategy[action] = np.exp((scores[action] - most) * precision)
        total += strategy[action]
    for action in range(len(scores)):
        strategy[action] /= total
    return MIXED
