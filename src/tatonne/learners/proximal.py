"""The update of proximal policy optimisation (Schulman et al., 2017), as pure functions.

To train on rollouts from elsewhere: `start`, then in turn `act` while collecting and `update` on the `Rollout`.
"""

from functools import partial
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from pydantic import Field

from tatonne.core.contracts import Key
from tatonne.core.params import Params
from tatonne.core.spec import Fraction, NonNegative, Positive
from tatonne.core.types import RealLike, Tensor
from tatonne.learners.policies import Actions, Gaussian, Policy, init_policy, value


class Settings(Params):
    """The settings of one PPO update. Changing a real number among them between updates compiles nothing."""

    learning_rate: Positive = 3e-3
    """Adam's step size."""
    entropy_weight: NonNegative = 0.0
    """Of the bonus for keeping choices open."""
    discount: Fraction = 0.99
    """Of later rewards, for each step."""
    gae_lambda: Fraction = 0.95
    """How far advantages rest on rewards, rather than on the critic."""
    clip: Positive = 0.2
    """How far one update may change an action's probability, as a share."""
    value_weight: NonNegative = 0.5
    """Of the critic's squared error in the loss."""
    bound_weight: NonNegative = 0.0
    """Of a penalty on continuous means beyond -1 and 1. Where actions are clipped, nothing else brings them back."""
    max_gradient_norm: Positive = 0.5
    """A longer gradient is scaled down to this."""
    epochs: Annotated[int, Field(ge=1, le=1000)] = 4
    """Passes over the rollout."""
    minibatches: Annotated[int, Field(ge=1, le=10_000)] = 4
    """The parts into which each pass is split."""
    most_updates: Annotated[int, Field(ge=1)] | None = None
    """The minibatches to use, over all epochs; by default, all."""


class TrainState(NamedTuple):
    """All that a checkpoint needs."""

    policy: Policy
    optimiser: optax.OptState


class Rollout(NamedTuple):
    """Decisions, with time on the first axis and any batch axes after it."""

    observation: Tensor
    action: Tensor
    log_probability: Tensor
    value: Tensor
    reward: Tensor
    continues: Tensor
    """0 where the episode ended, otherwise 1. For an action that lasted k steps, discount^(k - 1)."""
    mask: Tensor | None = None
    weight: Array | None = None
    """0 for padding, which is then left out of the loss."""


class Diagnostics(NamedTuple):
    """The means of the loss's terms over an update."""

    policy_loss: Array
    value_loss: Array
    entropy: Array
    divergence: Array
    """An estimate of the KL divergence from the policy that collected the rollout."""


_STRIDES = 64  # to choose from, for each shuffle
_TINY = 1e-8  # keeps a divisor from 0
_adam = optax.scale_by_adam(eps=1e-5)


@partial(jax.jit, static_argnums=(1, 2, 3))
def start(key: Key, inputs: int, actions: Actions, hidden: tuple[int, ...] = (64, 64)) -> TrainState:
    """Start a learner.

    Args:
        key: For the first weights.
        inputs: The numbers in an observation.
        actions: `Choices` or `Gaussian`.
        hidden: The widths of the actor's layers, and of the critic's.

    Returns:
        The networks and their optimiser.
    """
    policy = init_policy(key, inputs, actions, hidden)
    return TrainState(policy, _adam.init(policy))


@partial(jax.jit, static_argnums=2)
def act(
    key: Key, policy: Policy, actions: Actions, observation: Tensor, mask: Tensor | None = None
) -> tuple[Array, Array, Array]:
    """Draw actions, while collecting a rollout.

    Args:
        key: For the draws.
        policy: A learner's `policy`.
        actions: As given to `start`.
        observation: Shaped (..., inputs).
        mask: Which options are legal, shaped (..., heads, options). By default, all are.

    Returns:
        The actions, their log-probabilities and the critic's values, as a `Rollout` takes them.
    """
    action = actions.sample(key, policy, observation, mask)
    return action, actions.score(policy, observation, action, mask)[0], value(policy, observation)


def advantages(
    rewards: Tensor, values: Tensor, continues: Tensor, last_value: RealLike, discount: RealLike, gae_lambda: RealLike
) -> Array:
    """Generalised advantage estimates (Schulman et al., 2016).

    A_t = δ_t + γλ A_{t+1}, where δ_t = r_t + γ V_{t+1} - V_t is the TD error.

    Args:
        rewards: With time on the first axis.
        values: The critic's, in the same shape.
        continues: 0 where the episode ended, and otherwise 1.
        last_value: Of the state after the last step.
        discount: γ.
        gae_lambda: λ.

    Returns:
        Each step's advantage.

    Example:
        >>> import numpy as np
        >>> from tatonne.learners import ppo
        >>> ppo.advantages(np.ones(3), np.zeros(3), np.ones(3), 0.0, discount=0.5, gae_lambda=1.0).tolist()
        [1.75, 1.5, 1.0]
    """
    following = jnp.concatenate([values[1:], jnp.broadcast_to(last_value, values.shape[1:])[None]])
    td_errors = rewards + discount * continues * following - values
    decay = discount * gae_lambda

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        td_error, goes_on = step
        advantage = td_error + goes_on * later * decay
        return advantage, advantage

    return jax.lax.scan(
        back, jnp.zeros_like(td_errors[0]), (jnp.asarray(td_errors), jnp.asarray(continues)), reverse=True
    )[1]


