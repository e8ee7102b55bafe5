"""Running plans: those of one shape share a compiled program, and their seeds are spread over the cores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from time import perf_counter

import jax
import numpy as np

from tatonne.core.compiling import use_disk_cache
from tatonne.core.cores import core_count, end_if_stopped, on_threads
from tatonne.core.errors import InputError, suggest
from tatonne.core.plan import Plan, Record, require_within_limits
from tatonne.core.processes import on_processes
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.engine import compiled, host
from tatonne.engine.accumulating import Accumulator, Signals, segment_edges
from tatonne.engine.compiled import Shape
from tatonne.engine.groups import is_double
from tatonne.engine.schedule import System
from tatonne.engine.seating import all_compiled, seat, system_of
from tatonne.engine.tabulate import Accumulated, concatenated, has_own_panels, metrics_of, rehearse, tabulate
from tatonne.engine.totals import totals

_SHORT_RUN = 1000  # steps that one compiled call can play and sum without loss
_WORTH_A_PROGRAM = 1000  # seeds with no series

Player = Callable[[np.ndarray], Iterator[tuple[np.ndarray, Signals, Signals]]]


@dataclass(frozen=True)
class _Batch:
    plan: Plan
    """Any of the batch's plans: they agree on steps and on what is recorded."""
    owners: np.ndarray
    """Each lane's plan, by index."""
    offsets: np.ndarray
    """Each lane's seed, counted from its plan's first."""
    player: Player


def simulate(plan: Plan, workers: int | None = None) -> Result:
    """Run one plan."""
    return simulate_all([plan], workers)[0]


def simulate_all(plans: Sequence[Plan], workers: int | None = None) -> list[Result]:
    """Run several plans together. Each result holds an equal share of the time taken."""
    began = perf_counter()
    use_disk_cache()
    whole = [require_within_limits(seat(plan)) for plan in plans]
    plans = [replace(plan, seeds=_seeds_in_segments(plan)) for plan in whole]
    systems = {i: system_of(plan) for i, plan in enumerate(plans) if all_compiled(plan)}
    alike: dict[tuple[Shape, int, Record], list[int]] = {}
    for index, system in ((index, system) for index, system in systems.items() if plans[index].seeds):
        alike.setdefault((Shape.of(system), plans[index].steps, plans[index].record), []).append(index)
    workers = workers or core_count()
    with progress("compiling", len(alike)) as advance:

        def prepare(indices: list[int], stop: Event) -> list[_Batch]:
            batches = _compiled_batches(plans, systems, indices, workers if len(alike) < 2 * workers else 1)
            advance(1)
            return batches

        fast = [batch for batches in on_threads(prepare, list(alike.values()), workers) for batch in batches]
    slow = [batch for i, plan in enumerate(plans) if i not in systems for batch in _host_batches(plan, i)]
    ready = perf_counter()

    with progress("simulating", sum(plan.steps * plan.seeds for plan in whole)) as advance:
        accumulators = on_threads(partial(_run, advance), fast, workers)
        accumulators += on_processes(_run_on_host, slow, lambda batch, _: advance(batch.plan.steps), workers)
        bulk = {
            index: totals(systems[index], seeds, plan.steps, plan.record.end_steps, workers, advance)
            for index, plan in enumerate(whole)
            if (seeds := range(plan.seed + plans[index].seeds, plan.seed + plan.seeds))
        }
    shares: list[list[Accumulated]] = [[] for _ in plans]
    for batch, accumulator in zip(fast + slow, accumulators, strict=True):
        for owner in np.unique(batch.owners):
            shares[owner].append(_share_of(batch, accumulator, owner))
    for index, sums in bulk.items():
        shares[index].append(Accumulated(*sums, series={}))
    seconds = {"compile": (ready - began) / len(plans), "run": (perf_counter() - ready) / len(plans)}
    return [tabulate(plan, concatenated(own), seconds) for plan, own in zip(whole, shares, strict=True)]


def _seeds_in_segments(plan: Plan) -> int:
    """How many seeds are played a segment at a time. In a short run of many, those with no series go faster whole."""
    recorded = min(plan.record.seeds, plan.seeds) if plan.record.points else 0
    is_bulky = plan.steps <= _SHORT_RUN and plan.seeds - recorded >= _WORTH_A_PROGRAM
    return recorded if is_bulky and all_compiled(plan) and is_double(plan.world) else plan.seeds


