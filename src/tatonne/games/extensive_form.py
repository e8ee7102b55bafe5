"""Game trees, and their reduced normal form."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from math import prod

import numpy as np

from tatonne.core.errors import InputError
from tatonne.games.normal_form import NormalForm, Profile
from tatonne.games.trees.nodes import CHANCE, InformationSet, Node
from tatonne.games.trees.sequences import Behaviour, SequenceForm

MOST_PROFILES = 250_000
Move = tuple[InformationSet, int]
Plan = dict[InformationSet, int]


def _last_of(moves: Plan, player: int) -> Move | None:
    return next((move for move in reversed(moves.items()) if move[0].player == player), None)


def _makes(plan: Plan, move: Move | None) -> bool:
    return move is None or move in plan.items()


@dataclass(frozen=True, eq=False)
class ExtensiveForm:
    """A game tree with perfect recall: its title, its players' names and its root.

    Read one with `load` or `parse_efg`, or make one from an open game with its `finite` method.

    Example:
        >>> from tatonne import games
        >>> games.kuhn_poker().normal_form.shape
        (27, 64)
    """

    title: str
    players: tuple[str, ...]
    root: Node

    def _walk(self) -> Iterator[tuple[Node, Fraction, Plan]]:
        """Each node, depth first, with chance's probability of it and the players' moves that lead there."""
        stack: list[tuple[Node, Fraction, Plan]] = [(self.root, Fraction(1), {})]
        while stack:
            node, chance, moves = stack.pop()
            yield node, chance, moves
            if (decision := node.decision) is None:
                continue
            for action, child in reversed(list(enumerate(node.children))):
                if decision.player == CHANCE:
                    stack.append((child, chance * decision.probabilities[action], moves))
                else:
                    stack.append((child, chance, moves | {decision: action}))

    @cached_property
    def sequence_form(self) -> SequenceForm:
        """The tree as the arrays that the solvers work on."""
        return SequenceForm(self.root, self.players)

    @cached_property
    def nodes(self) -> list[Node]:
        """Depth first, each parent before its children."""
        found, stack = [], [self.root]
        while stack:
            found.append(stack.pop())
            stack += found[-1].children[::-1]
        return found

    @cached_property
    def subgames(self) -> list[Node]:
        """The nodes, other than leaves, whose subtrees cut no information set. Each comes after those below it."""
        first: dict[InformationSet, int] = {}
        last: dict[InformationSet, int] = {}
        for place, node in enumerate(self.nodes):
            if node.decision and node.decision.player != CHANCE:
                first.setdefault(node.decision, place)
                last[node.decision] = place
        roots = []
        # For each subtree whose parent is still to come: its last node, and the span of its information sets.
        pending: list[tuple[int, int, int]] = []
        for place in reversed(range(len(self.nodes))):
            node, end, low, high = self.nodes[place], place, place, place
            if node.decision:
                low, high = first.get(node.decision, place), last.get(node.decision, place)
                for _ in node.children:
                    end, child_low, child_high = pending.pop()
                    low, high = min(low, child_low), max(high, child_high)
                if low == place and high <= end:
                    roots.append(node)
            pending.append((end, low, high))
        return roots

    def information_sets(self, player: int) -> list[InformationSet]:
        """List the places at which a player must move.

        Args:
            player: Counted from 0.

        Returns:
            The player's information sets, in the order met.
        """
        return [decision for decision in self.sequence_form.information_sets if decision.player == player]

    @cached_property
    def _last_moves(self) -> dict[InformationSet, Move | None]:
        """For each information set, its player's own move before it."""
        form = self.sequence_form
        moves: list[Move | None] = [None] * form.players
        moves += [(decision, move) for decision in form.information_sets for move in range(len(decision.actions))]
        return {decision: moves[parent] for decision, parent in zip(form.information_sets, form.parents, strict=True)}

    @cached_property
    def plan_counts(self) -> list[int]:
        """How many reduced strategies each player has. Counting stops just past `MOST_PROFILES`."""
        form = self.sequence_form
        counts, starts = [1] * form.size, form.starts.tolist()
        for decision, parent in reversed(list(enumerate(form.parents.tolist()))):
            ways = sum(counts[starts[decision] : starts[decision + 1]])
            counts[parent] = min(counts[parent] * ways, MOST_PROFILES + 1)
        return counts[: form.players]

    @property
    def has_normal_form(self) -> bool:
        """Whether the reduced normal form is small enough to be written out."""
        return prod(self.plan_counts) <= MOST_PROFILES

    @cached_property
    def plans(self) -> list[list[Plan]]:
        """Each player's reduced strategies: a move wherever the player's own earlier moves can lead."""
        if not self.has_normal_form:
            raise InputError(
                f"this needs the tree's reduced normal form, which is over the limit of {MOST_PROFILES:,} profiles. "
                "Use `game solve` with no options, or the learner cfr-plus: both work on the tree itself"
            )
        everyone: list[list[Plan]] = []
        for player in range(len(self.players)):
            plans: list[Plan] = [{}]
            for decision in self.information_sets(player):
                last = self._last_moves[decision]
                meeting = [_makes(plan, last) for plan in plans]
                moves: list[Plan] = [{decision: action} for action in range(len(decision.actions))]
                plans = [
                    plan | move
                    for plan, meets in zip(plans, meeting, strict=True)
                    for move in (moves if meets else [{}])
                ]
            everyone.append(plans)
        return everyone

    @cached_property
    def normal_form(self) -> NormalForm:
        """The reduced normal form, with strategies in Gambit's order."""
        payoffs = np.full((len(self.players), *map(len, self.plans)), Fraction(0))

        @cache
        def making(player: int, move: Move | None) -> np.ndarray:
            return np.flatnonzero([_makes(plan, move) for plan in self.plans[player]])

        for node, chance, moves in self._walk():
            if node.payoffs and chance:
                # With perfect recall, a plan that makes a player's last move makes all the earlier ones.
                cells = np.ix_(*(making(player, _last_of(moves, player)) for player in range(len(self.players))))
                for player, payoff in enumerate(node.payoffs):
                    payoffs[player][cells] += chance * payoff
        names = [[" ".join(at.actions[move] for at, move in plan.items()) for plan in plans] for plans in self.plans]
        return NormalForm(payoffs, self.players, names, self.title)

    def behaviour(self, profile: Profile) -> dict[InformationSet, np.ndarray]:
        """Turn mixed strategies into behaviour that is equivalent, by Kuhn's theorem.

        Play is uniform only where the player's own moves never lead, which no one else's deviation can change.

        Args:
            profile: For each player, the probability of each of its `plans`.

        Returns:
            At each information set, the probability of each move.
        """
        behaviour = {}
        for decision in self._last_moves:
            strategy = profile[decision.player]
            weights = np.zeros(len(decision.actions), strategy.dtype)
            for plan, probability in zip(self.plans[decision.player], strategy, strict=True):
                if decision in plan:
                    weights[plan[decision]] += probability
            weights = weights if weights.any() else weights + strategy.sum()
            behaviour[decision] = weights / weights.sum()
        return behaviour

    def mixed(self, behaviour: Behaviour) -> list[np.ndarray]:
        """Turn behaviour into equivalent mixed strategies.

        Args:
            behaviour: At each information set, the probability of each move.

        Returns:
            For each player, the probability of each of its `plans`.
        """
        return [
            np.array([prod((behaviour[at][move] for at, move in plan.items()), start=Fraction(1)) for plan in plans])
            for plans in self.plans
        ]


def simultaneous(game: NormalForm) -> ExtensiveForm:
    """A table as a tree, in which the players move in turn and see nothing."""
    nodes = [Node(None, game.payoffs_at(cell)) for cell in np.ndindex(game.shape)]
    for player, count in reversed(list(enumerate(game.shape))):
        decision = InformationSet(player, 1, "", game.actions[player])
        nodes = [Node(decision, None, nodes[first : first + count]) for first in range(0, len(nodes), count)]
    return ExtensiveForm(game.title, game.players, nodes[0])
