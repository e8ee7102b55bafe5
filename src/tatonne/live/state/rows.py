"""What the rows of the daemon's tables hold. The keys are the names of columns, so they are part of the format."""

from typing import NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict


class Timing(TypedDict):
    """When a window was: its cycle, its start in Unix time, and its length."""

    cycle: int
    time: float
    seconds: float


class Observed(TypedDict):
    """An `Observation`, as the journal stores it."""

    at: float
    seconds: float
    cost: float
    price: float | None
    queries: float | None
    fees: float | None
    holdout: float | None


class Window(Timing):
    """One row of the journal: what one product sold in one cycle. What was not measured is None."""

    price: float | None
    queries: float | None
    refused: float | None
    fees: float | None
    holdout: float | None
    deployment: str
    purpose: str | None
    observations: list[Observed] | None
    """What the pricer was told after this cycle. None in format 1, where that was the row itself."""
    cost: float
    several_roots: float
    best_price: float | None
    spread: float | None


class SavedProduct(TypedDict):
    """A product's original price, and its saved pricers with the last cycle that each has learnt from."""

    name: str
    touched: bool
    original: str | None
    start_price: float | None
    latest: bytes | None
    latest_cycle: int
    base: NotRequired[bytes]
    """Left out where it does not change, and when the daemon loads a product."""
    base_cycle: int


class Report(TypedDict):
    """What the daemon says of itself at each save."""

    cycle: int
    time: float
    cycle_seconds: float
    problems: list[str]
    has_stopped: bool
    dry_run: bool
    currency: str
    unit: str
    revenue_is_asked: bool
    """Whether revenue is only price times sales, for want of receipts."""


read_window = TypeAdapter(Window).validate_python
read_saved_product = TypeAdapter(SavedProduct).validate_python
