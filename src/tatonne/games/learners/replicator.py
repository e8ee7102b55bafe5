"""Replicator dynamics. A player is a population, and its strategy is the share that plays each action.

Memory holds the logarithm of each share, this round's fitness and the last round's.
"""

from collections.abc import Sequence

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.kernels import tight
from tatonne.core.spec import NonNegative, Positive
from tatonne.games.learners.contract import Compiled, Round, Seat, softmax
from tatonne.games.normal_form import mixture
from tatonne.games.stochastic import StochasticGame

_TIME_STEP = 0.02
"""Over the payoff range. It is short enough that a closed orbit does not visibly drift."""


@tight
def expected_payoffs(seat: Seat, table: np.ndarray, values: np.ndarray) -> None:
    """Fill `values` with each own action's entry of `table`, averaged over the others' strategies."""
    values[:] = 0
    for others in range(len(table)):
        chance, rest = 1.0, others
        for player in range(seat.shape.shape[1] - 1, -1, -1):
            if player != seat.player:
                rest, action = divmod(rest, seat.shape[-1, player])
                chance *= seat.strategies[player, action]
        for action in range(len(values) if chance else 0):
            values[action] += chance * table[others, action]


class _Population(Compiled):
    needs = ("own-payoffs", "strategies")
    start: tuple[NonNegative, ...] | None = None
    """The shares at first. By default they fall evenly from the first action to the last, as 3/6, 2/6, 1/6."""

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        count = game.shape[player]
        shares = np.arange(count, 0.0, -1) if self.start is None else mixture(self.start, count)
        return np.pad([np.log(shares, out=np.full(count, -1e300), where=shares > 0)], ((0, 2), (0, 0)))

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        return softmax(seat.memory[0], 1.0, seat.strategy)


class Replicator(_Population):
    """Replicator dynamics in generations: x ← x·fitness / mean fitness, where fitness is payoff plus a background."""

    background: float | None = None
    """By default, enough to put the least fitness one payoff range above 0."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        stage = game.require_stage()
        least = stage.payoffs[player].min()
        if self.background is not None and self.background + least <= 0:
            raise InputError(
                f"background = {self.background:g}: fitness must be positive, so give more than {-least:g}"
            )
        lift = max(stage.ranges[player], 1e-12 * abs(least))  # or rounding could swallow it
        return (lift - least if self.background is None else self.background,)

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        logs, fitness = seat.memory[0], seat.memory[1]
        expected_payoffs(seat, seat.payoffs, fitness)
        for action in range(len(logs)):
            logs[action] += np.log((fitness[action] + seat.settings[0]) / (fitness[0] + seat.settings[0]))
        return True


class ContinuousReplicator(_Population):
    """dx/dt = x·(payoff − mean payoff), by two-step Adams-Bashforth on log shares, so closed orbits stay closed."""

    time_step: Positive | None = None
    """The time that one round stands for. By default 0.02 over the payoff range."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        return (self.time_step or _TIME_STEP / game.require_stage().ranges.max(),)

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        logs, fitness, before = seat.memory[0], seat.memory[1], seat.memory[2]
        expected_payoffs(seat, seat.payoffs, fitness)
        for action in range(len(logs)):
            trend = (fitness[action] - before[action]) / 2 if round.number else 0.0
            logs[action] += seat.settings[0] * (fitness[action] + trend - fitness[0])
            before[action] = fitness[action]
        return True
