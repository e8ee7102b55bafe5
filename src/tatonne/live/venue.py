"""What the daemon needs of a place to sell."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import aiohttp

_MOST_BYTES = 256_000_000


class VenueError(Exception):
    """A request failed or its answer made no sense. The daemon carries on."""


class Listing(NamedTuple):
    """One thing on sale."""

    price: float | None
    """The price in force; None if there is none that can be read."""
    own: str | None
    """What is set for it alone, in the venue's words: what `restore` puts back."""


class Sales(NamedTuple):
    """One window's business."""

    queries: float
    refused: float = 0.0
    fees: float | None = None


class Venue(Protocol):
    async def listings(self) -> dict[str, Listing]:
        """What is on sale now, and at what price."""

    async def publish(self, prices: Mapping[str, float]) -> dict[str, str]:
        """Post prices. Returns the cause for each that failed."""

    async def restore(self, originals: Mapping[str, str | None]) -> dict[str, str]:
        """Put back what `Listing.own` said. Returns the cause for each that failed."""

    async def read(self) -> Any:
        """The meters, at one end of a window."""

    async def sales(self, opening: Any, closing: Any) -> dict[str, Sales]:
        """The business between two readings, leaving out whatever could not be measured."""


async def fetch(session: aiohttp.ClientSession, method: str, url: str, **request: Any) -> bytes:
    """A whole answer with a 2xx status, within the session's time limit."""
    try:
        async with session.request(method, url, allow_redirects=False, **request) as response:
            if response.status // 100 != 2:
                raise VenueError(f"status {response.status}")
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise VenueError(f"the answer is over {_MOST_BYTES:,} bytes")
            return bytes(body)
    except TimeoutError as error:
        raise VenueError("no answer in time") from error
    except aiohttp.ClientError as error:
        # The library's own message may quote the URL, and so a token.
        raise VenueError(getattr(error, "strerror", None) or type(error).__name__) from error
