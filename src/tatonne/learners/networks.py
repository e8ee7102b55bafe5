"""The multilayer perceptron behind every network here. Its weights are a plain tuple of arrays."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tatonne.core.contracts import Key

Layers = tuple[Any, ...]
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


def forward(layers: Layers, inputs: Any, activation: Callable[[Any], Any] = jnp.tanh) -> Any:
    """The outputs, for inputs with any leading axes."""
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        inputs = activation(inputs @ matrix + bias)
    return inputs @ layers[-2] + layers[-1]
