"""The cycle: post prices together, let them settle, measure one window, learn, and save."""

import math
from collections.abc import Mapping
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from tatonne.live.clock import Clock
from tatonne.live.desk import Desk, Rules
from tatonne.live.journal import earned, teach
from tatonne.live.logs import explain, log, redact
from tatonne.live.settings import Settings
from tatonne.live.store import Row, Store
from tatonne.live.venue import Listing, Sales, Venue, VenueError

_MOST_DESKS = 10_000


def _same(price: float | None, other: float | None) -> bool:
    return math.isclose(price or 0, other or 0, rel_tol=1e-5, abs_tol=2e-18)


class Daemon:
    def __init__(self, settings: Settings, rules: Rules, venue: Venue, store: Store, clock: Clock) -> None:
        self.settings, self.rules, self.venue, self.store, self.clock = settings, rules, venue, store, clock
        self.desks: dict[str, Desk] = {}
        self.listings: dict[str, Listing] = {}
        self.cycle = store.last_cycle()
        self.problem = ""
        """What went wrong in the latest cycle."""
        self.last_finished, self.address = clock.now(), ""
        self._unsaved: list[Row] = []
        self._store_is_lost = False
        self._listings_are_fresh = False
        self._meters: tuple[Any, float, float] | None = None
        """The reading that closed the last window, while no price has changed since."""

    async def run(self) -> None:
        """Until cancelled, or for `settings.cycles`. Either way it leaves the best known prices in place."""
        try:
            done = 0
            while done != self.settings.cycles:
                await self.run_cycle()
                done += 1
        finally:
            await self.rest()

    async def run_cycle(self) -> None:
        try:
            if self._store_is_lost:
                self._reopen_store()
            await self._post_prices()
            await self._measure_and_learn()
        except VenueError as error:
            await self._wait_out(str(error))
        except (SQLAlchemyError, OSError) as error:
            if not self._store_is_lost:
                self._store_is_lost = True
                await self.rest()
            await self._wait_out(f"the state cannot be saved, so learning is paused: {explain(error)}")
        self.last_finished = self.clock.now()

    async def _wait_out(self, problem: str) -> None:
        self.problem, self._meters, self._listings_are_fresh = redact(problem, self.settings.secrets()), None, False
        log.error("%s", problem)
        await self.clock.sleep(min(self.settings.window, 30))

    def _reopen_store(self) -> None:
        self.store.open()
        for desk in self.desks.values():
            desk.base_cycle = -1
        self._save()
        self._store_is_lost = False

    def _save(self, *urgent: Desk) -> None:
        names, keep = {desk.name for desk in urgent}, self.settings.keep
        changes = [row for desk in self.desks.values() if (row := desk.change(self.cycle, keep, desk.name in names))]
        self.store.save(changes, self._unsaved, self.cycle - keep)
        self._unsaved = []
        for row in changes:
            self.desks[row["name"]].base_cycle = row["base_cycle"]

    async def _post_prices(self) -> None:
        if not self._listings_are_fresh:
            self.listings = await self.venue.listings()
        self._listings_are_fresh = False
        listed = [name for name in self.listings if name not in self.rules.excluded]
        wanted = listed[:_MOST_DESKS]
        if len(listed) > _MOST_DESKS:
            log.warning("there are %d deployments, and only the first %d are priced", len(listed), _MOST_DESKS)
        if new := [name for name in wanted if name not in self.desks]:
            saved, journal = self.store.load(new)
            rows, since = {row["name"]: row for row in saved}, dict[str, list[Row]]()
            for row in journal:
                since.setdefault(row["deployment"], []).append(row)
            for name in new:
                self.desks[name] = self.rules.open_desk(name, self.listings[name], rows.get(name), since.get(name, ()))
            log.info("pricing %d more, %d in all", len(new), len(wanted))
        gone = [self.desks[name] for name in self.desks.keys() - set(wanted)]
        prices = {name: self.rules.next_price(self.desks[name], self.listings[name].price) for name in wanted}
        prices = {name: price for name, price in prices.items() if not _same(price, self.listings[name].price)}
        if self.settings.dry_run:
            log.info("dry run: would post %s", prices)
            prices = {}

        # What was there before must be on disk before it is overwritten.
        first_writes = [self.desks[name] for name in prices if not self.desks[name].touched]
        for desk in first_writes:
            desk.touched, desk.original = True, self.listings[desk.name].own
        if new or gone or first_writes:
            self._save(*gone, *first_writes)
        for desk in gone:
            del self.desks[desk.name]
            if desk.touched and not self.settings.dry_run:
                prices[desk.name] = self.rules.resting_price(desk)
        failures = await self.venue.publish(prices) if prices else {}
        for name, desk in self.desks.items():
            desk.problem = failures.get(name, "")
        if failures:
            log.warning("%d prices were not posted: %s", len(failures), next(iter(failures.values())))
        if prices:
            self._meters, self.listings = None, await self.venue.listings()

    async def _read_meters(self) -> tuple[Any, float, float]:
        # A service reports its counters as it starts to answer.
        moment = self.clock.now(), self.clock.date()
        return await self.venue.read(), *moment

    async def _measure_and_learn(self) -> None:
        posted, sales, problem = self.listings, dict[str, Sales](), ""
        seconds, began, date = self.settings.window, self.clock.now(), self.clock.date()
        try:
            if self._meters is None:
                await self.clock.sleep(self.settings.settle)
            (opening, opened, date), self._meters = self._meters or await self._read_meters(), None
            await self.clock.sleep(self.settings.window)
            closing, closed, closed_date = self._meters = await self._read_meters()
            seconds = closed - opened
            if abs(closed_date - date - seconds) > 1 + seconds / 10:
                raise VenueError("the clock jumped, or this machine slept")
            sales = await self.venue.sales(opening, closing)
        except VenueError as error:
            problem = f"this window was not measured: {error}"
            log.warning("%s", problem)
            await self.clock.sleep(max(began + self.settings.window - self.clock.now(), 0))

        self.listings, self._listings_are_fresh = await self.venue.listings(), True
        self.cycle, self.problem = self.cycle + 1, problem
        for name, desk in self.desks.items():
            price, later = (listings[name].price if name in listings else None for listings in (posted, self.listings))
            # If someone else changed the price meanwhile, there is no telling what sold at which.
            is_known = name in self.listings and _same(price, later) and price is not None
            if not _same(price, later):
                self._meters = None
            self._learn(desk, {"time": date, "seconds": seconds, "price": price}, sales.get(name) if is_known else None)
        self._save()
        log.info("cycle %d: measured %d of %d", self.cycle, len(sales.keys() & self.desks), len(self.desks))

    def _learn(self, desk: Desk, window: Mapping[str, Any], sales: Sales | None) -> None:
        row = {**window, **(sales._asdict() if sales else dict.fromkeys(Sales._fields))}
        row |= {"cycle": self.cycle, "deployment": desk.name, "cost": desk.pricer.cost}
        row["several_roots"] = desk.several_roots
        try:
            teach(desk.pricer, row)
            described = desk.pricer.describe()
        except Exception as error:
            desk.problem = f"its pricer failed: {explain(error)}"
            log.error("%s: %s", desk.name, desk.problem)
            return
        desk.last = row | {"best_price": described.get("policy_price"), "spread": described.get("policy_spread")}
        desk.fees += earned(desk.last) or 0
        self._unsaved.append(desk.last)

    async def rest(self) -> None:
        """Replace any probe with the best known price, and save every pricer."""
        try:
            listings = {} if self.settings.dry_run else await self.venue.listings()
            best = {name: self.rules.resting_price(desk) for name, desk in self.desks.items() if desk.touched}
            prices = {n: price for n, price in best.items() if n in listings and not _same(price, listings[n].price)}
            if failures := await self.venue.publish(prices) if prices else {}:
                raise VenueError(next(iter(failures.values())))
        except VenueError as error:
            log.error("could not leave the best prices in place: %s", error)
        try:
            if not self._store_is_lost:
                self._save(*self.desks.values())
        except (SQLAlchemyError, OSError) as error:
            log.error("could not save the state: %s", explain(error))
