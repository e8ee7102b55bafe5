"""The shape of what `games.solve` gives, which is plain data for JSON."""

from typing import Any, TypedDict

JsonNumber = str | float
"""A number: a string such as "1/3" where it is exact, and otherwise a float."""


class EquilibriumData(TypedDict, total=False):
    """One equilibrium. Lists are by player."""

    profile: list[list[JsonNumber]]
    payoffs: list[JsonNumber]
    behaviour: list[list[dict[str, JsonNumber]]]
    """In a tree: at each information set, the probability of each move."""
    concept: str
    exploitability: JsonNumber
    regrets: list[JsonNumber]
    path: int
    """In a tree: a number shared by equilibria that differ only off the path of play."""
    policies: list[list[list[float]]]
    """In a stochastic game: by state, the probability of each action."""
    values: list[list[float]]


class SafetyData(TypedDict):
    """What one player can guarantee, and how."""

    level: JsonNumber
    strategy: list[JsonNumber]


class SolutionData(TypedDict, total=False):
    """The keys that are present depend on the method and on the form of the game."""

    equilibria: list[EquilibriumData]
    complete: bool
    value: JsonNumber
    method: str
    information_sets: list[list[str]]
    state: int
    states: int
    safety: list[SafetyData]
    distribution: list[Any]
    """Of a correlated equilibrium, nested once for each player."""
    leader: int
    strategy: list[JsonNumber]
    response: int
    payoffs: list[JsonNumber]
