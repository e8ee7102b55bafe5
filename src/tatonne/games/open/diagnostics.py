"""The verdict on one decision at one observation."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tatonne.games.open.chances import Chances, merged

ROUNDING = 1e-9
"""A gain below this share of the payoffs at stake is no gain."""
LEAST_STAKE = 1e-3
"""Payoffs near 0 may be what is left of large ones, so the stake is at least this share of the largest."""


@dataclass(frozen=True)
class Diagnostic:
    """The verdict on one decision at one observation. Payoffs are expected, and count from the decision on."""

    decision: str
    player: str
    seen: Hashable
    hidden: Chances
    """The player's belief about what it could not see."""
    move: Chances
    values: Mapping[Hashable, float]
    """What each action would earn, with all other play unchanged."""
    reached: bool = True
    stage: int | None = None
    epsilon: float = 0.0
    stakes: float | None = field(default=None, repr=False, compare=False)
    """The size of the payoffs that the values may be left over from; by default, that of the values."""

    @property
    def payoff(self) -> float:
        """What the profile's move earns."""
        return sum(chance * self.values[action] for action, chance in self.move.items())

    @property
    def best_move(self) -> Hashable:
        """The first action that earns the most."""
        return max(self.values, key=self.values.__getitem__)

    @property
    def best_payoff(self) -> float:
        """What that action earns."""
        return max(self.values.values())

    @property
    def gain(self) -> float:
        """How much more it earns than the profile's move, or 0 if rounding explains the difference."""
        gain = self.best_payoff - self.payoff
        stakes = max(map(abs, self.values.values())) if self.stakes is None else self.stakes
        return gain if gain > ROUNDING * max(abs(self.best_payoff), abs(self.payoff), LEAST_STAKE * stakes) else 0.0

    @property
    def ok(self) -> bool:
        """Whether the gain is at most `epsilon`."""
        return self.gain <= self.epsilon


class Visit(NamedTuple):
    """One way of coming to a decision, with its probability."""

    diagnostic: Diagnostic
    weight: float


def pooled(visits: Iterable[Visit]) -> list[Diagnostic]:
    """Bayes' rule: visits that look the same to the player become one diagnostic."""
    alike: dict[tuple[str, Hashable], list[Visit]] = {}
    for visit in visits:
        alike.setdefault((visit.diagnostic.decision, visit.diagnostic.seen), []).append(visit)
    found = []
    for group in alike.values():
        first, total = group[0].diagnostic, sum(weight for _, weight in group)
        hidden = merged((fact, p * weight / total) for each, weight in group for fact, p in each.hidden.items())
        values = {move: sum(each.values[move] * weight for each, weight in group) / total for move in first.values}
        found.append(
            Diagnostic(first.decision, first.player, first.seen, hidden, first.move, values, epsilon=first.epsilon)
        )
    return found
