"""Learning by gradients through the rollout, for worlds and policies that are smooth."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import jax
import numpy as np
import optax
from jaxtyping import Array

from tatonne.core.compiling import call_compiled
from tatonne.core.progress import Tick
from tatonne.core.types import Tree

Parameters = TypeVar("Parameters")

# A long rollout can give a wild or undefined gradient, so it is cleaned and clipped first.
_ADAM = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(0.05), optax.scale_by_adam(b2=0.99, eps=1e-10))
_LAST_RATE = 0.02  # as a share of the first


def _step(
    objective: Callable[..., Array], parameters: Tree, moments: optax.OptState, rate: Array, *inputs: Tree
) -> list[Array]:
    """It returns leaves, since a trace that returns settings cannot be kept."""
    steps, moments = _ADAM.update(jax.grad(objective)(parameters, *inputs), moments)
    return jax.tree.leaves((jax.tree.map(lambda leaf, step: leaf + rate * step, parameters, steps), moments))


def ascend(
    objective: Callable[..., Array],
    parameters: Parameters,
    inputs: Callable[[int, float], Iterable[Tree]],
    updates: int,
    rate: float,
    after_update: Tick = lambda: None,
) -> Parameters:
    """Climb an objective with Adam, at a rate that falls.

    Args:
        objective: A function of the parameters and of an update's inputs, defined at the top of a module.
        parameters: Any tree of float32 arrays, such as an agent.
        inputs: Gives each update's further arguments, from its number and the share of the updates done.
        updates: How many to make.
        rate: The first one's.
        after_update: Called after each.
    """
    moments = _ADAM.init(parameters)
    structure = jax.tree.structure((parameters, moments))
    for number in range(updates):
        done = number / updates
        arguments = parameters, moments, np.float32(rate * (1 + _LAST_RATE - done)), *inputs(number, done)
        parameters, moments = jax.tree.unflatten(structure, call_compiled(_step, *arguments, given=(objective,)))
        after_update()
    return parameters


def held_unless(learns: Array, parameters: Parameters) -> Parameters:
    """The same parameters, with no gradient where `learns` is 0. One program can then train either of two levels."""
    return jax.tree.map(lambda leaf: learns * leaf + (1 - learns) * jax.lax.stop_gradient(leaf), parameters)
