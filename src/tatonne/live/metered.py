"""Any metered service as a venue: a Prometheus counter in, a webhook or a JSON page out."""

from collections.abc import Mapping

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tatonne.core.errors import InputError, brief
from tatonne.live.counters import STARTED, Counters, Reading, increases
from tatonne.live.venue import Listing, Sales, VenueError, fetch

_ONLY = "default"


def parse_selector(selector: str) -> tuple[str, dict[str, str]]:
    """Split `name{label="value"}` into the name and the labels that a series must have."""
    try:
        ((sample,),) = (family.samples for family in text_string_to_metric_families(f"{selector} 0\n"))
    except (ValueError, IndexError) as error:
        raise InputError(f'--counter {brief(selector)}: write a name, or name{{label="value"}}.') from error
    return sample.name, sample.labels


class MeteredVenue:
    """With a `label`, each of its values has a price of its own. `posted` holds the prices in force."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        counters: Counters,
        required: Mapping[str, str],
        label: str | None,
        webhook: str | None,
        start_price: float,
    ) -> None:
        self._session, self._counters, self._webhook = session, counters, webhook
        self._required, self._label, self._start = required, label, start_price
        self.posted: dict[str, float | None] = {} if label else {_ONLY: start_price}

    def _sort(self, name: str, labels: Mapping[str, str]) -> tuple[str, str] | None:
        product = labels.get(self._label) if self._label else _ONLY
        return (product, "queries") if product and self._required.items() <= labels.items() else None

    async def listings(self) -> dict[str, Listing]:
        if not self.posted:
            await self.read()
        return {name: Listing(price, repr(self._start)) for name, price in self.posted.items()}

    async def publish(self, prices: Mapping[str, float]) -> dict[str, str]:
        try:
            if self._webhook:
                await fetch(self._session, "POST", self._webhook, json={"prices": dict(prices)})
        except VenueError as error:
            # The service may or may not have taken them.
            self.posted |= dict.fromkeys(prices)
            return dict.fromkeys(prices, f"webhook: {error}")
        self.posted |= prices
        return {}

    async def restore(self, originals: Mapping[str, str | None]) -> dict[str, str]:
        return await self.publish({name: float(price) for name, price in originals.items() if price})

    async def read(self) -> Reading:
        reading = await self._counters.read()
        places = [
            self._sort(name, dict(labels))
            for page in reading.pages.values()
            for name, labels in page
            if name != STARTED
        ]
        if not any(places):
            raise VenueError("no series of the counter has the labels asked for")
        self.posted = {place[0]: self._start for place in places if place} | self.posted
        return reading

    async def sales(self, opening: Reading, closing: Reading) -> dict[str, Sales]:
        tallies = increases(opening, closing, self._sort, list(self.posted))
        return {name: Sales(tally["queries"]) for name, tally in tallies.items()}
