"""The compiled driver. A lane is one seed of one plan; a batch of lanes is one XLA program."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from math import ceil
from threading import Lock
from time import perf_counter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import PyTreeDef
from jaxtyping import Array

from tatonne.core import traces
from tatonne.core.compiling import batched_leaves, compile_kernel, lower_kernel
from tatonne.core.errors import InputError
from tatonne.core.freshness import cleared_on_edit
from tatonne.core.types import IntLike, Tensor, Tree
from tatonne.engine import rollout, schedule, vetting
from tatonne.engine.accumulating import Signals
from tatonne.engine.groups import Uncached, is_double
from tatonne.engine.schedule import Carry, System

_SEGMENTS_PER_CALL = 32
_SECONDS_PER_CALL = 0.25  # short enough for progress bars and Ctrl-C
_WIDEST_BATCH = 128
VECTOR = 8  # lanes that the CPU works on at once
USUAL_WIDTH = 32
_USUAL_LANES = range(4, 2049)  # with more, the work between batches adds up
_NARROWNESS = 0.1  # the share of speed that the usual width loses to the widest
_CHEAPER_THAN_COMPILING = 2e8  # lane-steps times a lane's bytes: half a second or so
BATCH_BYTES = 400_000  # a batch's state should stay in the core's own cache
_LANE_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Shape:
    """All that decides the compiled program. Systems of one shape differ only in their numbers."""

    structure: PyTreeDef
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    double: bool

    @classmethod
    def of(cls, system: System) -> "Shape":
        leaves, structure = jax.tree.flatten(system)
        double = is_double(system.world)
        with jax.enable_x64(double):
            types = [jax.dtypes.canonicalize_dtype(np.result_type(leaf)) for leaf in leaves]
        return cls(structure, tuple(map(jax.ShapeDtypeStruct, map(np.shape, leaves), types)), double)


class Preview(NamedTuple):
    """One lane's size, and the shape of each signal."""

    lane_bytes: int
    flows: dict[str, list[int]]
    levels: dict[str, list[int]]


@cleared_on_edit
@lru_cache(maxsize=256)
def preview(shape: Shape) -> Preview:
    """Found by tracing, without compiling."""
    found = traces.kept(traces.place_of(Preview, shape), lambda: json.dumps(_trace(shape)).encode())
    return Preview(*json.loads(found))


def _trace(shape: Shape) -> Preview:
    system = shape.structure.unflatten(shape.leaves)
    seed, now = jax.ShapeDtypeStruct((), np.uint32), jax.ShapeDtypeStruct((), np.int32)
    with jax.enable_x64(shape.double), vetting.tracing():
        carry = rollout.start.eval_shape(system, seed)
        signals = rollout.step.eval_shape(system, carry, now)[1].flows, jax.eval_shape(schedule.describe, system, carry)
        vetting.require_no_host_draws(shape.structure, _one_step_afresh, system, seed, now)
    vetting.require_signals(system.world, "describe", system.roles, signals[1], taken=list(signals[0]))
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves((carry, signals)))
    return Preview(max(size, 1), *jax.tree.map(lambda leaf: list(leaf.shape), signals))


def _one_step_afresh(system: System, seed: IntLike, now: IntLike) -> Tree:
    system = system._replace(groups=tuple(map(Uncached, system.groups)))  # type: ignore[arg-type]
    return schedule.step(system, schedule.start_compiled(system, seed), now)


def runs_alone(system: System) -> bool:
    """Whether any of its agents gains nothing from a batch of seeds."""
    return any(getattr(group.agent, "runs_alone", False) for group in system.groups)


