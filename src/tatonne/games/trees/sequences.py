"""The sequence form of a tree (von Stengel, 1996), and the best responses that judge every answer.

A sequence is a player's own moves on the way to a node. With perfect recall its last move names it, so there is one
for each move at each information set. All the players' sequences share one numbering: player i's empty sequence is i,
and then come the information sets' moves, player by player. Two kinds of array are indexed by it. A *behaviour* holds
the probability of each sequence's last move, and a *realisation* holds the probability of all its moves.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from operator import add
from typing import NamedTuple

import numpy as np

from tatonne.core.errors import InputError
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node, Number

Behaviour = Mapping[InformationSet, np.ndarray]
"""The probability of each move at each information set: floats, or `Fraction`s in an object array."""
_MOST_PAYOFF = 1e100


class _Level(NamedTuple):
    """The information sets that come after the same number of their player's own moves."""

    sequences: np.ndarray
    offsets: np.ndarray
    """Where each set's moves begin in `sequences`."""
    parents: np.ndarray
    widths: np.ndarray


class _Walk:
    """One pass over a tree. Sequences are numbered as they are met, and equal numbers are stored once."""

    def __init__(self, root: Node, names: Sequence[str]) -> None:
        self.names, players = names, len(names)
        self.met: dict[InformationSet, tuple[int, int]] = {}
        """Each information set's first sequence, and the sequence that leads to it."""
        self.depths = [0] * players
        self.chances = [Fraction(1)]
        self.outcomes: list[tuple[Number, ...]] = []
        self.leaves: list[tuple[int, ...]] = []
        """For each leaf its place in `chances`, its place in `outcomes`, and each player's sequence."""
        places: dict[int, int] = {}
        nothing = (Fraction(0),) * players
        stack: list[tuple[Node, int, tuple[Number, ...], tuple[int, ...]]] = [(root, 0, nothing, tuple(range(players)))]
        while stack:
            node, chance, paid, sequences = stack.pop()
            if node.payoffs:
                paid = node.payoffs if paid is nothing else tuple(map(add, paid, node.payoffs))
            if (decision := node.decision) is None:
                if (outcome := places.setdefault(id(paid), len(places))) == len(self.outcomes):
                    self.outcomes.append(paid)
                self.leaves.append((chance, outcome, *sequences))
            elif decision.player == CHANCE:
                for child, probability in zip(node.children[::-1], decision.probabilities[::-1], strict=True):
                    stack.append((child, len(self.chances), paid, sequences))
                    self.chances.append(self.chances[chance] * probability)
            else:
                first = self._first_sequence(decision, sequences[decision.player])
                before, after = sequences[: decision.player], sequences[decision.player + 1 :]
                for move in reversed(range(len(node.children))):
                    stack.append((node.children[move], chance, paid, (*before, first + move, *after)))

    def _first_sequence(self, decision: InformationSet, parent: int) -> int:
        first, known_parent = self.met.setdefault(decision, (len(self.depths), parent))
        if known_parent != parent:
            raise InputError(
                f"{self.names[decision.player]} forgets an earlier move at information set {decision.number}. "
                "Only trees with perfect recall can be solved"
            )
        if first == len(self.depths):
            self.depths += [self.depths[parent] + 1] * len(decision.actions)
        return first


