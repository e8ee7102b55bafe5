"""Double deep Q-learning (van Hasselt et al., 2016), with a replay buffer and a slowly following target."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from tatonne.core.contracts import Key
from tatonne.learners.networks import Layers, forward, init_layers
from tatonne.learners.tasks import Task, Transitions, collect, epsilon_greedy

_REMEMBERED_ROUNDS = 32
_UPDATES_PER_ROUND = 32
_BATCH = 128
_TARGET_STEP = 0.03
_LEAST_EPSILON = 0.1


class _Networks(NamedTuple):
    layers: Layers
    target: Layers
    optimiser: Any


def q_values(layers: Layers, observation: Any) -> Any:
    """Each action's value: the state's value plus the action's centred advantage."""
    outputs = forward(layers, observation, jax.nn.relu)
    return outputs[..., :1] + outputs[..., 1:] - outputs[..., 1:].mean(-1, keepdims=True)


def _loss(layers: Layers, target: Layers, batch: Transitions, discount: float) -> Any:
    def pick(values: Any, actions: Any) -> Any:
        return jnp.take_along_axis(values, actions[:, None], -1)[:, 0]

    later = pick(q_values(target, batch.next_observation), q_values(layers, batch.next_observation).argmax(-1))
    wanted = batch.reward + discount * batch.continues * later
    return optax.huber_loss(pick(q_values(layers, batch.observation), batch.action), wanted).mean()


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
    """The Q network's weights. Exploration falls from always to 10% over the first half of the rounds."""
    adam = optax.adam(optax.linear_schedule(learning_rate, 0, rounds * _UPDATES_PER_ROUND))
    rows = episodes * task.steps

    def gather(key: Key, layers: Layers, epsilon: Any) -> Transitions:
        return collect(task, lambda key, x: epsilon_greedy(key, q_values(layers, x), epsilon), key, episodes)

    def one_round(carry: Any, inputs: Any) -> tuple[Any, None]:
        networks, memory = carry
        key, index = inputs
        playing, sampling = jax.random.split(key)
        fresh = gather(playing, networks.layers, jnp.maximum(1 - 2 * index / rounds, _LEAST_EPSILON))
        memory = jax.tree.map(lambda old, new: old.at[index % _REMEMBERED_ROUNDS].set(new), memory, fresh)

        def descend(networks: _Networks, chosen: Any) -> tuple[_Networks, None]:
            layers, target, optimiser = networks
            batch = jax.tree.map(lambda x: x[chosen // rows, chosen % rows], memory)
            steps, optimiser = adam.update(jax.grad(_loss)(layers, target, batch, discount), optimiser)
            layers = optax.apply_updates(layers, steps)
            return _Networks(layers, optax.incremental_update(layers, target, _TARGET_STEP), optimiser), None

        filled = rows * jnp.minimum(index + 1, _REMEMBERED_ROUNDS)
        chosen = jax.random.randint(sampling, (_UPDATES_PER_ROUND, _BATCH), 0, filled)
        return (jax.lax.scan(descend, networks, chosen)[0], memory), None

    @jax.jit
    def run(key: Key) -> Layers:
        keys = jax.random.split(key, rounds + 1)
        layers = init_layers(keys[0], (task.inputs, *hidden, 1 + options), last_gain=0.1)
        shapes = jax.eval_shape(gather, key, layers, 1.0)
        memory = jax.tree.map(lambda x: jnp.zeros((_REMEMBERED_ROUNDS, *x.shape), x.dtype), shapes)
        first = _Networks(layers, layers, adam.init(layers)), memory
        (networks, _), _ = jax.lax.scan(one_round, first, (keys[1:], jnp.arange(rounds)))
        return networks.layers

    return run(key)
