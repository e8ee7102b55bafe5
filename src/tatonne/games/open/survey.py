"""Tracing every state that play can reach, and finding who knows what."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tatonne.core.errors import InputError, brief, suggest
from tatonne.games.open.chances import Chances, hashable
from tatonne.games.open.tracing import END, Node, Size, Stage, trace

_Move = tuple[str, Hashable, int]
"""A decision's name, what was seen there, and the option taken."""


@dataclass(eq=False)
class InformationSet:
    """A decision with one observation, and every node at which the player may then be."""

    number: int
    state: Hashable
    last_move: _Move | None
    """The player's own move before it, in this stage."""
    nodes: list[Node] = field(default_factory=list)

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @cached_property
    def known(self) -> set[tuple[str, Hashable]]:
        """The earlier draws and moves that are the same wherever the player may be."""
        return set.intersection(*(set(node.history) for node in self.nodes))

    @cached_property
    def secrets(self) -> list[tuple[tuple[str, Hashable], ...]]:
        """For each node, the earlier draws and moves that the player cannot tell."""
        return [tuple(fact for fact in node.history if fact not in self.known) for node in self.nodes]


class Survey:
    """A tree for each state. Equal states share one, whatever the path or the stage."""

    def __init__(self, stage: Stage, start: Chances, stages: int | None, players: Sequence[str]):
        self.trees: dict[Hashable, list[Node]] = {}
        self.information_sets: dict[tuple[str, Hashable], InformationSet] = {}
        frontier, depth, size = list(start), 0, Size()
        while frontier and depth != stages:
            depth += 1
            for state in frontier:
                self.trees[state] = trace(stage, state, players, size)
                self._group(state)
            leaves = (node for state in frontier for node in self.trees[state] if not node.options and stages != 1)
            following = dict.fromkeys(hashable(leaf.seen, "the next state") for leaf in leaves)
            frontier = [state for state in following if state is not END and state not in self.trees]
        self.players = self._players(players)

    def information_set(self, node: Node) -> InformationSet:
        return self.information_sets[node.name, node.seen]

    def _group(self, state: Hashable) -> None:
        last_moves: dict[Node, dict[str, _Move]] = {}
        for node in self.trees[state]:
            before = last_moves.pop(node, {})
            if node.player:
                fresh = InformationSet(len(self.information_sets), state, before.get(node.player))
                information_set = self.information_sets.setdefault((node.name, node.seen), fresh)
                information_set.nodes.append(node)
                _require_alike(information_set, fresh, node)
            for option, child in enumerate(node.children):
                last_moves[child] = before | {node.player: (node.name, node.seen, option)} if node.player else before

    def _players(self, declared: Sequence[str]) -> tuple[str, ...]:
        deciding = {
            information_set.node.player: information_set.node.name for information_set in self.information_sets.values()
        }
        players, paid = tuple(declared or deciding), set()
        for node in (node for tree in self.trees.values() for node in tree):
            for player in (*node.ledger.credits, *filter(None, node.ledger.factors)):
                paid.add(player)
                if player not in players:
                    place = f" after {node.parent.name!r}" if node.parent else ""
                    raise InputError(
                        f"the payment{place} goes to an unknown player {player!r}. {suggest(player, players)} "
                        "List a player who never decides in players=."
                    )
        if not deciding:
            raise InputError("the game has no decision. Add one with g.decide.")
        if not declared and (unpaid := [player for player in players if player not in paid]):
            raise InputError(
                f"decision {deciding[unpaid[0]]!r} belongs to {unpaid[0]!r}, an unknown player who is never paid. "
                "Mend the name, or list the players in players=."
            )
        return players


def _require_alike(known: InformationSet, fresh: InformationSet, node: Node) -> None:
    if known.state != fresh.state:
        fault = f"is met in states {brief(known.state)} and {brief(fresh.state)}. The state is public: add it to sees"
    elif (known.node.player, known.node.options) != (node.player, node.options):
        fault = "has different players or actions on different paths. Add what they depend on to sees"
    elif known.last_move != fresh.last_move:
        forgotten, _, _ = next(filter(None, (fresh.last_move, known.last_move)))
        fault = (
            f"has imperfect recall: {node.player!r} forgets what it saw or did at {forgotten!r}. Add that to sees, "
            "or repeat a stage with markov()"
        )
    else:
        return
    raise InputError(f"decision {node.name!r}, seeing {brief(node.seen)}, {fault}.")


def subgame_roots(survey: Survey, tree: list[Node]) -> set[Node]:
    """The root, and each node with a decision below it and no information set that reaches outside."""
    place = {node: index for index, node in enumerate(tree)}
    # For each subtree: the first and last places that its information sets reach, and its own last place.
    spans: dict[Node, tuple[int, int, int]] = {}
    roots = {tree[0]}
    for node in reversed(tree):
        below = [spans.pop(child) for child in node.children]
        if node.player:
            alike = survey.information_set(node).nodes
            below.append((place[alike[0]], place[alike[-1]], place[node]))
        firsts, lasts, ends = zip(*below, (len(tree), -1, place[node]), strict=True)
        first, last, end = min(firsts), max(lasts), max(ends)
        spans[node] = first, last, end
        if place[node] <= first <= last <= end:
            roots.add(node)
    return roots
