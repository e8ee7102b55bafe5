"""Sending prices to a billing or feature-flag service, in the shape that it wants."""

import json
import secrets
from collections.abc import Mapping
from decimal import Decimal
from string import Template
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from tatonne.live.clock import Clock
from tatonne.live.placeholders import ONE_PRODUCT, fill, placeholders
from tatonne.live.requests import ServiceError, StatusError, UnreachableError, fetch
from tatonne.live.settings import Settings

_FORM = "application/x-www-form-urlencoded"
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
"""Seconds between tries. The pause doubles, unless the service asks for a longer one."""
_TRY_LATER = (408, 429)


class Failure(NamedTuple):
    """Why a price may not have reached the service."""

    cause: str
    is_certain: bool
    """Whether the old price surely still stands. After a timeout or a 5xx, either may."""


class Webhook:
    """Posts all prices in one request, or one request a product if the URL or the body names `$product`."""

    def __init__(self, session: aiohttp.ClientSession, settings: Settings, clock: Clock) -> None:
        self._session, self._settings, self._clock = session, settings, clock
        self._url, self._body = settings.webhook or "", settings.webhook_body
        self._is_one_each = bool(placeholders([self._url, self._body]) & ONE_PRODUCT)
        self._is_form = any(value.lower().startswith(_FORM) for value in settings.webhook_headers.values())

    async def send(self, prices: Mapping[str, float]) -> dict[str, Failure]:
        """Post the prices, and return what went wrong for each that may not be in force."""
        batches = [{name: price} for name, price in prices.items()] if self._is_one_each else [dict(prices)]
        failures: dict[str, Failure] = {}
        for done, batch in enumerate(batches, start=1):
            if failure := await self._send_batch(batch):
                failures |= dict.fromkeys(batch, failure)
                if not failure.is_certain:  # the service is in trouble, and every other request would wait as long
                    unsent = [name for later in batches[done:] for name in later]
                    return failures | dict.fromkeys(unsent, failure._replace(is_certain=True))
        return failures

    async def _send_batch(self, prices: Mapping[str, float]) -> Failure | None:
        url, request = self._request(prices)
        is_certain = True
        for attempt in range(self._settings.webhook_retries + 1):
            try:
                await fetch(self._session, self._settings.webhook_method, url, **request)
                return None
            except ServiceError as error:
                status = error.status if isinstance(error, StatusError) else None
                was_rejected = status is not None and status < 500
                is_certain &= was_rejected or isinstance(error, UnreachableError)
                failure = Failure(f"webhook: {error}", is_certain)
                if (was_rejected and status not in _TRY_LATER) or attempt == self._settings.webhook_retries:
                    break
                pause = max(_FIRST_PAUSE * 2**attempt, getattr(error, "retry_after", 0))
                await self._clock.sleep(min(pause, _LONGEST_PAUSE, self._settings.window))
        return failure

    def _request(self, prices: Mapping[str, float]) -> tuple[str, dict[str, object]]:
        product, price = next(iter(prices.items()))
        cents = Decimal(repr(price)) * 100
        whole_or_not = int(cents) if cents == int(cents) else float(cents)
        values = {"prices": prices, "product": product, "price": price, "cents": whole_or_not}
        url = Template(self._url).safe_substitute({name: quote(str(values[name]), safe="") for name in ONE_PRODUCT})
        body = fill(self._body, values)
        # The same key on every try lets the service apply a change once.
        headers = {"Idempotency-Key": secrets.token_hex(16)} | self._settings.webhook_headers
        if self._is_form and isinstance(body, dict):
            form = {key: value if isinstance(value, str) else json.dumps(value) for key, value in body.items()}
            return url, {"data": form, "headers": headers}
        return url, {"json": body, "headers": headers}
