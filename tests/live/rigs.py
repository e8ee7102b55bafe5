"""A daemon and a venue on one simulated clock, talking over loopback, with hooks for breaking things."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager

import aiohttp
import numpy as np
from aiohttp import web
from sqlalchemy import text

from tatonne.core.databases import connect
from tatonne.core.serving import listening
from tatonne.live.clock import SimulatedClock
from tatonne.live.program import running
from tatonne.live.restoring import restore_in_detail
from tatonne.live.sandbox.gateway import TICK
from tatonne.live.sandbox.stack import Stack
from tatonne.live.settings import Settings
from tatonne.live.venues.graph import price_of

BUDGET = 4e-4


def sql(location, *statements):
    with connect(str(location)).begin() as connection:
        results = [connection.execute(text(statement)) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


async def get(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return response.status, await response.text()


async def run(daemon, cycles):
    for _ in range(cycles):
        await daemon.run_cycle()


async def hang(request, handler):
    await asyncio.Event().wait()


def reply(**response):
    async def fault(request, handler):
        return web.Response(**response)

    return fault


def reject(word):
    """As indexer-agent does, for each request that has this word."""

    async def fault(request, handler):
        if word not in await request.text():
            return await handler(request)
        fault.rejected += 1
        return web.json_response({"data": None, "errors": [{"message": "no"}]})

    fault.rejected = 0
    return fault


class Cliffs:
    """A gateway that a test can reason about: all of the traffic up to a price in GRT, and none above it."""

    LEAST_FEE = 0.05

    def __init__(self, cliffs, traffic=10.0):
        self.cliffs, self.traffic, self.refused_share = np.array(cliffs), traffic, 0.0

    def advance(self, asks, required, ticks):
        sent, fee = (asks * BUDGET <= self.cliffs) * self.traffic * ticks * TICK, np.maximum(asks, self.LEAST_FEE)
        served = sent * (required <= fee) * (1 - self.refused_share)
        return np.transpose([served, sent - served, served * fee])


class Rig:
    def __init__(self, folder):
        self.clock, self.state = SimulatedClock(), str(folder / "state.db")
        self.faults = {}
        """By the name of a server: a middleware to run in place of its plain handler."""

    def _breakable(self, name, app):
        @web.middleware
        async def middleware(request, handler):
            return await (self.faults[name](request, handler) if name in self.faults else handler(request))

        app.middlewares.append(middleware)
        return listening(app, "127.0.0.1", 0, "")

    def settings(self, **changes):
        return Settings(**self.given | {"state": self.state, "metrics_port": 0, "seed": 0} | changes)

    @asynccontextmanager
    async def daemon(self, cycles=0, **changes):
        """Leaving the block is like `kill -9`. Call `stop` for a clean end."""
        async with running(self.settings(**changes), self.clock) as daemon:
            await run(daemon, cycles)
            yield daemon

    async def restore(self, **changes):
        return await asyncio.to_thread(restore_in_detail, self.settings(**changes))

    def midway(self, event):
        """Call `event` halfway through the next window, which must be longer than the settling time."""
        sleep = self.clock.sleep

        async def eventful(seconds):
            if seconds <= 60:
                return await sleep(seconds)
            self.clock.sleep = sleep
            await sleep(seconds / 2)
            event()
            return await sleep(seconds / 2)

        self.clock.sleep = eventful


class Indexer(Rig):
    """The sandbox's stack, with three deployments behind `Cliffs`."""

    def __init__(self, folder, database="", traffic=10.0):
        super().__init__(folder)
        self.gateway, self.database = Cliffs([2e-4, 1e-4, 3e-4], traffic), database
        self.stack = Stack([None] * 3, self.clock, database=database, gateway=self.gateway)
        self.agent, self.names, self.keys = self.stack.agent, self.stack.names, self.stack.keys

    def set(self, index, model):
        self.agent.setCostModel(None, {"deployment": self.keys[index], "model": model})

    def price(self, index):
        return price_of(self.agent.models.get(self.keys[index]))

    def written(self, index):
        return [price_of(model) for key, model in self.agent.history if key == self.keys[index]]

    def sells(self):
        return [self.price(index) <= cliff for index, cliff in enumerate(self.gateway.cliffs)]

    @asynccontextmanager
    async def served(self):
        async with (
            self._breakable("agent", self.agent.application()) as agent,
            self._breakable("metrics", self.stack.application()) as service,
        ):
            self.given = {
                "indexer_agent_mgmt_endpoint": agent,
                "indexer_service_metrics_endpoint": f"{service}/metrics",
                "indexer_database": self.database or None,
            }
            yield self


class Service(Rig):
    """A metered service. Demand for a paid plan falls in a straight line, to none at twice its best price."""

    def __init__(self, folder, traffic=20.0):
        super().__init__(folder)
        self.old_prices = {"free": 0.0, "basic": 0.01, "pro": 0.03}
        self.prices, self.best = dict(self.old_prices), {"free": 1.0, "basic": 0.015, "pro": 0.024}
        self.traffic, self.holdout_share = traffic, 0.0
        self.counts, self.paid, self.requests, self.changes = Counter(), Counter(), [], []
        self._random, self._caught_up = np.random.default_rng(0), 0.0

    def catch_up(self):
        seconds, self._caught_up = self.clock.now() - self._caught_up, self.clock.now()
        for plan in self.prices:
            groups = {"new": (1 - self.holdout_share, self.prices), "old": (self.holdout_share, self.old_prices)}
            for group, (share, prices) in groups.items():
                demand = max(1 - prices[plan] / self.best[plan] / 2, 0)
                sold = int(self._random.poisson(self.traffic * share * seconds * demand))
                self.counts[plan, group] += sold
                self.paid[plan] += sold * prices[plan]

    def charge(self, prices):
        self.catch_up()
        self.prices |= prices
        self.changes += [(self.clock.now(), plan, price) for plan, price in prices.items()]

    async def _metrics(self, request):
        self.catch_up()
        line = 'calls_total{{plan="{}",group="{}",code="{code}"}} {count:d}\n'.format
        series = [line(*key, code=code, count=count) for key, count in (+self.counts).items() for code in (200, 500)]
        return web.Response(text="".join(["# TYPE calls_total counter\n", *series]))

    async def _webhook(self, request):
        self.requests.append((request.method, request.raw_path, request.headers, body := await request.text()))
        if body.startswith('{"prices"'):
            self.charge(json.loads(body)["prices"])
        return web.Response()

    @asynccontextmanager
    async def served(self):
        metrics, billing = web.Application(), web.Application()
        metrics.router.add_get("/metrics", self._metrics)
        billing.router.add_route("*", "/{path:.*}", self._webhook)
        async with self._breakable("metrics", metrics) as url, self._breakable("webhook", billing) as self.billing:
            self.given = {
                "counter": 'calls_total{code="200"}',
                "counter_label": "plan",
                "indexer_service_metrics_endpoint": f"{url}/metrics",
                "webhook": f"{self.billing}/secret-hook",
                "products": {plan: {"start_price": price} for plan, price in self.old_prices.items() if price},
            }
            yield self
