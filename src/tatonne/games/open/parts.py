"""The smallest open games: decisions, nature, functions, payments and discounting."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from tatonne.games.open.algebra import Backward, Branching, Context, OpenGame
from tatonne.games.open.chances import Chances, as_chances, uniform
from tatonne.games.open.diagnostics import Diagnostic, Visit
from tatonne.games.open.optics import Layer, Ledger, Optic
from tatonne.games.open.strategies import Profile, as_actions, move_of

if TYPE_CHECKING:
    from tatonne.games.open.tracing import Play


_Value = TypeVar("_Value")


def _same(wire: _Value) -> _Value:
    return wire


@dataclass(frozen=True, eq=False)
class _Mechanical(OpenGame):
    """A part with no strategy. Its residual is its input."""

    outputs: Callable[[Hashable], Chances]
    back: Callable[[Hashable, Hashable], tuple[Hashable, Ledger]] = lambda given, returned: (returned, Ledger())
    name: str = ""

    def play(self, profile: Profile | None) -> Optic:
        return Optic.of(lambda x: {(x, y): chance for y, chance in self.outputs(x).items()}, self.back)

    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        return iter(())

    def unfold(self, g: "Play", given: Hashable) -> tuple[Hashable, Backward]:
        outputs = self.outputs(given)
        return g.chance(self.name, outputs) if self.name else next(iter(outputs)), partial(self.back, given)


@dataclass(frozen=True, eq=False)
class _Decision(OpenGame):
    name: str
    player: str
    actions: Callable[[Hashable], Iterable[Hashable]]
    sees: Callable[[Hashable], Hashable]
    epsilon: float

    def _options(self, given: Hashable) -> tuple[Hashable, tuple[Hashable, ...]]:
        seen = self.sees(given)
        return seen, as_actions(self.actions(seen), self.name)

    def _credit(self, given: Hashable, returned: Any) -> tuple[Hashable, Ledger]:
        return None, Ledger({} if returned is None else {self.player: returned})

    def play(self, profile: Profile | None) -> Optic:
        def moves(given: Hashable) -> Chances:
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

    def unfold(self, g: "Play", given: Hashable) -> tuple[Hashable, Backward]:
        seen, actions = self._options(given)
        return g.decide(self.name, player=self.player, actions=actions, sees=seen), partial(self._credit, given)


def decision(
    name: str,
    actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    *,
    player: str = "",
    sees: Callable[[Any], Hashable] = _same,
    epsilon: float = 0.0,
) -> OpenGame:
    """Make a part that sees its input, outputs a move, and credits its return to a player.

    Args:
        name: By which a profile gives its strategy.
        actions: A collection, or a function from what is seen to one.
        player: Who decides; by default `name`.
        sees: From the input to what the player observes; by default all of it.
        epsilon: The decision passes if its move is within this of the best.

    Returns:
        The open game.
    """
    offered = actions if callable(actions) else _always(tuple(actions))
    return _Decision(name, player or name, offered, sees, epsilon)


def _always(value: _Value | Callable[[Hashable], _Value]) -> Callable[[Hashable], _Value]:
    return value if callable(value) else lambda _: value


def nature(chances: Chances | Callable[[Any], Chances], name: str = "nature") -> OpenGame:
    """Make a part that draws its output.

    Args:
        chances: A dict of probabilities, or a function of the input that gives one.
        name: For diagnostics and pictures.

    Returns:
        The open game.
    """
    return _Mechanical(lambda given: as_chances(_always(chances)(given), f"draw {name!r}"), name=name)


def lens(forward: Callable[[Any], Hashable], back: Callable[[Any, Any], Hashable]) -> OpenGame:
    """Make a part from a function on each wire.

    Args:
        forward: From the input to the output.
        back: From the input and the return to the feedback.

    Returns:
        The open game.
    """
    return _Mechanical(lambda x: {forward(x): 1.0}, lambda x, returned: (back(x, returned), Ledger()))


def function(forward: Callable[[Any], Hashable]) -> OpenGame:
    """Make a part that computes its output, and passes the return back as it is.

    Args:
        forward: From the input to the output.

    Returns:
        The open game.
    """
    return lens(forward, lambda _, returned: returned)


def backward(back: Callable[[Any], Hashable]) -> OpenGame:
    """Make a part that passes its input on as it is, and computes its feedback.

    Args:
        back: From the return to the feedback.

    Returns:
        The open game.
    """
    return lens(_same, lambda _, returned: back(returned))


def identity() -> OpenGame:
    """Make a part that passes both wires through."""
    return function(_same)


def copy() -> OpenGame:
    """Output the input twice. Nothing flows back."""
    return lens(lambda given: (given, given), lambda given, returned: None)


def close(returns: Callable[[Any], Hashable]) -> OpenGame:
    """Make the part that ends a game. It outputs nothing.

    Args:
        returns: From the input to the feedback, such as the players' payoffs.

    Returns:
        The open game.
    """
    return lens(lambda _: None, lambda given, _: returns(given))


def pay(player: str, amount: float | Callable[[Any], float] = _same) -> OpenGame:
    """Make a part that credits a player. Both wires pass through it.

    Args:
        player: The player's name.
        amount: A number, or a function of the input; by default the input itself.

    Returns:
        The open game.
    """
    return _Mechanical(lambda x: {x: 1.0}, lambda x, returned: (returned, Ledger({player: _always(amount)(x)})))


def discount(factor: float, player: str | None = None) -> OpenGame:
    """Make a part that scales all that later parts credit.

    Args:
        factor: The scale.
        player: Whose credits; by default everyone's.

    Returns:
        The open game.
    """
    return _Mechanical(lambda x: {x: 1.0}, lambda x, returned: (returned, Ledger({}, {player: factor})))


def branch(choose: Callable[[Any], OpenGame]) -> OpenGame:
    """Make a part that runs whichever part its input chooses, on that input.

    Args:
        choose: From the input to the part.

    Returns:
        The open game.
    """
    return Branching(lambda given: (choose(given), given))
