"""Q-learning (Watkins, 1989), and what all its relatives share: Q ← Q + α·(reward + γ·V(next state) − Q)."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from tatonne.core.errors import InputError
from tatonne.core.kernels import tight
from tatonne.core.spec import Fraction
from tatonne.games.learners.contract import Compiled, Round, Seat, first_best, others_count, share_among_best
from tatonne.games.stochastic import END, StochasticGame

_MOST_MEMORY = 50_000_000


class ValueLearner(Compiled):
    """The base of the Q-learners. Memory has a row for each state, which starts with the learner's value of it."""

    explore: Fraction = 0.2
    """The chance of a random action."""
    rate_power: Fraction = 0.7
    """α is 1 / visits to this power, counting the visits to the entry being updated."""
    rate_decay: Annotated[float, Field(gt=0, le=1)] | None = None
    """If given, α instead starts at 1 and is multiplied by this at every step."""
    least_rate: Fraction = 0.0
    """α never falls below this."""
    start_value: float = 0.0
    """Every Q and V at first."""

    def settings(self, game: StochasticGame, player: int) -> Sequence[float]:
        return self.rate_power, np.log(self.rate_decay) if self.rate_decay else 1.0, self.least_rate

    def estimate(self, seat: Seat) -> np.ndarray | None:
        return seat.memory[:, 0]

    def blank(self, game: StochasticGame, values: int, zeros: int) -> np.ndarray:
        """A memory whose rows hold so many values and then so many zeros."""
        if len(game.start) * (values + zeros) > _MOST_MEMORY:
            raise InputError(f"its tables would hold more than {_MOST_MEMORY:,} numbers. Use q-learning")
        return np.pad(np.full((len(game.start), values), self.start_value), ((0, 0), (0, zeros)))


@tight
def next_rate(seat: Seat, round: Round, visits: np.ndarray, entry: int) -> float:
    """Count a visit, and give its α."""
    visits[entry] += 1
    power, log_decay, least = seat.settings[0], seat.settings[1], seat.settings[2]
    return max(np.exp(log_decay * round.number) if log_decay <= 0 else visits[entry] ** -power, least)


@tight
def target(seat: Seat, round: Round, reward: float, column: int) -> float:
    """The reward plus the discounted value that the next state's row holds in `column`."""
    return reward + (0.0 if round.next_state == END else seat.discount * seat.memory[round.next_state, column])


@tight
def update_own(seat: Seat, round: Round, entries: int, entry: int) -> bool:
    """For a row that starts V, Q, visits: update one entry of Q, and say whether it moved."""
    row = seat.memory[round.state]
    change = next_rate(seat, round, row[1 + entries :], entry) * (target(seat, round, round.reward, 0) - row[1 + entry])
    row[1 + entry] += change
    return change != 0


class QLearning(ValueLearner):
    """Q-learning that treats the others as part of the world. A row of memory is V, Q by own action, and visits."""

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        return self.blank(game, 1 + game.shape[player], game.shape[player])

    def prime(self, memory: np.ndarray, policy: np.ndarray, values: np.ndarray) -> None:
        """The policy's likeliest actions lead by a hair, and each Q counts as one visit."""
        count, lead = policy.shape[1], 1e-3 * (abs(values).max() or 1.0)
        memory[:, 0], memory[:, 1 + count :] = values, 1
        memory[:, 1 : 1 + count] = values[:, None] + lead * (policy - policy.max(axis=1, keepdims=True))

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        return share_among_best(seat.memory[state, 1 : 1 + seat.shape[state, seat.player]], seat.strategy)

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        update_own(seat, round, len(seat.strategy), round.action)
        row = seat.memory[round.state]
        row[0] = row[1 + first_best(row[1 : 1 + seat.shape[round.state, seat.player]])]
        return True


@tight
def is_legal(seat: Seat, state: int, joint: int, skipped: int) -> bool:
    """Whether a joint action, of everyone but the `skipped` player, can be played in a state."""
    for player in range(seat.shape.shape[1] - 1, -1, -1):
        if player != skipped:
            joint, action = divmod(joint, seat.shape[-1, player])
            if action >= seat.shape[state, player]:
                return False
    return True


class _JointValues(ValueLearner):
    """A row is V, Q by own and others' action, visits, and then the worth of each own action."""

    needs = ("actions",)

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        count = game.shape[player]
        entries = count * others_count(game, player)
        memory = self.blank(game, 1 + entries, entries + count)
        memory[:, -count:] = self.start_value
        return memory

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        worth = seat.memory[state, -len(seat.strategy) :]
        return share_among_best(worth[: seat.shape[state, seat.player]], seat.strategy)


@tight
def update_joint(seat: Seat, round: Round) -> tuple[int, bool]:
    """Update Q in a row of `_JointValues`. Give the number of the others' joint actions, and whether Q moved."""
    count = len(seat.strategy)
    others = (seat.memory.shape[1] - 1 - count) // (2 * count)
    return others, update_own(seat, round, count * others, round.action * others + round.others)


class JointActionLearning(_JointValues):
    """Value each own action against the others' frequencies in this state (Claus and Boutilier, 1998)."""

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        others, _ = update_joint(seat, round)
        row, count = seat.memory[round.state], len(seat.strategy)
        visits = row[1 + count * others :]
        worth = row[-count:][: seat.shape[round.state, seat.player]]
        total = 0.0
        worth[:] = 0
        for other in range(others):
            seen = 0.0
            for action in range(len(worth)):
                seen += visits[action * others + other]
            for action in range(len(worth)):
                worth[action] += seen * row[1 + action * others + other]
            total += seen
        for action in range(len(worth)):
            worth[action] /= total
        row[0] = worth[first_best(worth)]
        return True


class FriendQ(_JointValues):
    """Assume that the others help: V is the largest Q over joint actions (Littman, 2001)."""

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        others, _ = update_joint(seat, round)
        row = seat.memory[round.state]
        q, worth = row[1 + round.action * others :], row[-len(seat.strategy) :]
        best = q[round.others]
        for other in range(others):
            if q[other] > best and is_legal(seat, round.state, other, seat.player):
                best = q[other]
        worth[round.action] = best
        row[0] = worth[first_best(worth[: seat.shape[round.state, seat.player]])]
        return True
