"""Sellers who do not learn."""

from typing import Annotated

import jax
import jax.numpy as jnp
from pydantic import Field

from tatonne.core.contracts import Agent, Key
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.trade import Amount, Price, Window


class FixedPrice(Agent[tuple[()], Window, tuple[()]]):
    """Asks one price throughout."""

    price: Amount
    """Its ask at every step."""

    def act(self, key: Key, state: tuple[()], observation: Window) -> tuple[Scalar, tuple[()]]:
        return jnp.asarray(self.price), ()

    def describe(self, state: tuple[()]) -> dict[str, float]:
        return {"policy_price": self.price, "policy_spread": 0.0}


class FixedLogNormal(Agent[tuple[()], Window, tuple[()]]):
    """Asks price · exp(spread · N(0, 1)), drawn afresh each step."""

    price: Price
    """The median ask."""
    spread: Annotated[float, Field(ge=0, le=5)] = 0.1
    """The standard deviation of the log-price."""

    def act(self, key: Key, state: tuple[()], observation: Window) -> tuple[Scalar, tuple[()]]:
        return self.price * jnp.exp(self.spread * jax.random.normal(key)), ()

    def describe(self, state: tuple[()]) -> dict[str, float]:
        return {"policy_price": self.price, "policy_spread": self.spread}
