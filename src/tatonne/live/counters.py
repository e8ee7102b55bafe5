"""Prometheus counters over a window, from endpoints that restart, come and go, or send half a page.

Doubt is never read as zero: whatever cannot be vouched for is left out.
"""

import asyncio
import math
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tatonne.live.logs import explain, log
from tatonne.live.venue import VenueError, fetch

STARTED = "process_start_time_seconds"
_GIVE_UP_AFTER = 6
_REMEMBER = 2000

Series = tuple[str, frozenset[tuple[str, str]]]
Page = dict[Series, float]
Sorter = Callable[[str, Mapping[str, str]], tuple[str, str] | None]
"""A series' name and labels to the thing on sale and the tally that it adds to, or None to ignore it."""


class Reading(NamedTuple):
    pages: dict[str, Page]
    doubtful: bool
    """Something has just gone wrong, so no window can begin or end here."""
    incomplete: bool
    """An endpoint has been down so long that the others are read without it."""
    absent: set[Series]
    """Series that have vanished with no sign of a restart, as from a page cut between lines."""


@dataclass
class _Endpoint:
    failures: int = 0
    last_seen: dict[Series, tuple[int, float]] = field(default_factory=dict)
    """The reading in which each series last stood, and its value."""


class Counters:
    def __init__(
        self, session: aiohttp.ClientSession, urls: Callable[[], Awaitable[Sequence[str]]], names: Sequence[str]
    ) -> None:
        self._session, self._urls, self._names = session, urls, names
        self._wanted = re.compile(rf"^(?:{'|'.join(map(re.escape, (*names, STARTED)))})[{{ \t].*\n", re.MULTILINE)
        self._endpoints: dict[str, _Endpoint] = {}
        self._readings = 0

    async def read(self) -> Reading:
        """Fetch each endpoint once, for everything on sale."""
        urls = await self._urls()
        self._readings += 1
        self._endpoints = {url: self._endpoints.get(url) or _Endpoint() for url in urls}
        fetched = dict(zip(self._endpoints, await asyncio.gather(*map(self._page, self._endpoints)), strict=True))
        pages = {url: page for url, page in fetched.items() if page is not None}
        if not any(name == self._names[0] for page in pages.values() for name, _ in page):
            raise VenueError(f"none of {len(urls)} metrics endpoints gives {self._names[0]}")
        restarted = [self._has_restarted(self._endpoints[url], page) for url, page in pages.items()]
        failing = any(0 < endpoint.failures < _GIVE_UP_AFTER for endpoint in self._endpoints.values())
        absent = {series for url, page in pages.items() for series in self._endpoints[url].last_seen.keys() - page}
        return Reading(pages, failing or any(restarted), incomplete=len(pages) < len(fetched), absent=absent)

    async def _page(self, url: str) -> Page | None:
        try:
            text = (await fetch(self._session, "GET", url)).decode()
            if text and not (text.endswith(("\n", "# EOF")) and re.match(r"\s*[#a-zA-Z_:]", text)):
                raise VenueError("the page is cut short, or is not a metrics page")
            families = text_string_to_metric_families("".join(self._wanted.findall(text)))
            page = {(s.name, frozenset(s.labels.items())): s.value for family in families for s in family.samples}
        except (VenueError, ValueError, IndexError) as error:
            log.warning("cannot read metrics from %s: %s", urlsplit(url).netloc.rpartition("@")[2], explain(error))
            self._endpoints[url].failures += 1
            return None
        self._endpoints[url].failures = 0
        return page

    def _has_restarted(self, endpoint: _Endpoint, page: Page) -> bool:
        """Whether a counter has fallen or the process is new. Also brings the endpoint's record up to date."""
        known = {series: seen for series, seen in endpoint.last_seen.items() if self._readings - seen[0] < _REMEMBER}
        moves = ((series[0], value - known[series][1]) for series, value in page.items() if series in known)
        restarted = any(abs(move) > 1 if name == STARTED else -math.inf < move < 0 for name, move in moves)
        endpoint.last_seen = ({} if restarted else known) | {s: (self._readings, value) for s, value in page.items()}
        return restarted


def increases(opening: Reading, closing: Reading, sort: Sorter, names: Sequence[str]) -> dict[str, Counter[str]]:
    """The tallies of each name that can be vouched for. A series starts at its first use, so an absent one is zero."""
    if opening.doubtful or closing.doubtful or opening.pages.keys() != closing.pages.keys():
        raise VenueError("a metrics endpoint came, went, failed or restarted")
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for url, page in closing.pages.items():
        earlier = opening.pages[url]
        for series, value in page.items():
            rise = value - earlier.get(series, 0.0)
            if series[0] != STARTED and (place := sort(series[0], dict(series[1]))):
                tallies[place[0]][place[1]] += rise if 0 <= rise < 1e15 else math.nan  # type: ignore[assignment]
    for name, labels in opening.absent | closing.absent:
        if name != STARTED and (place := sort(name, dict(labels))):
            tallies[place[0]][place[1]] = math.nan  # type: ignore[assignment]
    present = [name for name in names if name in tallies or not closing.incomplete]
    return {name: tallies[name] for name in present if math.isfinite(sum(tallies[name].values()))}
