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
    """One player's view. What the learner has not declared is left empty."""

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
    """A rule for one player.

    `act(seat, state, signal)` returns an action, or writes `seat.strategy` and returns `MIXED`. It must not change
    the memory. `learn(seat, round)` does, and returns False only if it met a problem that it could not solve.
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
        """Numbers for `seat.settings`."""
        return ()

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        """`seat.memory` before the first round."""
        return np.zeros((1, game.shape[player]))

    def prime(self, memory: np.ndarray, policy: np.ndarray, values: np.ndarray) -> None:
        """Change a fresh memory so that play begins at `policy[state, action]`, which is worth `values[state]`."""
        raise InputError("it cannot begin from a given policy. Use q-learning or fixed, or give no start")

    def estimate(self, seat: Seat) -> np.ndarray | None:
        """What the learner thinks each state is worth, if it keeps values."""
        return None

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        raise NotImplementedError

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        return True


class Compiled(Learner):
    """The base of the built-in learners."""

    compiled = True


def others_count(game: StochasticGame, player: int) -> int:
    return prod(game.shape) // game.shape[player]


@tight
def first_best(values: np.ndarray) -> int:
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
    most, total = scores[first_best(scores)], 0.0
    for action in range(len(scores)):
        strategy[action] = np.exp((scores[action] - most) * precision)
        total += strategy[action]
    for action in range(len(scores)):
        strategy[action] /= total
    return MIXED
