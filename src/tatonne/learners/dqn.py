"""Double deep Q-learning (van Hasselt et al., 2016), with a duelling network, replay and a slowly following target."""

from math import prod
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from pydantic import Field

from tatonne.core.contracts import Continuous, Discrete, Key
from tatonne.core.spec import Fraction, Positive
from tatonne.core.types import RealLike
from tatonne.learners.actions import epsilon_greedy, greedy, legal_only
from tatonne.learners.contract import Batch, Effort, OnGrid, Widths
from tatonne.learners.features import Seen, heads_of
from tatonne.learners.networks import Layers, PolyakAverage, by_name, forward, init_layers, layers_in
from tatonne.learners.normalising import Normalising, Scales, inputs_of
from tatonne.learners.tasks import Task, train_alone
from tatonne.learners.trained import Weights

_REPLAY_SIZE = 32_768  # decisions
_TARGET_STEP = 0.06  # the share of the way that the target network moves at each update
_EXPLORING_SHARE = 0.3  # of the training, over which exploration falls to its last level
_adam = optax.scale_by_adam()


class _Networks(NamedTuple):
    layers: Layers
    target: Layers
    optimiser: optax.OptState


class State(NamedTuple):
    """The networks, the replay buffer and the scales, between rounds."""

    networks: _Networks
    scales: Scales
    replay: Batch
    """The latest rounds, each as one row of decisions."""
    rounds: Array
    average: PolyakAverage


def q_values(layers: Layers, observation: Array) -> Array:
    """Value each action, as the state's value plus the action's centred advantage.

    Args:
        layers: From `train`.
        observation: Shaped (..., inputs).

    Returns:
        The values, shaped (..., options).
    """
    return _by_head(layers, observation, heads=1)[..., 0, :]


def _by_head(layers: Layers, inputs: Array, heads: int) -> Array:
    outputs = forward(layers, inputs, jax.nn.relu)
    advantages = outputs[..., 1:].reshape(*outputs.shape[:-1], heads, -1)
    return outputs[..., :1, None] + advantages - advantages.mean(axis=-1, keepdims=True)


def _value_of(values: Array, options: Array) -> Array:
    """The value of an action: the mean over its heads (Tavakoli et al., 2018)."""
    return jnp.where(options[..., None] == jnp.arange(values.shape[-1]), values, 0).sum(axis=-1).mean(axis=-1)


