"""The update of proximal policy optimisation (Schulman et al., 2017), as pure functions.

To train on rollouts from elsewhere: `start`, then in turn `act` while collecting and `update` on the `Rollout`.
"""

from functools import partial
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from tatonne.core.contracts import Key
from tatonne.core.params import Params
from tatonne.core.spec import Fraction, NonNegative, Positive
from tatonne.learners.policies import Actions, Gaussian, Policy, init_policy, value


class Settings(Params):
    """The floats are leaves: changing the entropy weight or learning rate between updates compiles nothing."""

    learning_rate: Positive = 3e-3
    entropy_weight: NonNegative = 0.0
    discount: Fraction = 0.99
    gae_lambda: Fraction = 0.95
    clip: Positive = 0.2
    value_weight: NonNegative = 0.5
    bound_weight: NonNegative = 0.0
    """Of a penalty on continuous means beyond -1 and 1. Where actions are clipped, nothing else brings them back."""
    max_gradient_norm: Positive = 0.5
    epochs: Annotated[int, Field(ge=1, le=1000)] = 4
    minibatches: Annotated[int, Field(ge=1, le=10_000)] = 4
    most_updates: Annotated[int, Field(ge=1)] | None = None
    """The minibatches to use, over all epochs; by default, all."""


class TrainState(NamedTuple):
    """All that a checkpoint needs."""

    policy: Policy
    optimiser: Any


class Rollout(NamedTuple):
    """Decisions, with time on the first axis and any batch axes after it."""

    observation: Any
    action: Any
    log_probability: Any
    value: Any
    reward: Any
    continues: Any
    """0 where the episode ended, otherwise 1. For an action that lasted k steps, discount^(k - 1)."""
    mask: Any = None
    weight: Any = None
    """0 for padding, which is then left out of the loss."""


class Diagnostics(NamedTuple):
    policy_loss: Any
    value_loss: Any
    entropy: Any
    divergence: Any
    """An estimate of the KL divergence from the policy that collected the rollout."""


_STRIDES = 64
_adam = optax.scale_by_adam(eps=1e-5)


@partial(jax.jit, static_argnums=(1, 2, 3))
def start(key: Key, inputs: int, actions: Actions, hidden: tuple[int, ...] = (64, 64)) -> TrainState:
    policy = init_policy(key, inputs, actions, hidden)
    return TrainState(policy, _adam.init(policy))


@partial(jax.jit, static_argnums=2)
def act(key: Key, policy: Policy, actions: Actions, observation: Any, mask: Any = None) -> tuple[Any, Any, Any]:
    """Sampled actions, their log-probabilities and the values, as a `Rollout` wants them."""
    action = actions.sample(key, policy, observation, mask)
    return action, actions.score(policy, observation, action, mask)[0], value(policy, observation)


def advantages(rewards: Any, values: Any, continues: Any, last_value: Any, discount: Any, gae_lambda: Any) -> Any:
    """Generalised advantage estimates: A_t = δ_t + γλ A_{t+1}, where δ_t = r_t + γ V_{t+1} - V_t."""
    following = jnp.concatenate([values[1:], jnp.broadcast_to(last_value, values.shape[1:])[None]])
    td_errors = rewards + discount * continues * following - values

    def back(later: Any, step: Any) -> tuple[Any, Any]:
        td_error, goes_on = step
        advantage = td_error + discount * gae_lambda * goes_on * later
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(td_errors[0]), (td_errors, continues), reverse=True)[1]


@partial(jax.jit, static_argnums=2)
def update(
    key: Key, learner: TrainState, actions: Actions, rollout: Rollout, last_value: Any, settings: Settings
) -> tuple[TrainState, Diagnostics]:
    """Several epochs of clipped updates. `last_value` is the value of the state after the rollout."""
    gains = advantages(
        rollout.reward, rollout.value, rollout.continues, last_value, settings.discount, settings.gae_lambda
    )
    weight = jnp.ones_like(gains) if rollout.weight is None else jnp.asarray(rollout.weight, gains.dtype)
    rows = jax.tree.map(
        lambda x: x.reshape(gains.size, *x.shape[gains.ndim :]), (rollout._replace(weight=weight), gains)
    )
    count = min(settings.minibatches, gains.size)
    size = gains.size // count
    orders = _shuffles(key, gains.size, settings.epochs)

    def descend(learner: TrainState, chosen: Any) -> tuple[TrainState, Diagnostics]:
        batch, gains = jax.tree.map(lambda x: x[chosen], rows)
        gradient, diagnostics = jax.grad(_loss, has_aux=True)(learner.policy, actions, batch, gains, settings)
        gradient = optax.clip_by_global_norm(settings.max_gradient_norm).update(gradient, optax.EmptyState())[0]
        steps, optimiser = _adam.update(gradient, learner.optimiser)
        policy = optax.apply_updates(learner.policy, jax.tree.map(lambda s: -settings.learning_rate * s, steps))
        return TrainState(policy, optimiser), diagnostics

    learner, diagnostics = jax.lax.scan(
        descend, learner, orders[:, : count * size].reshape(-1, size)[: settings.most_updates]
    )
    return learner, jax.tree.map(jnp.mean, diagnostics)


def _shuffles(key: Key, size: int, epochs: int) -> Any:
    """An order of the rows for each epoch. Each takes strides that are coprime with `size`, so it needs no sort."""
    strides = np.arange(1, min(size, 2**31 // size) + 1)
    strides = np.random.default_rng(0).choice(strides[np.gcd(strides, size) == 1], _STRIDES)
    stride, offset = jax.random.randint(key, (2, epochs, 1), 0, _STRIDES * size, jnp.int32)
    return (
        jnp.asarray(strides, jnp.int32)[stride % _STRIDES] * jnp.arange(size, dtype=jnp.int32) % size + offset
    ) % size


def _loss(policy: Policy, actions: Actions, batch: Rollout, gains: Any, settings: Settings) -> tuple[Any, Diagnostics]:
    def mean(x: Any) -> Any:
        return (x * batch.weight).sum() / jnp.maximum(batch.weight.sum(), 1e-8)

    log_probability, entropy = actions.score(policy, batch.observation, batch.action, batch.mask)
    change = jnp.where(batch.weight > 0, log_probability - batch.log_probability, 0)
    ratio, centred = jnp.exp(change), gains - mean(gains)
    scaled = centred / (jnp.sqrt(mean(centred**2)) + 1e-8)
    found = Diagnostics(
        policy_loss=-mean(jnp.minimum(ratio * scaled, ratio.clip(1 - settings.clip, 1 + settings.clip) * scaled)),
        value_loss=mean((value(policy, batch.observation) - batch.value - gains) ** 2),
        entropy=mean(entropy),
        divergence=mean(ratio - 1 - change),
    )
    loss = found.policy_loss + settings.value_weight * found.value_loss - settings.entropy_weight * found.entropy
    if isinstance(actions, Gaussian):
        excess = jax.nn.relu(jnp.abs(actions.mode(policy, batch.observation)) - 1)
        loss += settings.bound_weight * mean((excess**2).sum(axis=-1))
    return loss, found
