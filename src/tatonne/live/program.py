"""Putting the daemon together from its settings: `serve` and `restore`."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aiohttp
from aiohttp import web
from filelock import FileLock, Timeout
from platformdirs import user_cache_path
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect
from tatonne.core.errors import InputError
from tatonne.live import autoagora, graph, logs
from tatonne.live.clock import Clock
from tatonne.live.counters import Counters
from tatonne.live.indexer_agent import IndexerAgent
from tatonne.live.kubernetes import ServicePods
from tatonne.live.logs import explain, log, redact
from tatonne.live.loops import to_its_end, until_stopped
from tatonne.live.metered import MeteredVenue, parse_selector
from tatonne.live.settings import Settings
from tatonne.live.store import Store
from tatonne.live.venue import Venue, VenueError

if TYPE_CHECKING:
    from tatonne.live.daemon import Daemon

_GRACE_SECONDS = 60


def serve(settings: Settings) -> None:
    """Price until SIGINT or SIGTERM, or for `settings.cycles`."""

    async def main() -> None:
        async with running(settings) as daemon:
            await daemon.run()

    settings.require_venue()
    settings.require_measurement()
    logs.configure(settings.log_level, settings.json_logs, settings.secrets())
    if settings.relative_query_costs:
        log.warning("--relative-query-costs has no effect: %s. `tatonne agora build` gives costs.", autoagora.WHY_FLAT)
    if settings.counter is None and settings.settle < _GRACE_SECONDS:
        log.warning("--settle is under indexer-service's 60 s grace period, so refused receipts may go unseen")
    until_stopped(main())


def restore(settings: Settings) -> tuple[list[str], dict[str, str]]:
    """Put back the prices that the daemon found. Returns those restored, and the cause for any that were not."""

    async def main() -> tuple[list[str], dict[str, str]]:
        with _sole_writer(settings) as store:
            originals = store.originals()
            async with _session(settings) as session:
                try:
                    failures = await _venue(settings, session).restore(originals) if originals else {}
                except VenueError as error:
                    failures = dict.fromkeys(originals, str(error))
            store.mark_restored(restored := [name for name in originals if name not in failures])
            return restored, failures

    settings.require_venue()
    if "://" not in settings.state_location and not Path(settings.state_location).is_file():
        raise InputError(f"{settings.state_location}: no such file. Give the --state that `tatonne serve` used.")
    logs.configure(settings.log_level, settings.json_logs, settings.secrets())
    return to_its_end(main())


@asynccontextmanager
async def running(settings: Settings, clock: Clock | None = None) -> AsyncIterator["Daemon"]:
    """A daemon with its lock, its venue and its port, ready to `run`."""
    from tatonne.live.daemon import Daemon
    from tatonne.live.desk import Rules
    from tatonne.live.web import application

    rules = Rules(settings)
    async with AsyncExitStack() as stack:
        venue = _venue(settings, await stack.enter_async_context(_session(settings)))
        store = stack.enter_context(_sole_writer(settings))
        if settings.autoagora_database:
            with _database_errors(settings, "AutoAgora's database"):
                rules.inherited = autoagora.saved_prices(settings.autoagora_database)
        if isinstance(venue, MeteredVenue) and not settings.dry_run:
            # An earlier run may have left any price there, so the first cycle posts them all.
            venue.posted |= dict.fromkeys(store.originals())
        daemon = Daemon(settings, rules, venue, store, clock or Clock())
        address = listening(application(daemon), settings.metrics_host, settings.metrics_port, "--metrics-port")
        daemon.address = await stack.enter_async_context(address)
        log.info("status at %s", daemon.address)
        yield daemon


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int, flag: str) -> AsyncIterator[str]:
    """Serve an application, and yield its URL."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error.strerror}. Choose another {flag}.") from error
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@contextmanager
def _database_errors(settings: Settings, what: str) -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, OSError) as error:
        raise InputError(redact(f"cannot open {what}: {explain(error)}.", settings.secrets())) from None


@contextmanager
def _sole_writer(settings: Settings) -> Iterator[Store]:
    """The state, locked; and on this machine the agent too, against a daemon with some other state."""
    target = settings.indexer_agent_mgmt_endpoint or settings.webhook
    name = sha256((target or "").rstrip("/").encode()).hexdigest()[:16]
    lock = FileLock(user_cache_path("tatonne") / f"writer-{name}.lock", timeout=0)
    with closing(Store(settings.state_location)) as store:
        with _database_errors(settings, "the state"):
            store.open()
        try:
            if target and not settings.dry_run:
                lock.acquire()
        except Timeout:
            raise InputError("another tatonne is posting prices there. Stop it first.") from None
        except OSError:
            log.debug("no cache folder, so only the state is locked")
        try:
            yield store
        finally:
            lock.release()


def _session(settings: Settings) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=settings.timeout))


def _venue(settings: Settings, session: aiohttp.ClientSession) -> Venue:
    async def listed() -> tuple[str, ...]:
        return settings.indexer_service_metrics_endpoint

    service = settings.indexer_service_metrics_k8s_service
    urls: Any = ServicePods(session, service) if service else listed
    if settings.counter:
        name, required = parse_selector(settings.counter)
        counters, start = Counters(session, urls, [name]), settings.start_price or 0.0
        return MeteredVenue(session, counters, required, settings.counter_label, settings.webhook, start)
    agent = IndexerAgent(session, settings.indexer_agent_mgmt_endpoint or "", settings.indexer_agent_protocol_network)
    receipts = connect(settings.indexer_database, read_only=True) if settings.indexer_database else None
    return graph.GraphVenue(agent, Counters(session, urls, [graph.SERVED, graph.REFUSED]), receipts)
