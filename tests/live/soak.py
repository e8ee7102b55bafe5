"""A simulated year with faults at random, judged from the venue's side. `benchmarks/live.py` runs it more finely."""

import random
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tatonne import live
from tatonne.core.databases import connect
from tests.live.rigs import Indexer, Service, reject, reply, sql

YEAR, DAY = 365 * 86_400, 86_400
SALES_A_WINDOW = 150


class KilledError(Exception):
    pass


@dataclass
class Findings:
    faults: int = 0
    writes: int = 0
    out_of_bounds: int = 0
    widest_day: float = 0.0
    """The highest price over the lowest in any 24 hours, less 1."""
    longest_blind: int = 0
    """Cycles in a row without metrics, and off any price that has sold."""
    green_failures: list = field(default_factory=list)
    red_recoveries: list = field(default_factory=list)
    """Faults that it still complained of, long after they ended."""
    revenue_error: float = 0.0
    is_restored: bool = False


class Venue:
    """A fault is a name, and a method `name(is_on)`. An event happens at one moment, halfway through a window."""

    blinding = ("metrics_down", "metrics_garbled")
    events = ("kill", "restart_daemon", "restart_service", "clock_jumps", "market_moves")

    def __init__(self, rig, draw):
        self.rig, self.draw, self.refusal = rig, draw, None

    def _break(self, server, fault, is_on):
        self.rig.faults = {server: fault} if is_on else {}

    def metrics_down(self, is_on):
        self._break("metrics", reply(status=503), is_on)

    def metrics_garbled(self, is_on):
        self._break("metrics", reply(text="<html>Please log in</html>\n"), is_on)

    def state_lost(self, is_on):
        names = ["tatonne_orders", "lost"]
        sql(self.rig.state, "ALTER TABLE {} RENAME TO {}".format(*(names if is_on else names[::-1])))

    def clock_jumps(self):
        self.rig.clock.epoch += self.draw.choice([-1, 1]) * 900

    def kill(self):
        raise KilledError


class GraphSoak(Venue):
    failures = (*Venue.blinding, "state_lost", "agent_down", "no_allocations", "receipts_denied", "sender_denied")
    faults = (*failures, "writes_rejected", "idle")
    floor, ceiling = 2e-6, 3.5e-4

    def __init__(self, folder, window, draw):
        super().__init__(Indexer(folder, str(folder / "indexer.db"), SALES_A_WINDOW / window), draw)
        self.traffic, self.settings = self.rig.gateway.traffic, {"floor": self.floor, "ceiling": self.ceiling}
        self.rig.agent.models |= {self.rig.keys[0]: "default => 0.00004;", "global": "default => 0.00003;"}
        self.original = dict(self.rig.agent.models)

    def agent_down(self, is_on):
        self._break("agent", reply(status=502), is_on)

    def no_allocations(self, is_on):
        self._break("agent", reject("Allocations"), is_on)

    def writes_rejected(self, is_on):
        self.refusal = reject("mutation") if is_on else None
        self._break("agent", self.refusal, is_on)

    def receipts_denied(self, is_on):
        """SQLite has no logins, so the file is moved from under the daemon, and the stack follows it."""
        places = [Path(self.rig.database), Path(f"{self.rig.database}.moved")]
        old, new = places if is_on else places[::-1]
        self.rig.stack._database = connect(str(old.rename(new)))

    def sender_denied(self, is_on):
        self.rig.stack.is_sender_denied = is_on

    def idle(self, is_on):
        self.rig.gateway.traffic = 0 if is_on else self.traffic

    def restart_service(self):
        self.rig.stack.restart_service()

    def market_moves(self):
        self.rig.gateway.cliffs = np.array([self.draw.uniform(6e-5, 3e-4) for _ in range(3)])

    def catch_up(self):
        self.rig.stack.catch_up()

    def prices(self):
        return {name: self.rig.price(index) or 3e-5 for index, name in enumerate(self.rig.names)}

    def paid(self):
        return dict(zip(self.rig.names, self.rig.stack.fees, strict=True))

    def judge_prices(self, found):
        written = [price for index in range(3) for price in self.rig.written(index)]
        found.writes = len(written)
        found.out_of_bounds = sum(not self.floor * 0.999999 <= price <= self.ceiling * 1.000001 for price in written)

    def is_as_found(self):
        return self.rig.agent.models == self.original


