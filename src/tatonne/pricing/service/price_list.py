"""The prices that a seller is willing to show: any, whole ticks, set endings, or a list."""

import math
from bisect import bisect_left, bisect_right
from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from tatonne.core.errors import InputError
from tatonne.core.spec import Spec
from tatonne.pricing.trade import Price

_DIGITS = 7
"""Significant digits of a price. Learners work in float32, and further digits would be noise."""
ROUND_TO_NEAREST, ROUND_DOWN = 0.5, 1.0
"""The draws with which `PriceList.choose` takes the nearer neighbour, and always the lower."""


class PriceList(Spec):
    """The prices that may be shown. With no settings, any price may be asked.

    Example:
        >>> from tatonne.pricing.service.price_list import PriceList
        >>> PriceList(ending=0.99).around(20.4)
        (19.99, 20.99)
    """

    tick: Price | None = None
    """Prices are whole multiples of this."""
    ending: Annotated[float, Field(ge=0, le=1e9)] | None = None
    """Added to those multiples. Without a tick, they are multiples of the next power of ten: of 1, for 0.99."""
    prices: Annotated[tuple[Price, ...], Field(min_length=1, max_length=100_000)] | None = None

    @field_validator("prices")
    @classmethod
    def _in_order(cls, prices: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return prices and tuple(sorted(set(prices)))

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if self.prices and (self.tick or self.ending is not None):
            raise InputError("give a list of prices, or a tick and an ending, but not both")
        if self.tick and (self.ending or 0) >= self.tick:
            raise InputError(f"ending = {self.ending} must be less than tick = {self.tick}")
        return self

    @property
    def is_free(self) -> bool:
        return self.tick is None and self.ending is None and self.prices is None

    def around(self, price: float) -> tuple[float, float]:
        """The nearest listed prices at or below and at or above this one. They are 0 and infinity if there is none."""
        if self.prices:
            below, above = bisect_right(self.prices, price), bisect_left(self.prices, price)
            lower = self.prices[below - 1] if below else 0.0
            higher = self.prices[above] if above < len(self.prices) else math.inf
            return lower, higher
        if self.is_free:
            return price, price
        # In decimals, so that 19.99 comes out as 19.99.
        ending = Decimal(str(self.ending or 0))
        next_power_of_ten = Decimal(10) ** (ending.adjusted() + 1 if ending else 0)
        tick = Decimal(str(self.tick)) if self.tick else next_power_of_ten
        ticks = (Decimal(str(price)) - ending) / tick
        return max(float(math.floor(ticks) * tick + ending), 0.0), float(math.ceil(ticks) * tick + ending)

    def choose(self, wanted: float, lowest: float, highest: float, draw: float, otherwise: float) -> float:
        """A listed price near the one wanted, from `lowest` to `highest`.

        Args:
            wanted: The learner's price.
            lowest: The least that may be asked.
            highest: The most.
            draw: From 0 to 1. The higher neighbour is taken if the price lies beyond this part of the way to it, so
                0.5 rounds to the nearest, and a random draw is right on average.
            otherwise: The answer if no listed price is in range.
        """
        rounded = float(f"{wanted:.{_DIGITS}g}")
        below, above = self.around(min(max(rounded, lowest), highest))
        in_range = [price for price in (below, above) if lowest <= price <= highest and 0 < price < math.inf]
        if len(in_range) < 2:
            return in_range[0] if in_range else otherwise
        return above if wanted - below > draw * (above - below) else below
