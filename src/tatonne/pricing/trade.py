"""What the market knows of a seller, and what a seller sees of the market."""

from typing import Annotated, Generic, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import Field
from typing_extensions import TypeVar

from tatonne.core.contracts import Experience
from tatonne.core.params import Params
from tatonne.core.spec import Fraction
from tatonne.pricing.arrays import Flag, Scalar

# Prices and volumes are float32, and so are their products and squares.
Price = Annotated[float, Field(gt=0, ge=1e-15, le=1e9)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
Number = TypeVar("Number", bound=Array | np.ndarray | float, default=Array)
"""An agent sees JAX's arrays. A `Pricer` reports a window in floats, and a `Catalogue` in NumPy's arrays."""
UNLIMITED = 1e12
"""Stands for no limit on a capacity, a stock or a deadline."""
_FULL = 0.98
"""The share of capacity at which a window counts as full."""


class Seller(Params):
    """What the market knows of a seller: its costs, limits and quality. In a running market each is an array.

    Example:
        >>> from tatonne import Group
        >>> from tatonne.pricing import FixedPrice, Seller
        >>> Group(FixedPrice(price=2e-6), traits=Seller(cost=1e-6)).traits.cost
        1e-06
    """

    cost: Amount = 0.0
    """The cost of serving one query."""
    capacity: Annotated[float, Field(gt=0, le=UNLIMITED)] = UNLIMITED
    """Queries a second; unlimited by default. What is routed beyond it is dropped."""
    stock: Annotated[float, Field(ge=0, le=UNLIMITED)] = UNLIMITED
    """Units to sell in the whole run; unlimited by default."""
    deadline: Annotated[float, Field(gt=0, le=UNLIMITED)] = UNLIMITED
    """Seconds from the first step, after which the stock can no longer be sold."""
    quality: Fraction = 1.0
    """The share of queries answered. The rest are dropped and unpaid."""
    stake: Annotated[float, Field(ge=0, le=1e12)] = 1e6
    """The GRT that it has staked, which the gateways score."""
    latency_ms: Annotated[float, Field(ge=1, le=60_000)] = 100.0
    """Its time to answer, which the gateways score."""
    seconds_behind: Amount = 0.0
    """How far it lags behind the head of the chain, which the gateways score."""
    product: str = ""
    """The one product that it sells; by default all, at one price."""
    operator: str = ""
    """Groups with one operator share capacity: first member with first, second with second."""
    model: str = ""
    """An Agora model. The seller then bids its price times the model's cost of each product's query."""


class Supply(NamedTuple, Generic[Number]):
    """What a seller has to sell. A limit that it lacks is `UNLIMITED`."""

    capacity: Number
    """Sales a second."""
    stock: Number
    """Units left."""
    seconds_left: Number
    """The time until the stock can no longer be sold."""

    def is_used_up_by(self, window: "Window") -> Flag:
        """Whether a window sold all that it could, and so may have turned buyers away.

        Args:
            window: One that began with this supply.

        Returns:
            True if its sales reached the stock, or nearly the capacity.
        """
        return window.queries >= jnp.minimum(_FULL * self.capacity * window.seconds, self.stock)

    def pace(self, seconds: Scalar) -> Array:
        """The rate of sales that would just use up the stock by the deadline.

        Args:
            seconds: The length of a window, which is the least time that is taken to be left.

        Returns:
            Sales a second; `UNLIMITED` if there is no stock.
        """
        return jnp.where(self.stock < UNLIMITED, self.stock / jnp.maximum(self.seconds_left, seconds), UNLIMITED)


class Holdout(NamedTuple, Generic[Number]):
    """The customers who keep the starting price."""

    sales: Number
    """What they bought in the window."""
    size: Number
    """Their number over that of the others."""


class Window(NamedTuple, Generic[Number]):
    """A seller's observation: its own last window. What was not measured is NaN."""

    queries: Number
    """The queries served and paid for. Under an Agora model, each counts as what the model says it costs."""
    fees: Number
    """All that was paid for them."""
    seconds: Number
    """The window's length."""
    cost: Number
    """The cost of serving one query."""
    rivals: Number | None = None
    """Where the market shows them, every seller's last ask, with NaN for its own and for other products'."""
    supply: Supply[Number] | None = None
    """What is left to sell at the end of the window; None where there are no limits."""
    gap: Number | None = None
    """Seconds between the end of the window before and the start of this one."""
    holdout: Holdout[Number] | None = None
    """The customers who keep the starting price, if there are any."""
    is_control: Number | None = None
    """Whether the starting price was asked only to measure the gain. None where there are no controls."""

    def elapsed(self) -> Scalar:
        """The time that this window moves the clock on.

        Returns:
            The seconds since the end of the window before.
        """
        return jnp.add(self.seconds, 0 if self.gap is None else self.gap)


SellerExperience = Experience[Window, tuple[()]]
"""A price that was asked, with the windows before and after it."""
