"""Players that do not learn: a fixed policy, tit for tat, a teacher and an adversary."""

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, NonNegative
from tatonne.games.learners.contract import MIXED, Compiled, Round, Seat, share_among_best
from tatonne.games.learners.replicator import expected_payoffs
from tatonne.games.normal_form import mixture
from tatonne.games.solvers.commitment import stackelberg
from tatonne.games.stochastic import StochasticGame


class _Stationary(Compiled):
    """Memory is the policy, by state."""

    def prime(self, memory: np.ndarray, policy: np.ndarray, values: np.ndarray) -> None:
        memory[:] = policy

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        for action in range(len(seat.strategy)):
            seat.strategy[action] = seat.memory[state, action]
        return MIXED


class Fixed(_Stationary):
    """Play one mixed strategy everywhere, or one for each state. By default, any legal action."""

    strategy: tuple[NonNegative, ...] | tuple[tuple[NonNegative, ...], ...] | None = None
    """A probability for each action, or a list of them for each state."""

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        if self.strategy is None:
            return game.uniform(player)
        rows = self.strategy if self.strategy and isinstance(self.strategy[0], tuple) else [self.strategy]
        if len(rows) not in (1, len(game.start)):
            raise InputError(f"strategy has {len(rows)} rows for {len(game.start)} states")
        policy = np.array([mixture(row, game.shape[player]) for row in rows]) * game.legal(player)
        if not np.allclose(policy.sum(axis=1), 1):
            raise InputError("strategy plays an action that is illegal in some state. Give a row for each state")
        return policy


class Teacher(_Stationary):
    """Commit to the Stackelberg strategy, shaded so that a learner finds one response clearly best."""

    needs = ("payoffs",)
    players = 2
    margin: Fraction = 0.05
    """By how much the taught response wins, as a share of the follower's payoff range."""

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        strategy = stackelberg(game.require_stage(), player, self.margin).strategy
        return np.tile(strategy.astype(float), (len(game.start), 1))


class TitForTat(Compiled):
    """Play the first action, and then whatever the other player did last."""

    needs = ("actions",)
    players = 2

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        if np.ptp(game.choices):
            raise InputError("it copies the other player, so both must always have the same number of actions")
        return np.zeros((1, 1))

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        return int(seat.memory[0, 0])

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        seat.memory[0, 0] = round.others
        return True


class Adversary(Compiled):
    """See the other player's mixed strategy for this round, but not its draw, and play what pays it least."""

    needs = ("payoffs", "strategies")
    players = 2
    moves_last = True

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        return -game.require_stage().facing(1 - player)

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        expected_payoffs(seat, seat.memory, seat.strategy)
        return share_among_best(seat.strategy, seat.strategy)
