"""Counterfactual regret minimisation (Zinkevich et al., 2007) and CFR+ (Tammelin, 2014), on the sequence form.

Players update in turn, each by regret matching at every information set. CFR+ forgets negative regret, and weights
iteration t by t in the average. No tree is walked: an iteration is one pass over the leaves and one over the
sequences, for each player.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tatonne.core.kernels import kernel, tight
from tatonne.games.trees.sequences import SequenceForm

_WORK_A_CALL = 50_000_000
"""Leaves and sequences visited before Python has a turn, and so can notice Ctrl-C."""


class _Tree(NamedTuple):
    """Indices are unsigned, which spares Numba a test for negative ones at each use."""

    first_sets: np.ndarray
    """Player i's information sets are those from `first_sets[i]` up to `first_sets[i + 1]`."""
    starts: np.ndarray
    parents: np.ndarray
    leaves: np.ndarray
    stakes: np.ndarray
    """[player, leaf]: the payoff times chance's probability."""


class _State(NamedTuple):
    """Each is by sequence."""

    behaviour: np.ndarray
    realisation: np.ndarray
    regrets: np.ndarray
    totals: np.ndarray
    """The weighted sum of past realisations."""
    values: np.ndarray


class RegretMinimiser:
    """CFR for every player of a tree. `plus` says, for each, whether it is CFR+; by default all are."""

    def __init__(self, form: SequenceForm, plus: Sequence[bool] = ()) -> None:
        self.form, self.iterations = form, 0
        self.work = form.leaves.size + form.size
        """What one iteration visits."""
        self._plus = np.array(plus or [True] * form.players)
        chances, payoffs = form.at_leaves()
        first_sets = np.searchsorted(form.movers, np.arange(form.players + 1))
        indices = (each.astype(np.uint32) for each in (form.starts, form.parents, form.leaves))
        self._tree = _Tree._make([first_sets, *indices, chances * payoffs])
        uniform = form.normalised(np.zeros(form.size))
        self._state = _State(uniform, form.realisation(uniform), *np.zeros((3, form.size)))

    def run_to(self, iterations: int) -> None:
        """Go on until so many iterations are done in all."""
        while self.iterations < iterations:
            last = min(iterations, self.iterations + 1 + _WORK_A_CALL // self.work)
            _iterate(self._tree, self._state, self._plus, self.iterations + 1, last)
            self.iterations = last

    @property
    def average(self) -> np.ndarray:
        """The average behaviour, which approaches an equilibrium of a two-player constant-sum game."""
        return self.form.normalised(self._state.totals)

    @property
    def latest(self) -> np.ndarray:
        return self._state.behaviour.copy()


@tight
def _value_leaves(tree: _Tree, state: _State, player: int) -> None:
    """What each of the player's sequences earns at the leaves that it ends in, against the others' play."""
    leaves, stakes, values, realisation = tree.leaves, tree.stakes[player], state.values, state.realisation
    own = leaves[player]
    values[player] = 0.0
    for sequence in range(tree.starts[tree.first_sets[player]], tree.starts[tree.first_sets[player + 1]]):
        values[sequence] = 0.0
    if len(leaves) == 2:  # the usual case, without the inner loop
        other = leaves[1 - player]
        for leaf in range(len(own)):
            values[own[leaf]] += stakes[leaf] * realisation[other[leaf]]
        return
    for leaf in range(len(own)):
        stake = stakes[leaf]
        for rival in range(len(leaves)):
            if rival != player:
                stake *= realisation[leaves[rival, leaf]]
        values[own[leaf]] += stake


@tight
def _match_regrets(tree: _Tree, state: _State, player: int, plus: bool) -> None:
    """From the last information set to the first: pass values up, add regrets, and play in proportion to them."""
    behaviour, regrets, values = state.behaviour, state.regrets, state.values
    for decision in range(tree.first_sets[player + 1] - 1, tree.first_sets[player] - 1, -1):
        start, end = tree.starts[decision], tree.starts[decision + 1]
        expected, total = 0.0, 0.0
        for move in range(start, end):
            expected += behaviour[move] * values[move]
        values[tree.parents[decision]] += expected
        for move in range(start, end):
            regret = regrets[move] + values[move] - expected
            regrets[move] = max(regret, 0.0) if plus else regret
            total += max(regret, 0.0)
        for move in range(start, end):
            behaviour[move] = max(regrets[move], 0.0) / total if total > 0 else 1 / (end - start)


@tight
def _realise(tree: _Tree, state: _State, player: int, weight: float) -> None:
    """Add the realisation just played to the average, and replace it by the new behaviour's."""
    realisation = state.realisation
    for decision in range(tree.first_sets[player], tree.first_sets[player + 1]):
        reach = realisation[tree.parents[decision]]
        for move in range(tree.starts[decision], tree.starts[decision + 1]):
            state.totals[move] += weight * realisation[move]
            realisation[move] = reach * state.behaviour[move]


@kernel
def _iterate(tree: _Tree, state: _State, plus: np.ndarray, first: int, last: int) -> None:
    for iteration in range(first, last + 1):
        for player in range(len(plus)):
            _value_leaves(tree, state, player)
            _match_regrets(tree, state, player, plus[player])
            _realise(tree, state, player, float(iteration) if plus[player] else 1.0)
