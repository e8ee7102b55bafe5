"""What every compiled path shares: the caches, and two ways to keep small loops fast on a CPU."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache, lru_cache, partial
from threading import Lock
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, jaxprs_in_params
from jax.stages import Compiled, Lowered
from jaxtyping import Array

from tatonne.core import traces
from tatonne.core.caches import cache_folder
from tatonne.core.freshness import CodeScan, cleared_on_edit, refresh
from tatonne.core.types import Tensor, Tree

Function = TypeVar("Function", bound=Callable[..., Any])

# Primitives that XLA's single-kernel emitter is known to lower. Sorting, scattering, matrix products and
# calls into libraries are not among them.
_SIMPLE = frozenset(
    """abs add add_any and argmax argmin bitcast_convert_type broadcast_in_dim ceil clamp concatenate cond
    convert_element_type copy cos cummax cummin cumsum custom_jvp_call custom_vmap_call div
    dynamic_slice dynamic_update_slice empty2 eq erf erf_inv erfc exp exp2 expm1 floor gather ge gt
    integer_pow iota is_finite jit le le_to lgamma log log1p logistic lt lt_to max min mul ne neg
    nextafter not optimization_barrier or pad polynomial pow random_bits random_fold_in random_seed
    random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or reduce_prod
    reduce_sum rem reshape rev round rsqrt scan select_n shift_left shift_right_arithmetic
    shift_right_logical sign sin slice split sqrt square squeeze stack stop_gradient sub tanh
    threefry2x32 tile transpose unstack while xor""".split()  # noqa: SIM905
)
# The marker for a kernel is XLA's own and undocumented, so it is used only on releases of JAX that we have tested.
# `tests/core/test_private_parts.py` shows if a release stops heeding it.
_KERNEL_RELEASES = ("0.10.", "0.11.", "0.12.")
# Nothing inside a kernel may become a kernel, a thread's task or a library call of its own.
_KERNEL_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "small-while-loop-hoisting,cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_backend_optimization_level": 2,  # as fast as 3, in half the compile time
}


def use_disk_cache() -> None:
    """Keep compiled programs between runs, unless the user has chosen a cache already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("jax")))
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def dispatch_inline() -> None:
    """Run CPU programs on the calling thread. Handing a small one to another thread costs more than running it.

    JAX reads this once, when it starts, and no result depends on it.
    """
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def compile_kernel(function: Callable[..., Tree], *args: Tree, donate: tuple[int, ...] = ()) -> Compiled:
    """Compile `function` for arguments shaped like `args`: as one CPU kernel, if its operations allow that.

    By default XLA makes each operation a task that may move between threads. On small arrays that costs
    more than the arithmetic, and it takes cores from the other batches.
    """
    lowered, options = lower_kernel(function, *args, donate=donate)
    return lowered.compile(options)


def lower_kernel(
    function: Callable[..., Tree], *args: Tree, donate: tuple[int, ...] = ()
) -> tuple[Lowered, dict[str, Any]]:
    """The half of `compile_kernel` that runs in Python: the traced program, and the options to compile it with."""
    use_disk_cache()
    inner, is_simple = _traced(function, args)
    if not (is_simple and jax.default_backend() == "cpu" and jax.__version__.startswith(_KERNEL_RELEASES)):
        return jax.jit(inner, donate_argnums=donate).lower(*args), {}

    def kernel(*args: Tree) -> Tree:
        leaves, structure = jax.tree.flatten(args)

        # XLA aborts on a kernel with an unused input. So each input is also an output, kept alive by a
        # barrier, and empty ones are not passed at all.
        def body(inputs: list[Array | None]) -> Tree:
            filled = (
                jnp.zeros_like(leaf) if given is None else given for leaf, given in zip(leaves, inputs, strict=True)
            )
            return inner(*jax.tree.unflatten(structure, filled)), inputs

        outputs = jax.jit(body)([leaf if leaf.size else None for leaf in leaves])
        return jax.lax.optimization_barrier(set_xla_metadata(outputs, xla_cpu_small_call="true", inlineable="false"))[0]

    return jax.jit(kernel, donate_argnums=donate).lower(*args), _KERNEL_OPTIONS


