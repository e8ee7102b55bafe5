"""Between users' profiles and the policies of a compiled model."""

from functools import partial
from typing import Any

import numpy as np

from tatonne.games.open.arrays import Arrays
from tatonne.games.open.backup import reached
from tatonne.games.open.chances import Chances
from tatonne.games.open.strategies import ByStage, Lookup, Profile, move_of, require_known, strategy_of


def tabulate(arrays: Arrays, profile: Profile, free: str | None = None) -> np.ndarray:
    """[stage, move]. The `free` player needs no strategies."""
    require_known(profile, {situation.node.name for situation in arrays.situations})
    policies = arrays.uniform()
    possible = reached(arrays, policies)
    for number, node in enumerate(situation.node for situation in arrays.situations):
        if node.player == free:
            continue
        is_timed = isinstance(strategy_of(profile, node.name), ByStage) and arrays.stages
        for stage in np.flatnonzero(possible[:, arrays.pieces[number]]).tolist() if is_timed else [None]:
            move = move_of(profile, node.name, node.seen, node.options, stage)
            rows = slice(None) if stage is None else stage
            policies[rows, arrays.span(number)] = [move.get(action, 0.0) for action in node.options]
    return policies


def move_in(arrays: Arrays, policy: np.ndarray, number: int) -> Chances:
    pairs = zip(arrays.situations[number].node.options, policy[arrays.span(number)].tolist(), strict=True)
    return {action: chance for action, chance in pairs if chance}


def as_profile(arrays: Arrays, policies: np.ndarray, only: str | None = None) -> dict[str, Any]:
    """Strategies for everyone, or `only` one player. A sure move is given as itself."""
    numbers: dict[str, dict[Any, int]] = {}
    for situation in arrays.situations:
        if only in (None, situation.node.player):
            numbers.setdefault(situation.node.name, {})[situation.node.seen] = situation.number

    def move(own: dict[Any, int], stage: int, seen: Any) -> Any:
        chances = move_in(arrays, policies[stage], own[seen])
        return chances if len(chances) > 1 else next(iter(chances))

    if len(policies) > 1:
        return {name: ByStage(partial(move, own)) for name, own in numbers.items()}
    return {name: Lookup({seen: move(own, 0, seen) for seen in own}) for name, own in numbers.items()}
