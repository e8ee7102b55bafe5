"""A model compiled once to flat arrays, in sequence form (von Stengel, 1996).

Each state's tree is cut into pieces at the roots of its subgames. A policy is one vector. Its first entries, one for
each piece and player, are 1 and stand for no move yet; the others are the chances of the moves.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tatonne.games.open.chances import Chances
from tatonne.games.open.optics import Ledger
from tatonne.games.open.survey import Survey, subgame_roots
from tatonne.games.open.tracing import END, Node


class Paths(NamedTuple):
    """Ways from the root of a piece to a node or an exit."""

    piece: np.ndarray
    chance: np.ndarray
    moves: np.ndarray
    """[path, player]: the player's last move on the way."""
    paid: np.ndarray
    """[path, player]."""
    carry: np.ndarray
    """[path, player]: the discount on what follows."""
    target: np.ndarray
    """For an exit, the next piece, or -1 at the end. For a decision's node, its information set."""
    crosses: np.ndarray
    """Whether the next piece is in the next stage."""

    def where(self, kept: np.ndarray) -> "Paths":
        return Paths(*(column[kept] for column in self))


class Choices(NamedTuple):
    """Information sets of which none follows another, so that they are valued together."""

    moves: np.ndarray
    """[information set, action], padded with the first action."""
    real: np.ndarray
    """[information set, action]: False for padding."""
    parents: np.ndarray
    players: np.ndarray
    pieces: np.ndarray


class Tier(NamedTuple):
    """The pieces at one depth of a stage."""

    pieces: np.ndarray
    exits: Paths
    levels: list[Choices]
    """The earliest first."""


class Arrays:
    """A traced model as the flat arrays on which it is checked, solved and learnt."""

    def __init__(self, survey: Survey, start: Chances, discount: float, stages: int | None) -> None:
        self.survey, self.discount, self.stages, self.players = survey, discount, stages, survey.players
        self.information_sets = list(survey.information_sets.values())
        cuts = {root for tree in survey.trees.values() for root in subgame_roots(survey, tree)}
        self.roots = [node for tree in survey.trees.values() for node in tree if node in cuts]
        self.piece_of = {root: piece for piece, root in enumerate(self.roots)}
        self.start = np.zeros(len(self.roots))
        self.start[[self.piece_of[survey.trees[state][0]] for state in start]] = list(start.values())
        self.widths = np.array([len(information_set.node.options) for information_set in self.information_sets])
        self.empty = len(self.roots) * len(self.players)
        self.firsts = self.empty + np.cumsum(self.widths) - self.widths
        self.size = self.empty + int(self.widths.sum())
        self._flatten()

    def following(self, leaf: Node) -> int:
        """The piece that begins the stage after a leaf."""
        tree = None if self.stages == 1 or leaf.seen is END else self.survey.trees.get(leaf.seen)
        return self.piece_of[tree[0]] if tree else -1

    def _flatten(self) -> None:
        count, depths = len(self.players), np.zeros(len(self.roots), int)
        exits: list[tuple[object, ...]] = []
        stops: list[tuple[object, ...]] = []
        row_of: dict[Node, int] = {}
        for piece, root in enumerate(self.roots):
            opening = Ledger() if root.parent else root.ledger
            stack = [(root, 1.0, tuple(range(piece * count, (piece + 1) * count)), opening)]
            while stack:
                node, chance, moves, ledger = stack.pop()
                paid = [ledger.credits.get(player, 0.0) for player in self.players]
                way = (piece, chance, moves, paid, [ledger.factor(player) for player in self.players])
                if node is not root and node in self.piece_of:
                    depths[self.piece_of[node]] = depths[piece] + 1
                    exits.append((*way, self.piece_of[node], False))
                elif not node.options:
                    exits.append((*way, self.following(node), True))
                elif node.chances:
                    pairs = zip(node.children, node.chances, strict=True)
                    stack += [(child, chance * p, moves, ledger.then(child.ledger)) for child, p in pairs]
                else:
                    number, own = self.survey.information_set(node).number, self.players.index(node.player)
                    row_of[node] = len(stops)
                    stops.append((*way, number, False))
                    for move, child in reversed(list(enumerate(node.children, self.firsts[number]))):
                        last_moves = (*moves[:own], move, *moves[own + 1 :])
                        stack.append((child, chance, last_moves, ledger.then(child.ledger)))
        self.exits, self.stops = (Paths(*map(np.array, zip(*rows, strict=True))) for rows in (exits, stops))
        self.exits.carry[self.exits.crosses] *= self.discount
        self.stops_of = [[row_of[node] for node in information_set.nodes] for information_set in self.information_sets]
        self._arrange(depths)

    def _arrange(self, depths: np.ndarray) -> None:
        rows = [own[0] for own in self.stops_of]
        self.owners = np.array(
            [self.players.index(information_set.node.player) for information_set in self.information_sets]
        )
        self.pieces, self.parents = self.stops.piece[rows], self.stops.moves[rows, self.owners]
        level_of = np.zeros(self.size, int)
        for first, width, parent in zip(self.firsts, self.widths, self.parents, strict=True):
            level_of[first : first + width] = level_of[parent] + 1
        self.tiers = []
        for depth in range(depths.max() + 1):
            levels = np.where(depths[self.pieces] == depth, level_of[self.firsts], 0)
            choices = [self._choices(np.flatnonzero(levels == level + 1)) for level in range(levels.max())]
            exits = self.exits.where(depths[self.exits.piece] == depth)
            self.tiers.append(Tier(np.flatnonzero(depths == depth), exits, choices))

    def _choices(self, numbers: Sequence[int] | np.ndarray) -> Choices:
        actions = np.arange(self.widths[numbers].max())
        real = actions < self.widths[numbers, None]
        moves = self.firsts[numbers, None] + actions * real
        return Choices(moves, real, self.parents[numbers], self.owners[numbers], self.pieces[numbers])

    def span(self, number: int) -> slice:
        """Where an information set's moves lie in a policy."""
        return slice(self.firsts[number], self.firsts[number] + self.widths[number])

    def uniform(self) -> np.ndarray:
        """[stage, move]: the policies that play everything. A game without a last stage has one row."""
        policy = np.concatenate([np.ones(self.empty), np.repeat(1 / self.widths, self.widths)])
        return np.tile(policy, (self.stages or 1, 1))

    @cached_property
    def prizes(self) -> np.ndarray:
        """[player]: the largest receipt on one path, weighted by nature's chance of it. Losses may cancel it."""
        return (self.exits.chance[:, None] * self.exits.paid).max(axis=0, initial=0)

    @cached_property
    def movers(self) -> np.ndarray:
        """For each entry of a policy, its player."""
        return np.concatenate([np.arange(self.empty) % len(self.players), np.repeat(self.owners, self.widths)])

    @cached_property
    def homes(self) -> np.ndarray:
        """For each entry of a policy, its piece."""
        return np.concatenate([np.arange(self.empty) // len(self.players), np.repeat(self.pieces, self.widths)])