@partial(jax.jit, static_argnums=2)
def update(
    key: Key, learner: TrainState, actions: Actions, rollout: Rollout, last_value: RealLike, settings: Settings
) -> tuple[TrainState, Diagnostics]:
    """Learn from a rollout, in several epochs of clipped updates.

    Args:
        key: For shuffling.
        learner: From `start`, or from the last update.
        actions: As given to `start`.
        rollout: Collected under the learner's current policy.
        last_value: The critic's value of the state after the rollout.
        settings: Of this update.

    Returns:
        The learner after it, and the means of the loss's terms.
    """
    advantage = advantages(
        rollout.reward, rollout.value, rollout.continues, last_value, settings.discount, settings.gae_lambda
    )
    weight = jnp.ones_like(advantage) if rollout.weight is None else jnp.asarray(rollout.weight, advantage.dtype)
    rows = jax.tree.map(
        lambda x: x.reshape(advantage.size, *x.shape[advantage.ndim :]), (rollout._replace(weight=weight), advantage)
    )
    count = min(settings.minibatches, advantage.size)
    size = advantage.size // count
    orders = _shuffles(key, advantage.size, settings.epochs)

    def descend(learner: TrainState, chosen: Array) -> tuple[TrainState, Diagnostics]:
        batch, advantage = jax.tree.map(lambda x: x[chosen], rows)
        gradient, diagnostics = jax.grad(_loss, has_aux=True)(learner.policy, actions, batch, advantage, settings)
        gradient = optax.clip_by_global_norm(settings.max_gradient_norm).update(gradient, optax.EmptyState())[0]
        steps, optimiser = _adam.update(gradient, learner.optimiser)
        policy = optax.apply_updates(learner.policy, jax.tree.map(lambda s: -settings.learning_rate * s, steps))
        return TrainState(policy, optimiser), diagnostics

    learner, diagnostics = jax.lax.scan(
        descend, learner, orders[:, : count * size].reshape(-1, size)[: settings.most_updates]
    )
    return learner, jax.tree.map(jnp.mean, diagnostics)


def _shuffles(key: Key, size: int, epochs: int) -> Array:
    """An order of the rows for each epoch. Each takes strides that are coprime with `size`, so it needs no sort."""
    strides = np.arange(1, min(size, 2**31 // size) + 1)
    strides = np.random.default_rng(0).choice(strides[np.gcd(strides, size) == 1], _STRIDES)
    stride, offset = jax.random.randint(key, (2, epochs, 1), 0, _STRIDES * size, jnp.int32)
    stride = jnp.asarray(strides, jnp.int32)[stride % _STRIDES]
    return (stride * jnp.arange(size, dtype=jnp.int32) % size + offset) % size


def _loss(
    policy: Policy, actions: Actions, batch: Rollout, advantage: Tensor, settings: Settings
) -> tuple[Tensor, Diagnostics]:
    weight = batch.weight
    assert weight is not None

    def mean(x: Tensor) -> Array:
        return (x * weight).sum() / jnp.maximum(weight.sum(), _TINY)

    log_probability, entropy = actions.score(policy, batch.observation, batch.action, batch.mask)
    change = jnp.where(weight > 0, log_probability - batch.log_probability, 0)
    ratio = jnp.exp(change)
    centred = advantage - mean(advantage)
    scaled = centred / (jnp.sqrt(mean(centred**2)) + _TINY)
    found = Diagnostics(
        policy_loss=-mean(jnp.minimum(ratio * scaled, ratio.clip(1 - settings.clip, 1 + settings.clip) * scaled)),
        value_loss=mean((value(policy, batch.observation) - batch.value - advantage) ** 2),
        entropy=mean(entropy),
        divergence=mean(ratio - 1 - change),
    )
    loss = found.policy_loss + settings.value_weight * found.value_loss - settings.entropy_weight * found.entropy
    if isinstance(actions, Gaussian):
        excess = jax.nn.relu(jnp.abs(actions.mode(policy, batch.observation)) - 1)
        loss += settings.bound_weight * mean((excess**2).sum(axis=-1))
    return loss, found
