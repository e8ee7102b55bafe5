"""Backward induction over subgames.

A subgame begins at a node whose subtree cuts no information set. Its *piece* is what is left when the subgames inside
it are replaced by their values. With perfect information every piece is a single move.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from operator import add

import numpy as np

from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node, Number
from tatonne.games.trees.sequences import Behaviour

Values = tuple[Number, ...]
"""One for each player."""


def _backwards(
    tree: ExtensiveForm,
    at_move: Callable[[InformationSet, list[Values]], Values],
    in_piece: Callable[[ExtensiveForm], Sequence[Number]],
) -> Iterator[Values]:
    """Each subgame's values, last first: from `at_move` where its piece is a single move, or else from `in_piece`."""
    known: dict[Node, Values] = {}
    nothing = (Fraction(0),) * len(tree.players)
    for root in tree.subgames:
        decision = root.decision
        if decision and all(child.decision is None or child in known for child in root.children):
            after = [known.pop(child) if child.decision else child.payoffs or nothing for child in root.children]
            values = _mean(decision.probabilities, after) if decision.player == CHANCE else at_move(decision, after)
            known[root] = tuple(map(add, values, root.payoffs)) if root.payoffs else values
        else:
            known[root] = tuple(in_piece(_piece(tree, root, known)))
        yield known[root]


def _piece(tree: ExtensiveForm, root: Node, known: dict[Node, Values]) -> ExtensiveForm:
    if len(tree.subgames) == 1:
        return tree
    top = Node(root.decision, root.payoffs)
    stack = [(root, top)]
    while stack:
        node, copy = stack.pop()
        for child in node.children:
            if child in known:
                copy.children.append(Node(None, known.pop(child)))
            elif child.decision is None:
                copy.children.append(child)
            else:
                copy.children.append(Node(child.decision, child.payoffs))
                stack.append((child, copy.children[-1]))
    return ExtensiveForm(tree.title, tree.players, top)


def _mean(probabilities: Sequence[Number] | np.ndarray, outcomes: list[Values]) -> Values:
    possible = [(chance, values) for chance, values in zip(probabilities, outcomes, strict=True) if chance]
    if len(possible) == 1:
        return possible[0][1]
    return tuple(sum(chance * values[player] for chance, values in possible) for player in range(len(outcomes[0])))


@cache
def _pure(move: int, moves: int) -> np.ndarray:
    probabilities = np.array([Fraction(other == move) for other in range(moves)])
    probabilities.flags.writeable = False
    return probabilities


def backward_induction(tree: ExtensiveForm, solve: Callable[[ExtensiveForm], np.ndarray]) -> Behaviour:
    """Solve the last subgames first. A tie goes to the first move, and `solve` gives a larger piece's behaviour."""
    behaviour: dict[InformationSet, np.ndarray] = {}

    def choose(decision: InformationSet, after: list[Values]) -> Values:
        own = [values[decision.player] for values in after]
        move = own.index(max(own))
        behaviour[decision] = _pure(move, len(after))
        return after[move]

    def play(piece: ExtensiveForm) -> Sequence[Number]:
        found = solve(piece)
        behaviour.update(piece.sequence_form.by_information_set(found))
        return piece.sequence_form.values(found)[0].tolist()

    for _ in _backwards(tree, choose, play):
        pass
    return behaviour


def subgame_regrets(tree: ExtensiveForm, behaviour: Behaviour) -> list[Number]:
    """The most that each player would gain by deviating in any one subgame, whether or not play reaches it."""

    def follow(decision: InformationSet, after: list[Values]) -> Values:
        return _mean(behaviour[decision], after)

    def deviate(decision: InformationSet, after: list[Values]) -> Values:
        values = list(follow(decision, after))
        values[decision.player] = max(each[decision.player] for each in after)
        return tuple(values)

    def values_in(piece: ExtensiveForm) -> tuple[np.ndarray, np.ndarray]:
        return piece.sequence_form.values(piece.sequence_form.flattened(behaviour))

    expected = _backwards(tree, follow, lambda piece: values_in(piece)[0].tolist())
    best = _backwards(tree, deviate, lambda piece: values_in(piece)[1].tolist())
    most: list[Number] = [Fraction(0)] * len(tree.players)
    for played, deviating in zip(expected, best, strict=True):
        if played != deviating:
            most = [max(gain, high - low) for gain, high, low in zip(most, deviating, played, strict=True)]
    return most
