"""The smallest open games: decisions, nature, functions, payments and discounting."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from tatonne.games.open.algebra import Backward, Branching, Context, OpenGame
from tatonne.games.open.chances import Chances, as_chances, uniform
from tatonne.games.open.diagnostics import Diagnostic, Visit
from tatonne.games.open.optics import Layer, Ledger, Optic
from tatonne.games.open.strategies import Profile, as_actions, move_of

if TYPE_CHECKING:
    from tatonne.games.open.tracing import Play


def _same(wire: Any) -> Any:
    return wire


@dataclass(frozen=True, eq=False)
class _Mechanical(OpenGame):
    """A part with no strategy. Its residual is its input."""

    outputs: Callable[[Any], Chances]
    back: Callable[[Any, Any], tuple[Any, Ledger]] = lambda given, returned: (returned, Ledger())
    name: str = ""

    def play(self, profile: Profile | None) -> Optic:
        return Optic.of(lambda x: {(x, y): chance for y, chance in self.outputs(x).items()}, self.back)

    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        return iter(())

    def unfold(self, g: "Play", given: Any) -> tuple[Any, Backward]:
        outputs = self.outputs(given)
        return g.chance(self.name, outputs) if self.name else next(iter(outputs)), partial(self.back, given)


@dataclass(frozen=True, eq=False)
class _Decision(OpenGame):
    name: str
    player: str
    actions: Callable[[Any], Iterable[Hashable]]
    sees: Callable[[Any], Any]
    epsilon: float

    def _options(self, given: Any) -> tuple[Any, tuple[Any, ...]]:
        seen = self.sees(given)
        return seen, as_actions(self.actions(seen), self.name)

    def _credit(self, given: Any, returned: Any) -> tuple[Any, Ledger]:
        return None, Ledger({} if returned is None else {self.player: returned})

    def play(self, profile: Profile | None) -> Optic:
        def moves(given: Any) -> Chances:
            seen, actions = self._options(given)
            return uniform(actions) if profile is None else move_of(profile, self.name, seen, actions)

        return _Mechanical(moves, self._credit).play(profile)

    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        playing = Layer(lambda action: {(None, action): 1.0}, self._credit)
        for (hidden, given), chance in context.prior.items():
            seen, actions = self._options(given)
            values = {a: playing.future(hidden, a, context.continuation).credits.get(self.player, 0.0) for a in actions}
            move = move_of(profile, self.name, seen, actions)
            fact = hidden if seen == given else (hidden, given)
            found = Diagnostic(self.name, self.player, seen, {fact: 1.0}, move, values, epsilon=self.epsilon)
            yield Visit(found, chance)

    def unfold(self, g: "Play", given: Any) -> tuple[Any, Backward]:
        seen, actions = self._options(given)
        return g.decide(self.name, player=self.player, actions=actions, sees=seen), partial(self._credit, given)


def decision(
    name: str, actions: Any, *, player: str = "", sees: Callable[[Any], Any] = _same, epsilon: float = 0.0
) -> OpenGame:
    """See the input, or `sees(input)`; output a move; credit the return to the player, by default `name`.

    `actions` is a collection, or a function from what is seen to one. The decision passes within `epsilon` of the best.
    """
    return _Decision(name, player or name, _always(actions if callable(actions) else tuple(actions)), sees, epsilon)


def _always(value: Any) -> Callable[[Any], Any]:
    return value if callable(value) else lambda _: value


def nature(chances: Any, name: str = "nature") -> OpenGame:
    """Draw the output from a dict of probabilities, or from a function of the input that gives one."""
    return _Mechanical(lambda given: as_chances(_always(chances)(given), f"draw {name!r}"), name=name)


def lens(forward: Callable[[Any], Any], back: Callable[[Any, Any], Any]) -> OpenGame:
    """Output `forward(input)`, and feed back `back(input, return)`."""
    return _Mechanical(lambda x: {forward(x): 1.0}, lambda x, returned: (back(x, returned), Ledger()))


def function(forward: Callable[[Any], Any]) -> OpenGame:
    return lens(forward, lambda _, returned: returned)


def backward(back: Callable[[Any], Any]) -> OpenGame:
    return lens(_same, lambda _, returned: back(returned))


def identity() -> OpenGame:
    return function(_same)


def copy() -> OpenGame:
    """Output the input twice. Nothing flows back."""
    return lens(lambda given: (given, given), lambda given, returned: None)


def close(returns: Callable[[Any], Any]) -> OpenGame:
    """End a game: output nothing, and feed back `returns(input)`."""
    return lens(lambda _: None, lambda given, _: returns(given))


def pay(player: str, amount: Any = _same) -> OpenGame:
    """Credit a number, or a function of the input, to a player. Both wires pass through."""
    return _Mechanical(lambda x: {x: 1.0}, lambda x, returned: (returned, Ledger({player: _always(amount)(x)})))


def discount(factor: float, player: str | None = None) -> OpenGame:
    """Scale all that later parts credit, to one player or to everyone."""
    return _Mechanical(lambda x: {x: 1.0}, lambda x, returned: (returned, Ledger({}, {player: factor})))


def branch(choose: Callable[[Any], OpenGame]) -> OpenGame:
    """Run the part that `choose(input)` gives, on that input."""
    return Branching(lambda given: (choose(given), given))
