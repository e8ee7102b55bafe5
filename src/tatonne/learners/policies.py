"""An actor and a critic, over masked discrete, multi-discrete or continuous actions.

Every function takes observations with any leading axes. An action's last axis has one entry for each head.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tatonne.core.contracts import Key
from tatonne.learners.networks import Layers, forward, init_layers

_ILLEGAL = -1e9  # finite, so that probability × log-probability is 0 and not NaN


class Policy(NamedTuple):
    actor: Layers
    critic: Layers
    log_spread: Any
    """Of continuous actions."""


@dataclass(frozen=True)
class Choices:
    """`heads` independent choices among `options`. A mask is boolean, shaped (..., heads, options).

    For heads of unequal size, mask the spare options.
    """

    options: int
    heads: int = 1

    @property
    def outputs(self) -> int:
        return self.heads * self.options

    def _logs(self, policy: Policy, observation: Any, mask: Any) -> Any:
        """Log-probabilities by option, head and row. With rows last, the CPU's vector unit works across them."""
        logits = forward(policy.actor, observation).reshape(*observation.shape[:-1], self.heads, self.options)
        legal = logits if mask is None else jnp.where(mask, logits, _ILLEGAL)
        return jax.nn.log_softmax(jax.lax.optimization_barrier(legal.reshape(-1, self.heads, self.options).T), axis=0)

    def log_probabilities(self, policy: Policy, observation: Any, mask: Any = None) -> Any:
        return self._logs(policy, observation, mask).T.reshape(*observation.shape[:-1], self.heads, self.options)

    def sample(self, key: Key, policy: Policy, observation: Any, mask: Any = None) -> Any:
        # Inverting the distribution takes one draw a head, where Gumbel noise takes one an option.
        chances = jnp.exp(self._logs(policy, observation, mask))
        below = jnp.cumsum(chances, axis=0) - chances
        is_reached = (chances > 0) & (below <= jax.random.uniform(key, chances.shape[1:], chances.dtype))
        last = jnp.where(is_reached, jnp.arange(self.options)[:, None, None], 0).max(axis=0)
        return last.T.reshape(*observation.shape[:-1], self.heads)

    def mode(self, policy: Policy, observation: Any, mask: Any = None) -> Any:
        return self.log_probabilities(policy, observation, mask).argmax(-1)

    def score(self, policy: Policy, observation: Any, action: Any, mask: Any = None) -> tuple[Any, Any]:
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

    def sample(self, key: Key, policy: Policy, observation: Any, mask: Any = None) -> Any:
        mean = self.mode(policy, observation)
        return mean + jnp.exp(policy.log_spread) * jax.random.normal(key, mean.shape, mean.dtype)

    def mode(self, policy: Policy, observation: Any, mask: Any = None) -> Any:
        return forward(policy.actor, observation)

    def score(self, policy: Policy, observation: Any, action: Any, mask: Any = None) -> tuple[Any, Any]:
        """The action's log-density, and the policy's entropy."""
        distance = (action - self.mode(policy, observation)) * jnp.exp(-policy.log_spread)
        constant = (policy.log_spread + float(np.log(2 * np.pi)) / 2).sum()
        density = -(distance**2).sum(-1) / 2 - constant
        return density, jnp.full_like(density, constant + self.heads / 2)


Actions = Choices | Gaussian


def init_policy(key: Key, inputs: int, actions: Actions, hidden: Sequence[int] = (64, 64)) -> Policy:
    """A policy that starts close to uniform, or to a mean of 0 with a spread of 0.37."""
    actor, critic = jax.random.split(key)
    return Policy(
        init_layers(actor, (inputs, *hidden, actions.outputs), last_gain=0.01),
        init_layers(critic, (inputs, *hidden, 1)),
        jnp.full(actions.heads, -1, jnp.float32),
    )


def value(policy: Policy, observation: Any) -> Any:
    """The critic's estimate of the return."""
    return forward(policy.critic, observation)[..., 0]
