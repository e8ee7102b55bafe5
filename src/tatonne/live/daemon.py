"""The cycle: post prices together, let them settle, measure one window, learn, and save."""

import asyncio
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.loops import in_thread
from tatonne.live.clock import Clock
from tatonne.live.logs import explain, log, redact
from tatonne.live.portfolio import Portfolio
from tatonne.live.products.opening import Opener
from tatonne.live.products.terms import Rules
from tatonne.live.settings import Settings
from tatonne.live.state import store as storage
from tatonne.live.state.locks import BusyError
from tatonne.live.state.orders import Orders
from tatonne.live.state.rows import Report, Timing, Window
from tatonne.live.state.store import Changes, Store
from tatonne.live.venues.venue import Reading, Venue

Answer = TypeVar("Answer")

_ORDERS_EVERY = 60.0
"""Seconds between looks at the operator's orders, within a long window."""
_RETRY_AFTER = 30.0
_LATE = 3
"""A cycle is overdue once it has taken so many times as long as it could."""
_REQUESTS = 4
"""The most requests that a cycle may have to wait for, one after another."""
_MOST_NAMED = 3
_DRIFT_SECONDS, _DRIFT_SHARE = 1, 0.1
"""How far the date may part from the steady clock within a window, before it counts as a jump."""


class StateError(Exception):
    """The state cannot be read or written."""


class _Moment(NamedTuple):
    """When the meters were read."""

    now: float
    date: float


