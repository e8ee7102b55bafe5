"""What the daemon needs of a place to sell."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple, Protocol


class Author(Enum):
    """Who set the price in force."""

    US = "a daemon with this state"
    RIVAL = "a daemon with another state, which has not stopped"
    UNMARKED = "`tatonne agora build`, or a daemon that kept its state in format 1"
    OTHER = "a person, another program, or nobody"


class Listing(NamedTuple):
    """One thing on sale."""

    price: float | None
    """The price in force; None if that is not known."""
    own: str | None
    """What is set for it alone, in the venue's words: what `restore` puts back."""
    author: Author
    can_be_restored: bool = True


class Sales(NamedTuple):
    """One product's business between two readings."""

    queries: float
    refused: float = 0.0
    fees: float | None = None
    """All that was paid, where the venue knows it."""
    holdout: float | None = None
    """Sales to the customers who keep the old price. They are not among `queries`."""
    excused: float = 0.0
    """Those of the refusals that are known to have some cause other than the price."""


class Reading(NamedTuple):
    """What the meters showed."""

    window: dict[str, Sales]
    """The business since the previous reading, leaving out whatever cannot be vouched for."""
    takings: dict[str, Sales]
    """All the business that no earlier reading reported."""
    problem: str
    """What is wrong with the meters now."""
    interruption: str
    """Why nothing should be learnt from `window`."""


class Restoration(NamedTuple):
    """What `restore` did, or would do."""

    restored: dict[str, str | None]
    """What was put back for each product. None removes the daemon's price, where there was none before."""
    kept: dict[str, str]
    """Those left as they are, with the reason."""
    failures: dict[str, str]
    """Those that still have the daemon's price, with the cause."""


class Venue(Protocol):
    """A place to sell: it lists what is on sale, takes new prices, and counts the sales."""

    problem: str
    """What the latest `listings` had to do without."""

    async def listings(self, refresh: bool = True) -> dict[str, Listing]:
        """What is on sale now, and at what price. Without `refresh`, it need not look for new products."""

    async def publish(self, prices: Mapping[str, float], is_final: bool = False) -> dict[str, str]:
        """Post prices, and return the cause for each that failed. `is_final` says that the daemon is leaving them."""

    async def restore(
        self, originals: Mapping[str, str | None], unmarked: set[str], dry_run: bool = False
    ) -> Restoration:
        """Put back what `Listing.own` said. For those in `unmarked`, `Author.UNMARKED` is this daemon."""

    async def read(self, seconds: float) -> Reading:
        """Read the meters, `seconds` after the previous call."""
