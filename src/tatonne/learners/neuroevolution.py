"""Evolution strategies on a small network's weights (Salimans et al., 2017). Each copy of the world tries a variant."""

from math import ceil
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from tatonne.core.contracts import Continuous, Discrete, Key
from tatonne.core.spec import Positive
from tatonne.core.types import RealLike
from tatonne.learners.actions import greedy, legal_only, mirrored_noise
from tatonne.learners.contract import Batch, Effort, Widths
from tatonne.learners.features import Seen, heads_of
from tatonne.learners.networks import Layers, PolyakAverage, by_name, forward, init_layers, layers_in
from tatonne.learners.normalising import Normalising, Scales, inputs_of
from tatonne.learners.trained import Weights

_DECAY = 0.01  # of the weights, for each unit of step. It keeps outputs from drifting where variants cannot differ.
_GUMBEL_SCALE = 3.0  # of the noise in a discrete choice, as a multiple of the distance between variants
_WIDEST_GAP = 3.0  # between a pair's returns, in standard deviations
_adam = optax.scale_by_adam(b1=0.8, b2=0.99)


class State(NamedTuple):
    """The network and this round's variants of it."""

    layers: Layers
    optimiser: optax.OptState
    scales: Scales
    directions: Array
    """In which each seat of each copy departs from the weights, this round."""
    average: PolyakAverage


def _outputs(layers: Layers, inputs: Array, actions: Continuous | Discrete) -> Array:
    """A position for each head, or a score for each of its options."""
    outputs = forward(layers, inputs)
    return outputs.reshape(*outputs.shape[:-1], heads_of(actions), -1) if isinstance(actions, Discrete) else outputs


class Evolution(Normalising[State]):
    """Judges whole runs by what they earn, so it needs no discount and suits rewards that come very late."""

    effort: ClassVar[Effort] = Effort(copies=64, decisions=64, rounds=200)
    whole_runs: ClassVar[bool] = True

    hidden: Widths = (16,)
    """The widths of the network's layers. With none, the policy is linear."""
    learning_rate: Positive = 0.02
    """At first. It falls to 0."""
    noise: tuple[Positive, Positive] = (0.2, 0.02)
    """How far a variant's weights lie from the network's, at first and at last."""

    @property
    def mirrors(self) -> bool:
        return True

    def begin(self, key: Key, rows: tuple[int, int, int], weights: Weights | None) -> State:
        scales, (starting, varying) = self.first_scales(weights), jax.random.split(key)
        outputs = self.heads * (self.actions.choices if isinstance(self.actions, Discrete) else 1)
        layers = init_layers(starting, (scales.size, *self.hidden, outputs), last_gain=0.01)
        layers = layers if weights is None else layers_in(weights, "network", layers)
        flat = ravel_pytree(layers)[0]
        return State(
            layers, _adam.init(flat), scales, mirrored_noise(varying, (*rows[1:], len(flat))), PolyakAverage(layers)
        )

    def explore(self, key: Key, state: State, seen: Seen, progress: RealLike) -> Array:
        flat, as_layers = ravel_pytree(state.layers)
        first, last = self.noise
        distance = jnp.asarray(first * (last / first) ** progress, jnp.float32)

        def of_variant(direction: Array, inputs: Array) -> Array:
            return _outputs(as_layers(flat + distance * direction), inputs, self.actions)

        outputs = jax.vmap(jax.vmap(of_variant))(state.directions, state.scales.inputs(seen))
        if not isinstance(self.actions, Discrete):
            return outputs
        # Variants that never drew would tie wherever none of them reaches a reward. A pair shares its draws.
        seats, copies, *options = outputs.shape
        draws = jax.random.gumbel(key, (seats, ceil(copies / 2), *options), jnp.float32)
        gumbel = jnp.concatenate([draws, draws], axis=1)[:, :copies]
        return legal_only(outputs + _GUMBEL_SCALE * distance * gumbel, seen.mask).argmax(axis=-1)

    def update(self, key: Key, state: State, batch: Batch, progress: RealLike) -> State:
        episodes = 1 + (1 - batch.continues[:-1]).sum(axis=0)
        earned = batch.reward.sum(axis=0) / episodes
        pairs = earned.shape[1] // 2
        gaps = earned[:, :pairs] - earned[:, earned.shape[1] - pairs :]
        # In units of their own spread, so that neither the size of rewards nor a stray run decides the step.
        gaps = jnp.clip(gaps / (jnp.sqrt((gaps**2).mean()) + 1e-30), -_WIDEST_GAP, _WIDEST_GAP).astype(jnp.float32)
        gradient = (gaps[..., None] * state.directions[:, :pairs]).mean(axis=(0, 1))
        flat, as_layers = ravel_pytree(state.layers)
        step, optimiser = _adam.update(gradient, state.optimiser)
        flat += jnp.asarray(self.learning_rate * (1 - progress), jnp.float32) * (step - _DECAY * flat)
        directions = mirrored_noise(key, state.directions.shape)
        return State(
            as_layers(flat),
            optimiser,
            self.rescaled(state.scales, batch),
            directions,
            state.average.including(as_layers(flat), progress),
        )

    def weights(self, state: State) -> Weights:
        return {**state.scales.as_weights(), **by_name("network", state.average.layers)}

    @staticmethod
    def decide(weights: Weights, actions: Continuous | Discrete, seen: Seen) -> Array:
        outputs = _outputs(layers_in(weights, "network"), inputs_of(weights, seen), actions)
        return greedy(outputs, actions, seen.mask) if isinstance(actions, Discrete) else outputs
