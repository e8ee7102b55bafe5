"""The mechanism: how a gateway splits queries between sellers, and what it pays them."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from typing_extensions import TypeVar

from tatonne.core.params import Params
from tatonne.pricing.arrays import BySeller, Scalar
from tatonne.pricing.demand import Demand
from tatonne.pricing.trade import Seller

_GOLDEN = 0.618
"""The golden ratio less 1. With it, `Prop`'s weight falls from 1 at an ask of 0 to 0 at the budget."""
RouterState = TypeVar("RouterState", default=Any)
"""What a router remembers between steps: any tree of arrays."""


class Offers(NamedTuple):
    """What a gateway knows when it routes."""

    ask: BySeller
    """Each seller's price, in units of the budget."""
    sellers: Seller
    """Their traits, each an array over sellers."""
    demand: Demand
    """The buyers' demand curve."""
    listed: BySeller
    """Whether each seller offers this product at all."""
    worth: BySeller
    """What a query from each seller is worth to this buyer, in units of the budget."""
    traffic: Scalar | float
    """The queries offered a second."""
    seconds: Scalar | float
    """The length of time to route."""
    acceptable: BySeller
    """Whether a seller is listed, and some buyer would pay its ask."""


class Routing(NamedTuple):
    """What each seller can expect, for each query offered. Money is in units of the budget."""

    queries: BySeller
    """The queries served and paid for. A gateway that asks several sellers at once pays for more than one."""
    delivered: BySeller
    """Those whose answer reached the buyer."""
    fees: BySeller
    """What each seller is paid."""
    surplus: BySeller
    """What buyers keep from each seller's queries."""
    refused: BySeller
    """Receipts that the seller turned down because of its own price."""


class Router(Params, Generic[RouterState]):
    """The mechanism that splits queries between sellers and sets what they are paid.

    Subclass `SplitRouter` for a rule that only weighs the offers, and this class for one that keeps a state.
    """

    family: ClassVar[str] = "router"
    settling_steps: ClassVar[int] = 1
    """Steps at a fixed ask whose last three quarters show what it earns in the long run."""

    def init(self, sellers: Seller) -> RouterState:
        """What the router remembers between steps, before the first.

        Args:
            sellers: Their traits, each an array over sellers.

        Returns:
            Any tree of arrays. By default it remembers nothing.
        """
        return cast(RouterState, ())

    @abstractmethod
    def route(self, memory: RouterState, offers: Offers) -> tuple[RouterState, Routing]:
        """Serve one step's queries.

        Args:
            memory: What `init` or the last step gave.
            offers: The asks, the sellers and the buyers.

        Returns:
            The memory for the next step, and each seller's expected business.
        """

    def cliffs(self) -> tuple[Scalar | float, ...]:
        """Where the rule is not continuous. The search for the best price tries just under each of these.

        Returns:
            The asks at which it jumps, in units of the budget.
        """
        return ()

    def budgets(self, sellers: int) -> np.ndarray:
        """How rich each seller's own buyers are, where they differ.

        Args:
            sellers: How many there are.

        Returns:
            Each one's budget over the market's.
        """
        return np.ones(sellers)


class SplitRouter(Router[tuple[()]]):
    """Sends each query to one seller, with odds in proportion to a weight. The buyer may then decline the fee.

    Example:
        >>> from tatonne.pricing import SplitRouter
        >>> class InverseSquare(SplitRouter):
        ...     def weights(self, offers):
        ...         return offers.ask**-2
    """

    @abstractmethod
    def weights(self, offers: Offers) -> BySeller:
        """How strongly the rule favours each seller.

        Args:
            offers: The asks, the sellers and the buyers.

        Returns:
            A weight from 0 up for each seller. An offer that is not acceptable is left out, whatever its weight.
        """

    def fee(self, ask: BySeller) -> BySeller:
        """What a query pays.

        Args:
            ask: Each seller's price, in units of the budget.

        Returns:
            Each seller's fee, in the same units. By default it is the ask.
        """
        return ask

    def route(self, memory: tuple[()], offers: Offers) -> tuple[tuple[()], Routing]:
        fee = self.fee(offers.ask)
        weights = jnp.where(offers.acceptable, self.weights(offers), 0)
        answered = offers.sellers.quality * weights / jnp.maximum(weights.sum(), 1e-30)
        queries = answered * offers.demand.share(fee)
        surplus = answered * offers.demand.surplus(fee) + queries * (offers.worth - 1)
        return memory, Routing(queries, queries, queries * fee, surplus, jnp.zeros_like(queries))


class Cheapest(SplitRouter):
    """The lowest ask takes everything. Ties share."""

    def weights(self, offers: Offers) -> BySeller:
        lowest = jnp.where(offers.acceptable, offers.ask, jnp.inf).min()
        return jnp.where(offers.ask == lowest, 1.0, 0.0)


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
        return jnp.where(offers.ask < 1, 1 / (offers.ask + _GOLDEN) - _GOLDEN, 0)

    def cliffs(self) -> tuple[Scalar | float, ...]:
        return (1.0,)
