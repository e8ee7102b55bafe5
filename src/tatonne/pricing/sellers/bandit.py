"""AutoAgora's pricer: a Gaussian over log-price, moved by policy gradients.

The rules are those of semiotic-ai/autoagora-agents v1.2.1. With z = (x − μ)/σ and cᵢ the clipped,
importance-weighted advantage, the loss has gradients −mean(c·z)/σ in μ and −mean(c·(z² − 1)) in ln σ.
"""

from typing import Annotated, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field

from tatonne.core.compiling import batch_last
from tatonne.core.contracts import Agent, Key, Role
from tatonne.core.params import LEAF
from tatonne.pricing.arrays import Index, Scalar
from tatonne.pricing.trade import Price, SellerExperience, Window

_WIDEST_SPREAD = 2.0
"""The policy's σ stops growing here."""
_CLIP, _ENTROPY, _PULL = 0.1, 0.1, 0.1
"""PPO's clipping range, the weight of its entropy bonus, and that of the pull towards the initial policy."""
_BETA_1, _BETA_2 = 0.9, 0.999
"""Adam's decay rates, for the mean of the gradient and of its square."""
_PPO_PASSES = 10
"""Gradient steps in each of PPO's updates."""
_UNIT = 1e-6
"""AutoAgora's starting price. Its constants are in GRT, and are scaled from this, so that any unit does as well."""
_HEADROOM = 0.1 / _UNIT
"""AutoAgora's highest price of 0.1 GRT, over its starting price."""

Pair = Float[Array, "2 ..."]
_ADAM_EPSILON = 1e-8
_BUFFER, _PPO_BUFFER = 10, 30
"""AutoAgora's samples to an update: for VPG and rolling PPO, and for PPO."""
_NARROWNESS_OFFSET = 5
"""VPG's loss has the term exp(−ln σ − 5), which keeps the policy from collapsing."""
_LARGEST_LOG_RATIO = 30
"""Keeps an importance weight within float32."""
_MOST_UNROLLED = 32
"""A sum of more rows than this takes too long to compile when it is written out."""


class Adam(NamedTuple):
    """The policy's two parameters, with the state of their optimiser."""

    shift: Pair
    """How far μ and ln σ have moved from where they started."""
    momentum: Pair
    scale: Pair
    """The running mean of the squared gradient."""
    bias: Pair
    """The two decay rates to the power of the steps taken."""


class Samples(NamedTuple):
    """The most recent prices, each with its density under the policy that drew it, and its reward."""

    log_price: Float[Array, "buffer ..."]
    log_density: Float[Array, "buffer ..."]
    reward: Float[Array, "buffer ..."]


class BanditState(NamedTuple):
    """All that the bandit carries between windows."""

    adam: Adam
    samples: Samples


class GaussianBandit(Agent[BanditState, Window, tuple[()]]):
    """AutoAgora's learner. It posts start_price · exp(x), with x ~ N(μ, σ), and moves μ and σ by policy gradients.

    Example:
        >>> from tatonne.pricing import GaussianBandit
        >>> GaussianBandit(start_price=2e-6, update="ppo").update
        'ppo'
    """

    learns: ClassVar[bool] = True

    update: Literal["vpg", "ppo", "rolling-ppo"] = "rolling-ppo"
    """VPG and PPO learn when the buffer fills, then empty it. Rolling PPO learns at every step."""
    start_price: Price = 1e-6
    """The first policy's median."""
    start_spread: Annotated[float, Field(ge=1e-4, le=_WIDEST_SPREAD)] = 0.1
    """The first policy's σ, in log price."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.001
    """The step size of the Adam optimiser."""
    pull: Annotated[bool, LEAF] = True
    """Penalise distance from the initial policy, at all times. VPG has no pull."""
    buffer: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Samples to an update: 30 for PPO, otherwise 10."""
    learns_from: Literal["asks", "fees"] = "asks"
    """The reward a second: its own ask × queries, as AutoAgora assumed, or the fees really paid."""
    ceiling: Price | None = None
    """The highest median of the policy. By default, 100,000 times the starting price."""

    @property
    def _size(self) -> int:
        return self.buffer or (_PPO_BUFFER if self.update == "ppo" else _BUFFER)

    def init(self, key: Key, role: Role) -> BanditState:
        zeros = jnp.zeros(2)
        return BanditState(Adam(zeros, zeros, zeros, jnp.ones(2)), Samples(*jnp.zeros((3, self._size))))

    def _limits(self) -> Pair:
        """The shifts beyond which the policy stops moving."""
        headroom = _HEADROOM if self.ceiling is None else self.ceiling / self.start_price
        return jnp.log(jnp.stack([headroom, _WIDEST_SPREAD / self.start_spread]))

    def _policy(self, state: BanditState) -> tuple[Array, Array]:
        mean, widening = jnp.minimum(state.adam.shift, self._limits())
        return mean, self.start_spread * jnp.exp(widening)

    def act(self, key: Key, state: BanditState, observation: Window) -> tuple[Scalar, tuple[()]]:
        mean, spread = self._policy(state)
        log_price = mean + spread * jax.random.normal(key)
        return self.start_price * jnp.exp(log_price), ()

    def describe(self, state: BanditState) -> dict[str, Array]:
        mean, spread = self._policy(state)
        return {"policy_price": self.start_price * jnp.exp(mean), "policy_spread": spread}

    def learn(self, key: Key, state: BanditState, experience: SellerExperience) -> BanditState:
        window, (mean, spread) = experience.next_observation, self._policy(state)
        log_price = jnp.log(jnp.maximum(experience.action / self.start_price, 1e-30))
        earned = experience.action * window.queries if self.learns_from == "asks" else window.fees
        latest = Samples(log_price, _log_density((log_price - mean) / spread, spread), earned / window.seconds)
        slot = jnp.arange(self._size) == experience.step % self._size
        samples = jax.tree.map(lambda new, old: jnp.where(slot, new, old), latest, state.samples)

        taken = experience.step + 1
        is_rolling = self.update == "rolling-ppo"
        is_due = (taken >= self._size) if is_rolling else (taken % self._size == 0)
        settings = (self._limits(), *map(jnp.float32, (self.start_spread, self.learning_rate, self.pull)))
        improve = batch_last(lambda *args: _improve(self.update == "vpg", *args))
        scaled = samples._replace(reward=samples.reward * (_UNIT / self.start_price))
        adam = jax.lax.cond(is_due, improve, lambda adam, *_: adam, state.adam, scaled, *settings)
        return BanditState(adam, samples)


