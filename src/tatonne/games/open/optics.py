"""Stochastic optics: states flow forwards and payoffs backwards (Bolt, Hedges and Zahn, Bayesian open games).

A wire that carries nothing carries None. The backward pass draws nothing: it reads the residual, which holds the
forward pass's draws. A lens is an optic whose forward pass is sure.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tatonne.games.open.chances import Chances, merged


@dataclass(frozen=True)
class Ledger:
    """What a part credits to each player, and the factor by which it discounts all that comes later."""

    credits: Mapping[str, float] = field(default_factory=dict)
    factors: Mapping[str | None, float] = field(default_factory=dict)
    """The factor under None applies to everyone."""

    def factor(self, player: str) -> float:
        """Look up a player's discount.

        Args:
            player: The player's name.

        Returns:
            The factor on that player's later credits.
        """
        return self.factors.get(player, 1.0) * self.factors.get(None, 1.0)

    def before(self, later: Mapping[str, float]) -> dict[str, float]:
        """Add later credits to these.

        Args:
            later: By player, before discounting.

        Returns:
            By player, these credits plus the later ones discounted.
        """
        return {p: self.credits.get(p, 0.0) + self.factor(p) * later.get(p, 0.0) for p in {**self.credits, **later}}

    def then(self, later: "Ledger") -> "Ledger":
        """Compose in sequence.

        Args:
            later: The ledger of the part that follows.

        Returns:
            One ledger for both, in which this one's factors discount the later credits.
        """
        factors = {p: self.factors.get(p, 1.0) * later.factors.get(p, 1.0) for p in {**self.factors, **later.factors}}
        return Ledger(self.before(later.credits), factors)

    def beside(self, other: "Ledger") -> "Ledger":
        """Compose side by side.

        Args:
            other: The ledger of the parallel part.

        Returns:
            One ledger for both, in which neither discounts the other's credits.
        """
        return Ledger(Ledger(self.credits).before(other.credits), self.then(other).factors)


class Future(NamedTuple):
    """What comes back along a wire: the chances of each return, and each player's expected later credits."""

    returns: Chances
    credits: Mapping[str, float] = {}


def expected(futures: Iterable[tuple[Future, float]]) -> Future:
    """The mean of futures, each given with its probability."""
    listed = list(futures)
    returns = merged((r, weight * chance) for future, weight in listed for r, chance in future.returns.items())
    return Future(returns, merged((p, weight * x) for future, weight in listed for p, x in future.credits.items()))


Continuation = Callable[[Any, Any], Future]
"""From what is hidden and an output."""


def halves(wire: Any) -> tuple[Hashable, Hashable]:
    """The two sides of a wire that carries a pair. An empty wire has two empty sides."""
    return (None, None) if wire is None else wire


def paired(left: Hashable, right: Hashable) -> Hashable:
    """One wire for two sides. It is empty if both are."""
    return None if left is None and right is None else (left, right)


class Layer(NamedTuple):
    """One step of an optic: a forward pass that may draw, and a backward pass that reads what it drew."""

    forward: Callable[[Hashable], Chances]
    """From an input to the chances of (residual, output)."""
    backward: Callable[[Any, Hashable], tuple[Hashable, Ledger]]
    """From the residual and a return to the feedback and the credits."""

    def future(self, hidden: Hashable, given: Hashable, continuation: Continuation) -> Future:
        outcomes = []
        for (residual, output), chance in self.forward(given).items():
            later = continuation(hidden, output)
            for returned, weight in later.returns.items():
                feedback, ledger = self.backward(residual, returned)
                outcomes.append((Future({feedback: 1.0}, ledger.before(later.credits)), chance * weight))
        return expected(outcomes)

    def push(self, prior: Chances) -> Chances:
        pairs = prior.items()
        return merged(((hidden, y), p * q) for (hidden, x), p in pairs for (_, y), q in self.forward(x).items())


@dataclass(frozen=True)
class Optic:
    """A stochastic optic: a forward pass to outputs, and a backward pass from returns.

    It is a sequence of layers, which are kept apart so that `push` and `pull` can merge equal states between them.
    """

    layers: tuple[Layer, ...] = ()

    @staticmethod
    def of(
        forward: Callable[[Hashable], Chances], backward: Callable[[Any, Hashable], tuple[Hashable, Ledger]]
    ) -> "Optic":
        """Make an optic of one layer.

        Args:
            forward: From an input to the chances of (residual, output).
            backward: From the residual and a return to the feedback and a `Ledger`.

        Returns:
            The optic.
        """
        return Optic((Layer(forward, backward),))

    def forward(self, given: Hashable) -> Chances:
        """Run the forward pass. Residuals tell paths apart, so for a long chain use `push`.

        Args:
            given: The input.

        Returns:
            The chances of (residual, output).
        """
        paths: Chances = {((), given): 1.0}
        for layer in self.layers:
            paths = merged(
                (((*kept, z), y), p * q) for (kept, x), p in paths.items() for (z, y), q in layer.forward(x).items()
            )
        return paths

    def backward(self, residual: tuple[Hashable, ...], returned: Hashable) -> tuple[Hashable, Ledger]:
        """Run the backward pass along one path.

        Args:
            residual: From `forward`.
            returned: What came back for that path's output.

        Returns:
            The feedback, and the ledger of credits and discounts.
        """
        total = Ledger()
        for layer, kept in zip(reversed(self.layers), reversed(residual), strict=True):
            returned, ledger = layer.backward(kept, returned)
            total = ledger.then(total)
        return returned, total

    def push(self, prior: Chances) -> Chances:
        """Carry a distribution forwards.

        Args:
            prior: The chances of (what is hidden, the input).

        Returns:
            The chances of (what is hidden, the output).
        """
        for layer in self.layers:
            prior = layer.push(prior)
        return prior

    def pull(self, continuation: Continuation, inputs: Iterable[tuple[Hashable, Hashable]]) -> Continuation:
        """Carry a continuation backwards. This is the Bellman backup.

        Args:
            continuation: From what is hidden and an output to the `Future` that follows.
            inputs: The pairs of (what is hidden, the input) at which the answer is needed.

        Returns:
            The continuation that is this optic followed by that one.
        """
        reached = [dict.fromkeys(inputs, 1.0)]
        for layer in self.layers[:-1]:
            reached.append(dict.fromkeys(layer.push(reached[-1]), 1.0))
        for layer, pairs in zip(reversed(self.layers), reversed(reached), strict=False):
            continuation = _tabulated({pair: layer.future(pair[0], pair[1], continuation) for pair in pairs})
        return continuation

    def __rshift__(self, later: "Optic") -> "Optic":
        return Optic(self.layers + later.layers)

    def __matmul__(self, other: "Optic") -> "Optic":
        def forward(given: Hashable) -> Chances:
            left, right = (optic.forward(x).items() for optic, x in zip((self, other), halves(given), strict=True))
            return merged((((z, w), paired(y, v)), p * q) for (z, y), p in left for (w, v), q in right)

        def backward(residual: Any, returned: Hashable) -> tuple[Hashable, Ledger]:
            first, second = halves(returned)
            left, own = self.backward(residual[0], first)
            right, others = other.backward(residual[1], second)
            return paired(left, right), own.beside(others)

        return Optic.of(forward, backward)


def _tabulated(table: Mapping[tuple[Hashable, Hashable], Future]) -> Continuation:
    return lambda hidden, wire: table[hidden, wire]
