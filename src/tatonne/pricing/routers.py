"""The mechanism: how a gateway splits queries between sellers, and what it pays them."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from tatonne.core.params import Params
from tatonne.pricing.demand import Demand
from tatonne.pricing.sellers import Seller

BySeller = Float[Array, " sellers"]


class Offers(NamedTuple):
    """What a gateway knows when it routes."""

    ask: BySeller
    """In units of the budget."""
    sellers: Seller
    demand: Demand


class Routing(NamedTuple):
    """For each query offered, in expectation. Money is in units of the budget."""

    queries: BySeller
    """Served and paid for."""
    fees: BySeller
    surplus: BySeller
    """What buyers keep from each seller's queries."""


class Router(Params):
    family: ClassVar[str] = "router"

    @abstractmethod
    def route(self, offers: Offers) -> Routing:
        """Serve one step's queries."""

    def cliffs(self) -> tuple[Any, ...]:
        """Asks, in units of the budget, at which the rule jumps."""
        return ()


class SplitRouter(Router):
    """Sends each query to one seller, with odds in proportion to a weight. The buyer may then decline the fee."""

    @abstractmethod
    def weights(self, offers: Offers) -> BySeller:
        """Non-negative. An ask that no buyer would pay is left out, whatever its weight."""

    def fee(self, ask: BySeller) -> BySeller:
        """What a query pays."""
        return ask

    def route(self, offers: Offers) -> Routing:
        fee = self.fee(offers.ask)
        weights = jnp.where(offers.demand.share(offers.ask) > 0, self.weights(offers), 0)
        answered = offers.sellers.quality * weights / jnp.maximum(weights.sum(), 1e-30)
        queries = answered * offers.demand.share(fee)
        return Routing(queries, queries * fee, answered * offers.demand.surplus(fee))


class Cheapest(SplitRouter):
    """The lowest ask takes everything. Ties share."""

    def weights(self, offers: Offers) -> BySeller:
        return jnp.where(offers.ask == offers.ask.min(), 1.0, 0.0)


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
