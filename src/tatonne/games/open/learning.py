"""Simultaneous learning in a compiled model, from given starting policies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tatonne.core.errors import InputError, located
from tatonne.core.kinds import name_of
from tatonne.games.learners.contract import Learner
from tatonne.games.match import Lineup, Match
from tatonne.games.normal_form import NormalForm, marginals
from tatonne.games.open.arrays import Arrays
from tatonne.games.open.backup import evaluate
from tatonne.games.open.finite import Staged, as_tree, write_behaviour
from tatonne.games.solvers import decisions
from tatonne.games.trees.learning import minimiser_for


def improve(arrays: Arrays, policies: np.ndarray, marks: Sequence[int]) -> Iterator[np.ndarray]:
    """Every decision at once moves 2 / (round + 2) of the way to its best move. Yield the policies at each mark."""
    for done in range(1, marks[-1] + 1):
        greedy = np.array([backup.greedy for backup in evaluate(arrays, policies)])
        policies = policies + 2 / (done + 2) * (greedy - policies)
        if done in marks:
            yield policies


def minimise_regret(
    arrays: Arrays, start: np.ndarray | None, marks: Sequence[int], learners: Sequence[Learner]
) -> Iterator[np.ndarray]:
    """CFR on the game's tree. Yield the average policies at each mark."""
    if start is not None or arrays.stages != 1 or len(arrays.survey.trees) != 1:
        raise InputError("CFR learns a game of one stage, and from no given start. Leave out the learners.")
    minimiser = minimiser_for(as_tree(arrays, arrays.roots[0]), learners)
    for mark in marks:
        minimiser.run_to(mark)
        policies = arrays.uniform()
        write_behaviour(arrays, minimiser.form.by_information_set(minimiser.average), policies[0])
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
