"""The host driver: the same schedule, one seed at a time, for worlds and agents in plain Python."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tatonne.engine import schedule
from tatonne.engine.ledger import Signals
from tatonne.engine.schedule import Cast


def play(cast: Cast, seed: int, edges: np.ndarray) -> Iterator[tuple[np.ndarray, Signals, Signals]]:
    """Run one seed, yielding each segment as a batch of one lane."""
    carry = schedule.start(cast, np.uint32(seed))
    for first, last in pairwise(edges.tolist()):
        sums: dict[str, np.ndarray] = {}
        for now in range(first, last):
            carry, flows = schedule.step(cast, carry, now)
            for name, flow in flows.items():
                sums[name] = sums.get(name, 0) + np.asarray(flow, float)
        levels = {name: np.asarray(level, float) for name, level in schedule.describe(cast, carry).items()}
        yield np.array([first, last]), _as_batch(sums), _as_batch(levels)


def _as_batch(signals: Signals) -> Signals:
    return {name: np.asarray(signal)[None, None] for name, signal in signals.items()}
