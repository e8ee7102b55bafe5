"""An actor and a critic, over masked discrete, multi-discrete or continuous actions.

Every function takes observations with any leading axes. An action's last axis has one entry for each head.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.contracts import Key
from tatonne.core.types import Tensor
from tatonne.learners.networks import Layers, forward, init_layers

_ILLEGAL = -1e9  # finite, so that probability × log-probability is 0 and not NaN


class Policy(NamedTuple):
    """The weights of an actor and a critic."""

    actor: Layers
    critic: Layers
    log_spread: Array
    """Of continuous actions."""


@dataclass(frozen=True)
class Choices:
    """`heads` independent choices, each among `options`.

    A mask is boolean, and shaped (..., heads, options). For heads of unequal size, mask the spare options.
    """

    options: int
    heads: int = 1

    @property
    def outputs(self) -> int:
        return self.heads * self.options

    def _logs(self, policy: Policy, observation: Tensor, mask: Tensor | None) -> Array:
        """Log-probabilities by option, head and row. With rows last, the CPU's vector unit works across them."""
        logits = forward(policy.actor, observation).reshape(*observation.shape[:-1], self.heads, self.options)
        legal = logits if mask is None else jnp.where(mask, logits, _ILLEGAL)
        return jax.nn.log_softmax(jax.lax.optimization_barrier(legal.reshape(-1, self.heads, self.options).T), axis=0)

    def log_probabilities(self, policy: Policy, observation: Tensor, mask: Tensor | None = None) -> Array:
        return self._logs(policy, observation, mask).T.reshape(*observation.shape[:-1], self.heads, self.options)

    def sample(self, key: Key, policy: Policy, observation: Tensor, mask: Tensor | None = None) -> Array:
        # Inverting the distribution takes one draw a head, where Gumbel noise takes one an option.
        chances = jnp.exp(self._logs(policy, observation, mask))
        below = jnp.cumsum(chances, axis=0) - chances
        is_reached = (chances > 0) & (below <= jax.random.uniform(key, chances.shape[1:], chances.dtype))
        last = jnp.where(is_reached, jnp.arange(self.options)[:, None, None], 0).max(axis=0)
        return last.T.reshape(*observation.shape[:-1], self.heads)

    def mode(self, policy: Policy, observation: Tensor, mask: Tensor | None = None) -> Array:
        return self.log_probabilities(policy, observation, mask).argmax(-1)

    def score(
        self, policy: Policy, observation: Tensor, action: Tensor, mask: Tensor | None = None
    ) -> tuple[Array, Array]:
        """The action's log-probability, and the policy's entropy."""
        logs, rows = self._logs(policy, observation, mask), observation.shape[:-1]
        chosen = jnp.arange(self.options)[:, None, None] == action.reshape(-1, self.heads).T
        return jnp.where(chosen, logs, 0).sum((0, 1)).reshape(rows), -(jnp.exp(logs) * logs).sum((0, 1)).reshape(rows)


@dataclass(frozen=True)
class Gaussian:
    """`heads` real actions, normal about the actor's output."""

    heads: int = 1

    @property
    def outputs(self) -> int:
        return self.heads

    def sample(self, key: Key, policy: Policy, observation: Tensor, mask: Tensor | None = None) -> Array:
        mean = self.mode(policy, observation)
        return mean + jnp.exp(policy.log_spread) * jax.random.normal(key, mean.shape, mean.dtype)

    def mode(self, policy: Policy, observation: Tensor, mask: Tensor | None = None) -> Array:
        return forward(policy.actor, observation)

    def score(
        self, policy: Policy, observation: Tensor, action: Tensor, mask: Tensor | None = None
    ) -> tuple[Array, Array]:
        """The action's log-density, and the policy's entropy."""
        distance = (action - self.mode(policy, observation)) * jnp.exp(-policy.log_spread)
        constant = (policy.log_spread + float(np.log(2 * np.pi)) / 2).sum()
        density = -(distance**2).sum(-1) / 2 - constant
        return density, jnp.full_like(density, constant + self.heads / 2)


Actions = Choices | Gaussian


def init_policy(key: Key, inputs: int, actions: Actions, hidden: Sequence[int] = (64, 64)) -> Policy:
    """Draw the first weights: a policy close to uniform, or to a mean of 0 with a standard deviation of 0.37.

    Args:
        key: For the draws.
        inputs: The numbers in an observation.
        actions: `Choices` or `Gaussian`.
        hidden: The widths of the layers.

    Returns:
        The actor and the critic.
    """
    actor, critic = jax.random.split(key)
    return Policy(
        init_layers(actor, (inputs, *hidden, actions.outputs), last_gain=0.01),
        init_layers(critic, (inputs, *hidden, 1)),
        jnp.full(actions.heads, -1, jnp.float32),
    )


def value(policy: Policy, observation: Tensor) -> Array:
    """The critic's estimate of the return."""
    return forward(policy.critic, observation)[..., 0]
