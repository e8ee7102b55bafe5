"""Fictitious play: respond to the frequencies of the others' joint actions (Brown, 1951).

Memory holds what each action would have earned so far, and the weight of those rounds. That is all that a response
depends on, and it takes one row of the payoff table to update.
"""

from collections.abc import Sequence

import numpy as np

from tatonne.core.spec import Fraction, Positive
from tatonne.games.learners.contract import MIXED, Compiled, Round, Seat, first_best, softmax
from tatonne.games.stochastic import StochasticGame

_TOTALS, _WEIGHT = 0, 1


class FictitiousPlay(Compiled):
    """Play a best response, the lowest-numbered one in a tie."""

    needs = ("own-payoffs", "actions")
    decay: Fraction = 1.0
    """What a round's weight is multiplied by as it ages."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        return (self.decay,)

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        return np.zeros((2, game.shape[player]))

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        return first_best(seat.memory[_TOTALS])

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        totals, earned, decay = seat.memory[_TOTALS], seat.payoffs[round.others], seat.settings[0]
        for action in range(len(totals)):
            totals[action] = decay * totals[action] + earned[action]
        seat.memory[_WEIGHT, 0] = decay * seat.memory[_WEIGHT, 0] + 1
        return True


class DiscountedFictitiousPlay(FictitiousPlay):
    """Forget old rounds, and so track an opponent who changes."""

    decay: Fraction = 0.99
    """The weight that old rounds keep in each new one."""


class ExponentialFictitiousPlay(FictitiousPlay):
    """Maximise payoff plus temperature × entropy, which gives a softmax (Fudenberg and Levine, 1995)."""

    temperature: Positive = 0.02
    """As a share of the player's payoff range."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        return self.decay, self.temperature * game.require_stage().ranges[player]

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        precision = 1 / (seat.settings[1] * max(seat.memory[_WEIGHT, 0], 1.0))
        return softmax(seat.memory[_TOTALS], precision, seat.strategy)


class SmoothFictitiousPlay(ExponentialFictitiousPlay):
    """Maximise payoff less temperature × ‖x‖² / 2. Unlike the softmax, it never plays a clearly worse action."""

    temperature: Positive = 0.05
    """As a share of the payoff range."""

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        totals, strategy = seat.memory[_TOTALS], seat.strategy
        most, precision = totals[first_best(totals)], 1 / (seat.settings[1] * max(seat.memory[_WEIGHT, 0], 1.0))
        for action in range(len(totals)):
            strategy[action] = (totals[action] - most) * precision
        # Project on to the simplex: raise the cut until what stands above it adds up to 1 (Michelot, 1986).
        cut, mass = -1.0, 2.0
        while mass > 1 + 1e-12:
            above, mass = 0, 0.0
            for score in strategy:
                above += score > cut
                mass += max(score - cut, 0.0)
            cut += (mass - 1) / above
        for action in range(len(totals)):
            strategy[action] = max(strategy[action] - cut, 0.0)
        return MIXED
