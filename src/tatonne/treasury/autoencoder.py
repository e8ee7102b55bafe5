"""Windows of returns from an autoencoder: draw a code seen in training, decode it, and add residual noise."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from pydantic import model_validator

from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Key
from tatonne.core.errors import InputError
from tatonne.core.params import Numbers
from tatonne.learners.networks import Layers, forward, init_layers
from tatonne.treasury.samplers import Sampler, SamplerState

WINDOW = 16
_HIDDEN, _LATENT = 64, 3
_UPDATES, _BATCH, _CODES = 600, 64, 256
_LEARNING_RATE = 1e-3
_LEAST_NOISE = 0.05
"""In standard deviations. A window that is rebuilt perfectly would otherwise have an infinite density."""
_Halves = tuple[Layers, Layers]
"""The encoder's layers and the decoder's."""


class Autoencoder(Sampler):
    """Log returns drawn a window at a time, from what an autoencoder makes of past windows.

    It keeps the decoded windows, and not the network. That is a mixture of normals, so its likelihood is exact. With
    `martingale`, the expected price is level from the end of one window to the end of the next.
    """

    windows: Numbers
    """Decoded log returns, with a row for each window."""
    noise: Numbers
    """The residual's standard deviation, for each window."""

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.windows.ndim != 2 or self.noise.shape != self.windows.shape[:1] or not (self.noise > 0).all():
            raise InputError("windows must be rows of returns, and noise one number above 0 for each")
        return self

    @classmethod
    def fit(cls, returns: np.ndarray) -> Self:
        centre, spread = returns.mean(), returns.std()
        windows = np.lib.stride_tricks.sliding_window_view((returns - centre) / spread, WINDOW).astype(np.float32)
        batches = windows[np.random.default_rng(0).integers(len(windows), size=(_UPDATES, _BATCH))]
        kept = windows[np.linspace(0, len(windows) - 1, _CODES).astype(int)]
        decoded = np.asarray(call_compiled(_train_and_decode, batches, kept), float)
        noise = np.maximum(np.sqrt(((kept - decoded) ** 2).mean(1)), _LEAST_NOISE)
        return cls(windows=centre + spread * decoded, noise=spread * noise, martingale=False)

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        count, width = self.windows.shape
        noise = self.noise[:, None]
        densities = []
        for first in range(0, len(returns), width):
            window = returns[first : first + width]
            each = -(((window - self.windows[:, : len(window)]) / noise) ** 2 + np.log(2 * np.pi * noise**2)) / 2
            densities.append(np.diff(np.logaddexp.reduce(each.cumsum(1)), prepend=np.log(count)))
        return np.concatenate(densities)

    def start(self) -> SamplerState:
        return jnp.int32(0), jnp.int32(0)

    def draw(self, key: Key, state: SamplerState) -> tuple[SamplerState, Array]:
        windows, noise = jnp.asarray(self.windows), jnp.asarray(self.noise)
        count, width = windows.shape
        code, place = state
        choosing, shaking = jax.random.split(key)
        code = jnp.where(place == 0, jax.random.randint(choosing, (), 0, count, jnp.int32), code)
        drawn = windows[code, place] + noise[code] * jax.random.normal(shaking, dtype=jnp.float32)
        if self.martingale:
            drawn -= jnp.log(jnp.exp(windows.sum(1) + width * noise**2 / 2).mean()) / width
        return (code, (place + 1) % width), drawn


def _rebuild(halves: _Halves, rows: Array) -> Array:
    encoder, decoder = halves
    return forward(decoder, forward(encoder, rows, jax.nn.relu), jax.nn.relu)


def _train_and_decode(batches: Array, windows: Array) -> Array:
    adam = optax.adam(_LEARNING_RATE)

    def descend(carry: tuple[_Halves, optax.OptState], batch: Array) -> tuple[tuple[_Halves, optax.OptState], None]:
        halves, optimiser = carry
        gradient = jax.grad(lambda halves: ((_rebuild(halves, batch) - batch) ** 2).mean())(halves)
        steps, optimiser = adam.update(gradient, optimiser)
        return (optax.apply_updates(halves, steps), optimiser), None

    keys, sizes = jax.random.split(jax.random.PRNGKey(0)), (WINDOW, _HIDDEN, _LATENT)
    halves = init_layers(keys[0], sizes), init_layers(keys[1], sizes[::-1])
    (trained, _), _ = jax.lax.scan(descend, (halves, adam.init(halves)), batches)
    return _rebuild(trained, windows)
