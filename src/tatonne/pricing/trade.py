"""What the market knows of a seller, and what a seller sees of the market."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from tatonne.core.params import Params
from tatonne.core.spec import Fraction

# Prices and volumes are float32, and so are their products and squares.
Price = Annotated[float, Field(gt=0, ge=1e-15, le=1e9)]
Amount = Annotated[float, Field(ge=0, le=1e9)]
UNLIMITED = 1e12


class Seller(Params):
    """A seller's traits. In a seated market each is an array over sellers."""

    cost: Amount = 0.0
    """Of serving one query."""
    capacity: Annotated[float, Field(gt=0, le=UNLIMITED)] = UNLIMITED
    """Queries a second; unlimited by default. What is routed beyond it is dropped."""
    quality: Fraction = 1.0
    """The share of queries answered. The rest are dropped and unpaid."""
    stake: Annotated[float, Field(ge=0, le=1e12)] = 1e6
    """GRT."""
    latency_ms: Annotated[float, Field(ge=1, le=60_000)] = 100.0
    seconds_behind: Amount = 0.0
    """Behind the chain's head."""
    product: str = ""
    """The one product that it sells; by default all, at one price."""
    operator: str = ""
    """Groups with one operator share capacity: first member with first, second with second."""
    model: str = ""
    """An Agora model. The seller then bids its price times the model's cost of each product's query."""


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
