"""Regret matching, in its two forms (Hart and Mas-Colell, 2000)."""

from collections.abc import Sequence

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.spec import Positive
from tatonne.games.learners.contract import MIXED, Compiled, Round, Seat
from tatonne.games.stochastic import StochasticGame

_INERTIA_MARGIN = 1.25


class RegretMatching(Compiled):
    """Play each action in proportion to the regret for not always having played it.

    In self-play, joint frequencies approach the coarse correlated equilibria.
    """

    needs = ("own-payoffs", "actions")

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        regrets, strategy, total = seat.memory[0], seat.strategy, 0.0
        for action in range(len(regrets)):
            total += max(regrets[action], 0.0)
        share, floor = (1 / total, 0.0) if total > 0 else (0.0, 1 / len(regrets))
        for action in range(len(regrets)):
            strategy[action] = max(regrets[action], 0.0) * share + floor
        return MIXED

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        regrets, earned = seat.memory[0], seat.payoffs[round.others]
        for action in range(len(regrets)):
            regrets[action] += earned[action] - round.reward
        return True


class HartMasColell(Compiled):
    """From the last action j, switch to k with probability max(D(j, k), 0) / inertia.

    D(j, k) is the mean gain, over all rounds, had k replaced j. In self-play, joint frequencies approach the
    correlated equilibria. Memory is D's totals, then a row with the last action and the count of rounds.
    """

    needs = ("own-payoffs", "actions")
    inertia: Positive | None = None
    """Their μ. By default 1.25 times the least that keeps the probabilities below 1."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        least = game.require_stage().ranges[player] * max(game.shape[player] - 1, 1)
        if self.inertia is not None and self.inertia <= least:
            raise InputError(f"inertia = {self.inertia:g}: in this game it should be above {least:g}")
        return (self.inertia or _INERTIA_MARGIN * least,)

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        return np.zeros((game.shape[player] + 1, max(game.shape[player], 2)))

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        last, rounds = int(seat.memory[-1, 0]), seat.memory[-1, 1]
        strategy, gains = seat.strategy, seat.memory[last]
        share = 1 / (max(rounds, 1.0) * seat.settings[0])
        leaving = 0.0
        for action in range(len(strategy)):
            strategy[action] = max(gains[action], 0.0) * share if rounds else 1 / len(strategy)
            leaving += strategy[action]
        strategy[last] += 1 - leaving
        return MIXED

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        gains, earned = seat.memory[round.action], seat.payoffs[round.others]
        for action in range(len(earned)):
            gains[action] += earned[action] - round.reward
        seat.memory[-1, 0], seat.memory[-1, 1] = round.action, round.number + 1
        return True
