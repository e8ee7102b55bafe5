"""What every pricer that is safe to run live shares: a start, a floor and a ceiling."""

from typing import Self

import jax.numpy as jnp
from pydantic import model_validator

from tatonne.core.contracts import Agent, State
from tatonne.core.errors import InputError
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.trade import Amount, Price, Window

RANGE = 1e6
"""Without bounds, prices stay within this factor of the start."""


class BoundedSeller(Agent[State, Window, tuple[()]]):
    """A seller with a starting price, a floor and a ceiling."""

    start_price: Price = 1e-6
    """The first price."""
    floor: Amount = 0.0
    """The least price."""
    ceiling: Price | None = None
    """The greatest price."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.floor > (self.ceiling or self.floor):
            raise InputError(f"floor = {self.floor} is above ceiling = {self.ceiling}. Swap them")
        return self

    def bounds(self, cost: Scalar | float) -> tuple[Scalar, float]:
        """The range in which the seller may ask. It never asks less than its cost, unless that is above the ceiling.

        Args:
            cost: The cost of one sale.

        Returns:
            The lowest and the highest price.
        """
        high = self.start_price * RANGE if self.ceiling is None else self.ceiling
        low = jnp.maximum(jnp.maximum(self.floor, cost), self.start_price / RANGE)
        return jnp.minimum(low, high), high
