"""Accumulating a batch's signals in float64, in memory that does not grow with the number of steps."""

from collections.abc import Mapping

import numpy as np

from tatonne.core.plan import Record

Signals = Mapping[str, np.ndarray]

# Drivers sum a segment in the world's own precision, so segments are kept short.
_LONGEST_SEGMENT = 1000


def moments(steps: int, record: Record) -> np.ndarray:
    """The recorded steps. Moment 0 has levels only."""
    return np.unique(np.linspace(0, steps, min(record.points, steps) + 1).round().astype(int))


def segment_edges(steps: int, record: Record) -> np.ndarray:
    """Steps at which a driver reports its sums. The first segment is empty, to read the starting levels."""
    closing = [max(steps - record.end_steps, 0), steps]
    return np.concatenate([[0], np.unique([*moments(steps, record), *range(0, steps, _LONGEST_SEGMENT), *closing])])


class Accumulator:
    """Sums for every lane of a batch, and series for the lanes in `kept`."""

    def __init__(self, steps: int, record: Record, kept: np.ndarray) -> None:
        self._record, self._kept = record, kept
        self._moments = moments(steps, record)
        self._lengths = np.diff(self._moments, prepend=np.nan)
        self._closing = steps - record.end_steps
        self.whole: dict[str, np.ndarray] = {}
        self.end: dict[str, np.ndarray] = {}
        self.final: dict[str, np.ndarray] = {}
        self.series: dict[str, np.ndarray] = {}
        """Shaped (kept lane, moment) or (kept lane, moment, agent)."""

    def add(self, edges: np.ndarray, flows: Signals, levels: Signals) -> None:
        """Enter consecutive segments. Signals are shaped (lane, segment, ...), perhaps with spare segments."""
        count = len(edges) - 1
        slots = np.searchsorted(self._moments, edges[1:])
        closing = edges[:-1] >= self._closing
        for name, sums in flows.items():
            sums = sums[:, :count].astype(float)
            self.whole[name] = self.whole.get(name, 0) + sums.sum(axis=1)
            self.end[name] = self.end.get(name, 0) + sums[:, closing].sum(axis=1)
            if self._keeps(name):
                kept = self._trim(sums) / self._lengths[slots].reshape(-1, *[1] * (sums.ndim - 2))
                np.add.at(self._series(name, kept).swapaxes(0, 1), slots, kept.swapaxes(0, 1))
        for name, values in levels.items():
            self.final[name] = values[:, count - 1].astype(float)
            if self._keeps(name):
                kept, due = self._trim(values[:, :count]), self._moments[slots] == edges[1:]
                self._series(name, kept)[:, slots[due]] = kept[:, due]

    def _keeps(self, name: str) -> bool:
        wanted = self._record.signals is None or name in self._record.signals
        return wanted and self._record.points > 0 and len(self._kept) > 0

    def _trim(self, values: np.ndarray) -> np.ndarray:
        return (values[:, :, : self._record.agents] if values.ndim > 2 else values)[self._kept]

    def _series(self, name: str, like: np.ndarray) -> np.ndarray:
        if name not in self.series:
            self.series[name] = np.zeros((len(self._kept), len(self._moments), *like.shape[2:]))
            self.series[name][:, 0] = np.nan
        return self.series[name]
