"""Many short runs of which no series is kept. Each batch of seeds is one call, from its start to its totals."""

from collections.abc import Callable, Mapping
from math import ceil, prod
from threading import Event
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.compiling import compiled_once
from tatonne.core.cores import on_threads
from tatonne.core.types import IntLike, Tensor
from tatonne.engine import schedule
from tatonne.engine.accumulating import Signals
from tatonne.engine.compiled import BATCH_BYTES, VECTOR, Shape, preview, runs_alone
from tatonne.engine.rollout import rollout, start
from tatonne.engine.schedule import System
from tatonne.engine.vetting import IllegalAction

_WIDEST = 256


class Sums(NamedTuple):
    """Arrays with a row for each seed."""

    whole: Signals
    end: Signals
    """The flows over the closing steps alone."""
    final: Signals
    """The levels after the last step."""


def totals(
    system: System,
    seeds: range,
    steps: int,
    end_steps: int = 0,
    workers: int | None = None,
    advance: Callable[[float], None] = lambda steps: None,
) -> Sums:
    """Play a compiled system on each of these seeds. `advance` hears of the steps done."""
    shape = Shape.of(system)
    lane_bytes, flows, levels = preview(shape)
    width = min(_WIDEST, max(1, BATCH_BYTES // lane_bytes), VECTOR * ceil(len(seeds) / VECTOR))
    width = 1 if runs_alone(system) else width
    edges = np.array([0, max(steps - end_steps, 0), steps], np.int32)
    with jax.enable_x64(shape.double):
        arrays = jax.tree.map(np.asarray, system)
        program = compiled_once(_batch, arrays, np.uint32(0), edges, given=(width,))
        arrays = jax.device_put(arrays) if len(seeds) > width else arrays

    def batch(first: int, stop: Event | None = None) -> np.ndarray:
        with jax.enable_x64(shape.double):
            found = np.asarray(program(arrays, np.uint32(first), edges), float)
        advance(steps * width)
        return found

    firsts = seeds[::width]
    rows = np.hstack(on_threads(batch, firsts, workers) if len(firsts) > 1 else [batch(firsts[0])])[:, : len(seeds)]
    illegal, rows = np.split(rows, [len(IllegalAction._fields)])
    IllegalAction(illegal[0].astype(int), illegal[1].astype(int), illegal[2]).refuse(system.groups, seeds)

    def take(shapes: dict[str, list[int]]) -> Signals:
        nonlocal rows
        taken = {}
        for name, size in sorted(shapes.items()):
            taken[name], rows = rows[: prod(size)].T.reshape(-1, *size), rows[prod(size) :]
        return taken

    return Sums(take(flows), take(flows), take(levels))


def _batch(width: int, system: System, first_seed: Array, edges: Array) -> Array:
    """One array, with a column for each seed: each array that leaves a call costs more than the arithmetic on it."""

    def one(seed: IntLike) -> Array:
        def stretch(carry: schedule.Carry, ends: tuple[Array, Array]) -> tuple[schedule.Carry, Mapping[str, Tensor]]:
            return rollout(system, carry, ends[0], ends[1] - ends[0])[:2]

        carry, sums = jax.lax.scan(stretch, start(system, seed), (edges[:-1], edges[1:]))
        whole = {name: early + closing for name, (early, closing) in sums.items()}
        end = {name: closing for name, (_, closing) in sums.items()}
        found = carry.illegal or IllegalAction.none(), whole, end, schedule.describe(system, carry)
        return jnp.concatenate([jnp.ravel(jnp.asarray(leaf, float)) for leaf in jax.tree.leaves(found)])

    return jax.vmap(one, out_axes=1)(first_seed + jnp.arange(width, dtype=jnp.uint32))