class MeteredSoak(Venue):
    failures = (*Venue.blinding, "state_lost")
    faults = (*failures, "webhook_401", "answer_lost")
    floor, ceiling = 0.008, 0.04

    def __init__(self, folder, window, draw):
        super().__init__(Service(folder, 4 * SALES_A_WINDOW / window), draw)
        self.settings = {"floor": self.floor, "ceiling": self.ceiling}

    def _break_webhook(self, is_on, status, is_applied):
        async def fault(request, handler):
            fault.rejected += 1
            if is_applied:
                await handler(request)
            return await reply(status=status)(request, handler)

        fault.rejected, self.refusal = 0, fault if is_on else None
        self._break("webhook", fault, is_on)

    def webhook_401(self, is_on):
        self._break_webhook(is_on, 401, is_applied=False)

    def answer_lost(self, is_on):
        self._break_webhook(is_on, 504, is_applied=True)

    def restart_service(self):
        self.rig.counts.clear()

    def market_moves(self):
        self.rig.best |= {plan: self.draw.uniform(0.02, 0.035) for plan in ("basic", "pro")}

    def catch_up(self):
        self.rig.catch_up()

    def prices(self):
        return {plan: self.rig.prices[plan] for plan in ("basic", "pro")}

    def paid(self):
        return {plan: self.rig.paid[plan] for plan in ("basic", "pro")}

    def judge_prices(self, found):
        found.writes = len(self.rig.changes)
        found.out_of_bounds = sum(not self.floor <= price <= self.ceiling for _, _, price in self.rig.changes)
        for plan in ("basic", "pro"):
            changes = [(0, self.rig.old_prices[plan]), *((t, price) for t, of, price in self.rig.changes if of == plan)]
            times, prices = np.transpose(changes)
            for last, first in enumerate(np.searchsorted(times, times - DAY, side="right") - 1):
                day = prices[max(first, 0) : last + 1]
                found.widest_day = max(found.widest_day, day.max() / day.min() - 1)

    def is_as_found(self):
        return self.rig.prices == self.rig.old_prices


async def soak(kind, folder, window, seed, faults_a_year=80):
    """Run the daemon for a year of cycles of this many seconds, with one fault at a time."""
    draw, found = random.Random(seed), Findings()
    venue = kind(Path(folder), window, draw)
    rig, sold = venue.rig, {name: [price] for name, price in venue.prices().items()}
    blind, fault, left, since_fault = dict.fromkeys(sold, 0), None, 0, 0

    async with rig.served(), AsyncExitStack() as process:

        async def start():
            await process.aclose()
            return await process.enter_async_context(rig.daemon(window=window, keep=200, **venue.settings))

        daemon = await start()
        while rig.clock.now() < YEAR or left:
            if not left and since_fault > 3 and draw.random() < faults_a_year * window / YEAR:
                fault, since_fault = draw.choice(venue.faults + venue.events), 0
                found.faults += 1
                if fault in venue.faults:
                    getattr(venue, fault)(True)
                    left = draw.randint(1, 8)
                elif fault == "restart_daemon":
                    await daemon.stop()
                    daemon = await start()
                else:
                    rig.midway(lambda event=fault: (venue.catch_up(), getattr(venue, event)()))
            paid = venue.paid()
            try:
                await daemon.run_cycle()
            except KilledError:
                daemon = await start()
            venue.catch_up()

            for name, price in venue.prices().items():
                is_blind = left and fault in (*venue.blinding, "receipts_denied", "state_lost")
                if not is_blind and venue.paid()[name] > paid[name]:
                    sold[name].append(price)
                blind[name] = blind[name] + 1 if is_blind and not np.isclose(sold[name], price, atol=0).any() else 0
            found.longest_blind = max(found.longest_blind, *blind.values())

            is_failing = left and (fault in venue.failures or (venue.refusal and venue.refusal.rejected))
            if is_failing and not daemon.problems:
                found.green_failures.append((daemon.cycle, fault))
            if since_fault == 3 and daemon.problems:
                found.red_recoveries.append((daemon.cycle, fault, daemon.problems))
            since_fault += not left
            if left and not (left := left - 1):
                getattr(venue, fault)(False)

        await daemon.run_cycle()
        await daemon.stop()
        await process.aclose()
        counted = {row["deployment"]: row["total_revenue"] for row in live.status(rig.state)}
        found.revenue_error = max(abs(counted[name] / paid - 1) for name, paid in venue.paid().items())
        venue.judge_prices(found)
        found.is_restored = not (await rig.restore()).failures and venue.is_as_found()
    return found