class DQN(Normalising[State], OnGrid[State]):
    """A network that values each option. Frozen, it takes the best one, so it never mixes."""

    effort: ClassVar[Effort] = Effort(copies=16, decisions=32, rounds=500)
    usual_discount: ClassVar[float] = 0.98
    one_step: ClassVar[bool] = True

    hidden: Widths = (32, 32)
    """The widths of the network's layers."""
    learning_rate: Positive = 3e-3
    """At first. It falls to 0."""
    exploration: Fraction = 0.1
    """The chance of a random action in the second half of training. It falls to this from 1."""
    updates: Annotated[int, Field(ge=1, le=10_000)] = 32
    """Steps of gradient descent in each round."""
    minibatch: Annotated[int, Field(ge=1, le=10**5)] = 128
    """The decisions drawn from the replay buffer for each of them."""

    def begin(self, key: Key, rows: tuple[int, int, int], weights: Weights | None) -> State:
        scales = self.first_scales(weights)
        layers = init_layers(key, (scales.size, *self.hidden, 1 + self.heads * self.options), last_gain=0.1)
        layers = layers if weights is None else layers_in(weights, "values", layers)
        shape = max(_REPLAY_SIZE // prod(rows), 1), prod(rows)
        features, numbers = jnp.zeros((*shape, len(scales.features.mean))), jnp.zeros(shape)
        following = Seen(features, jnp.ones((*shape, self.heads, self.options), bool))
        replay = Batch(Seen(features), jnp.zeros((*shape, self.heads), int), numbers, numbers, following)
        return State(
            _Networks(layers, layers, _adam.init(layers)), scales, replay, jnp.zeros((), int), PolyakAverage(layers)
        )

    def explore(self, key: Key, state: State, seen: Seen, progress: RealLike) -> Array:
        values = _by_head(state.networks.layers, state.scales.inputs(seen), self.heads)
        return epsilon_greedy(key, values, seen.mask, jnp.maximum(1 - progress / _EXPLORING_SHARE, self.exploration))

    def _replay_with(self, state: State, batch: Batch) -> Batch:
        legal = (
            jnp.ones((*batch.choice.shape, self.options), bool)
            if batch.following.mask is None
            else batch.following.mask
        )
        fresh = batch._replace(seen=Seen(batch.seen.features), following=Seen(batch.following.features, legal))
        slot = state.rounds % len(state.replay.reward)
        return jax.tree.map(
            lambda old, new: old.at[slot].set(new.reshape(old.shape[1:]).astype(old.dtype)), state.replay, fresh
        )

    def _targets(self, networks: _Networks, scales: Scales, batch: Batch) -> Array:
        inputs = scales.inputs(batch.following)
        best = legal_only(_by_head(networks.layers, inputs, self.heads), batch.following.mask).argmax(axis=-1)
        next_value = _value_of(_by_head(networks.target, inputs, self.heads), best)
        return self.rewards(scales, batch.reward) + (self.gamma * batch.continues).astype(jnp.float32) * next_value

    def update(self, key: Key, state: State, batch: Batch, progress: RealLike) -> State:
        replay, scales = self._replay_with(state, batch), state.scales
        slots, width = replay.reward.shape
        rate = jnp.asarray(self.learning_rate * (1 - progress), jnp.float32)

        def descend(networks: _Networks, chosen: Array) -> tuple[_Networks, None]:
            drawn = jax.tree.map(lambda rows: rows[chosen // width, chosen % width], replay)
            targets = self._targets(networks, scales, drawn)

            def loss(layers: Layers) -> Array:
                # Squares, since a robust loss would rank a rare prize by its median and not by its mean.
                values = _value_of(_by_head(layers, scales.inputs(drawn.seen), self.heads), drawn.choice)
                return optax.l2_loss(values, targets).mean()

            steps, optimiser = _adam.update(jax.grad(loss)(networks.layers), networks.optimiser)
            layers = jax.tree.map(lambda layer, step: layer - rate * step, networks.layers, steps)
            return _Networks(layers, optax.incremental_update(layers, networks.target, _TARGET_STEP), optimiser), None

        filled = width * jnp.minimum(state.rounds + 1, slots)
        chosen = jax.random.randint(key, (self.updates, self.minibatch), 0, filled, jnp.int32)
        networks = jax.lax.scan(descend, state.networks, chosen)[0]
        # The unit of value stays put: a target network that lags would turn each change of it into an error.
        return State(
            networks,
            self.rescaled(scales, batch),
            replay,
            state.rounds + 1,
            state.average.including(networks.layers, progress),
        )

    def weights(self, state: State) -> Weights:
        return {**state.scales.as_weights(), **by_name("values", state.average.layers)}

    @staticmethod
    def decide(weights: Weights, actions: Continuous | Discrete, seen: Seen) -> Array:
        values = _by_head(layers_in(weights, "values"), inputs_of(weights, seen), heads_of(actions))
        return greedy(values, actions, seen.mask)


def train(
    key: Key,
    task: Task,
    options: int,
    discount: float = 0.9,
    rounds: int = 200,
    episodes: int = 16,
    learning_rate: float = 3e-3,
    hidden: tuple[int, ...] = (32, 32),
) -> Layers:
    """Train a double, duelling Q network on a task.

    Args:
        key: For every random draw.
        task: The episode to learn.
        options: The actions to choose among.
        discount: Of later rewards, for each step.
        rounds: How many to train for.
        episodes: How many to play in each round.
        learning_rate: At first. It falls to 0.
        hidden: The widths of the network's layers.

    Returns:
        The network's weights, for `q_values`.
    """
    learner = DQN(discount=discount, learning_rate=learning_rate, hidden=hidden, normalise=False)
    return train_alone(key, task, learner, Discrete(options), rounds, episodes)[0].networks.layers
