"""Ethereum's fee market (EIP-1559), with a governor who sets how fast the base fee moves."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array
from pydantic import Field, model_validator

from tatonne.core.contracts import Continuous, Key, Outcome, Role, World
from tatonne.core.result import Result
from tatonne.core.spec import NonNegative, Positive
from tatonne.mechanisms import presenting

_LARGEST_BLOCK = 2.0  # in targets: the gas limit
_MEMORY = 0.9  # of the misses that the governor sees, for each block


class Chain(NamedTuple):
    """The state of the fee market between blocks."""

    base_fee: Array
    log_demand: Array
    """The logarithm of a factor on every user's value."""
    last_miss: Array
    """The last block's size in targets, less 1."""
    persistence: Array
    """The recent mean of each miss times the one before: above 0 if the fee lags, and below 0 if it overshoots."""


class FeeMarket(World[Chain]):
    """Each step is a block. Users whose value is above the base fee get in, and the fee follows the block's size.

    The governor is a slow role. Its action is the step: the share by which a full block raises the fee. It is 1/8
    on Ethereum. The governor's reward is minus the squared distance of the block from its target.
    """

    meanings = presenting.FEE_MARKET

    lowest_value: NonNegative = 0.0
    """Users' values for a unit of gas, in gwei, are uniform between this and `highest_value`."""
    highest_value: Positive = 100.0
    """The most that any user would pay."""
    arrivals: Positive = 4.0
    """The gas that users want in each block, in targets."""
    volatility: NonNegative = 0.0
    """How far all values drift together in a block, as a share."""
    rule: Literal["linear", "exponential"] = "linear"
    """The fee is multiplied by 1 + step × miss, as in EIP-1559, or by exp(step × miss)."""
    first_fee: Positive = 1.0
    """In gwei."""
    epoch: Annotated[int, Field(ge=1, le=10**6)] = 25
    """Blocks from one of the governor's decisions to the next."""

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.lowest_value >= self.highest_value:
            raise ValueError("lowest_value must be below highest_value")
        return self

    def roles(self) -> list[Role]:
        return [Role("governor", 1, Continuous(0, 0.5), every=self.epoch)]

    def init(self, key: Key) -> Chain:
        return Chain(jnp.asarray(self.first_fee), jnp.zeros(()), jnp.zeros(()), jnp.zeros(()))

    def observe(self, chain: Chain) -> Mapping[str, Mapping[str, Array]]:
        return {"governor": {"persistence": chain.persistence[None]}}

    def step(self, key: Key, chain: Chain, actions: Mapping[str, Array]) -> tuple[Chain, Outcome]:
        # The share of users who will pay the fee, as their values stand today.
        cutoff = chain.base_fee / jnp.exp(chain.log_demand)
        willing = jnp.clip((self.highest_value - cutoff) / (self.highest_value - self.lowest_value), 0, 1)
        block = jnp.minimum(self.arrivals * willing, _LARGEST_BLOCK)

        miss, step = block - 1, actions["governor"][0]
        after = Chain(
            base_fee=chain.base_fee * (1 + step * miss if self.rule == "linear" else jnp.exp(step * miss)),
            log_demand=chain.log_demand + self.volatility * jax.random.normal(key),
            last_miss=miss,
            persistence=_MEMORY * chain.persistence + (1 - _MEMORY) * miss * chain.last_miss,
        )
        metrics = {"block": block, "miss": jnp.abs(miss), "burnt": block * chain.base_fee, "fee_step": step}
        return after, Outcome({"governor": -(miss[None] ** 2)}, metrics)

    def describe(self, chain: Chain) -> Mapping[str, Array]:
        return {"base_fee": chain.base_fee}

    def present(self, result: Result) -> Result:
        return presenting.of_fee_market(super().present(result))
