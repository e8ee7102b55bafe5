"""Buyers who remember: they get used to a price slowly, judge each price against it, and leave if it stays high."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from pydantic import Field

from tatonne.core.params import Params
from tatonne.core.spec import Fraction
from tatonne.pricing.arrays import BySeller, Scalar
from tatonne.pricing.cycles import remember
from tatonne.pricing.routers.splitting import Routing

Strength = Annotated[float, Field(ge=0, le=100)]
_LARGEST_RISE = 1e6
"""Keeps the ratio finite for a seller who makes no bid."""


class Perception(NamedTuple):
    """How each seller's buyers take its price."""

    perceived: BySeller
    """The price by which they choose."""
    markup: BySeller | None = None
    """What they pay, over that."""
    demand_factor: BySeller | None = None
    """What they buy, over what they would if they remembered nothing."""

    def applied_to(self, routed: Routing) -> Routing:
        """The trade, given how it was routed at the perceived prices."""
        if self.markup is None:
            return routed
        extra = routed.fees * (self.markup - 1)
        paid = routed._replace(fees=routed.fees + extra, surplus=routed.surplus - extra)
        return jax.tree.map(lambda part: part * self.demand_factor, paid)


class Memory(Params):
    """Buyers who keep a past price in mind.

    With p the price and h the one remembered, sales are

        demand(immediate·p + (1 − immediate)·h) · exp(−reference·(p − h)/h) · exp(−churn·h/budget).

    Example:
        >>> from tatonne.pricing import Memory
        >>> slow_to_notice = Memory(seconds=86_400, immediate=0)
    """

    seconds: Annotated[float, Field(ge=1e-3, le=1e10)] = 86_400.0
    """The time in which the gap between the remembered price and the posted one shrinks by a factor of e."""
    immediate: Fraction = 1.0
    """The part of a change in price that buyers act on at once."""
    reference: Strength = 0.0
    """The extra sales for each part by which the price is under the remembered one."""
    loss_aversion: Strength = 1.0
    """A price above the remembered one loses this many times as much."""
    churn: Strength = 0.0
    """How strongly customers leave while the remembered price is high. They come back when it falls."""

    def after(self, remembered: BySeller, prices: BySeller, seconds: Scalar | float) -> tuple[BySeller, BySeller]:
        """Move the remembered prices on by one step.

        Args:
            remembered: Each seller's, before the step. NaN at first, when buyers are taken to be used to the price.
            prices: Those in force during the step.
            seconds: The step's length.

        Returns:
            The remembered prices at the end of the step, and their mean over it.
        """
        remembered = jnp.where(jnp.isnan(remembered), prices, remembered)
        return remember(remembered, prices, seconds, self.seconds, jnp)

    def perception(self, prices: BySeller, in_mind: BySeller, budget: Scalar) -> Perception:
        """How buyers take each seller's price.

        Args:
            prices: Those in force.
            in_mind: Those remembered.
            budget: The market's.

        Returns:
            The prices by which buyers choose, and the factors on what they pay and buy.
        """
        perceived = self.immediate * prices + (1 - self.immediate) * in_mind
        rise = prices / jnp.maximum(in_mind, 1e-30) - 1
        shock = self.reference * jnp.where(rise > 0, self.loss_aversion, 1) * jnp.minimum(rise, _LARGEST_RISE)
        return Perception(
            perceived, prices / jnp.maximum(perceived, 1e-30), jnp.exp(-shock - self.churn * in_mind / budget)
        )
