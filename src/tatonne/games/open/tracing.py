"""From an ordinary function to its tree. The function is run again for each path, so it must be pure."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from math import isfinite
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from tatonne.core.errors import InputError, brief, suggest
from tatonne.games.open.algebra import OpenGame
from tatonne.games.open.chances import as_chances, hashable
from tatonne.games.open.optics import Ledger
from tatonne.games.open.strategies import as_actions

_Option = TypeVar("_Option", bound=Hashable)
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
    history: tuple[tuple[str, Hashable], ...] = ()
    name: str = ""
    options: tuple[Hashable, ...] = ()
    chances: tuple[float, ...] = ()
    player: str = ""
    seen: Hashable = None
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

    def __init__(
        self, state: Hashable, players: Sequence[str], nodes: list[Node], known: list[Node], size: Size
    ) -> None:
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
    """The `g` that a game's function takes, with which it decides, draws and pays. Tatonne makes it.

    Args:
        path: The path that is being traced.
        scope: The prefix of each name.
    """

    def __init__(self, path: _Path, scope: str = "") -> None:
        self._path, self._scope = path, scope

    def chance(self, name: str, chances: Mapping[_Option, float]) -> _Option:
        """Let nature draw.

        Args:
            name: For diagnostics and pictures.
            chances: The probability of each outcome.

        Returns:
            The outcome on this path.
        """
        if self._path.is_new:
            drawn = as_chances(chances, f"draw {self._scope + name!r}")
            self._path.add(name=self._scope + name, options=tuple(drawn), chances=tuple(drawn.values()))
        return self._path.replay(self._scope + name)

    def decide(self, name: str, *, player: str, actions: Iterable[_Option], sees: Hashable = _Marker.STATE) -> _Option:
        """Let a player choose.

        Args:
            name: By which a profile gives its strategy.
            player: Who decides.
            actions: The hashable values to choose among.
            sees: All that the player knows here. By default it is nothing or, in a stage, the state.

        Returns:
            The action on this path.
        """
        path, name = self._path, self._scope + name
        if path.is_new:
            if not player or (path.players and player not in path.players):
                raise InputError(f"decision {name!r}: unknown player {player!r}. {suggest(player, path.players)}")
            seen = path.state if sees is _Marker.STATE else hashable(sees, f"decision {name!r}")
            path.add(name=name, options=as_actions(islice(actions, MOST_NODES), name), player=player, seen=seen)
        return path.replay(name)

    def pay(self, player: str, amount: float) -> None:
        """Pay a player.

        Args:
            player: The player's name.
            amount: A finite number, which may be negative.
        """
        if not (isinstance(amount, Real | np.bool_) and isfinite(amount)):
            raise InputError(f"the payment to {player!r}{self._place()} is {brief(amount)}. Pay a finite number.")
        self._record(Ledger({player: float(amount)}))

    def discount(self, factor: float, player: str | None = None) -> None:
        """Scale all later payments.

        Args:
            factor: Above 0 and at most 1.
            player: Whose payments; by default everyone's.
        """
        if not 0 < factor <= 1:
            raise InputError(f"the discount{self._place()} is {factor}. It should be above 0 and at most 1.")
        self._record(Ledger({}, {player: float(factor)}))

    def part(self, name: str) -> "Play":
        """Give names a prefix, so that one function can be used twice.

        Args:
            name: The prefix.

        Returns:
            A `g` whose decisions and draws are named `name/...`.
        """
        return Play(self._path, f"{self._scope}{name}/")

    def play(self, game: Any, given: Hashable = None, name: str = "") -> Hashable:
        """Play another game as a part of this one.

        Args:
            game: A `Game` of one stage, or an open game.
            given: The open game's input, or the state in which the game begins.
            name: A prefix for its names.

        Returns:
            Its output.
        """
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


Stage = Callable[[Play, Any], Hashable]
"""A game's function: from `g` and a state of the user's own type, to the next state."""


def trace(stage: Stage, state: Hashable, players: Sequence[str], size: Size) -> list[Node]:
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
