"""From an ordinary function to its tree. The function is run again for each path, so it must be pure."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from tatonne.core.errors import InputError, brief, suggest
from tatonne.games.open.algebra import OpenGame
from tatonne.games.open.chances import as_chances, hashable
from tatonne.games.open.optics import Ledger
from tatonne.games.open.strategies import as_actions

MOST_NODES = 1_000_000
MOST_MOVES = 2_000
MOST_REPLAYS = 20_000_000
"""Moves, summed over all paths. That is what tracing costs."""
_NOTHING = Ledger()


class _Marker(Enum):
    END = "END"
    STATE = "the state"


END = _Marker.END
"""What a stage returns to end the game."""


@dataclass(eq=False, slots=True)
class Node:
    """A decision, a draw (which has chances) or a leaf (which has no options)."""

    parent: "Node | None"
    ledger: Ledger
    """What was paid and discounted since the parent."""
    history: tuple[tuple[str, Any], ...] = ()
    name: str = ""
    options: tuple[Any, ...] = ()
    chances: tuple[float, ...] = ()
    player: str = ""
    seen: Any = None
    """At a leaf, what the function returned."""
    children: list["Node"] = field(default_factory=list)


@dataclass
class Size:
    """How much of a model has been traced, over all its states."""

    nodes: int = 0
    """Those that are sure to come count already."""
    replays: int = 0

    def require_within_limits(self, moves: int) -> None:
        for size, limit, what in (
            (self.nodes, MOST_NODES, "nodes"),
            (moves, MOST_MOVES, "moves on a path"),
            (self.replays, MOST_REPLAYS, "moves over all its paths"),
        ):
            if size > limit:
                raise InputError(
                    f"the game is over the limit of {limit:,} {what}. Write a repeated part as a stage of markov(), "
                    "which merges equal states, and keep the state small."
                )


class _Path:
    """One run of the function: along a known path, and then by the first option at each new node."""

    def __init__(self, state: Any, players: Sequence[str], nodes: list[Node], known: list[Node], size: Size) -> None:
        self.state, self.players, self.size = state, players, size
        self.nodes, self.known = nodes, known
        self.depth, self.ledger = 0, _NOTHING

    def replay(self, name: str) -> Any:
        node = self.known[self.depth]
        if node.name != name:
            raise InputError(f"{node.name!r} became {name!r} when the game was run again. Draw only with g.chance.")
        self.depth, self.ledger = self.depth + 1, _NOTHING
        # Above the path's last known node, follow the newest child. At that node, take the next option.
        return node.options[len(node.children) - (self.depth < len(self.known))]

    def add(self, **facts: Any) -> None:
        parent = self.known[-1] if self.known else None
        node = Node(parent, self.ledger, **facts)
        if parent:
            if node.options:
                node.history = (*parent.history, (parent.name, parent.options[len(parent.children)]))
            parent.children.append(node)
        self.nodes.append(node)
        self.known.append(node)
        if node.options:
            self.size.nodes += len(node.options)
            # The one path that led here becomes a path for each option, and each is a move longer.
            self.size.replays += len(self.known) * len(node.options) - (len(self.known) - 1)
            self.size.require_within_limits(len(self.known))

    @property
    def is_new(self) -> bool:
        return self.depth == len(self.known)


class Play:
    """The `g` that a game's function takes."""

    def __init__(self, path: _Path, scope: str = "") -> None:
        self._path, self._scope = path, scope

    def chance(self, name: str, chances: Any) -> Any:
        """Draw from a dict of probabilities."""
        if self._path.is_new:
            drawn = as_chances(chances, f"draw {self._scope + name!r}")
            self._path.add(name=self._scope + name, options=tuple(drawn), chances=tuple(drawn.values()))
        return self._path.replay(self._scope + name)

    def decide(self, name: str, *, player: str, actions: Iterable[Hashable], sees: Any = _Marker.STATE) -> Any:
        """Let a player choose, knowing only `sees`: by default nothing or, in a stage, the state."""
        path, name = self._path, self._scope + name
        if path.is_new:
            if not player or (path.players and player not in path.players):
                raise InputError(f"decision {name!r}: unknown player {player!r}. {suggest(player, path.players)}")
            seen = path.state if sees is _Marker.STATE else hashable(sees, f"decision {name!r}")
            path.add(name=name, options=as_actions(islice(actions, MOST_NODES), name), player=player, seen=seen)
        return path.replay(name)

    def pay(self, player: str, amount: Any) -> None:
        if not (isinstance(amount, Real | np.bool_) and isfinite(amount)):
            raise InputError(f"the payment to {player!r}{self._place()} is {brief(amount)}. Pay a finite number.")
        self._record(Ledger({player: float(amount)}))

    def discount(self, factor: float, player: str | None = None) -> None:
        """Scale all later payments, to one player or to everyone."""
        if not 0 < factor <= 1:
            raise InputError(f"the discount{self._place()} is {factor}. It should be above 0 and at most 1.")
        self._record(Ledger({}, {player: float(factor)}))

    def part(self, name: str) -> "Play":
        """A `g` whose decisions and draws are named `name/...`, so that a function can be used twice."""
        return Play(self._path, f"{self._scope}{name}/")

    def play(self, game: Any, given: Any = None, name: str = "") -> Any:
        """Play another game, or an open game on the input `given`, as a part of this one. Return its output."""
        g = self.part(name) if name else self
        if not isinstance(game, OpenGame):
            return game.inside(g, given)
        output, back = game.unfold(g, given)
        self._record(back(None)[1])
        return output

    def _record(self, ledger: Ledger) -> None:
        if self._path.is_new:
            self._path.ledger = self._path.ledger.then(ledger)

    def _place(self) -> str:
        return f" after {self._path.known[self._path.depth - 1].name!r}" if self._path.depth else ""


def trace(stage: Callable[[Play, Any], Any], state: Any, players: Sequence[str], size: Size) -> list[Node]:
    """Every node, in depth-first order."""
    nodes: list[Node] = []
    known: list[Node] = []
    size.nodes += 1
    while known or not nodes:
        path = _Path(state, players, nodes, known, size)
        outcome = stage(Play(path), state)
        if not path.is_new:
            raise InputError(
                f"{known[path.depth].name!r} vanished when the game was run again. Draw only with g.chance."
            )
        path.add(seen=outcome)
        while known and len(known[-1].children) == len(known[-1].options):
            known.pop()
    return nodes
