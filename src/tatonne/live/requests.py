"""HTTP requests to outside services, and the ways in which they fail."""

from typing import Any

import aiohttp

_MOST_BYTES = 256_000_000


class ServiceError(Exception):
    """A request failed, or its answer made no sense. The daemon reports it and carries on."""


class UnreachableError(ServiceError):
    """No connection was made, so the request surely had no effect."""


class StatusError(ServiceError):
    """The service answered with a status other than 2xx."""

    def __init__(self, status: int, body: bytes, retry_after: str) -> None:
        super().__init__(f"status {status}")
        self.status, self.body = status, body
        self.retry_after = float(retry_after) if retry_after.isdecimal() else 0.0


async def fetch(session: aiohttp.ClientSession, method: str, url: str, **request: Any) -> bytes:
    """A whole answer with a 2xx status, within the session's time limit. Redirects would leak headers, so fail."""
    try:
        async with session.request(method, url, allow_redirects=False, **request) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise ServiceError(f"the answer is over {_MOST_BYTES:,} bytes")
            if response.status // 100 != 2:
                raise StatusError(response.status, bytes(body), response.headers.get("Retry-After", ""))
            return bytes(body)
    except TimeoutError as error:
        raise ServiceError("no answer in time") from error
    except aiohttp.ClientError as error:
        kind = UnreachableError if isinstance(error, aiohttp.ClientConnectorError) else ServiceError
        # The library's own message may quote the URL, and so a token.
        raise kind(getattr(error, "strerror", None) or type(error).__name__) from error