def compiled_once(function: Callable[..., Tree], *args: Tree, given: tuple[Hashable, ...] = ()) -> Compiled:
    """`function(*given, *args)` as a program of `args`, compiled once for each shape of them and value of `given`."""
    leaves, structure = jax.tree.flatten(args)
    types = tuple((getattr(leaf, "shape", ()), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
    key: tuple[Any, ...] = function, given, structure, types, jax.config.read("jax_enable_x64")
    if users_code := _users_code(*key):
        refresh(users_code)
    lock, programs = _slot(*key)
    with lock:  # threads that need the same program wait for the first to compile it
        if not programs:
            programs.append(compile_kernel(partial(function, *given), *args))
    return programs[0]


def call_compiled(function: Callable[..., Tree], *args: Tree, given: tuple[Hashable, ...] = ()) -> Any:
    """Call `function(*given, *args)` through the program that `compiled_once` keeps for it."""
    return compiled_once(function, *args, given=given)(*args)


@cleared_on_edit
@lru_cache(maxsize=256)
def _users_code(function: Hashable, given: Hashable, structure: Hashable, *_: Hashable) -> list[Tree]:
    return list(CodeScan(function, given, structure).by_owner)


@cleared_on_edit
@lru_cache(maxsize=256)
def _slot(*key: Hashable) -> tuple[AbstractContextManager[bool], list[Compiled]]:
    return Lock(), []


def _traced(function: Callable[..., Tree], args: tuple[Tree, ...]) -> tuple[Callable[..., Tree], bool]:
    """`function`, from an earlier run's trace if there is one, and whether its operations fit in one kernel."""
    leaves, structure = jax.tree.flatten(args)
    shapes = [_shape_of(leaf) for leaf in leaves]
    flat = jax.jit(lambda leaves: function(*jax.tree.unflatten(structure, leaves)))

    def is_simple() -> bool:
        return _SIMPLE.issuperset(_primitives(flat.trace(shapes).jaxpr.jaxpr))

    if place := traces.place_of(function, structure, [(s.shape, s.dtype, s.weak_type) for s in shapes]):
        _name_tuples()
        # Export refuses some library calls and some types of result. Such programs are traced in every run.
        with suppress(ValueError, NotImplementedError):
            stored = traces.kept(place, lambda: bytes([is_simple()]) + jax.export.export(flat)(shapes).serialize())
            exported = jax.export.deserialize(bytearray(stored[1:]))
            return lambda *args: exported.call(jax.tree.leaves(args)), bool(stored[0])
    return lambda *args: flat(jax.tree.leaves(args)), is_simple()


def _shape_of(leaf: Tensor) -> jax.ShapeDtypeStruct:
    found = jax.typeof(leaf)
    return jax.ShapeDtypeStruct(found.shape, found.dtype, weak_type=found.weak_type)


def _name_tuples() -> None:
    """Let this package's named tuples be a kept program's results."""
    for cls in tuple.__subclasses__():
        if cls.__module__.startswith(("tatonne.", "optax.")):
            _name_tuple(cls)


@cache
def _name_tuple(cls: type) -> None:
    with suppress(ValueError):
        jax.export.register_namedtuple_serialization(cls, serialized_name=f"{cls.__module__}.{cls.__qualname__}")


def _primitives(jaxpr: Jaxpr) -> Iterator[str]:
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for inner in jaxprs_in_params(equation.params):
            yield from _primitives(inner)


def batch_last(function: Function) -> Function:
    """Batch `function` along trailing axes, which it must broadcast over.

    `vmap` puts the batch first, so the CPU's vector unit works along a short buffer. With the batch last it
    works across seeds, several times faster.
    """
    batchable = custom_vmap(function)

    @batchable.def_vmap
    def rule(size: int, batched: list[Tree], *args: Tree) -> tuple[Tree, Tree]:
        def to_last(is_batched: bool, x: Array) -> Array:
            return jnp.moveaxis(x, 0, -1) if is_batched else jnp.broadcast_to(x[..., None], (*x.shape, size))

        outputs = batchable(*jax.tree.map(to_last, batched, list(args)))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), outputs), jax.tree.map(lambda _: True, outputs)

    return batchable  # type: ignore[return-value]


def batched_leaves(function: Callable[..., Tree], arguments: tuple[Tree, ...], batched: tuple[Tree, ...]) -> Any:
    """Which of a function's results depend on the arguments that are marked in `batched`. Nothing is computed.

    Args:
        function: Any function that JAX can trace.
        arguments: Its arguments, or their shapes.
        batched: A tree of booleans that is a prefix of `arguments`.

    Returns:
        The function's result, with a boolean in place of each array.
    """
    found = []

    @custom_vmap
    def probe(tree: Tree) -> Tree:
        return tree

    @probe.def_vmap
    def rule(size: int, flags: list[Tree], tree: Tree) -> tuple[Tree, Tree]:
        found.append(flags[0])
        return tree, flags[0]

    def paired(*arguments: Tree) -> Tree:
        def pair(is_batched: bool, tree: Tree) -> Tree:
            return jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), tree) if is_batched else tree

        axes = jax.tree.map(lambda is_batched: 0 if is_batched else None, batched)
        return jax.vmap(lambda *each: probe(function(*each)), axes)(*jax.tree.map(pair, batched, arguments))

    shapes = jax.eval_shape(paired, *arguments)
    return jax.tree.map(bool, found[0]) if found else jax.tree.map(lambda _: False, shapes)
