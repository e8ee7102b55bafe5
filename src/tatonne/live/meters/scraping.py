"""Counters read straight from each service's metrics page."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tatonne.core.errors import InputError, brief
from tatonne.live.meters.counters import Page, Series
from tatonne.live.requests import ServiceError, fetch

_STARTED = "process_start_time_seconds"
_LABELS = r'\{[^"}\n]*(?:"[^"\\\n]*(?:\\.[^"\\\n]*)*"[^"}\n]*)*\}'
_CLASSIC_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_UTF8_NAMES = {"Accept": "text/plain;version=1.0.0;escaping=allow-utf-8,*/*;q=0.1"}
"""Unless it is asked in this way, an exporter turns the dots in a name into underscores."""


class Selector(NamedTuple):
    """A metric's name, and the labels that its series must have."""

    name: str
    labels: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Read `name`, `name{label="value"}` or `{"utf8.name", label="value"}`."""
        written = text.strip()
        if re.fullmatch(r'"?[^\s{}()"]+"?', written):
            return cls(written.strip('"'), {})
        try:
            if not re.fullmatch(rf"[^\s{{}}()]*\s*{_LABELS}", written):
                raise ValueError(written)
            ((sample,),) = (family.samples for family in text_string_to_metric_families(f"{written} 0\n"))
        except (ValueError, IndexError) as error:
            raise InputError(
                f'{brief(text)} is not a counter. Write a name, or name{{label="value"}}; PromQL needs --prometheus.'
            ) from error
        return cls(sample.name, sample.labels)


class Scraper:
    """A `Source` that fetches each endpoint once a reading, for everything on sale.

    Args:
        endpoints: The pages' URLs, or a function that finds them afresh.
        counters: A selector for each wanted counter. A series belongs to the first that it matches.
        signs: Beginnings of other metric names that only the right service has.
    """

    def __init__(
        self,
        session: aiohttp.ClientSession,
        endpoints: Sequence[str] | Callable[[], Awaitable[Sequence[str]]],
        headers: Mapping[str, str],
        counters: Mapping[str, str],
        signs: Sequence[str] = (),
    ) -> None:
        self._session, self._endpoints = session, endpoints
        self.is_listed, self.wanted = not callable(endpoints), list(counters.values())[-1]
        self._selectors = {role: Selector.parse(text) for role, text in counters.items()}
        names = [selector.name for selector in self._selectors.values()]
        is_classic = all(_CLASSIC_NAME.fullmatch(name) for name in names)
        self._headers = ({} if is_classic else _UTF8_NAMES) | dict(headers)

        # The library's parser is slow, so it sees only the lines that may matter, and each series only once.
        either = "|".join(map(re.escape, [*names, _STARTED]))
        series = rf"(?:{either})(?:[ \t]*{_LABELS}|(?=[ \t]))|{_LABELS}"
        self._line = re.compile(rf"^[ \t]*({series})[ \t]*(\S+)", re.MULTILINE)
        self._parsed: dict[str, dict[str, Series | None]] = {}

        # A counter that is declared but unused is the right one too, unless labels were asked for and may be wrong.
        families = [re.sub("_(total|count)$", "", name) for name in names]
        declared = rf'# TYPE "?(?:{"|".join(map(re.escape, [*names, *families]))})"? '
        self._declaration = re.compile("|".join([declared, *(f"^{sign}" for sign in signs)]), re.MULTILINE)

    async def pages(self) -> dict[str, Page | ServiceError]:
        """Each endpoint's page, or why it could not be read, under a name that holds no secret."""
        urls = list(dict.fromkeys(await self._endpoints() if callable(self._endpoints) else self._endpoints))
        self._parsed = {url: self._parsed.get(url, {}) for url in urls}
        pages: dict[str, Page | ServiceError] = {}
        for url, page in zip(urls, await asyncio.gather(*map(self._page, urls)), strict=True):
            host = urlsplit(url).netloc.rpartition("@")[2]
            pages[f"{host} (URL {len(pages) + 1})" if host in pages else host] = page
        return pages

    async def _page(self, url: str) -> Page | ServiceError:
        try:
            text = (await fetch(self._session, "GET", url, headers=self._headers)).decode()
            is_whole = text.rstrip(" \t").endswith(("\n", "# EOF"))
            if text and not (is_whole and re.match(r'\s*([#a-zA-Z_:]|\{\s*("[^"]*"\s*[,}=]|\w)|$)', text)):
                return ServiceError("the page is cut short, or is not a metrics page")
            return self._parse(url, text)
        except ServiceError as error:
            return error
        except (ValueError, IndexError):
            return ServiceError("the page is not in Prometheus' text format")

    def _parse(self, url: str, text: str) -> Page:
        known, lines = self._parsed[url], dict(self._line.findall(text))
        self._parsed[url] = parsed = {head: known[head] if head in known else self._series(head) for head in lines}
        values = {series: float(lines[head]) for head, series in parsed.items() if series and series[0]}
        starts = [values.pop(series) for series in list(values) if series[0] == _STARTED]
        has_only_other_labels = not values and any(series and not series[0] for series in parsed.values())
        is_recognised = bool(values or self._declaration.search(text)) and not has_only_other_labels
        return Page(values, is_recognised, max(starts, default=None))

    def _series(self, head: str) -> Series | None:
        """None for another metric. A wanted metric with unwanted labels belongs to the counter named ""."""
        name, labels = Selector.parse(head)
        candidates = {role: wanted for role, wanted in self._selectors.items() if wanted.name == name}
        roles = [role for role, wanted in candidates.items() if wanted.labels.items() <= labels.items()]
        if name == _STARTED:
            roles = [_STARTED]
        return (roles[0] if roles else "", frozenset(labels.items())) if roles or candidates else None
