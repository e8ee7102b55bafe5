"""Learners that assume the worst of the others: V is the maximin value of their own Q."""

import numpy as np

from tatonne.games.learners.contract import MIXED, Round, Seat, others_count
from tatonne.games.learners.q_learning import ValueLearner, is_legal, update_joint
from tatonne.games.solvers.stage import maximin
from tatonne.games.stochastic import StochasticGame


class FoeQ(ValueLearner):
    """Littman (2001): all the others act as one foe. A row is V, Q, visits and the maximin strategy."""

    needs = ("actions",)

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        entries = game.shape[player] * others_count(game, player)
        return np.hstack([self.blank(game, 1 + entries, entries), game.uniform(player)])

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        start = seat.memory.shape[1] - len(seat.strategy)
        for action in range(len(seat.strategy)):
            seat.strategy[action] = seat.memory[state, start + action]
        return MIXED

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        others, moved = update_joint(seat, round)
        if not moved:
            return True
        row, own = seat.memory[round.state], seat.shape[round.state, seat.player]
        table, strategy = np.empty((others, own)), np.empty(own)
        foes = 0  # the others' legal joint actions, which fill the table's first rows
        for other in range(others):
            if is_legal(seat, round.state, other, seat.player):
                for action in range(own):
                    table[foes, action] = row[1 + action * others + other]
                foes += 1
        legal = table[:foes]
        value = maximin(legal, len(legal), strategy)
        if np.isnan(value):
            return False
        row[0] = value
        for action in range(own):
            row[action - len(seat.strategy)] = strategy[action]
        return True


class MinimaxQ(FoeQ):
    """Littman (1994): the same rule, for two players. It is optimal in zero-sum games."""

    players = 2
