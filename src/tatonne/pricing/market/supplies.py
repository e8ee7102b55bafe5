"""Sellers' stock in the market: what is left, and how much traffic will come in time to buy it."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from tatonne.pricing.arrays import BySeller, Index, Scalar
from tatonne.pricing.trade import UNLIMITED, Seller, Supply

_MOST_SAMPLES = 100_000
"""The traffic until a later deadline is summed from this many of its steps."""


def at_first(sellers: Seller) -> Supply:
    """Each seller's supply before the first step."""
    return Supply(*(jnp.asarray(limit, float) for limit in (sellers.capacity, sellers.stock, sellers.deadline)))


def is_open(supply: Supply, seconds: float) -> BySeller:
    """Whether most of the coming step is before the deadline."""
    return supply.seconds_left > seconds / 2


def sell(supply: Supply, realised: BySeller, expected: BySeller, seconds: float) -> tuple[BySeller, Supply]:
    """Sales over the `expected` ones, once cut to what is left; and the supply after them."""
    sold = is_open(supply, seconds) * jnp.minimum(realised * expected, supply.stock)
    has_stock = supply.stock < UNLIMITED
    left = Supply(supply.capacity, supply.stock - has_stock * sold, supply.seconds_left - has_stock * seconds)
    return jnp.where(has_stock, sold / jnp.maximum(expected, 1e-20), realised), left


def offered_in_time(sellers: Seller, traffic_at: Callable[[Index], Scalar], seconds: float) -> BySeller:
    """The queries offered to the market before each seller's deadline; 0 for one with no stock."""
    steps = jnp.where(sellers.stock < UNLIMITED, jnp.round(sellers.deadline / seconds), 0).clip(max=1e9)
    stride = jnp.ceil(steps.max() / _MOST_SAMPLES)

    def add(sample: Index, total: BySeller) -> BySeller:
        step = sample * stride
        return total + (step < steps) * traffic_at(step.astype(jnp.int32)) * seconds * stride

    samples = jnp.ceil(steps.max() / jnp.maximum(stride, 1)).astype(jnp.int32)
    return jax.lax.fori_loop(0, samples, add, 0.0 * steps)