def metric_names(plan: Plan) -> list[str] | None:
    """Validate a plan and name its metrics, without compiling. Plain Python must run to tell: None."""
    plan = require_within_limits(seat(plan))
    if not all_compiled(plan):
        if has_own_panels(plan):
            rehearse(plan, *map(_shapes_of, _first_step(plan)))
        return None
    _, flows, levels = compiled.preview(Shape.of(system_of(plan)))
    for signal in plan.record.signals or ():
        if signal not in flows | levels:
            raise InputError(f"record.signals: unknown signal {signal!r}. {suggest(signal, flows | levels)}")
    if has_own_panels(plan):
        rehearse(plan, flows, levels)
    sums, finals = ({name: np.ones((1, *size)) for name, size in signals.items()} for signals in (flows, levels))
    return list(metrics_of(plan, Accumulated(sums, sums, finals, {}), 1))


def vet(plan: Plan) -> None:
    """Hold a world and its agents to their contracts for one step, before work that takes those for granted."""
    plan = require_within_limits(seat(plan))
    if all_compiled(plan):
        compiled.preview(Shape.of(system_of(plan)))
    else:
        _first_step(plan)


def _shapes_of(signals: Signals) -> dict[str, tuple[int, ...]]:
    """Each signal's own shape, without the axes of lanes and segments."""
    return {name: values.shape[2:] for name, values in signals.items()}


def _first_step(seated: Plan) -> tuple[Signals, Signals]:
    with jax.enable_x64(is_double(seated.world)):
        return next(host.play(seated, seated.seed, np.array([0, 1])))[1:]


def _compiled_batches(plans: list[Plan], systems: dict[int, System], indices: list[int], workers: int) -> list[_Batch]:
    shape = Shape.of(systems[indices[0]])
    columns = [np.stack(leaves) for leaves in zip(*(jax.tree.leaves(systems[i]) for i in indices), strict=True)]
    varying = tuple(bool((column != column[0]).any()) for column in columns)
    rows = np.repeat(np.arange(len(indices)), [plans[i].seeds for i in indices])
    offsets = np.concatenate([np.arange(plans[i].seeds) for i in indices])
    seeds = offsets + np.array([plans[i].seed for i in indices])[rows]
    is_usual = not any(varying) and compiled.suits_usual_width(shape, len(rows), plans[indices[0]].steps, workers)
    width = compiled.USUAL_WIDTH if is_usual else compiled.batch_width(shape, len(rows), workers)
    with compiled.turn_to_compile(shape, varying, width):
        programs = compiled.compile_batch(shape, varying, width)

    def player(lanes: np.ndarray, edges: np.ndarray) -> Iterator[tuple[np.ndarray, Signals, Signals]]:
        lanes = np.resize(lanes, width)  # the last batch repeats lanes to fill up
        leaves = [c[rows[lanes]] if varies else c[0] for c, varies in zip(columns, varying, strict=True)]
        return compiled.play(programs, systems[indices[0]], leaves, seeds[lanes], edges)

    return [
        _Batch(plans[indices[0]], np.array(indices)[rows[lanes]], offsets[lanes], partial(player, lanes))
        for lanes in np.split(np.arange(len(rows)), range(width, len(rows), width))
    ]


def _host_batches(plan: Plan, index: int) -> list[_Batch]:
    return [
        _Batch(plan, np.array([index]), np.array([offset]), partial(host.play, plan, plan.seed + offset))
        for offset in range(plan.seeds)
    ]


def _run_on_host(batch: _Batch) -> Accumulator:
    use_disk_cache()
    return _run(lambda steps: end_if_stopped(), batch, Event())


def _run(advance: Callable[[float], None], batch: _Batch, stop: Event) -> Accumulator:
    plan = batch.plan
    accumulator = Accumulator(plan.steps, plan.record, np.flatnonzero(batch.offsets < plan.record.seeds))
    with jax.enable_x64(is_double(plan.world)):
        for edges, flows, levels in batch.player(segment_edges(plan.steps, plan.record)):
            if stop.is_set():
                break
            accumulator.add(edges, flows, levels)
            advance((edges[-1] - edges[0]) * len(batch.owners))
    return accumulator


def _share_of(batch: _Batch, accumulator: Accumulator, owner: int) -> Accumulated:
    lanes = np.flatnonzero(batch.owners == owner)
    kept = batch.owners[batch.offsets < batch.plan.record.seeds] == owner
    sums = (
        {name: values[lanes] for name, values in s.items()}
        for s in (accumulator.whole, accumulator.end, accumulator.final)
    )
    return Accumulated._make([*sums, {name: values[kept] for name, values in accumulator.series.items()}])
