"""A compiled scenario's signals straight from the rollout, with their derivatives."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.plan import Experiment, Plan
from tatonne.core.types import Tensor
from tatonne.engine import compiled
from tatonne.engine.groups import is_double
from tatonne.engine.rollout import signals
from tatonne.engine.schedule import System
from tatonne.engine.seating import all_compiled, seat, system_of
from tatonne.study.calibration.observations import Observations

_NUDGE = 1e-4
"""Of a range. Leaves are mostly the fields themselves, and then its size does not matter."""


def describes(plan: Plan) -> list[str] | None:
    """The names of a compiled plan's signals, from tracing it; None for any other plan."""
    if isinstance(plan.world, Experiment) or not all_compiled(seated := seat(plan)):
        return None
    _, flows, levels = compiled.preview(compiled.Shape.of(system_of(seated)))
    return [*flows, *levels]


def _paths(names: tuple[str, ...], length: int, system: System, seeds: Tensor, rows: Tensor) -> Array:
    def one(seed: Tensor) -> Array:
        found = signals(system, seed, length)
        columns = [jnp.asarray(found[name], float)[rows].reshape(len(rows), -1) for name in names]
        return jnp.stack([jnp.nanmean(column, axis=1) for column in columns], axis=1)

    return jax.vmap(one)(seeds)


_compiled_paths = jax.jit(_paths, static_argnums=(0, 1))


@partial(jax.jit, static_argnums=(0, 1))
def _slopes(
    names: tuple[str, ...], length: int, system: System, seeds: Tensor, rows: Tensor, tangents: Mapping[int, Tensor]
) -> Array:
    """Forward mode, since there are few fields and many signals. `tangents` has the leaves that the fields move."""
    leaves, structure = jax.tree.flatten(system)

    def paths_with(moved: Mapping[int, Tensor]) -> Array:
        changed = [moved.get(index, leaf) for index, leaf in enumerate(leaves)]
        return _paths(names, length, jax.tree.unflatten(structure, changed), seeds, rows)

    moved = {index: jnp.asarray(leaves[index], tangent.dtype) for index, tangent in tangents.items()}
    return jax.vmap(lambda tangent: jax.jvp(paths_with, (moved,), (tangent,))[1])(tangents)


class Differentiable:
    """For the plans that differ from one only in their numbers."""

    def __init__(self, plan: Plan, observed: Observations) -> None:
        if describes(plan) is None or plan.drawn:
            raise TypeError("only a compiled world has a rollout to differentiate")
        self._structure: Any = jax.tree.structure(system_of(seat(plan)))
        self._is_double = is_double(plan.world)
        self._fixed, self._rows = (observed.signals, int(observed.steps[-1])), observed.steps - 1

    def suits(self, plan: Plan) -> bool:
        return jax.tree.structure(system_of(seat(plan))) == self._structure

    def paths(self, plan: Plan, seeds: range) -> np.ndarray:
        with jax.enable_x64(self._is_double):
            found = _compiled_paths(*self._fixed, system_of(seat(plan)), np.array(seeds, np.uint32), self._rows)
        return np.asarray(found, float)

    def slopes(self, plan_at: Callable[[np.ndarray], Plan], place: np.ndarray, seeds: range) -> np.ndarray:
        """A field reaches the rollout's leaves through validation and seating, which are NumPy's and so are nudged."""
        system = system_of(seat(plan_at(place)))
        nudges = np.where(place < 0.5, _NUDGE, -_NUDGE)
        nudged = [self._structure.flatten_up_to(system_of(seat(plan_at(place + step)))) for step in np.diag(nudges)]
        tangents = {}
        for index, (leaf, *others) in enumerate(zip(jax.tree.leaves(system), *nudged, strict=True)):
            moves = [np.nan_to_num(np.subtract(other, leaf, dtype=float)) for other in others]
            if np.any(moves):
                tangents[index] = np.stack([move / nudge for move, nudge in zip(moves, nudges, strict=True)])
        with jax.enable_x64(self._is_double):
            found = _slopes(*self._fixed, system, np.array(seeds, np.uint32), self._rows, tangents)
        return np.asarray(found, float)
