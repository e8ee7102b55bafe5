"""Sellers' stock in the market: what is left, and how much traffic will come in time to buy it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from tatonne.pricing.routers.splitting import BySeller
from tatonne.pricing.trade import UNLIMITED, Seller, Supply

_MOST_SAMPLES = 100_000
"""The traffic until a later deadline is summed from this many of its steps."""


def at_first(sellers: Seller) -> Supply:
    return Supply(*(jnp.asarray(limit, float) for limit in (sellers.capacity, sellers.stock, sellers.deadline)))


def is_open(supply: Any, seconds: Any) -> BySeller:
    """Whether most of the coming step is before the deadline."""
    return supply.seconds_left > seconds / 2


def sell(supply: Supply, luck: BySeller, expected: BySeller, seconds: Any) -> tuple[BySeller, Supply]:
    """Sales over the `expected` ones, once cut to what is left; and the supply after them."""
    sold = is_open(supply, seconds) * jnp.minimum(luck * expected, supply.stock)
    has_stock = supply.stock < UNLIMITED
    left = Supply(supply.capacity, supply.stock - has_stock * sold, supply.seconds_left - has_stock * seconds)
    return jnp.where(has_stock, sold / jnp.maximum(expected, 1e-20), luck), left


def offered_in_time(sellers: Seller, traffic_at: Callable[[Any], Any], seconds: Any) -> BySeller:
    """The queries offered to the market before each seller's deadline; 0 for one with no stock."""
    steps = jnp.where(sellers.stock < UNLIMITED, jnp.round(sellers.deadline / seconds), 0).clip(max=1e9)
    stride = jnp.ceil(steps.max() / _MOST_SAMPLES)

    def add(sample: Any, total: BySeller) -> BySeller:
        step = sample * stride
        return total + (step < steps) * traffic_at(step.astype(jnp.int32)) * seconds * stride

    return jax.lax.fori_loop(0, jnp.ceil(steps.max() / jnp.maximum(stride, 1)).astype(jnp.int32), add, 0.0 * steps)
