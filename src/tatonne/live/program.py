"""`serve`: a daemon with its lock, its venue and its port."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from tatonne.core.loops import until_stopped
from tatonne.core.serving import listening
from tatonne.live import logs
from tatonne.live.assembly import build_venue, database_errors, new_session, sole_writer
from tatonne.live.clock import Clock
from tatonne.live.daemon import Daemon
from tatonne.live.logs import log
from tatonne.live.products.opening import Opener
from tatonne.live.products.terms import Rules
from tatonne.live.settings import Settings
from tatonne.live.state.reading import opened
from tatonne.live.venues import autoagora
from tatonne.live.watch.web import application

_GRACE_SECONDS = 60


def serve(settings: Settings) -> list[str]:
    """Price until SIGINT or SIGTERM, or for `settings.cycles`, and then leave prices that have sold.

    Args:
        settings: Where to post prices, where to count sales, and within which limits.

    Returns:
        Whatever was wrong when it stopped, such as a probe that could not be replaced. Empty if all was well.

    Raises:
        InputError: If the settings name no venue or no source of counts, or another daemon has the state.
    """

    async def main() -> list[str]:
        async with running(settings) as daemon:
            return await daemon.run()

    settings.require_venue()
    settings.require_measurement()
    logs.configure(settings.log_level, settings.json_logs, settings.secrets())
    _warn_about(settings)
    problems = until_stopped(main()) or []
    for problem in problems:
        log.error("stopped with a problem: %s", problem)
    return problems


def _warn_about(settings: Settings) -> None:
    if settings.relative_query_costs:
        log.warning("--relative-query-costs has no effect: %s. `tatonne agora build` gives costs.", autoagora.WHY_FLAT)
    if settings.counter is None and settings.settle < _GRACE_SECONDS:
        log.warning("--settle is under indexer-service's 60 s grace period, so refused receipts may go unseen")
    if settings.counter_label and settings.start_price:
        log.warning("--start-price has no effect with --counter-label. Give each product its own, with --config.")


@asynccontextmanager
async def running(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Daemon]:
    """A daemon that is ready to `run`."""
    rules, clock, inherited = Rules(settings), clock or Clock(), dict[str, float]()
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(new_session(settings))
        store = await stack.enter_async_context(sole_writer(settings))
        if settings.autoagora_database:
            with database_errors(settings, "AutoAgora's database"):
                inherited = autoagora.saved_prices(settings.autoagora_database)
        venue = build_venue(settings, session, clock, store.mark, _left_in_force(settings))
        daemon = Daemon(settings, rules, Opener(settings, rules, inherited), venue, store, clock)
        address = listening(application(daemon), settings.metrics_host, settings.metrics_port, "--metrics-port")
        daemon.address = await stack.enter_async_context(address)
        log.info("status at %s", daemon.address)
        yield daemon


def _left_in_force(settings: Settings) -> dict[str, float | None]:
    """The prices that an earlier run left at a metered service. A new starting price means that someone set one."""
    if not settings.counter:
        return {}
    with opened(settings.state_location) as state:
        ledgers, touched = state.ledgers(), state.originals()
    is_as_left = {name: touched[name] == repr(settings.start_prices.get(name)) for name in touched.keys() & ledgers}
    return {name: ledgers[name].price if is_as_left.get(name) else None for name in touched}