class SequenceForm:
    """A tree as arrays. Each player's information sets are in the order met, so parents come before children."""

    def __init__(self, root: Node, names: Sequence[str]) -> None:
        walk = _Walk(root, names)
        self.players = len(names)
        self.size = len(walk.depths)
        """How many sequences there are."""
        self.information_sets = sorted(walk.met, key=lambda decision: decision.player)
        self.movers = np.array([decision.player for decision in self.information_sets], int)
        self.widths = np.array([len(decision.actions) for decision in self.information_sets], int)
        self.starts = self.players + np.append(0, self.widths.cumsum())
        """The moves of information set h are the sequences from `starts[h]` up to `starts[h + 1]`."""
        firsts, parents = np.array([walk.met[decision] for decision in self.information_sets], int).reshape(-1, 2).T
        renumbered = np.arange(self.size)
        renumbered[_ranges(firsts, self.widths)] = np.arange(self.players, self.size)
        self.parents = renumbered[parents]
        """The sequence that leads to each information set."""
        leaves = np.array(walk.leaves).T
        self.leaves = np.ascontiguousarray(renumbered[leaves[2:]])
        """[player, leaf]: the player's sequence on the way there."""
        self._depths = np.array(walk.depths)[parents]
        self._chances = np.array(walk.chances, object), leaves[0].copy()
        self._outcomes = np.array(walk.outcomes, object).T, leaves[1].copy()
        if not abs(self._outcomes[0]).max() < _MOST_PAYOFF:
            raise InputError("payoffs must be finite, and below 1e100 in size")
        self._floats = self._at_leaves(float)

    def _at_leaves(self, kind: type) -> tuple[np.ndarray, np.ndarray]:
        (chances, draws), (payoffs, outcomes) = self._chances, self._outcomes
        return chances.astype(kind)[draws], np.ascontiguousarray(payoffs.astype(kind)[:, outcomes])

    def at_leaves(self, exact: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Chance's probability of each leaf, and the payoffs by player and leaf."""
        return self._at_leaves(object) if exact else self._floats

    @cached_property
    def rational(self) -> bool:
        return not any(isinstance(payoff, float) for payoff in self._outcomes[0].flat)

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each player's largest payoff less the smallest, or 1 if they are equal."""
        spread = np.ptp(self._floats[1], axis=1)
        return np.where(spread > 0, spread, 1.0)

    def is_constant_sum(self, exact: bool) -> bool:
        totals = self._outcomes[0].sum(axis=0) if exact else self._floats[1].sum(axis=0)
        rounding = 1e-12 * self.ranges.min() + 1e-15 * abs(self._floats[1]).max()
        return bool(totals.max() - totals.min() <= (0 if exact else rounding))

    @cached_property
    def owners(self) -> np.ndarray:
        """The player of each sequence."""
        return np.append(np.arange(self.players), self.movers.repeat(self.widths))

    @cached_property
    def _levels(self) -> list[_Level]:
        order = np.argsort(self._depths, kind="stable")
        levels = []
        for sets in np.split(order, np.flatnonzero(np.diff(self._depths[order])) + 1) if len(order) else ():
            widths = self.widths[sets]
            levels.append(
                _Level(_ranges(self.starts[sets], widths), widths.cumsum() - widths, self.parents[sets], widths)
            )
        return levels

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        """The behaviour that plays each move in proportion to its weight, and uniformly where all are 0."""
        one: Number = Fraction(1) if weights.dtype == object else 1.0
        behaviour = np.full(self.size, one)
        for level in self._levels:
            own = np.maximum(weights[level.sequences], 0) * one
            is_unplayed = np.add.reduceat(own, level.offsets) == 0
            own[is_unplayed.repeat(level.widths)] = one
            behaviour[level.sequences] = own / np.add.reduceat(own, level.offsets).repeat(level.widths)
        return behaviour

    def realisation(self, behaviour: np.ndarray) -> np.ndarray:
        realised = behaviour.copy()
        for level in self._levels:
            realised[level.sequences] *= realised[level.parents].repeat(level.widths)
        return realised

    def values(self, behaviour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each player's expected payoff, and what a best response over the whole tree would earn."""
        chances, payoffs = self.at_leaves(behaviour.dtype == object)
        reach = self.realisation(behaviour)[self.leaves]
        earned = np.zeros(self.size, behaviour.dtype)
        expected = np.zeros(self.players, behaviour.dtype)
        for player in range(self.players):
            stakes = chances * payoffs[player] * np.delete(reach, player, axis=0).prod(axis=0)
            np.add.at(earned, self.leaves[player], stakes)
            expected[player] = (stakes * reach[player]).sum()
        for level in reversed(self._levels):
            np.add.at(earned, level.parents, np.maximum.reduceat(earned[level.sequences], level.offsets))
        return expected, earned[: self.players]

    def best_moves(self, earned: np.ndarray) -> np.ndarray:
        """A mask of the empty sequences and one best move at each information set, given each sequence's own leaves."""
        earned, is_best = earned.copy(), np.arange(self.size) < self.players
        for start, end, parent in zip(self.starts[-2::-1], self.starts[:0:-1], self.parents[::-1], strict=True):
            best = start + earned[start:end].argmax()
            is_best[best] = True
            earned[parent] += earned[best]
        return is_best

    def regrets(self, behaviour: np.ndarray) -> np.ndarray:
        """What each player would gain by deviating alone."""
        expected, best = self.values(behaviour)
        return np.maximum(best - expected, abs(0 * best))

    def by_information_set(self, behaviour: np.ndarray) -> dict[InformationSet, np.ndarray]:
        spans = map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist())
        return {decision: behaviour[span] for decision, span in zip(self.information_sets, spans, strict=True)}

    def flattened(self, behaviour: Behaviour) -> np.ndarray:
        """The reverse of `by_information_set`. It stays exact unless the tree or some move has floats."""
        moves = [behaviour[decision] for decision in self.information_sets]
        is_exact = self.rational and all(each.dtype == object for each in moves)
        flat = np.concatenate([np.full(self.players, Fraction(1) if is_exact else 1.0), *moves])
        return flat if is_exact else flat.astype(float)

    def constraints(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and entries of E, where a realisation x has (E x)[row] = 1 or 0.

        Row i, which gives 1, is player i's empty sequence. Then each information set has its moves less its parent.
        """
        sets = self.players + np.arange(len(self.widths))
        rows = np.concatenate([np.arange(self.players), sets.repeat(self.widths), sets])
        columns = np.append(np.arange(self.size), self.parents)
        return rows, columns, np.repeat([1, -1], [self.size, len(sets)])

    @cached_property
    def constrained(self) -> np.ndarray:
        """The player of each row of E."""
        return np.append(np.arange(self.players), self.movers)


def _ranges(starts: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """`range(start, start + width)` for each pair, end to end."""
    return np.arange(widths.sum()) + (starts - (widths.cumsum() - widths)).repeat(widths)
