"""`restore`: putting back the prices that the daemon found."""

from dataclasses import replace

from tatonne.core.errors import InputError
from tatonne.core.loops import to_its_end
from tatonne.live import logs
from tatonne.live.assembly import build_venue, database_errors, new_session, sole_writer
from tatonne.live.clock import Clock
from tatonne.live.deployments import is_deployment
from tatonne.live.products.ledger import DailyRange, Ledger, Purpose
from tatonne.live.products.terms import Rules
from tatonne.live.requests import ServiceError
from tatonne.live.settings import Settings
from tatonne.live.state.reading import opened
from tatonne.live.venues.venue import Restoration

_NOTE = "`tatonne restore` has handed it back."


def restore(settings: Settings) -> tuple[list[str], dict[str, str]]:
    """Put back the prices that the daemon found. Stop it first. A price that someone has set since is kept.

    Args:
        settings: Those that the daemon had. `only` and `exclude` narrow it, and with `dry_run` nothing is changed.

    Returns:
        The products restored, and the cause for each that still has the daemon's price.
    """
    done = restore_in_detail(settings)
    return list(done.restored), done.failures


def restore_in_detail(settings: Settings) -> Restoration:
    """Do what `restore` does, and say what was put back and what was kept."""

    async def main() -> Restoration:
        if settings.dry_run:
            done, _ = await _put_back(settings)
            return done
        async with sole_writer(settings) as store:
            done, ledgers = await _put_back(settings)
            ended = [*done.restored, *done.kept]
            changed = {name: _after_restoring(ledgers[name]).to_json() for name in ended if name in ledgers}
            with database_errors(settings, "the state"):
                store.mark_restored(ended, changed)
            return done

    settings.require_venue()
    with opened(settings.state_location):  # so that a mistyped --state is not made afresh
        pass
    logs.configure(settings.log_level, settings.json_logs, settings.secrets())
    return to_its_end(main())


async def _put_back(settings: Settings) -> tuple[Restoration, dict[str, Ledger]]:
    with opened(settings.state_location) as state:
        touched, ledgers, mark = state.originals(), state.ledgers(), state.mark()
    if any(is_deployment(name) == bool(settings.counter) for name in touched):
        raise InputError("this state is of another venue. Give the --agent or the --counter that `tatonne serve` had.")
    rules = Rules(settings)
    originals = {name: original for name, original in touched.items() if rules.includes(name)}
    unmarked = {name for name in originals if name not in ledgers or not ledgers[name].has_signed}
    # Nothing is measured, so where the counts come from does not matter, and may not be reachable from here.
    unmetered = settings.model_copy(update={"indexer_service_metrics_k8s_service": None, "indexer_database": None})
    async with new_session(settings) as session:
        try:
            venue = build_venue(unmetered, session, Clock(), mark, posted={})
            done = await venue.restore(originals, unmarked, settings.dry_run) if originals else Restoration({}, {}, {})
        except ServiceError as error:
            done = Restoration({}, {}, dict.fromkeys(originals, str(error)))
    return done, ledgers


def _after_restoring(ledger: Ledger) -> Ledger:
    return replace(
        ledger, price=None, purpose=Purpose.LEFT_ALONE, note=_NOTE, problem="", proposal=None, daily=DailyRange()
    )
