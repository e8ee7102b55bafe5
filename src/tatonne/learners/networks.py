"""The multilayer perceptron behind every network here. Its weights are a plain tuple of arrays."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.types import RealLike, Tensor

_AVERAGED_FROM = 0.7  # as a share of the training

Layers = tuple[Tensor, ...]
"""Each layer's matrix, then its bias."""


def init_layers(key: Key, sizes: Sequence[int], last_gain: float = 1.0) -> Layers:
    """Normal float32 weights that keep the signal's variance. A small `last_gain` starts the output near 0."""
    shapes = list(pairwise(sizes))
    counts = [inputs * outputs for inputs, outputs in shapes]
    draws = jnp.split(jax.random.normal(key, (sum(counts),), jnp.float32), np.cumsum(counts)[:-1])
    layers = []
    for (inputs, outputs), draw, gain in zip(shapes, draws, [1.0] * (len(shapes) - 1) + [last_gain], strict=True):
        layers += [draw.reshape(inputs, outputs) * (gain / inputs**0.5), jnp.zeros(outputs, jnp.float32)]
    return tuple(layers)


def forward(layers: Layers, inputs: Tensor, activation: Callable[[Tensor], Array] = jnp.tanh) -> Array:
    """The outputs, for inputs with any leading axes."""
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        inputs = activation(inputs @ matrix + bias)
    return jnp.matmul(inputs, layers[-2]) + layers[-1]


class PolyakAverage(NamedTuple):
    """The mean of a network's weights over the last rounds (Polyak and Juditsky, 1992). Until then, the latest ones.

    It is free of the last steps' noise, and of the circles in which rivals chase each other around an equilibrium.
    """

    layers: Layers
    rounds: RealLike = 0.0

    def including(self, layers: Layers, progress: RealLike) -> "PolyakAverage":
        rounds = self.rounds + (progress >= _AVERAGED_FROM)
        share = jnp.asarray(1 / jnp.maximum(rounds, 1), jnp.float32)
        return PolyakAverage(jax.tree.map(lambda mean, new: mean + share * (new - mean), self.layers, layers), rounds)


def by_name(network: str, layers: Layers) -> dict[str, Tensor]:
    """Layers as a policy stores them: `actor.0` is the first matrix of the network `actor`, and `actor.1` its bias."""
    return {f"{network}.{index}": layer for index, layer in enumerate(layers)}


def layers_in(weights: Mapping[str, Tensor], network: str, like: Layers | None = None) -> Layers:
    """The reverse of `by_name`. To go on training them, they must have the shapes of `like`."""
    count = sum(name.startswith(f"{network}.") for name in weights)
    layers = tuple(jnp.asarray(weights[f"{network}.{index}"], jnp.float32) for index in range(count))
    if like is not None and _sizes(layers) != _sizes(like):
        raise InputError(f"start is a network of sizes {_sizes(layers)}, and this learner's has {_sizes(like)}.")
    return layers


def _sizes(layers: Layers) -> list[int]:
    return [len(layers[0]), *(len(bias) for bias in layers[1::2])]
