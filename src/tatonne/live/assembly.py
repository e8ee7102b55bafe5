"""Putting the parts together from the settings: the locked state, the source of counts, and the venue."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

import aiohttp
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect
from tatonne.core.errors import InputError
from tatonne.core.loops import in_thread
from tatonne.live.clock import Clock
from tatonne.live.logs import explain, redact
from tatonne.live.meters.counters import Source
from tatonne.live.meters.kubernetes import ServicePods
from tatonne.live.meters.prometheus import PrometheusServer
from tatonne.live.meters.receipts import Receipts
from tatonne.live.meters.scraping import Scraper
from tatonne.live.settings import Settings
from tatonne.live.state import store as storage
from tatonne.live.state.locks import sole_poster
from tatonne.live.state.store import Store
from tatonne.live.venues import graph, metered
from tatonne.live.venues.indexer_agent import IndexerAgent
from tatonne.live.venues.venue import Venue
from tatonne.live.venues.webhook import Webhook


def new_session(settings: Settings) -> aiohttp.ClientSession:
    """An HTTP client whose requests have the settings' time limit."""
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=settings.timeout))


@contextmanager
def database_errors(settings: Settings, what: str) -> Iterator[None]:
    """Turn a database that cannot be reached into an `InputError`, as befits a command that is starting."""
    try:
        yield
    except (SQLAlchemyError, OSError) as error:
        raise InputError(redact(f"cannot open {what}: {explain(error)}.", settings.secrets())) from None


@asynccontextmanager
async def sole_writer(settings: Settings) -> AsyncIterator[Store]:
    """Open the state and lock it. On this machine the venue is locked too, against a daemon with another state."""
    store, target = Store(settings.state_location), settings.indexer_agent_mgmt_endpoint or settings.webhook
    with ExitStack() as held:
        try:
            with database_errors(settings, "the state"):
                await in_thread(store.open, storage.TIMEOUT)
            if target and not settings.dry_run:
                held.enter_context(sole_poster(target))
            yield store
        finally:
            with suppress(TimeoutError):
                await in_thread(store.close, storage.TIMEOUT)


def build_venue(
    settings: Settings,
    session: aiohttp.ClientSession,
    clock: Clock,
    mark: int | None,
    posted: Mapping[str, float | None],
) -> Venue:
    """The place where the daemon sells: The Graph, or a metered service.

    `mark` signs prices on The Graph. `posted` is what an earlier run left at a metered service.
    """
    if settings.counter:
        webhook = Webhook(session, settings, clock) if settings.webhook else None
        source = _source(settings, session, metered.counters_of(settings), signs=[])
        return metered.MeteredVenue(settings, source, webhook, posted, clock)

    agent = IndexerAgent(session, settings.indexer_agent_mgmt_endpoint or "", settings.indexer_agent_protocol_network)
    labels = settings.prometheus_labels.strip().strip("{}") if settings.prometheus else ""
    narrowed = f"{{{labels}}}" if labels else ""
    counters = {role: name + narrowed for role, name in graph.COUNTERS.items()}
    receipts = None
    if settings.indexer_database:
        receipts = Receipts(connect(settings.indexer_database, read_only=True), settings.timeout)
    return graph.GraphVenue(agent, _source(settings, session, counters, [graph.SIGN + narrowed]), receipts, mark)


def _source(settings: Settings, session: aiohttp.ClientSession, counters: dict[str, str], signs: list[str]) -> Source:
    if settings.prometheus:
        return PrometheusServer(session, settings.prometheus, settings.scrape_headers, counters, signs)
    service = settings.indexer_service_metrics_k8s_service
    endpoints = ServicePods(session, service) if service else settings.indexer_service_metrics_endpoint
    return Scraper(session, endpoints, settings.scrape_headers, counters, signs)
