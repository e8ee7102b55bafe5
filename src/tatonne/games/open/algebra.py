"""Open games, and the three ways to compose them: `>>` in sequence, `@` side by side, and `|` as branches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import tatonne.games.open as package
from tatonne.core.errors import InputError, brief
from tatonne.games.open.chances import Chances
from tatonne.games.open.diagnostics import Diagnostic, Visit, pooled
from tatonne.games.open.optics import Continuation, Future, Layer, Ledger, Optic, halves, paired
from tatonne.games.open.strategies import Profile

if TYPE_CHECKING:
    from tatonne.games.open.model import Game
    from tatonne.games.open.tracing import Play

Backward = Callable[[Hashable], tuple[Hashable, Ledger]]


def _nothing_follows(hidden: Hashable, output: Hashable) -> Future:
    return Future({None: 1.0})


@dataclass(frozen=True)
class Context:
    """The rest of the world, as one part sees it. The default is that of a closed game."""

    prior: Chances = field(default_factory=lambda: {(None, None): 1.0})
    """The chances of (what is hidden, the input)."""
    continuation: Continuation = field(default_factory=lambda: _nothing_follows)
    """What comes back for each output."""

    @staticmethod
    def at(given: Hashable, returns: Callable[[Any], Hashable]) -> "Context":
        """Make the context of a lens, which has one input and a sure return.

        Args:
            given: The input.
            returns: From each output to what comes back for it.

        Returns:
            The context.
        """
        return Context({(None, given): 1.0}, lambda hidden, output: Future({returns(output): 1.0}))


class OpenGame(ABC):
    """A part of a game, with an input, an output, a return from the future and a feedback to the past.

    Parts compose with `>>` in sequence, with `@` side by side, and with `|` as branches.

    Example:
        >>> from tatonne.games.open import close, decision
        >>> choice = decision("A", [1, 2]) >> close(lambda move: 10 * move)
        >>> choice.evaluate({"A": 1})[0].gain
        10.0
    """

    @abstractmethod
    def play(self, profile: Profile | None) -> Optic:
        """Fix the strategies.

        Args:
            profile: A strategy for each decision. With None every action has a chance, which shows all that can happen.

        Returns:
            The stochastic optic that the part then is.
        """

    @abstractmethod
    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        """Go through each way of coming to each decision.

        Args:
            profile: A strategy for each decision.
            context: The rest of the world.

        Yields:
            A diagnostic for each way, with its probability.
        """

    @abstractmethod
    def unfold(self, g: "Play", given: Hashable) -> tuple[Hashable, Backward]:
        """Follow one path, inside a game that is written as a function.

        Args:
            g: That function's `g`.
            given: The input.

        Returns:
            The output, and the backward pass along that path.
        """

    def evaluate(self, profile: Profile, context: Context | None = None) -> list[Diagnostic]:
        """Test whether any decision gains by changing alone.

        Args:
            profile: A strategy for each decision.
            context: The rest of the world; by default the game is closed.

        Returns:
            A diagnostic for each decision, at each observation that has a chance.
        """
        return pooled(self.visits(profile, context or Context()))

    def closed(self, players: tuple[str, ...] = ()) -> "Game":
        """Close the game, with nothing on its wires.

        Args:
            players: Their names, if some are paid but never decide.

        Returns:
            A model to check, solve or learn in.
        """
        # Models are built on this algebra, so the class is looked up only now.
        return package.Game(lambda g, _: g.play(self), players=players)

    def __rshift__(self, later: "OpenGame") -> "OpenGame":
        parts = (game.parts if isinstance(game, Sequential) else (game,) for game in (self, later))
        return Sequential(sum(parts, ()))

    def __matmul__(self, other: "OpenGame") -> "OpenGame":
        return Parallel(self, other)

    def __or__(self, other: "OpenGame") -> "OpenGame":
        """The input is ("left", x) or ("right", x), and x goes to that side alone."""

        def side(given: Hashable) -> tuple[OpenGame, Hashable]:
            if not (isinstance(given, tuple) and len(given) == 2 and given[0] in ("left", "right")):
                raise InputError(f'a branch got {brief(given)}. Give it ("left", x) or ("right", x).')
            return self if given[0] == "left" else other, given[1]

        return Branching(side)


@dataclass(frozen=True, eq=False)
class Sequential(OpenGame):
    """Parts in sequence, as `>>` makes them. Each one's output is the next one's input."""

    parts: tuple[OpenGame, ...]

    def play(self, profile: Profile | None) -> Optic:
        return Optic(tuple(layer for part in self.parts for layer in part.play(profile).layers))

    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        optics = [part.play(profile) for part in self.parts]
        possible = [context.prior]  # each part's inputs, were anyone to deviate
        for part in self.parts[:-1]:
            possible.append(dict.fromkeys(part.play(None).push(possible[-1]), 1.0))
        continuations = [context.continuation]
        for optic, inputs in zip(optics[:0:-1], possible[:0:-1], strict=True):
            continuations.append(optic.pull(continuations[-1], inputs))
        prior = context.prior
        for part, optic in zip(self.parts, optics, strict=True):
            yield from part.visits(profile, Context(prior, continuations.pop()))
            prior = optic.push(prior)

    def unfold(self, g: "Play", given: Hashable) -> tuple[Hashable, Backward]:
        ways_back = []
        for part in self.parts:
            given, back = part.unfold(g, given)
            ways_back.append(back)
        return given, partial(Optic((_RETRACE,) * len(ways_back)).backward, tuple(ways_back))


_RETRACE = Layer(lambda given: {}, lambda back, returned: back(returned))
"""A layer whose residual is the way back along a path already taken."""


@dataclass(frozen=True, eq=False)
class Parallel(OpenGame):
    """Two parts side by side, as `@` makes them. Their wires carry pairs."""

    left: OpenGame
    right: OpenGame

    def play(self, profile: Profile | None) -> Optic:
        return self.left.play(profile) @ self.right.play(profile)

    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        yield from self.left.visits(profile, _half(context, self.right.play(profile), is_left=True))
        yield from self.right.visits(profile, _half(context, self.left.play(profile), is_left=False))

    def unfold(self, g: "Play", given: Hashable) -> tuple[Hashable, Backward]:
        first, second = halves(given)
        left, back = self.left.unfold(g, first)
        right, other_back = self.right.unfold(g, second)
        both = Optic((_RETRACE,)) @ Optic((_RETRACE,))
        return paired(left, right), partial(both.backward, (((back,), (other_back,)),))


def _half(context: Context, sibling: Optic, is_left: bool) -> Context:
    """One side's context: the sibling's input is hidden, and its play and its credits join the continuation."""
    order = 1 if is_left else -1  # turns (own, the sibling's) into (left, right), and back

    def continuation(hidden: Any, output: Hashable) -> Future:
        def forward(given: Hashable) -> Chances:
            return {(z, paired(*(output, y)[::order])): p for (z, y), p in sibling.forward(given).items()}

        def backward(residual: tuple[Hashable, ...], returned: Hashable) -> tuple[Hashable, Ledger]:
            own, others = halves(returned)[::order]
            return own, sibling.backward(residual, others)[1]

        return Layer(forward, backward).future(hidden[0], hidden[1], context.continuation)

    prior: Chances = {}
    for (hidden, given), chance in context.prior.items():
        own, others = halves(given)[::order]
        prior[(hidden, others), own] = chance
    return Context(prior, continuation)


@dataclass(frozen=True, eq=False)
class Branching(OpenGame):
    """A choice of parts, as `|` and `branch` make it. Only the one that the input picks is played."""

    route: Callable[[Hashable], tuple[OpenGame, Hashable]]
    """From an input to the branch that runs, and the input that it gets."""

    def play(self, profile: Profile | None) -> Optic:
        def forward(given: Hashable) -> Chances:
            part, inner = self.route(given)
            return {((part, z), y): chance for (z, y), chance in part.play(profile).forward(inner).items()}

        return Optic.of(forward, lambda kept, returned: kept[0].play(profile).backward(kept[1], returned))

    def visits(self, profile: Profile, context: Context) -> Iterator[Visit]:
        priors: dict[OpenGame, Chances] = {}
        for (hidden, given), chance in context.prior.items():
            part, inner = self.route(given)
            prior = priors.setdefault(part, {})
            prior[hidden, inner] = prior.get((hidden, inner), 0.0) + chance
        for part, prior in priors.items():
            yield from part.visits(profile, Context(prior, context.continuation))

    def unfold(self, g: "Play", given: Hashable) -> tuple[Hashable, Backward]:
        part, inner = self.route(given)
        return part.unfold(g, inner)