class Daemon:
    """Runs the cycles and saves the state. Its `portfolio` knows the products and their prices."""

    def __init__(self, settings: Settings, rules: Rules, opener: Opener, venue: Venue, store: Store, clock: Clock):
        self.settings, self.venue, self.store, self.clock = settings, venue, store, clock
        self.portfolio = Portfolio(settings, rules, opener, venue, clock)
        self.cycle = store.cycle_at_opening
        self.cycles_run = 0
        self.address = ""
        self._last_finished = clock.now()
        self._secrets = settings.secrets()
        self._state_problem = self._meter_problem = ""
        self._orders = Orders()
        self._unsaved: list[Window] = []
        self._last_read: _Moment | None = None
        self._window_is_open = False
        """Whether the last reading can open the next window, since no price has changed."""

    @property
    def is_alive(self) -> bool:
        """Whether cycles still finish. Only if they do not would a restart help."""
        longest = self.settings.settle + self.settings.window + _REQUESTS * self.settings.timeout + storage.TIMEOUT
        return self.clock.now() - max(self._last_finished, self.portfolio.last_posted) < _LATE * longest

    @property
    def problems(self) -> list[str]:
        """All that is wrong now. Products with the same problem share a line."""
        names_by_problem: dict[str, list[str]] = {}
        for name, product in self.portfolio.products.items():
            if product.ledger.problem:
                names_by_problem.setdefault(product.ledger.problem, []).append(name)
        found = [self._state_problem, self._meter_problem, self.portfolio.problem]
        found += [f"{_some(names)}: {problem}" for problem, names in names_by_problem.items()]
        found += [] if self.is_alive else ["no cycle has finished for a long time"]
        return [redact(problem, self._secrets) for problem in dict.fromkeys(found) if problem]

    async def run(self) -> list[str]:
        """Until cancelled, or for `settings.cycles`. It leaves prices that have sold, and returns any problems."""
        try:
            while self.cycles_run != self.settings.cycles:
                await self.run_cycle()
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()  # or the first timeout of the stop would pass for this cancellation
        except BusyError:  # the prices are now another daemon's business
            raise
        except Exception:
            await self.stop()
            raise
        return await self.stop()

    async def run_cycle(self) -> None:
        try:
            if self._state_problem:
                await self._reopen_state()
            if self._last_read is None:
                await self._read_meters()
            await self._post_prices()
            await self._measure_and_learn()
        except StateError as error:
            await self._pause(error)
        self.cycles_run += 1
        self._last_finished = self.clock.now()

    async def _post_prices(self) -> None:
        portfolio = self.portfolio
        self._orders = await self._from_state(self.store.orders)
        if not self._window_is_open:
            await portfolio.refresh()
        if new := portfolio.newcomers():
            portfolio.take_on(await self._from_state(lambda: self.store.load(new)))
        if gone := portfolio.leavers():
            await self._save(urgent=gone)
            await portfolio.let_go(gone)

        prices = portfolio.choose_prices(self._orders, self.cycle)
        # What was there before must be on disk before it is overwritten.
        first_writes = portfolio.prepare(prices)
        if prices or new:
            await self._save(urgent=[*first_writes, *new], only=[*prices, *new])
        if prices:
            self._window_is_open = False
            await portfolio.post(prices)
            await self._save(only=prices)

    async def _measure_and_learn(self) -> None:
        if not self._window_is_open:
            await self.clock.sleep(self.settings.settle)
            await self._read_meters()
            await self.portfolio.refresh(is_thorough=False)
            self.portfolio.check_writes()
        assert self._last_read is not None
        opened, posted = self._last_read, self.portfolio.prices_in_force()
        await self._wait_out_window()
        reading = await self._read_meters()
        await self.portfolio.refresh()

        seconds = self._last_read.now - opened.now
        drift = abs(self._last_read.date - opened.date - seconds)
        if drift > _DRIFT_SECONDS + _DRIFT_SHARE * seconds:
            reading = reading._replace(window={}, interruption="the clock jumped, or this machine slept")
        if reading.interruption:
            self._meter_problem = f"the last window was not measured: {reading.problem or reading.interruption}"
        self.cycle += 1
        timing = Timing(cycle=self.cycle, time=opened.date, seconds=seconds)
        self._unsaved += self.portfolio.learn(timing, posted, reading)
        self._window_is_open = not reading.interruption and posted == self.portfolio.prices_in_force()
        await self._save()
        for problem in self.problems:
            log.warning("%s", problem)
        measured = reading.window.keys() & self.portfolio.products
        log.info("cycle %d: measured %d of %d", self.cycle, len(measured), len(self.portfolio.products))

    async def _wait_out_window(self) -> None:
        """A new order ends a long window early."""
        left, step = self.settings.window, self.clock.passing_in(_ORDERS_EVERY)
        while left > step:
            await self.clock.sleep(step)
            left -= step
            if await self._from_state(self.store.orders) != self._orders:
                return
        await self.clock.sleep(left)

    async def _read_meters(self) -> Reading:
        # A service reports its counters as it starts to answer.
        earlier, self._last_read = self._last_read, _Moment(self.clock.now(), self.clock.date())
        reading = await self.venue.read(self._last_read.now - (earlier or self._last_read).now)
        self.portfolio.add_revenue(reading.takings)
        self._meter_problem = reading.problem
        return reading

    async def _from_state(self, work: Callable[[], Answer]) -> Answer:
        try:
            return await in_thread(work, storage.TIMEOUT)
        except (SQLAlchemyError, OSError) as error:
            raise StateError(explain(error)) from error

    async def _save(self, urgent: Iterable[str] = (), only: Iterable[str] | None = None, is_last: bool = False) -> None:
        """Save the journal, every ledger, and the pricers that are due or `urgent`; or `only` these ledgers."""
        keep, is_urgent = self.settings.keep, set(urgent).__contains__
        products = [self.portfolio.products[name] for name in (self.portfolio.products if only is None else set(only))]
        due = [each for each in products if is_urgent(each.name) or (only is None and each.is_due(self.cycle, keep))]
        rows = [each.saved_row(self.cycle, keep) for each in due if each.pricer]
        ledgers = {product.name: product.ledger.to_json() for product in products}
        changes = Changes(self.cycle, rows, ledgers, self._unsaved, self.report(is_last), self.cycle - keep)
        await self._from_state(lambda: self.store.save(changes))
        self._unsaved = []
        for row in rows:
            self.portfolio.products[row["name"]].base_cycle = row["base_cycle"]

    def report(self, has_stopped: bool = False) -> Report:
        """The daemon as a whole, for `tatonne status` and the page."""
        settings = self.settings
        return {
            "cycle": self.cycle,
            "time": self.clock.date(),
            "cycle_seconds": settings.settle + settings.window,
            "problems": self.problems,
            "has_stopped": has_stopped,
            "dry_run": settings.dry_run,
            "currency": settings.currency if settings.counter else "GRT",
            "unit": "sale" if settings.counter else "query",
            "revenue_is_asked": not (settings.counter or settings.indexer_database),
        }

    async def _pause(self, error: StateError) -> None:
        """Nothing can be learnt that could not be saved, so prices go back to ones that have sold."""
        self._state_problem = f"the state cannot be saved, so learning is paused: {error}"
        self._window_is_open = False
        log.error("%s", self._state_problem)
        await self._read_meters()
        await self.portfolio.fall_back(is_final=False)
        await self.clock.sleep(min(self.settings.window, _RETRY_AFTER))

    async def _reopen_state(self) -> None:
        await self._from_state(self.store.open)
        for product in self.portfolio.products.values():
            product.base_cycle = -1
        await self._save()
        self._state_problem = ""

    async def stop(self) -> list[str]:
        """Replace any probe with a price that has sold, and save everything. Returns what is wrong."""
        await asyncio.gather(self._read_last_takings(), self.portfolio.fall_back(is_final=True))
        try:
            if self._state_problem:
                await self._reopen_state()
            await self._save(urgent=self.portfolio.products, is_last=True)
        except StateError as error:
            self._state_problem = f"could not save the state: {error}"
        return self.problems

    async def _read_last_takings(self) -> None:
        if self._last_read:
            prices = self.portfolio.prices_in_force()
            self.portfolio.add_revenue((await self.venue.read(self.clock.now() - self._last_read.now)).takings, prices)


def _some(names: list[str]) -> str:
    others = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {others:,} more" if others > 0 else "")
