"""What a tree is made of."""

from dataclasses import dataclass, field
from fractions import Fraction

Number = Fraction | float
"""A payoff or a probability, which is exact if it is a `Fraction`."""
CHANCE = -1


@dataclass(frozen=True, slots=True)
class InformationSet:
    """The nodes that a player cannot tell apart, with the actions there. Chance's also has probabilities."""

    player: int
    """From 0, or `CHANCE`."""
    number: int
    name: str = field(compare=False)
    actions: tuple[str, ...] = field(compare=False)
    probabilities: tuple[Fraction, ...] = field(compare=False, default=())


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A leaf has no decision. Payoffs add up along a path."""

    decision: InformationSet | None
    payoffs: tuple[Number, ...] | None
    children: list["Node"] = field(default_factory=list, repr=False)
