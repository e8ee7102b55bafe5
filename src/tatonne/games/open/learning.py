"""Simultaneous learning in a compiled model, from given starting policies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tatonne.core.errors import located
from tatonne.core.kinds import name_of
from tatonne.games.learners.contract import Learner
from tatonne.games.match import Lineup, Match
from tatonne.games.normal_form import NormalForm, marginals
from tatonne.games.open.arrays import Arrays
from tatonne.games.open.backup import evaluate
from tatonne.games.open.finite import Staged
from tatonne.games.solvers import decisions


def improve(arrays: Arrays, policies: np.ndarray, marks: Sequence[int]) -> Iterator[np.ndarray]:
    """Every decision at once moves 2 / (round + 2) of the way to its best move. Yield the policies at each mark."""
    for done in range(1, marks[-1] + 1):
        greedy = np.array([backup.greedy for backup in evaluate(arrays, policies)])
        policies = policies + 2 / (done + 2) * (greedy - policies)
        if done in marks:
            yield policies


def sample(
    arrays: Arrays, start: np.ndarray | None, marks: Sequence[int], learners: Sequence[Learner], seed: int
) -> Iterator[np.ndarray]:
    """Tabular learners play the game, one for each player."""
    staged = Staged(arrays)
    game, players = staged.game, range(len(arrays.players))
    if arrays.stages == 1 and len(game.start) == 1:
        table = NormalForm(game.expected_rewards.reshape(-1, *game.shape))
        game = replace(game, stage=table)
    lineup = Lineup(game, learners)
    if start is not None:
        mixed = [staged.mixed(start, player) for player in players]
        values = decisions.evaluate(game, decisions.joint_policy(mixed))
        for player, learner in enumerate(learners):
            with located(name_of(type(learner))):
                learner.prime(lineup.memories[player], mixed[player], values[player])
    match = Match(lineup, seed)
    for mark in marks:
        joint = match.play(mark - match.steps).policy()
        yield staged.policies(marginals(joint, 1))
