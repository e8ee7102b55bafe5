"""The host driver: the same schedule, one seed at a time, for worlds and agents in plain Python."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.plan import Plan
from tatonne.engine import schedule
from tatonne.engine.ledger import Signals
from tatonne.engine.mixed import MixedRun
from tatonne.engine.schedule import Cast
from tatonne.engine.seating import cast_of, host_cast
from tatonne.engine.teams import is_compiled


class _PlainRun:
    """One seed of a plain-Python world, in progress."""

    def __init__(self, cast: Cast, seed: int) -> None:
        self._cast, self._carry = cast, schedule.start(cast, np.uint32(seed))

    def step(self, now: int) -> dict[str, Any]:
        self._carry, flows = schedule.step(self._cast, self._carry, now)
        return flows

    def describe(self) -> dict[str, Any]:
        return schedule.describe(self._cast, self._carry)


def play(plan: Plan, seed: int, edges: np.ndarray) -> Iterator[tuple[np.ndarray, Signals, Signals]]:
    """Run one seed, yielding each segment as a batch of one lane."""
    run = MixedRun(cast_of(plan), seed) if is_compiled(plan.world) else _PlainRun(host_cast(plan), seed)
    for first, last in pairwise(edges.tolist()):
        sums: dict[str, np.ndarray] = {}
        for now in range(first, last):
            for name, flow in run.step(now).items():
                sums[name] = sums.get(name, 0) + np.asarray(flow, float)
        levels = {name: np.asarray(level, float) for name, level in run.describe().items()}
        if clashes := sums.keys() & levels.keys():
            raise InputError(f"{min(clashes)!r} is both a metric of `step` and a level of `describe`. Rename one.")
        yield np.array([first, last]), _as_batch(sums), _as_batch(levels)


def _as_batch(signals: Signals) -> Signals:
    return {name: np.asarray(signal)[None, None] for name, signal in signals.items()}
