"""Finite distributions, as dicts from outcome to probability. Equal outcomes merge, so cost follows states."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeVar

from tatonne.core.errors import InputError, brief

_Value = TypeVar("_Value")
Chances = dict[Any, float]


def merged(weighted: Iterable[tuple[Hashable, float]]) -> Chances:
    """Add up the weights of equal outcomes, and drop those that cannot happen."""
    chances: Chances = {}
    for outcome, weight in weighted:
        if weight:
            chances[outcome] = chances.get(outcome, 0.0) + weight
    return chances


def uniform(outcomes: Iterable[Hashable]) -> Chances:
    """Give each outcome an equal chance.

    Args:
        outcomes: Any hashable values. One that is listed twice counts twice.

    Returns:
        The probability of each.

    Example:
        >>> from tatonne.games.open import uniform
        >>> uniform("HT")
        {'H': 0.5, 'T': 0.5}
    """
    listed = list(outcomes)
    return merged((outcome, 1 / len(listed)) for outcome in listed)


def as_chances(given: object, owner: str) -> Chances:
    """A user's dict of probabilities, or one sure outcome. `owner` names the decision or draw in a message."""
    if not isinstance(given, Mapping):
        return {hashable(given, owner): 1.0}
    try:
        weights = list(map(float, given.values()))
    except (TypeError, ValueError):
        raise InputError(f"{owner}: {brief(given)} should give a probability for each outcome.") from None
    total = sum(weights)
    if not (abs(total - 1) <= 1e-6 and min(weights) >= 0):
        raise InputError(
            f"{owner}: the probabilities {brief(given)} add up to {total:g}. Make them add up to 1, with none negative."
        )
    return {outcome: weight / total for outcome, weight in zip(given, weights, strict=True) if weight}


def hashable(value: _Value, owner: str) -> _Value:
    """The value, if it can be a key. Otherwise refuse it, naming its `owner`."""
    try:
        hash(value)
    except TypeError:
        raise InputError(f"{owner}: {brief(value)} can change in place. Use a tuple, number or string.") from None
    return value