def _log_density(z: Array, spread: Array) -> Array:
    return -0.5 * z * z - jnp.log(spread)


def _total(rows: Array) -> Array:
    # XLA vectorises a short sum written out across the batch, which it does not do for a reduction.
    return sum(rows[1:], rows[0]) if len(rows) <= _MOST_UNROLLED else rows.sum(axis=0)


def _advantages(rewards: Array) -> Array:
    """Standardised rewards. A window that was not measured has no say."""
    measured = jnp.isfinite(rewards)
    rewards, count = jnp.where(measured, rewards, 0), _total(measured * 1.0)
    if len(rewards) == 1:
        return rewards
    centred = measured * (rewards - _total(rewards) / jnp.maximum(count, 1))
    return centred / (jnp.sqrt(_total(centred**2) / jnp.maximum(count - 1, 1)) + 1e-10)


def _improve(
    vanilla: bool, adam: Adam, samples: Samples, limits: Pair, start_spread: Array, rate: Array, pull: Array
) -> Adam:
    advantage, log_start = _advantages(samples.reward), jnp.log(start_spread)
    decay = np.reshape([_BETA_1, _BETA_2], (2, *[1] * rate.ndim))

    def descend(_: Index, adam: Adam) -> Adam:
        mean, widening = jnp.minimum(adam.shift, limits)
        log_spread = log_start + widening
        precision = jnp.exp(-log_spread)
        z, weight = (samples.log_price - mean) * precision, advantage
        if vanilla:
            entropy, penalty = 0.0, jnp.stack([0 * mean, -jnp.exp(-log_start - adam.shift[1] - _NARROWNESS_OFFSET)])
        else:
            ratio = jnp.exp(jnp.minimum(-0.5 * z * z - log_spread - samples.log_density, _LARGEST_LOG_RATIO))
            is_clipped = jnp.where(advantage > 0, ratio > 1 + _CLIP, ratio < 1 - _CLIP)
            weight = jnp.where(is_clipped, 0, ratio * advantage)
            entropy, penalty = (_ENTROPY, _PULL * pull * jnp.stack([jnp.sign(adam.shift[0]), adam.shift[1] > 0]))
        by_mean = _total(weight * z) * precision / len(z)
        by_log_spread = _total(weight * (z * z - 1)) / len(z) + entropy
        gradient = penalty - jnp.where(adam.shift <= limits, jnp.stack([by_mean, by_log_spread]), 0)

        momentum = _BETA_1 * adam.momentum + (1 - _BETA_1) * gradient
        scale = _BETA_2 * adam.scale + (1 - _BETA_2) * gradient**2
        bias = adam.bias * decay
        move = momentum / ((1 - bias[0]) * (jnp.sqrt(scale / (1 - bias[1])) + _ADAM_EPSILON))
        return Adam(adam.shift - rate * move, momentum, scale, bias)

    return jax.lax.fori_loop(0, 1 if vanilla else _PPO_PASSES, descend, adam)
