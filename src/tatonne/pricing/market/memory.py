"""Buyers who remember: they get used to a price slowly, judge each price against it, and leave if it stays high."""

from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
from pydantic import Field

from tatonne.core.params import Params
from tatonne.core.spec import Fraction
from tatonne.pricing.cycles import remember
from tatonne.pricing.routers.splitting import BySeller, Routing

Strength = Annotated[float, Field(ge=0, le=100)]


class Mood(NamedTuple):
    """How each seller's buyers take its price."""

    felt: BySeller
    """The price by which they choose."""
    markup: BySeller | None = None
    """What they pay, over that."""
    eagerness: BySeller | None = None
    """What they buy, over what they would if they remembered nothing."""

    def applied_to(self, routed: Routing) -> Routing:
        """The trade, given how it was routed at the felt prices."""
        if self.markup is None:
            return routed
        extra = routed.fees * (self.markup - 1)
        paid = routed._replace(fees=routed.fees + extra, surplus=routed.surplus - extra)
        return jax.tree.map(lambda part: part * self.eagerness, paid)


class Memory(Params):
    """With p the price and h the one remembered, sales are

        demand(immediate·p + (1 − immediate)·h) · exp(−reference·(p − h)/h) · exp(−churn·h/budget).

    Example:
        >>> slow_to_notice = Memory(seconds=86_400, immediate=0)
    """

    seconds: Annotated[float, Field(ge=1e-3, le=1e10)] = 86_400.0
    """In which the gap between the remembered price and the posted one shrinks by a factor of e."""
    immediate: Fraction = 1.0
    """The part of a change in price that buyers act on at once."""
    reference: Strength = 0.0
    """The extra sales for each part by which the price is under the remembered one."""
    loss_aversion: Strength = 1.0
    """A price above the remembered one loses this many times as much."""
    churn: Strength = 0.0
    """How strongly customers leave while the remembered price is high. They come back when it falls."""

    def after(self, remembered: BySeller, prices: BySeller, seconds: Any) -> tuple[BySeller, BySeller]:
        """The remembered prices at the end of a step, and their mean over it. Buyers are used to the first price."""
        return remember(jnp.where(jnp.isnan(remembered), prices, remembered), prices, seconds, self.seconds, jnp)

    def mood(self, prices: BySeller, in_mind: BySeller, budget: Any) -> Mood:
        felt = self.immediate * prices + (1 - self.immediate) * in_mind
        rise = prices / jnp.maximum(in_mind, 1e-30) - 1
        shock = self.reference * jnp.where(rise > 0, self.loss_aversion, 1) * jnp.minimum(rise, 1e6)
        return Mood(felt, prices / jnp.maximum(felt, 1e-30), jnp.exp(-shock - self.churn * in_mind / budget))
