"""What the market knows of a seller, and what a seller sees of the market."""

from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from pydantic import Field

from tatonne.core.params import Params
from tatonne.core.spec import Fraction

# Prices and volumes are float32, and so are their products and squares.
Price = Annotated[float, Field(gt=0, ge=1e-15, le=1e9)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
UNLIMITED = 1e12
_FULL = 0.98
"""The share of capacity at which a window counts as full."""


class Seller(Params):
    """A seller's traits. In a seated market each is an array over sellers."""

    cost: Amount = 0.0
    """Of serving one query."""
    capacity: Annotated[float, Field(gt=0, le=UNLIMITED)] = UNLIMITED
    """Queries a second; unlimited by default. What is routed beyond it is dropped."""
    stock: Annotated[float, Field(ge=0, le=UNLIMITED)] = UNLIMITED
    """Units to sell in the whole run; unlimited by default."""
    deadline: Annotated[float, Field(gt=0, le=UNLIMITED)] = UNLIMITED
    """Seconds from the first step, after which the stock can no longer be sold."""
    quality: Fraction = 1.0
    """The share of queries answered. The rest are dropped and unpaid."""
    stake: Annotated[float, Field(ge=0, le=1e12)] = 1e6
    """GRT."""
    latency_ms: Annotated[float, Field(ge=1, le=60_000)] = 100.0
    """Its time to answer, which the gateways score."""
    seconds_behind: Amount = 0.0
    """Behind the chain's head."""
    product: str = ""
    """The one product that it sells; by default all, at one price."""
    operator: str = ""
    """Groups with one operator share capacity: first member with first, second with second."""
    model: str = ""
    """An Agora model. The seller then bids its price times the model's cost of each product's query."""


class Supply(NamedTuple):
    """What a seller has to sell. A limit that it lacks is `UNLIMITED`."""

    capacity: Any
    """Sales a second."""
    stock: Any
    """Units left."""
    seconds_left: Any
    """Until the stock can no longer be sold."""

    def is_used_up_by(self, window: "Window") -> Any:
        """Whether a window that began with this supply sold all that it could, and so may have turned buyers away."""
        return window.queries >= jnp.minimum(_FULL * self.capacity * window.seconds, self.stock)

    def pace(self, seconds: Any) -> Any:
        """The sales a second that would just use up the stock, when windows are this long."""
        return jnp.where(self.stock < UNLIMITED, self.stock / jnp.maximum(self.seconds_left, seconds), UNLIMITED)


class Holdout(NamedTuple):
    """The customers who keep the starting price."""

    sales: Any
    size: Any
    """Their number over that of the others."""


class Window(NamedTuple):
    """A seller's observation: its own last window. What was not measured is NaN."""

    queries: Any
    """Served and paid for. Under an Agora model, each counts as what the model says it costs."""
    fees: Any
    """Received in all."""
    seconds: Any
    cost: Any
    """Of serving one query."""
    rivals: Any = None
    """Where the market shows them, every seller's last ask, with NaN for its own and for other products'."""
    supply: Supply | None = None
    """As it stands at the end of the window."""
    gap: Any = None
    """Seconds between the end of the window before and the start of this one."""
    holdout: Holdout | None = None
    is_control: Any = None
    """Whether the starting price was asked only to measure the gain. None where there are no controls."""

    def elapsed(self) -> Any:
        """Seconds since the end of the window before."""
        return self.seconds if self.gap is None else self.seconds + self.gap
