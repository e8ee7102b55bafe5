"""Rational learning (Kalai and Lehrer, 1993): Bayes' rule over the opponent's repeated-game strategies."""

from functools import lru_cache
from itertools import combinations_with_replacement, product

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, NonNegative, Positive
from tatonne.games.learners.contract import Compiled, Round, Seat, share_among_best
from tatonne.games.normal_form import mixture
from tatonne.games.solvers.decisions import best_policy, joint_policy
from tatonne.games.stochastic import StochasticGame, repeated

_MOST_CELLS = 100
_GRAINS = {2: 20, 3: 10, 4: 4}
"""By the number of replies, the steps into which stationary hypotheses cut a probability."""


class RationalLearning(Compiled):
    """Each hypothesis is a strategy that depends on the last joint action.

    The learner takes the action with the best discounted value, averaged over its beliefs. That is the exact best
    response once it is sure; until then it puts no value on finding out.

    Memory has a row for each hypothesis: its probability, the last joint action, then by history the chance of
    each reply and the value of each own action.
    """

    needs = ("own-payoffs", "actions")
    players = 2
    hypotheses: tuple[tuple[tuple[NonNegative, ...], ...], ...] | None = None
    """For each, the opponent's mixed strategy in the first round and then after each joint action."""
    prior: tuple[Positive, ...] | None = None
    """Weights for the hypotheses; equal by default."""
    tremble: Fraction = 0.001
    """The chance that a hypothesis allows for a slip, so that no surprise rules out all of them."""

    def memory(self, game: StochasticGame, player: int) -> np.ndarray:
        return _first_memory(self, game, player)

    @staticmethod
    def act(seat: Seat, state: int, signal: float) -> int:
        memory, values = seat.memory, seat.strategy
        replies, count = seat.payoffs.shape
        start = 2 + int(memory[0, 1]) * (replies + count) + replies
        values[:] = 0
        for hypothesis in range(len(memory)):
            for action in range(count):
                values[action] += memory[hypothesis, 0] * memory[hypothesis, start + action]
        return share_among_best(values, values)

    @staticmethod
    def learn(seat: Seat, round: Round) -> bool:
        memory, total = seat.memory, 0.0
        replies, count = seat.payoffs.shape
        column = 2 + int(memory[0, 1]) * (replies + count) + round.others
        for hypothesis in range(len(memory)):
            total += memory[hypothesis, 0] * memory[hypothesis, column]
        for hypothesis in range(len(memory) if total > 0 else 0):
            memory[hypothesis, 0] = max(memory[hypothesis, 0] * memory[hypothesis, column] / total, 1e-200)
        memory[0, 1] = 1 + round.joint
        return total > 0


@lru_cache(32)
def _first_memory(learner: RationalLearning, game: StochasticGame, player: int) -> np.ndarray:
    stage, replies = game.require_stage(), game.shape[1 - player]
    if stage.payoffs[0].size > _MOST_CELLS:
        raise InputError(f"rational learning is limited to games of {_MOST_CELLS} cells, and this one is {stage.size}")
    remembered = repeated(stage, game.discount, memory=1)
    if learner.hypotheses is None:
        hypotheses = _usual_hypotheses(game.shape, player)
    elif learner.hypotheses and all(len(rows) == len(remembered.start) for rows in learner.hypotheses):
        hypotheses = np.array([[mixture(row, replies) for row in rows] for rows in learner.hypotheses])
    else:
        raise InputError(f"each hypothesis needs {len(remembered.start)} rows: the first round, then each joint action")
    prior = np.array(learner.prior or [1.0] * len(hypotheses))
    if len(prior) != len(hypotheses):
        raise InputError(f"prior has {len(prior)} weights for {len(hypotheses)} hypotheses")
    rows = []
    for weight, policy in zip(prior / prior.sum(), hypotheses, strict=True):
        policy = (1 - learner.tremble) * policy + learner.tremble / replies
        policies = [np.ones((len(policy), count)) if i == player else policy for i, count in enumerate(game.shape)]
        values = best_policy(remembered, policies, player).values
        q = remembered.q_values(np.array([values, values]))[player] * joint_policy(policies)
        rows.append([weight, 0, *np.hstack([policy, q.reshape(-1, *game.shape).sum(axis=2 - player)]).ravel()])
    return np.array(rows)


def _usual_hypotheses(shape: tuple[int, ...], player: int) -> np.ndarray:
    """Stationary mixtures, copying, triggers and, in a 2×2 game, every pure strategy with one round of memory."""
    replies = shape[1 - player]
    last_actions = np.indices(shape).reshape(2, -1)
    own, theirs = last_actions[player], last_actions[1 - player]
    grain = _GRAINS.get(replies, 1)
    draws = combinations_with_replacement(range(replies), grain)
    mixtures = [np.bincount(drawn, minlength=replies) / grain for drawn in draws]
    stationary = [np.tile(x, (1 + len(own), 1)) for x in (*mixtures, np.ones(replies) / replies)]
    if shape == (2, 2):
        rules = [list(rule) for rule in product((0, 1), repeat=5)]
    else:
        rules = [[0, *((seen + turn) % replies)] for seen in (own, theirs) for turn in range(replies)]
        for kind, harsh in product(range(min(shape)), range(replies)):
            rules.append([kind, *np.where((own == kind) & (theirs == kind), kind, harsh)])
    return np.unique([*stationary, *np.eye(replies)[rules]], axis=0)
