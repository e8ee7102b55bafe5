"""Between users' profiles and the policies of a compiled model."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from tatonne.games.open.arrays import Arrays
from tatonne.games.open.backup import reached
from tatonne.games.open.chances import Chances
from tatonne.games.open.strategies import ByStage, Lookup, Profile, move_of, require_known, strategy_of


def tabulate(arrays: Arrays, profile: Profile, free: str | None = None) -> np.ndarray:
    """[stage, move]. The `free` player needs no strategies."""
    require_known(profile, {information_set.node.name for information_set in arrays.information_sets})
    policies = arrays.uniform()
    possible = reached(arrays, policies)
    for number, node in enumerate(information_set.node for information_set in arrays.information_sets):
        if node.player == free:
            continue
        is_timed = isinstance(strategy_of(profile, node.name), ByStage) and arrays.stages
        for stage in np.flatnonzero(possible[:, arrays.pieces[number]]).tolist() if is_timed else [None]:
            move = move_of(profile, node.name, node.seen, node.options, stage)
            rows = slice(None) if stage is None else stage
            policies[rows, arrays.span(number)] = [move.get(action, 0.0) for action in node.options]
    return policies


def move_in(arrays: Arrays, policy: np.ndarray, number: int) -> Chances:
    """The chance of each action that a policy plays at one information set."""
    pairs = zip(arrays.information_sets[number].node.options, policy[arrays.span(number)].tolist(), strict=True)
    return {action: chance for action, chance in pairs if chance}


def as_profile(arrays: Arrays, policies: np.ndarray, only: str | None = None) -> dict[str, object]:
    """Strategies for everyone, or `only` one player. A sure move is given as itself."""
    numbers: dict[str, dict[Hashable, int]] = {}
    for information_set in arrays.information_sets:
        if only in (None, information_set.node.player):
            numbers.setdefault(information_set.node.name, {})[information_set.node.seen] = information_set.number

    def move(own: dict[Hashable, int], stage: int, seen: Hashable) -> object:
        chances = move_in(arrays, policies[stage], own[seen])
        return chances if len(chances) > 1 else next(iter(chances))

    if len(policies) > 1:
        return {name: ByStage(partial(move, own)) for name, own in numbers.items()}
    return {name: Lookup({seen: move(own, 0, seen) for seen in own}) for name, own in numbers.items()}
