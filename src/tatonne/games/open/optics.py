"""Stochastic optics: states flow forwards and payoffs backwards (Bolt, Hedges and Zahn, Bayesian open games).

A wire that carries nothing carries None. The backward pass draws nothing: it reads the residual, which holds the
forward pass's draws. A lens is an optic whose forward pass is sure.
"""

from collections.abc import Callable, Iterable, Mapping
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
        return self.factors.get(player, 1.0) * self.factors.get(None, 1.0)

    def before(self, later: Mapping[str, float]) -> dict[str, float]:
        """These credits, plus later ones discounted."""
        return {p: self.credits.get(p, 0.0) + self.factor(p) * later.get(p, 0.0) for p in {**self.credits, **later}}

    def then(self, later: "Ledger") -> "Ledger":
        factors = {p: self.factors.get(p, 1.0) * later.factors.get(p, 1.0) for p in {**self.factors, **later.factors}}
        return Ledger(self.before(later.credits), factors)

    def beside(self, other: "Ledger") -> "Ledger":
        return Ledger(Ledger(self.credits).before(other.credits), self.then(other).factors)


class Future(NamedTuple):
    """What comes back along a wire: the chances of each return, and each player's expected later credits."""

    returns: Chances
    credits: Mapping[str, float] = {}


def expected(futures: Iterable[tuple[Future, float]]) -> Future:
    listed = list(futures)
    returns = merged((r, weight * chance) for future, weight in listed for r, chance in future.returns.items())
    return Future(returns, merged((p, weight * x) for future, weight in listed for p, x in future.credits.items()))


Continuation = Callable[[Any, Any], Future]
"""From what is hidden and an output."""


def halves(wire: Any) -> tuple[Any, Any]:
    return (None, None) if wire is None else wire


def paired(left: Any, right: Any) -> Any:
    return None if left is None and right is None else (left, right)


class Layer(NamedTuple):
    forward: Callable[[Any], Chances]
    """From an input to the chances of (residual, output)."""
    backward: Callable[[Any, Any], tuple[Any, Ledger]]
    """From the residual and a return to the feedback and the credits."""

    def future(self, hidden: Any, given: Any, continuation: Continuation) -> Future:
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
    """Layers in sequence. They are kept apart so that `push` and `pull` can merge equal states between them."""

    layers: tuple[Layer, ...] = ()

    @staticmethod
    def of(forward: Callable[[Any], Chances], backward: Callable[[Any, Any], tuple[Any, Ledger]]) -> "Optic":
        return Optic((Layer(forward, backward),))

    def forward(self, given: Any) -> Chances:
        """The chances of (residual, output). Residuals tell paths apart: for a long chain use `push`."""
        paths: Chances = {((), given): 1.0}
        for layer in self.layers:
            paths = merged(
                (((*kept, z), y), p * q) for (kept, x), p in paths.items() for (z, y), q in layer.forward(x).items()
            )
        return paths

    def backward(self, residual: tuple[Any, ...], returned: Any) -> tuple[Any, Ledger]:
        total = Ledger()
        for layer, kept in zip(reversed(self.layers), reversed(residual), strict=True):
            returned, ledger = layer.backward(kept, returned)
            total = ledger.then(total)
        return returned, total

    def push(self, prior: Chances) -> Chances:
        """From the chances of (hidden, input) to those of (hidden, output)."""
        for layer in self.layers:
            prior = layer.push(prior)
        return prior

    def pull(self, continuation: Continuation, inputs: Iterable[tuple[Any, Any]]) -> Continuation:
        """This optic followed by a continuation, as a table over (hidden, input). It is the Bellman backup."""
        reached = [dict.fromkeys(inputs, 1.0)]
        for layer in self.layers[:-1]:
            reached.append(dict.fromkeys(layer.push(reached[-1]), 1.0))
        for layer, pairs in zip(reversed(self.layers), reversed(reached), strict=False):
            continuation = _tabulated({pair: layer.future(pair[0], pair[1], continuation) for pair in pairs})
        return continuation

    def __rshift__(self, later: "Optic") -> "Optic":
        return Optic(self.layers + later.layers)

    def __matmul__(self, other: "Optic") -> "Optic":
        def forward(given: Any) -> Chances:
            left, right = (optic.forward(x).items() for optic, x in zip((self, other), halves(given), strict=True))
            return merged((((z, w), paired(y, v)), p * q) for (z, y), p in left for (w, v), q in right)

        def backward(residual: Any, returned: Any) -> tuple[Any, Ledger]:
            first, second = halves(returned)
            left, own = self.backward(residual[0], first)
            right, others = other.backward(residual[1], second)
            return paired(left, right), own.beside(others)

        return Optic.of(forward, backward)


def _tabulated(table: Mapping[tuple[Any, Any], Future]) -> Continuation:
    return lambda hidden, wire: table[hidden, wire]
