"""The mechanism: how a gateway splits queries between sellers, and what it pays them."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.core.params import Params
from tatonne.pricing.demand import Demand
from tatonne.pricing.trade import Seller

BySeller = Float[Array, " sellers"]


class Offers(NamedTuple):
    """What a gateway knows when it routes."""

    ask: BySeller
    """In units of the budget."""
    sellers: Seller
    demand: Demand
    listed: BySeller
    """Whether each seller offers this product at all."""
    worth: BySeller
    """Of a query from each seller to this buyer, in units of the budget."""
    traffic: Any
    seconds: Any
    acceptable: BySeller
    """Whether a seller is listed, and some buyer would pay its ask."""


class Routing(NamedTuple):
    """For each query offered, in expectation. Money is in units of the budget."""

    queries: BySeller
    """Served and paid for. A gateway that asks several sellers at once pays for more than one."""
    delivered: BySeller
    """Those whose answer reached the buyer."""
    fees: BySeller
    surplus: BySeller
    """What buyers keep from each seller's queries."""
    refused: BySeller
    """Receipts that the seller turned down because of its own price."""


class Router(Params):
    family: ClassVar[str] = "router"
    settling_steps: ClassVar[int] = 1
    """Steps at a fixed ask whose last three quarters show what it earns in the long run."""

    def init(self, sellers: Seller) -> Any:
        """What it remembers between steps."""
        return ()

    @abstractmethod
    def route(self, memory: Any, offers: Offers) -> tuple[Any, Routing]:
        """Serve one step's queries."""

    def cliffs(self) -> tuple[Any, ...]:
        """Asks, in units of the budget, at which the rule jumps."""
        return ()

    def budgets(self, sellers: int) -> np.ndarray:
        """Each seller's buyers' budget over the market's, where they differ."""
        return np.ones(sellers)


class SplitRouter(Router):
    """Sends each query to one seller, with odds in proportion to a weight. The buyer may then decline the fee."""

    @abstractmethod
    def weights(self, offers: Offers) -> BySeller:
        """Non-negative. An offer that is not acceptable is left out, whatever its weight."""

    def fee(self, ask: BySeller) -> BySeller:
        """What a query pays."""
        return ask

    def route(self, memory: Any, offers: Offers) -> tuple[Any, Routing]:
        fee = self.fee(offers.ask)
        weights = jnp.where(offers.acceptable, self.weights(offers), 0)
        answered = offers.sellers.quality * weights / jnp.maximum(weights.sum(), 1e-30)
        queries = answered * offers.demand.share(fee)
        surplus = answered * offers.demand.surplus(fee) + queries * (offers.worth - 1)
        return memory, Routing(queries, queries, queries * fee, surplus, jnp.zeros_like(queries))


class Cheapest(SplitRouter):
    """The lowest ask takes everything. Ties share."""

    def weights(self, offers: Offers) -> BySeller:
        return jnp.where(offers.ask == jnp.where(offers.acceptable, offers.ask, jnp.inf).min(), 1.0, 0.0)


class BestValue(SplitRouter):
    """No gateway: each buyer takes the seller who leaves it most. Ties share."""

    def weights(self, offers: Offers) -> BySeller:
        gain = jnp.where(offers.acceptable, offers.worth - offers.ask, -jnp.inf)
        return jnp.where(gain == gain.max(), 1.0, 0.0)


class InversePrice(SplitRouter):
    """Shares in proportion to 1 / ask."""

    def weights(self, offers: Offers) -> BySeller:
        return 1 / jnp.maximum(offers.ask, 1e-20)


class Prop(SplitRouter):
    """Shares in proportion to 1 / (y + 0.618) − 0.618, among asks y below the budget."""

    def weights(self, offers: Offers) -> BySeller:
        return jnp.where(offers.ask < 1, 1 / (offers.ask + 0.618) - 0.618, 0)

    def cliffs(self) -> tuple[Any, ...]:
        return (1.0,)
