"""What a treasury faces: the Cambridge equation, forecasts, unlock schedules and a liquidity pool."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import Field, field_validator, model_validator

from tatonne.control.problem import AnyArray
from tatonne.core.errors import InputError
from tatonne.core.kinds import locate
from tatonne.core.params import Numbers, Params
from tatonne.core.spec import Fraction, NonNegative, Positive
from tatonne.treasury.forecast_tables import read_forecast

Number = TypeVar("Number", float, Array, np.ndarray)


def cambridge_price(turnover: Number, holding_time: float, supply: Number) -> Number:
    """The price that the Cambridge equation gives: price × supply = holding time × turnover.

    Args:
        turnover: Dollars of demand in a step.
        holding_time: The steps for which a token is held, which is 1 / velocity.
        supply: Tokens in circulation.

    Returns:
        The price, in dollars a token.

    Example:
        >>> from tatonne import treasury
        >>> treasury.cambridge_price(turnover=50e6, holding_time=0.25, supply=125e6)
        0.1
    """
    return holding_time * turnover / supply


def cambridge_supply(turnover: Number, holding_time: float, price: Number) -> Number:
    """The circulating supply at which the token trades at a price, by the Cambridge equation.

    Args:
        turnover: Dollars of demand in a step.
        holding_time: The steps for which a token is held.
        price: In dollars a token.

    Returns:
        The supply, in tokens.
    """
    return cambridge_price(turnover, holding_time, price)


class Forecast(Params):
    """A quantity at each step t: level · (1 + growth)^t · (1 + season · sin(2πt / period)).

    If `values` are given they replace the formula, and the last of them is held.
    """

    level: Positive = 1.0
    """At step 0."""
    growth: Annotated[float, Field(gt=-1, le=10)] = 0.0
    """For each step, as a share."""
    season: Annotated[float, Field(gt=-1, lt=1)] = 0.0
    """The height of the seasonal wave, as a share."""
    period: Positive = 12.0
    """The wave's length, in steps."""
    values: Numbers | None = None
    """One for each step, or the path of a table of them."""

    @field_validator("values", mode="before")
    @classmethod
    def _from_table(cls, values: object) -> object:
        return read_forecast(locate(Path(values))) if isinstance(values, str | Path) else values

    @model_validator(mode="after")
    def _stays_positive(self) -> Self:
        if self.values is not None and not (self.values.ndim == 1 and self.values.size and (self.values > 0).all()):
            raise InputError("values must be a list of numbers above 0")
        return self

    @property
    def first(self) -> float:
        """The forecast at step 0."""
        return self.level if self.values is None else self.values[0]

    def at(self, step: AnyArray | int) -> Array:
        """Read the forecast.

        Args:
            step: One step or an array of them, counted from 0.

        Returns:
            Its value at each.
        """
        if self.values is not None:
            return jnp.asarray(self.values)[jnp.minimum(step, len(self.values) - 1)]
        time = jnp.asarray(step, float)
        wave = 1 + self.season * jnp.sin(2 * jnp.pi * time / self.period)
        return self.level * jnp.exp(time * jnp.log1p(self.growth)) * wave


class Allocation(Params):
    """Locked tokens that join the circulating supply. What accrued before the cliff unlocks at the cliff."""

    name: str = ""
    """Whose tokens they are."""
    tokens: Positive
    """How many are locked."""
    schedule: Literal["cliff", "linear", "stepped"] = "linear"
    """All at the cliff, evenly, or in tranches."""
    start: float = 0.0
    """The step from which `cliff` and `duration` count. What unlocked by step 0 is part of the opening supply."""
    cliff: NonNegative = 0.0
    """Steps before any unlock."""
    duration: Positive | None = None
    """Steps until all have."""
    every: Positive = 3.0
    """Steps between the tranches of a stepped schedule."""
    sold: Fraction = 1.0
    """The share of unlocked tokens that reaches the market."""

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.schedule != "cliff" and self.duration is None:
            raise InputError(f"a {self.schedule} schedule needs a duration, in steps")
        if self.schedule == "cliff" and self.start + self.cliff <= 0:
            raise InputError("a cliff schedule needs a cliff after step 0")
        return self

    def unlocked(self, step: AnyArray | int) -> Array:
        """How much of the allocation has vested.

        Args:
            step: One step or an array of them.

        Returns:
            The tokens unlocked up to and including each.
        """
        elapsed = step - self.start
        share = jnp.ones(())
        if self.schedule != "cliff" and self.duration is not None:
            accrued = elapsed // self.every * self.every if self.schedule == "stepped" else elapsed
            share = jnp.where(elapsed >= self.duration, 1, accrued / self.duration)
        return self.tokens * jnp.where(elapsed >= self.cliff, share, 0)


class Pool(Params):
    """A constant-product pool through which buy-backs go. Arbitrage returns it to the market price every step."""

    dollars: Positive
    """Its dollar side, at the opening price."""
    fee: Annotated[float, Field(ge=0, lt=1)] = 0.003
    """The share of each trade that it keeps."""

    def tokens_for(self, spent: Array, price: Array, opening_price: Array) -> Array:
        """Buy from the pool.

        Args:
            spent: Dollars paid in, before the fee.
            price: The market price before the trade.
            opening_price: The price at which the pool held `dollars`.

        Returns:
            The tokens that come out.
        """
        depth = self.dollars * jnp.sqrt(price / opening_price)
        net = spent * (1 - self.fee)
        return depth / price * net / (depth + net)
