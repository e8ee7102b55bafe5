"""The host driver: the same schedule, one seed at a time, for worlds and agents in plain Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise, repeat
from time import perf_counter

import numpy as np
from jaxtyping import ArrayLike

from tatonne.core.errors import InputError
from tatonne.core.plan import Plan
from tatonne.engine import schedule, vetting
from tatonne.engine.accumulating import Signals
from tatonne.engine.groups import is_compiled
from tatonne.engine.keys import keys_during, streams_of
from tatonne.engine.mixed import MixedRun
from tatonne.engine.rollout import rollout
from tatonne.engine.seating import host_system, method, system_of

_SECONDS_TO_A_STRETCH = 0.25  # short enough for progress bars and Ctrl-C
_KEYS_TO_A_CALL = 2048
_FIRST_KEYS = 128  # so that a short run does not pay for keys that it never uses


class _PlainRun:
    """One seed of a plain-Python world, in progress."""

    def __init__(self, plan: Plan, seed: int) -> None:
        self._system = host_system(plan)
        self._carry = schedule.start(self._system, np.uint32(seed))

    def advance(self, first: int, last: int) -> Mapping[str, ArrayLike]:
        self._carry, sums, _ = rollout(self._system, self._carry, first, last - first)
        return sums

    def describe(self) -> Mapping[str, ArrayLike]:
        return schedule.describe(self._system, self._carry)


class _LoneRun:
    """The same for a world with no agents and no episodes. The order of play is then the world's own step."""

    def __init__(self, plan: Plan, seed: int) -> None:
        self._world, self._describe = plan.world, method(plan.world, "describe")
        self._streams = streams_of(np.uint32(seed), ())
        self._state = self._world.init(next(self._keys(0)))
        self._step_keys = self._keys(1)
        self.has_episodes = schedule.has_ended(self._world, self._state) is not None
        vetting.require_signals(self._world, "describe", (), self.describe())

    def _keys(self, moment: int) -> Iterator[np.ndarray]:
        """Those of this moment and of every second one after it."""
        for count in chain([_FIRST_KEYS] * 4, repeat(_KEYS_TO_A_CALL)):
            moments = moment + 2 * np.arange(count, dtype=np.uint32)
            yield from np.asarray(keys_during(self._streams, moments).world)
            moment += 2 * count

    def advance(self, first: int, last: int) -> Mapping[str, ArrayLike]:
        sums: dict[str, float] = {}
        step, state = self._world.step, self._state
        for now, key in zip(range(first, last), self._step_keys, strict=False):
            returned = step(key, state, {})
            if now == 0:
                vetting.require_outcome(self._world, (), returned)
            state, outcome = returned
            for name, flow in outcome.metrics.items():
                sums[name] = sums.get(name, 0.0) + float(flow)
        self._state = state
        return sums

    def describe(self) -> Mapping[str, ArrayLike]:
        return dict(self._describe(self._state))


def _run_of(plan: Plan, seed: int) -> MixedRun | _PlainRun | _LoneRun:
    if is_compiled(plan.world):
        return MixedRun(system_of(plan), seed)
    if hasattr(plan.world, "for_seed"):  # a plain world that must know the seed's number, as cadCAD's `run` does
        plan = replace(plan, world=plan.world.for_seed(seed))
    if not plan.agents and not (lone := _LoneRun(plan, seed)).has_episodes:
        return lone
    return _PlainRun(plan, seed)


def play(plan: Plan, seed: int, edges: np.ndarray) -> Iterator[tuple[np.ndarray, Signals, Signals]]:
    """Run one seed, yielding each stretch of segments as a batch of one lane: its edges, flows and levels."""
    run, began, done = _run_of(plan, seed), perf_counter(), 0
    flows, levels = list[Mapping[str, ArrayLike]](), list[Mapping[str, ArrayLike]]()
    for count, (first, last) in enumerate(pairwise(edges.tolist()), 1):
        flows.append(run.advance(first, last))
        # A copy, since a plain world may go on to change an array in place.
        levels.append(
            {name: level.copy() if hasattr(level, "copy") else level for name, level in run.describe().items()}
        )
        if count == len(edges) - 1 or perf_counter() - began > _SECONDS_TO_A_STRETCH:
            stretch = _as_batch(flows, 0.0), _as_batch(levels, np.nan)
            if clashes := stretch[0].keys() & stretch[1].keys():
                raise InputError(f"{min(clashes)!r} is both a metric of `step` and a level of `describe`. Rename one.")
            yield edges[done : count + 1], *stretch
            flows, levels, began, done = [], [], perf_counter(), count


def _as_batch(segments: Sequence[Mapping[str, ArrayLike]], absent: float) -> Signals:
    """Each signal shaped (1, segment, ...). A segment that lacks it holds `absent`."""
    examples = {name: value for segment in segments for name, value in segment.items()}
    blanks = {name: np.full(np.shape(value), absent) for name, value in examples.items()}
    return {
        name: np.array([[segment.get(name, blank) for segment in segments]], float) for name, blank in blanks.items()
    }
