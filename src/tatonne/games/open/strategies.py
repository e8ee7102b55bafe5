"""A profile maps each decision's name to a strategy: a move, a dict of chances, or a function of what is seen."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from tatonne.core.errors import InputError, brief, suggest
from tatonne.games.open.chances import Chances, as_chances, hashable

Profile = Mapping[str, object]


@dataclass(frozen=True)
class Lookup:
    """A strategy as a table, from what is seen to a move or to chances of moves."""

    table: Mapping[Hashable, object]

    def __call__(self, seen: Hashable) -> object:
        return self.table[seen]


@dataclass(frozen=True)
class ByStage:
    """A strategy for a game with a last stage: `rule(stage, seen)`, with stages counted from 0."""

    rule: Callable[[int, Any], object]


def _spellings(decision: str) -> list[str]:
    """A part's decision `round 1/bid` also answers to `bid`, so that copies of a part can share a strategy."""
    words = decision.split("/")
    return ["/".join(words[first:]) for first in range(len(words))]


def strategy_of(profile: Profile, decision: str) -> object:
    """A decision's strategy in a profile, under its whole name or a shorter one."""
    for name in _spellings(decision):
        if name in profile:
            return profile[name]
    raise InputError(
        f"decision {decision!r} has no strategy. Add one to the profile, which has {brief(list(profile))}."
    )


def require_known(profile: Profile, decisions: Collection[str]) -> None:
    """Refuse a misspelt name. Other spare strategies are allowed, since arguments may cut a branch off."""
    if not isinstance(profile, Mapping):
        raise InputError(f"{brief(profile)} is not a profile. Give a dict from each decision's name to its strategy.")
    known = {name for decision in decisions for name in _spellings(decision)}
    for name in profile:
        if name not in known and get_close_matches(str(name), known - profile.keys(), cutoff=0.75):
            raise InputError(f"the profile has a strategy for {name!r}, which is no decision. {suggest(name, known)}")


def as_actions(actions: Iterable[Hashable], decision: str) -> tuple[Hashable, ...]:
    """A decision's actions as a tuple, which must not be empty or repeat one."""
    listed = hashable(tuple(actions), f"decision {decision!r}")
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"decision {decision!r} has actions {brief(listed)}. Give at least one, and each only once.")
    return listed


def move_of(
    profile: Profile, decision: str, seen: Hashable, actions: Sequence[Hashable], stage: int | None = None
) -> Chances:
    """What the profile plays at a decision."""
    strategy, owner = strategy_of(profile, decision), f"decision {decision!r}, seeing {brief(seen)}"
    if isinstance(strategy, ByStage) and stage is None:
        raise InputError(f"decision {decision!r}: ByStage needs a game made by markov(..., stages=N).")
    try:
        if isinstance(strategy, ByStage):
            strategy = strategy.rule(stage or 0, seen)
        elif callable(strategy):
            strategy = strategy(seen)
    except (LookupError, TypeError) as error:
        raise InputError(f"{owner}: its strategy gives no move ({type(error).__name__}: {error}).") from error
    move = as_chances(strategy, owner)
    for action in move:
        if action not in actions:
            raise InputError(f"{owner}: its strategy plays {brief(action)}. Choose from {brief(list(actions))}.")
    return move
