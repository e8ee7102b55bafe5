"""The one rollout. It is a pure function of a compiled system, so JAX can batch it and differentiate it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from tatonne.core.types import IntLike, Tensor, Tree
from tatonne.engine import schedule
from tatonne.engine.schedule import Carry, Played, System

Keep = Callable[[Carry, Played], Tree]
"""Picks what to keep of a step, given the carry after it."""


class Rollout(NamedTuple):
    """Some steps, played."""

    carry: Carry
    sums: Mapping[str, Tensor]
    """Each flow, summed over the steps."""
    kept: Any
    """What was kept of each step, along a new first axis."""


start = jax.jit(schedule.start_compiled)


@jax.jit
def step(system: System, carry: Carry, now: Array) -> tuple[Carry, Played]:
    """One step of a compiled system. It is traced once, however many programs use it."""
    carry, played = schedule.step(system, carry, now)
    return carry, played._replace(flows={name: jnp.asarray(flow, float) for name, flow in played.flows.items()})


def begin(system: System, seed: IntLike) -> Carry:
    """The carry before the first step of a seed, whether or not the system is compiled."""
    return start(system, seed) if system.compiled else schedule.start(system, seed)


def rollout(system: System, carry: Carry, first: IntLike, steps: IntLike, keep: Keep | None = None) -> Rollout:
    """Play `steps` steps, of which the earliest is step `first`.

    Args:
        system: The world and its groups. If any of them is plain Python, the loop runs in Python.
        carry: From `begin`, or from an earlier rollout.
        first: The number of steps played before. Under `vmap`, leave it unbatched: then every seed has one clock,
            and what depends on the clock alone is worked out once.
        steps: It may be traced only if nothing is kept and no gradient is taken.
        keep: What to keep of each step; by default, nothing.
    """
    if not system.compiled:
        return _in_python(system, carry, int(first), int(steps), keep)

    def one_step(loop: tuple[Carry, dict[str, Array]], now: Array) -> tuple[tuple[Carry, dict[str, Array]], Tree]:
        carry, played = step(system, loop[0], now)
        return (carry, jax.tree.map(jnp.add, loop[1], played.flows)), keep(carry, played) if keep else None

    first = jnp.asarray(first, jnp.int32)
    flows = step.eval_shape(system, carry, first)[1].flows
    loop = carry, {name: jnp.zeros(flow.shape, flow.dtype) for name, flow in flows.items()}
    if isinstance(steps, int):
        (carry, sums), kept = jax.lax.scan(one_step, loop, first + jnp.arange(steps, dtype=jnp.int32))
        return Rollout(carry, sums, kept)
    last = (first + steps).astype(jnp.int32)
    carry, sums = jax.lax.fori_loop(first, last, lambda now, loop: one_step(loop, now)[0], loop)
    return Rollout(carry, sums, None)


def add_flows(sums: dict[str, Tensor], flows: Mapping[str, ArrayLike]) -> None:
    """Add one step's flows to their sums, in a loop in Python."""
    for name, flow in flows.items():
        sums[name] = sums.get(name, 0) + np.asarray(flow, float)


def _in_python(system: System, carry: Carry, first: int, steps: int, keep: Keep | None) -> Rollout:
    sums: dict[str, Tensor] = {}
    kept = []
    for now in range(first, first + steps):
        carry, played = schedule.step(system, carry, now)
        add_flows(sums, played.flows)
        if keep:
            kept.append(keep(carry, played))
    return Rollout(carry, sums, jax.tree.map(lambda *rows: np.array(rows), *kept) if kept else None)


def signals(system: System, seed: IntLike, steps: int) -> dict[str, Tensor]:
    """Every flow and level of one seed, with a row for each of steps 1 to `steps`. JAX can differentiate them."""
    carry = begin(system, jnp.asarray(seed, jnp.uint32))
    return rollout(system, carry, 0, steps, lambda carry, played: played.flows | schedule.describe(system, carry)).kept
