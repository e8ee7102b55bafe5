"""Game trees, and their reduced normal form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from math import prod

import numpy as np

from tatonne.core.errors import InputError
from tatonne.games.normal_form import NormalForm, Profile

CHANCE = -1
_MOST_PROFILES = 250_000
Move = tuple["InformationSet", int]
Plan = dict["InformationSet", int]


@dataclass(frozen=True)
class InformationSet:
    player: int
    """From 0, or `CHANCE`."""
    number: int
    name: str = field(compare=False)
    actions: tuple[str, ...] = field(compare=False)
    probabilities: tuple[Fraction, ...] = field(compare=False, default=())


@dataclass(frozen=True, eq=False)
class Node:
    """A leaf has no decision. Payoffs add up along a path."""

    decision: InformationSet | None
    payoffs: tuple[Fraction, ...] | None
    children: list["Node"] = field(default_factory=list, repr=False)


def _last_of(moves: Plan, player: int) -> Move | None:
    return next((move for move in reversed(moves.items()) if move[0].player == player), None)


def _makes(plan: Plan, move: Move | None) -> bool:
    return move is None or move in plan.items()


@dataclass(frozen=True, eq=False)
class ExtensiveForm:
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
    def _last_moves(self) -> dict[InformationSet, Move | None]:
        """For each information set, in the order met, its player's own move before it."""
        last_moves: dict[InformationSet, Move | None] = {}
        for node, _, moves in self._walk():
            if (decision := node.decision) and decision.player != CHANCE:
                last = _last_of(moves, decision.player)
                if last_moves.setdefault(decision, last) != last:
                    raise InputError(
                        f"{self.players[decision.player]} forgets an earlier move at information set "
                        f"{decision.number}. Only trees with perfect recall can be solved"
                    )
        return last_moves

    def information_sets(self, player: int) -> list[InformationSet]:
        return [decision for decision in self._last_moves if decision.player == player]

    @cached_property
    def plans(self) -> list[list[Plan]]:
        """Each player's reduced strategies: a move wherever the player's own earlier moves can lead."""
        everyone: list[list[Plan]] = []
        for player in range(len(self.players)):
            plans: list[Plan] = [{}]
            for decision in self.information_sets(player):
                last = self._last_moves[decision]
                meeting = [_makes(plan, last) for plan in plans]
                count = len(plans) + sum(meeting) * (len(decision.actions) - 1)
                if count * prod(map(len, everyone)) > _MOST_PROFILES:
                    raise InputError(f"the tree's reduced normal form is over the limit of {_MOST_PROFILES:,} profiles")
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

    def behaviour(self, profile: Profile) -> list[list[np.ndarray]]:
        """Kuhn's equivalent of a mixed profile: by player and information set, each move's probability.

        Play is uniform only where the player's own moves never lead, which no one else's deviation can change.
        """
        behaviour: list[list[np.ndarray]] = [[] for _ in self.players]
        for decision in self._last_moves:
            strategy = profile[decision.player]
            weights = np.zeros(len(decision.actions), strategy.dtype)
            for plan, probability in zip(self.plans[decision.player], strategy, strict=True):
                if decision in plan:
                    weights[plan[decision]] += probability
            weights = weights if weights.any() else weights + strategy.sum()
            behaviour[decision.player].append(weights / weights.sum())
        return behaviour
