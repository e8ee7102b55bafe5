"""A daemon and a sandbox on one simulated clock, talking over loopback, with a hook for breaking things."""

import asyncio
import inspect
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tatonne.live.clock import SimulatedClock
from tatonne.live.graph import price_of
from tatonne.live.program import listening, running
from tatonne.live.sandbox.stack import Stack
from tatonne.live.sandbox.trial import markets
from tatonne.live.settings import Settings


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if inspect.iscoroutinefunction(pyfuncitem.obj):
        names = inspect.signature(pyfuncitem.obj).parameters
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True
    return None


class Rig:
    def __init__(self, folder, database=""):
        self.clock, self.state = SimulatedClock(), str(folder / "state.db")
        self.stack = Stack(markets(3), self.clock, database=database)
        self.agent, self.names, self.keys = self.stack.agent, self.stack.names, self.stack.keys
        self.faults = {}
        """By "agent" or "service": a middleware to run in place of the plain handler."""

    def price(self, index):
        return price_of(self.agent.models.get(self.keys[index]))

    def _breakable(self, name, app):
        @web.middleware
        async def middleware(request, handler):
            return await (self.faults[name](request, handler) if name in self.faults else handler(request))

        app.middlewares.append(middleware)
        return listening(app, "127.0.0.1", 0, "")

    @asynccontextmanager
    async def served(self):
        async with (
            self._breakable("agent", self.agent.application()) as agent,
            self._breakable("service", self.stack.application()) as service,
        ):
            self.urls = {"indexer_agent_mgmt_endpoint": agent, "indexer_service_metrics_endpoint": f"{service}/metrics"}
            yield self

    def settings(self, **changes):
        return Settings(**self.urls | {"state": self.state, "metrics_port": 0, "seed": 0} | changes)

    @asynccontextmanager
    async def daemon(self, cycles=0, **changes):
        async with running(self.settings(**changes), self.clock) as daemon:
            for _ in range(cycles):
                await daemon.run_cycle()
            yield daemon


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)
