"""Running a batch of sellers one after another, for those whose own arrays already fill the CPU's vector unit."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array

Returned = TypeVar("Returned")
Arguments = tuple[object, ...]


def one_at_a_time(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """The same function, which `vmap` turns into a loop. A `lax.cond` inside it then really skips work.

    JAX's `sequential_vmap` nests a loop for each `vmap`, one over seeds and one over sellers. Here they become a single
    loop, or none for a single seller, which compiles in much less time.
    """

    @custom_vmap
    def each(rows: Arguments) -> Returned:
        if len(jax.tree.leaves(rows)[0]) > 1:
            return jax.lax.map(lambda row: function(*row), rows)
        return _as_one_row(function(*_only_row(rows)))

    @each.def_vmap
    def join_batches(size: int, batched: list[object], rows: Arguments) -> tuple[Returned, object]:
        def merged(is_batched: bool, leaf: Array) -> Array:
            leaf = leaf if is_batched else jnp.broadcast_to(leaf, (size, *leaf.shape))
            return jax.lax.collapse(leaf, 0, 2)

        results = each(jax.tree.map(merged, batched[0], rows))
        split = jax.tree.map(lambda leaf: leaf.reshape(size, len(leaf) // size, *leaf.shape[1:]), results)
        return split, jax.tree.map(lambda _: True, results)

    def call(*args: object) -> Returned:
        return _only_row(each(_as_one_row(args)))

    return call


def _as_one_row(tree: Returned) -> Returned:
    return jax.tree.map(lambda leaf: jnp.expand_dims(leaf, 0), tree)


def _only_row(tree: Returned) -> Returned:
    return jax.tree.map(lambda leaf: jnp.squeeze(leaf, 0), tree)
