"""How far counters rose, on endpoints that restart, come and go, or drop a series.

Doubt is never read as zero: a product whose rise cannot be vouched for is left unmeasured.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from tatonne.live.requests import ServiceError

_PATIENCE = 6
"""Readings for which a dead endpoint, or a product's last series, is waited for. A cycle takes one or two."""
_MEMORY = 2000
"""Readings for which a vanished series' value is kept, so that its return does not look like a burst of sales."""
_LARGEST_RISE = 1e15
"""A counter that rises by more in one reading is broken."""

Series = tuple[str, frozenset[tuple[str, str]]]
"""Which of the wanted counters it belongs to, and its labels."""
Tally = tuple[str, str]
"""Which of the wanted counters, and whose sales: a sender on The Graph, and otherwise empty."""
Place = tuple[str, Tally]
"""A product, and which of its tallies a series adds to."""
Sorter = Callable[[str, Mapping[str, str]], Place | None]
Tallies = dict[str, dict[Tally, float]]


class Page(NamedTuple):
    """One endpoint's counters."""

    values: dict[Series, float]
    is_recognised: bool
    """Whether it is plainly the right service. One that has sold nothing yet may have no series at all."""
    started: float | None = None
    """When its process started, if it says."""
    sampled: float | None = None
    """When the values were taken, if that was earlier than now."""


class Source(Protocol):
    """Somewhere to read counters from: the services' own pages, or a Prometheus server."""

    is_listed: bool
    """Whether the operator named each endpoint, and so may have named a wrong one."""
    wanted: str
    """What to call the counter in a message."""

    async def pages(self) -> dict[str, Page | ServiceError]:
        """Each endpoint's page, or why it could not be read."""


def _tallies() -> Tallies:
    return defaultdict(lambda: defaultdict(float))


@dataclass
class Counts:
    """What one reading found."""

    total: Tallies = field(default_factory=_tallies)
    """Every rise since each series was last seen, however long ago: what revenue is added up from."""
    window: Tallies = field(default_factory=_tallies)
    """The rises since the previous reading: what is learnt from."""
    problem: str = ""
    """What is wrong now."""
    interruption: str = ""
    """Why no product's rise since the previous reading can be trusted."""
    doubted: set[str] = field(default_factory=set)
    lacks_an_endpoint: bool = False

    def vouches_for(self, product: str) -> bool:
        """A series starts at its first use, so a product with none sold nothing, unless an endpoint is lacking."""
        is_seen = product in self.window or not self.lacks_an_endpoint
        return is_seen and not self.interruption and product not in self.doubted


@dataclass
class _Endpoint:
    page: Page | None = None
    """The last one that could be read."""
    failures: int = 0
    is_recognised: bool = False
    vanished: dict[Series, tuple[int, float]] = field(default_factory=dict)
    """For each series that is gone, the reading that first lacked it, and its last value."""


class Counters:
    """Follows a source's counters from one reading to the next. `sort` says where each series counts."""

    def __init__(self, source: Source, sort: Sorter) -> None:
        self._source, self._sort = source, sort
        self._endpoints: dict[str, _Endpoint] = {}
        self._readings = 0
        self._has_seen_the_counter = False
        self._missed_a_reading = False

    async def read(self, seconds: float) -> Counts:
        """Read every endpoint once, `seconds` after the previous call. Failures are reported in the result."""
        counts = Counts()
        self._readings += 1
        try:
            pages = await self._source.pages()
        except ServiceError as error:
            self._missed_a_reading = True
            counts.problem = counts.interruption = str(error)
            return counts
        if self._missed_a_reading or pages.keys() != self._endpoints.keys():
            counts.interruption = "a metrics endpoint came or went"
        self._missed_a_reading = False
        self._endpoints = {name: self._endpoints.get(name) or _Endpoint() for name in pages}

        for name, page in pages.items():
            if isinstance(page, Page):
                self._add_page(counts, self._endpoints[name], page, seconds)
            else:
                self._add_failure(counts, self._endpoints[name], f"cannot read metrics from {name}: {page}")
        self._doubt_the_vanished(counts)
        self._check_the_service(counts)
        return counts

    def _add_failure(self, counts: Counts, endpoint: _Endpoint, problem: str) -> None:
        endpoint.failures += 1
        counts.problem, counts.lacks_an_endpoint = problem, True
        if endpoint.failures <= _PATIENCE:
            counts.interruption = problem

    def _add_page(self, counts: Counts, endpoint: _Endpoint, page: Page, seconds: float) -> None:
        earlier, endpoint.page = endpoint.page, page
        endpoint.is_recognised |= page.is_recognised
        if endpoint.failures:
            counts.interruption = "a metrics endpoint was down"
        endpoint.failures = 0
        if earlier is None:
            earlier = page

        before = earlier.values
        is_new_process = abs((page.started or 0) - (earlier.started or 0)) > 1
        if is_new_process or any(value < before.get(series, 0) for series, value in page.values.items()):
            counts.interruption = "the service restarted"
            endpoint.vanished = {}
            before = {} if is_new_process else {s: value for s, value in before.items() if s in page.values}
        endpoint.vanished |= {series: (self._readings, before[series]) for series in before.keys() - page.values}

        # Prometheus samples on its own clock, so its span is longer or shorter than the window.
        stretch = 1.0
        if page is not earlier and page.sampled and earlier.sampled:
            if page.sampled > earlier.sampled:
                stretch = seconds / (page.sampled - earlier.sampled)
            else:
                counts.interruption = "Prometheus took no new sample. Make --window longer than its scrape interval"

        for series, value in page.values.items():
            returned = endpoint.vanished.pop(series, None)
            if not (place := self._place(series)):
                continue
            product, tally = place
            last = returned[1] if returned else before.get(series, 0.0)
            rise = value if value < last else value - last
            is_sound = 0 <= rise < _LARGEST_RISE
            if is_sound:
                counts.total[product][tally] += rise
                counts.window[product][tally] += rise * stretch
            if returned or not is_sound:
                counts.doubted.add(product)

    def _doubt_the_vanished(self, counts: Counts) -> None:
        """An expired series, such as an old pod's, costs one reading. A product's last series is waited for."""
        for endpoint in self._endpoints.values():
            for series, (reading, _) in list(endpoint.vanished.items()):
                age = self._readings - reading
                if age > _MEMORY:
                    del endpoint.vanished[series]
                elif age < _PATIENCE and (place := self._place(series)) and (age == 0 or place[0] not in counts.window):
                    counts.doubted.add(place[0])

    def _check_the_service(self, counts: Counts) -> None:
        """A valid page from the wrong service must not pass for a service that sells nothing."""
        answered = {name: endpoint for name, endpoint in self._endpoints.items() if not endpoint.failures}
        strangers = [name for name, endpoint in answered.items() if not endpoint.is_recognised]
        self._has_seen_the_counter |= len(strangers) < len(answered)
        if not (answered and self._has_seen_the_counter):
            counts.problem = counts.problem or f"no metrics endpoint gives {self._source.wanted}. Check the address"
            counts.interruption = counts.problem
        elif strangers and self._source.is_listed:
            counts.problem = counts.problem or f"{strangers[0]} does not give {self._source.wanted}. Check the address"

    def _place(self, series: Series) -> Place | None:
        return self._sort(series[0], dict(series[1]))
