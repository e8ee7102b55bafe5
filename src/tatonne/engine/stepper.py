"""Compiled steps, called one at a time from Python.

Each array that enters or leaves a call costs more than the arithmetic on it, so a tree travels as one array a type.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.stages import Compiled
from jax.tree_util import PyTreeDef
from jaxtyping import Array

from tatonne.core.compiling import compile_kernel, compiled_once
from tatonne.core.freshness import cleared_on_edit
from tatonne.core.types import IntLike, Tensor, Tree
from tatonne.engine import vetting
from tatonne.engine.schedule import System


class _Layout:
    """Where each leaf of a tree lies among the packed arrays."""

    def __init__(self, like: Tree) -> None:
        leaves, self._structure = jax.tree.flatten(like)
        self._types = list(dict.fromkeys(leaf.dtype for leaf in leaves))
        self._places, ends = [], [0] * len(self._types)
        for leaf in leaves:
            array = self._types.index(leaf.dtype)
            self._places.append((array, slice(ends[array], ends[array] + prod(leaf.shape)), leaf.shape))
            ends[array] += prod(leaf.shape)

    def pack(self, tree: Tree) -> list[Array]:
        leaves, parts = list(map(jnp.asarray, jax.tree.leaves(tree))), [list[Any]() for _ in self._types]
        for leaf, (array, _, _) in zip(leaves, self._places, strict=True):
            parts[array].append(leaf.ravel().astype(self._types[array]))
        return list(map(jnp.concatenate, parts))

    def unpack(self, arrays: Sequence[Tensor]) -> Any:
        return jax.tree.unflatten(self._structure, [arrays[i][at].reshape(shape) for i, at, shape in self._places])


class PlainStepper:
    """Holds a run's carry. Each function given to it takes the system, and returns a carry and what to show."""

    def __init__(self, system: System, start: Callable[..., Any], seed: int) -> None:
        self._system, (self._carry, self.first) = system, start(system, np.uint32(seed))

    def call(self, function: Callable[..., Any], *inputs: Tree) -> Any:
        self._carry, shown = function(self._system, self._carry, *inputs)
        return shown


class Stepper:
    """The same for a compiled system. What it shows is NumPy."""

    def __init__(self, system: System, start: Callable[..., Any], seed: int) -> None:
        leaves, structure = jax.tree.flatten(system := jax.tree.map(np.asarray, system))
        self._programs = _programs(start, structure, tuple(map(jax.typeof, leaves)), jax.config.read("jax_enable_x64"))
        self._system, self._carry, shown = self._programs.start(system, np.uint32(seed))
        self.first = jax.tree.map(np.array, shown)

    def call(self, function: Callable[..., Any], *inputs: Tree) -> Any:
        key = function, *((np.shape(leaf), np.result_type(leaf)) for leaf in jax.tree.leaves(inputs))
        if key not in self._programs.steps:
            self._programs.steps[key] = self._programs.compile(function, self._system, self._carry, inputs)
        program, layout = self._programs.steps[key]
        self._carry, shown = program(self._system, self._carry, inputs)
        return layout.unpack(list(map(np.array, shown)))


class _Programs:
    """All that systems of one shape share."""

    def __init__(
        self, start: Callable[..., Any], structure: PyTreeDef, types: Sequence[jax.core.ShapedArray], double: bool
    ) -> None:
        system = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in types])
        self._structure = structure
        with vetting.tracing():
            self._like = system, jax.eval_shape(start, system, np.uint32(0))[0]
            vetting.require_no_host_draws(structure, start, system, np.uint32(0))
        self._layouts = systems, carries = tuple(map(_Layout, self._like))
        self.steps: dict[Any, Any] = {}

        def packed(system: System, seed: IntLike) -> Tree:
            carry, shown = start(system, seed)
            return systems.pack(system), carries.pack(carry), shown

        self.start = lambda system, seed: compiled_once(packed, system, seed)(system, seed)

    def compile(self, function: Callable[..., Any], *arguments: Any) -> tuple[Compiled, _Layout]:
        systems, carries = self._layouts
        with vetting.tracing():
            showing = _Layout(jax.eval_shape(function, *self._like, *arguments[-1])[1])
            vetting.require_no_host_draws(self._structure, function, *self._like, *arguments[-1])

        def packed(system: list[Array], carry: list[Array], inputs: tuple[Tree, ...]) -> Tree:
            carry, shown = function(systems.unpack(system), carries.unpack(carry), *inputs)
            return carries.pack(carry), showing.pack(shown)

        return compile_kernel(packed, *arguments), showing


_programs = cleared_on_edit(lru_cache(maxsize=32)(_Programs))
