"""Learners that keep every player's Q and play an equilibrium of those tables.

A row of memory is the learner's own V, everyone's V, everyone's Q, visits, and the chosen joint distribution.
Two such learners with the same settings hold the same tables, and so choose the same equilibrium.
"""

from collections.abc import Sequence
from math import prod
from typing import get_args

import numpy as np
from numba import njit

from tatonne.core.errors import InputError
from tatonne.core.kernels import kernel, pick, tight
from tatonne.games.learners.contract import Round, Seat
from tatonne.games.learners.q_learning import ValueLearner, is_legal, next_rate, target
from tatonne.games.solvers.correlated import Objective
from tatonne.games.solvers.decisions import joint_policy
from tatonne.games.solvers.stage import maximin
from tatonne.games.stochastic import StochasticGame

_UTILITARIAN, _EGALITARIAN, _REPUBLICAN, _LIBERTARIAN = range(4)
VISITS, JOINT = -2, -1
_MOST_ENTRIES = 100_000


class EquilibriumLearner(ValueLearner):
    """The base of Nash-Q and CE-Q, which lays out their memory."""

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        players, joints = len(game.shape), prod(game.shape)
        uniform = joint_policy([game.uniform(i) for i in range(players)])
        return np.hstack([self.blank(game, 1 + players + players * joints, joints), uniform])


@njit(inline="always")  # without reference counts, only an inlined function can give a view
def part(seat: Seat, state: int, index: int) -> np.ndarray:
    """A player's Q in this state; or the visits, for `VISITS`; or the joint distribution, for `JOINT`."""
    players = seat.shape.shape[1]
    joints = (seat.memory.shape[1] - 1 - players) // (players + 2)
    start = 1 + players + index % (players + 2) * joints
    return seat.memory[state, start : start + joints]


@tight
def stride(seat: Seat, player: int) -> int:
    """How far a joint action's number moves with this player's action."""
    step = 1
    for later in range(player + 1, seat.shape.shape[1]):
        step *= seat.shape[-1, later]
    return step


@tight
def update_all(seat: Seat, round: Round) -> bool:
    """Update everyone's Q, and say whether any moved."""
    rate = next_rate(seat, round, part(seat, round.state, VISITS), round.joint)
    moved = False
    for player in range(len(seat.rewards)):
        q = part(seat, round.state, player)
        change = rate * (target(seat, round, seat.rewards[player], 1 + player) - q[round.joint])
        q[round.joint] += change
        moved |= change != 0
    return moved


@tight
def revalue(seat: Seat, state: int) -> None:
    """Set everyone's V in a state to the mean of their Q under the chosen joint distribution."""
    row, joint = seat.memory[state], part(seat, state, JOINT)
    for player in range(len(seat.rewards)):
        q, value = part(seat, state, player), 0.0
        for cell in range(len(joint)):
            value += q[cell] * joint[cell]
        row[1 + player] = value
    row[0] = row[1 + seat.player]


@kernel
def _select_correlated(seat: Seat, state: int, objective: int) -> bool:
    players, joint = len(seat.rewards), part(seat, state, JOINT)
    cells, count, height = np.empty(len(joint), np.int64), 0, 0
    for cell in range(len(joint)):
        cells[count] = cell
        count += is_legal(seat, state, cell, -1)
    goals = players if objective == _EGALITARIAN else 1
    for player in range(players):
        height += seat.shape[state, player] * (seat.shape[state, player] - 1)
    rows, top = np.zeros((goals + height, count)), goals
    for player in range(players):
        q, step, choices = part(seat, state, player), stride(seat, player), seat.shape[state, player]
        for column in range(count):
            cell = cells[column]
            told = cell // step % seat.shape[-1, player]
            for played in range(choices):
                if played != told:
                    row = top + told * (choices - 1) + played - (played > told)
                    rows[row, column] = q[cell + (played - told) * step] - q[cell]
        top += choices * (choices - 1)
    weights, best = np.empty(count), -np.inf
    for favourite in range(players if objective == _REPUBLICAN else 1):
        rows[:goals] = 0
        for player in range(players):
            if objective < _REPUBLICAN or player == (seat.player if objective == _LIBERTARIAN else favourite):
                q = part(seat, state, player)
                for column in range(count):
                    rows[player % goals, column] += q[cells[column]]
        value = maximin(rows, goals, weights)
        if value > best:
            best = value
            for column in range(count):
                joint[cells[column]] = weights[column]
    return best > -np.inf


class CorrelatedQ(EquilibriumLearner):
    """CE-Q (Greenwald and Hall, 2003). All players read their part of one shared draw from the equilibrium."""

    needs = ("actions", "rewards", "signal")
    objective: Objective = "utilitarian"
    """What the correlated equilibrium maximises."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        if prod(game.shape) * sum(count**2 for count in game.shape) > _MOST_ENTRIES:
            raise InputError("this game has too many actions to solve a correlated equilibrium at every step")
        return *super().settings(game, player), get_args(Objective).index(self.objective)

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        return pick(part(seat, state, JOINT), signal) // stride(seat, seat.player) % len(seat.strategy)

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        solved = not update_all(seat, round) or _select_correlated(seat, round.state, int(seat.settings[3]))
        revalue(seat, round.state)
        return solved