def batch_width(shape: Shape, lanes: int, workers: int) -> int:
    """Lanes to a batch: as many as fit in the cache, while every core gets an equal share."""
    lane_bytes = preview(shape).lane_bytes
    if lane_bytes > _LANE_BYTES:
        raise InputError(f"one seed needs {lane_bytes / 1e9:.0f} GB of state; the limit is 2. Use fewer agents.")
    if jax.default_backend() != "cpu":
        return min(lanes, _LANE_BYTES // lane_bytes)
    if runs_alone(shape.structure.unflatten(shape.leaves)):
        return 1
    widest = min(_WIDEST_BATCH, max(1, BATCH_BYTES // lane_bytes))
    width = ceil(lanes / (workers * ceil(lanes / (widest * workers))))
    return width if width < VECTOR else VECTOR * ceil(width / VECTOR)


def suits_usual_width(shape: Shape, lanes: int, steps: int, workers: int) -> bool:
    """Each width is a program of its own. Short runs all take one, so that another number of seeds compiles nothing."""
    lane_bytes, share = preview(shape).lane_bytes, ceil(lanes / workers)
    if jax.default_backend() != "cpu" or lanes not in _USUAL_LANES or lane_bytes * USUAL_WIDTH > BATCH_BYTES:
        return False
    if runs_alone(shape.structure.unflatten(shape.leaves)):
        return False
    wasted_lanes = -share % USUAL_WIDTH + _NARROWNESS * share
    return wasted_lanes * steps * lane_bytes < _CHEAPER_THAN_COMPILING


@cache
def turn_to_compile(shape: Shape, varying: tuple[bool, ...], width: int) -> Lock:
    """Threads that need the same program wait for the first to compile it."""
    return Lock()


@cleared_on_edit
@lru_cache(maxsize=256)
def compile_batch(shape: Shape, varying: tuple[bool, ...], width: int) -> tuple[Callable[..., Any], ...]:
    """Programs that start and advance a batch. Only the leaves in `varying` differ between lanes."""
    leaves = [
        jax.ShapeDtypeStruct((width, *leaf.shape), leaf.dtype) if varies else leaf
        for leaf, varies in zip(shape.leaves, varying, strict=True)
    ]
    start, advance = _abreast(shape, varying) if width > 1 else _alone(shape, varying)
    with jax.enable_x64(shape.double), ThreadPoolExecutor(1) as beside:
        lowered, options = lower_kernel(start, leaves, np.zeros(width, np.uint32))
        starting = beside.submit(lowered.compile, options)  # XLA frees Python's lock, so the next trace goes on
        edges = np.zeros(_SEGMENTS_PER_CALL + 1, np.int32)
        advancing = compile_kernel(advance, leaves, lowered.out_info, edges, np.int32(0))
        return starting.result(), advancing


def _advance(shape: Shape, leaves: list[Tensor], carry: Carry, edges: Array, count: Array) -> tuple[Carry, Tree]:
    """Play `count` segments of one lane. Beside the carry come the flows and levels, with a row for each segment."""
    system = shape.structure.unflatten(leaves)
    _, flows, levels = preview(shape)

    def segment(index: Array, loop: tuple[Carry, Tree]) -> tuple[Carry, Tree]:
        carry, signals = loop
        carry, sums, _ = rollout.rollout(system, carry, edges[index], edges[index + 1] - edges[index])
        return carry, jax.tree.map(partial(_with_row, index), signals, (sums, schedule.describe(system, carry)))

    return jax.lax.fori_loop(0, count, segment, (carry, (_rows(flows), _rows(levels))))


def _abreast(shape: Shape, varying: tuple[bool, ...]) -> tuple[Callable[..., Tree], Callable[..., Tree]]:
    """The functions that start and advance several lanes.

    What is the same in every lane, such as a world's own count of steps, is carried once. So all that follows from it,
    a forecast for example, is worked out once a step.
    """
    axes = [0 if varies else None for varies in varying]
    by_lane = _carried_by_lane(shape, varying)

    def start(leaves: list[Tensor], seeds: Array) -> Carry:
        start_each = jax.vmap(lambda leaves, seed: rollout.start(shape.structure.unflatten(leaves), seed), (axes, 0))
        rows, structure = jax.tree.flatten(start_each(leaves, seeds))
        kept = [row if differs else row[0] for row, differs in zip(rows, by_lane, strict=True)]
        return jax.tree.unflatten(structure, kept)

    def advance(leaves: list[Tensor], carry: Carry, edges: Array, count: Array) -> Tree:
        lanes = jax.tree.unflatten(jax.tree.structure(carry), [0 if differs else None for differs in by_lane])
        return jax.vmap(partial(_advance, shape), (axes, lanes, None, None), (lanes, 0))(leaves, carry, edges, count)

    return start, advance


def _alone(shape: Shape, varying: tuple[bool, ...]) -> tuple[Callable[..., Tree], Callable[..., Tree]]:
    """The same for a batch of one lane. It needs no `vmap`, which would trace every loop again."""

    def own(leaves: list[Tensor]) -> list[Tensor]:
        return [leaf[0] if varies else leaf for leaf, varies in zip(leaves, varying, strict=True)]

    def start(leaves: list[Tensor], seeds: Array) -> Carry:
        return rollout.start(shape.structure.unflatten(own(leaves)), seeds[0])

    def advance(leaves: list[Tensor], carry: Carry, edges: Array, count: Array) -> Tree:
        carry, signals = _advance(shape, own(leaves), carry, edges, count)
        return carry, jax.tree.map(lambda rows: rows[None], signals)

    return start, advance


@cleared_on_edit
@lru_cache(maxsize=256)
def _carried_by_lane(shape: Shape, varying: tuple[bool, ...]) -> tuple[bool, ...]:
    """For each leaf of the carry, whether it can come to differ between lanes."""

    def later(leaves: list[Tensor], seed: IntLike, steps: IntLike) -> Carry:
        system = shape.structure.unflatten(leaves)
        return rollout.rollout(system, rollout.start(system, seed), 0, steps).carry

    def find() -> bytes:
        arguments = list(shape.leaves), jax.ShapeDtypeStruct((), np.uint32), jax.ShapeDtypeStruct((), np.int32)
        with jax.enable_x64(shape.double):
            carry = batched_leaves(later, arguments, (list(varying), True, False))
        # An illegal action is reported with its lane's seed.
        return json.dumps(jax.tree.leaves(carry._replace(illegal=jax.tree.map(lambda _: True, carry.illegal)))).encode()

    return tuple(json.loads(traces.kept(traces.place_of(Carry, shape, varying), find)))


def _rows(signals: dict[str, list[int]]) -> dict[str, Array]:
    return {name: jnp.zeros((_SEGMENTS_PER_CALL, *size)) for name, size in signals.items()}


def _with_row(index: Array, rows: Array, row: Array) -> Array:
    # Under vmap an indexed write becomes a scatter, which `compile_kernel` cannot fuse.
    is_chosen = (jnp.arange(len(rows)) == index).reshape(-1, *[1] * (rows.ndim - 1))
    return jnp.where(is_chosen, row, rows)


def play(
    programs: Sequence[Callable[..., Any]], system: System, leaves: list[Tensor], seeds: np.ndarray, edges: np.ndarray
) -> Iterator[tuple[np.ndarray, Signals, Signals]]:
    """Run one batch, yielding each stretch of segments: its edges, flows and levels."""
    start, advance = programs
    leaves = jax.device_put(leaves)
    carry = start(leaves, seeds.astype(np.uint32))
    done, stride = 0, 2
    while done < len(edges) - 1:
        stretch = edges[done : done + stride + 1]
        padded = np.pad(stretch, (0, _SEGMENTS_PER_CALL + 1 - len(stretch))).astype(np.int32)
        began = perf_counter()
        carry, signals = advance(leaves, carry, padded, np.int32(len(stretch) - 1))
        flows, levels = jax.device_get(signals)
        if carry.illegal:
            jax.device_get(carry.illegal).refuse(system.groups, seeds)
        done += len(stretch) - 1
        stride = int(np.clip(stride * _SECONDS_PER_CALL / (perf_counter() - began), 1, _SEGMENTS_PER_CALL))
        yield stretch, flows, levels
