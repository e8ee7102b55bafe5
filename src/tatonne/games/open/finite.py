"""A compiled model as the finite-game solvers and learners take it: a tree, or a stochastic game."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from fractions import Fraction
from math import prod
from typing import Any

import numpy as np

from tatonne.core.errors import InputError
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.open.arrays import Arrays
from tatonne.games.open.optics import Ledger
from tatonne.games.open.tracing import Node
from tatonne.games.stochastic import Branch, StochasticGame
from tatonne.games.trees import nodes as tree_nodes
from tatonne.games.trees.nodes import CHANCE, InformationSet
from tatonne.games.trees.sequences import Behaviour

_Place = tuple[int, Hashable]
"""A stage, and the state that it begins in."""
_ALMOST_ONE = 1 - 1e-9
"""A stochastic game of several players must discount, if only by this much."""


def _rational(number: float) -> Fraction:
    """A third, if that is what the float was rounded from."""
    simple = Fraction(number).limit_denominator(10**6)
    return simple if abs(simple - number) <= 1e-15 * abs(number) else Fraction(number)


def as_tree(
    arrays: Arrays, root: Node, title: str = "", beyond: Callable[[Node], np.ndarray | None] = lambda node: None
) -> ExtensiveForm:
    """The tree under a node, cut off wherever `beyond` gives values. Information sets keep their numbers."""
    top: list[tree_nodes.Node] = []
    stack = [(root, Ledger(), top)]
    while stack:
        node, before, siblings = stack.pop()
        ledger = before.then(node.ledger)
        values = None if node is root else beyond(node)
        decision, payoffs, moves = None, None, tuple(map(str, node.options))
        if values is not None or not node.options:
            paid = ledger.before({} if values is None else dict(zip(arrays.players, values, strict=True)))
            payoffs = tuple(_rational(paid.get(player, 0.0)) for player in arrays.players)
        elif node.chances:
            weights = list(map(_rational, node.chances))
            total = sum(weights)  # exact solvers need exactly 1
            decision = InformationSet(CHANCE, 0, node.name, moves, tuple(weight / total for weight in weights))
        else:
            player, number = arrays.players.index(node.player), arrays.survey.information_set(node).number
            name = node.name if node.seen is None else f"{node.name}, seeing {node.seen}"
            decision = InformationSet(player, number, name, moves)
        siblings.append(tree_nodes.Node(decision, payoffs))
        stack += [(child, ledger, siblings[-1].children) for child in reversed(node.children) if decision]
    return ExtensiveForm(title, arrays.players, top[0])


def write_behaviour(arrays: Arrays, behaviour: Behaviour, policy: np.ndarray) -> None:
    """Put behaviour in a tree from `as_tree` into a policy."""
    for decision, chances in behaviour.items():
        policy[arrays.span(decision.number)] = chances


class Staged:
    """A stochastic game in which a state is (stage, state) and an action is a plan for the whole stage."""

    def __init__(self, arrays: Arrays, title: str = "") -> None:
        self.arrays = arrays
        self.trees = {arrays.piece_of[nodes[0]]: as_tree(arrays, nodes[0]) for nodes in arrays.survey.trees.values()}
        self._states = {arrays.piece_of[nodes[0]]: state for state, nodes in arrays.survey.trees.items()}
        self._pieces = {state: piece for piece, state in self._states.items()}
        start = {(0, self._states[piece]): arrays.start[piece] for piece in np.flatnonzero(arrays.start).tolist()}
        self.game = StochasticGame.from_rules(
            start, self._moves, self._outcomes, min(arrays.discount, _ALMOST_ONE), title
        )

    def _tree(self, place: _Place) -> ExtensiveForm:
        return self.trees[self._pieces[place[1]]]

    def _moves(self, place: _Place) -> list[list[str]]:
        return [
            [f"{i + 1}: " + " ".join(at.actions[move] for at, move in plan.items()) for i, plan in enumerate(plans)]
            for plans in self._tree(place).plans
        ]

    def _outcomes(self, place: _Place, names: tuple[str, ...]) -> Iterator[Branch]:
        arrays = self.arrays
        stage = place[0] + 1 if arrays.stages else 0  # the next one; with no last stage, all are alike
        plans = (own[int(name.partition(":")[0]) - 1] for own, name in zip(self._tree(place).plans, names, strict=True))
        chosen = {at.number: move for plan in plans for at, move in plan.items()}
        stack = [(arrays.survey.trees[place[1]][0], 1.0, Ledger())]
        while stack:
            node, chance, ledger = stack.pop()
            ledger = ledger.then(node.ledger)
            if node.player:
                stack.append((node.children[chosen[arrays.survey.information_set(node).number]], chance, ledger))
            elif node.chances:
                stack += [(child, chance * p, ledger) for child, p in zip(node.children, node.chances, strict=True)]
            else:
                ends = stage == arrays.stages or arrays.following(node) < 0
                if ledger.factors and not ends:
                    raise InputError("a stochastic game has one discount. Give it to markov(), in place of g.discount")
                yield chance, None if ends else (stage, node.seen), [ledger.credits.get(p, 0) for p in arrays.players]

    def mixed(self, policies: np.ndarray, player: int) -> np.ndarray:
        """[state, plan]: Kuhn's equivalent of a player's policies."""
        found, firsts = np.zeros((len(self.game.start), self.game.shape[player])), self.arrays.firsts
        places: Sequence[Any] = self.game.states
        for row, place in zip(found, places, strict=True):
            for i, plan in enumerate(self._tree(place).plans[player]):
                row[i] = prod(policies[place[0], firsts[at.number] + move] for at, move in plan.items())
        return found

    def policies(self, mixed: Sequence[np.ndarray]) -> np.ndarray:
        """The reverse, for all players."""
        found = self.arrays.uniform()
        places: Sequence[Any] = self.game.states
        for state, place in enumerate(places):
            own = [each[state, :count] for each, count in zip(mixed, self.game.choices[state], strict=True)]
            write_behaviour(self.arrays, self._tree(place).behaviour(own), found[place[0]])
        return found
