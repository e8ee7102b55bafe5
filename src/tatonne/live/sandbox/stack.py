"""indexer-service as the sandbox plays it: receipt checks with their grace period, `/cost`, metrics and receipts."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import TypedDict

import numpy as np
from aiohttp import web
from graphql import GraphQLError, build_schema
from sqlalchemy import BigInteger, Column, Integer, MetaData, Numeric, String, Table, delete, event, text

from tatonne import agora
from tatonne.agora.flat import WEI_PER_GRT, gateway_fee
from tatonne.core.databases import connect
from tatonne.live.clock import Clock
from tatonne.live.deployments import as_hex, as_qm
from tatonne.live.sandbox.agent import Agent, answer
from tatonne.live.sandbox.gateway import TICK, Gateway, Market
from tatonne.live.venues.graph import REFUSED, SERVED, SIGN

_GRACE, _REFRESH = 60, 30
"""Seconds after a write in which the service refuses no receipt, and between the gateway's readings of prices."""
_CLEARLY_ABOVE = 1.00001
"""The router works in float32, in which a shortfall of one wei would not show."""
_NO_QUERIES = 1e-9
_RECEIPT_CAP = WEI_PER_GRT // 1000
_SENDER = "0x" + "5e" * 20
_RECEIPTS_KEPT = 1700
"""For each deployment."""
_COST_SCHEMA = build_schema("""
    type CostModel { deployment: String! model: String variables: String }
    type Query { costModel(deployment: String!): CostModel  costModels(deployments: [String!]!): [CostModel!]! }
""")
_receipts = Table(
    "tap_horizon_receipts",
    MetaData(),
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("collection_id", String(64)),
    Column("value", Numeric(39, asdecimal=False)),
)
# The database repeats a receipt many times faster than Python can send the copies.
_ISSUE = text("""
    INSERT INTO tap_horizon_receipts (collection_id, value)
    WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :count)
    SELECT :collection, :wei FROM copies
""")
_THROWAWAY = "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = OFF;"
"""Simulated receipts need not survive a crash, and SQLite's guards against one are slow."""


class _Receipt(TypedDict):
    """So many receipts of one value, as `_ISSUE` takes them."""

    collection: str
    wei: int
    count: int


class Stack:
    """The simulated indexer with its gateway. It catches up with the clock whenever anything is asked of it."""

    def __init__(
        self,
        markets: Sequence[Market],
        clock: Clock,
        speed: float = 1,
        budget: float = 4e-4,
        database: str = "",
        gateway: Gateway | None = None,
    ) -> None:
        self.names = [as_qm("0x" + sha256(b"sandbox %d" % i).hexdigest()) for i in range(len(markets))]
        self.keys = list(map(as_hex, self.names))
        self.agent = Agent({"0x" + key[-40:].upper(): as_qm(key) for key in self.keys}, self._notified)
        self.gateway, self.budget = gateway or Gateway(markets), round(budget * WEI_PER_GRT)
        self.cost_batch = 200
        self.is_sender_denied = False
        """While it is, every receipt is refused, whatever its value."""
        self.fees = np.zeros(len(markets))
        """Paid so far, in GRT."""
        self._clock, self._speed, self._began, self._ticks = clock, speed, clock.now(), 0
        self._asks = np.zeros(len(markets), object)
        self._random = np.random.default_rng(0)
        self._database, self._receipt_count = connect(database) if database else None, 0
        if self._database:
            if self._database.name == "sqlite":
                event.listen(self._database, "connect", lambda driver, _: driver.executescript(_THROWAWAY))
            _receipts.create(self._database)
        self.restart_service()

    def restart_service(self) -> None:
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._started = self._ticks
        self._grace_until, self._is_listening = self._ticks + _GRACE / TICK, True
        self._enforced = {key: _exact_cost(model) for key, model in self.agent.models.items()}

    def _notified(self, key: str, model: str | None) -> None:
        self.catch_up()
        if self._is_listening:
            # A model that Agora cannot compile kills the listener, and enforcement stays on stale prices.
            self._is_listening = model is None or _exact_cost(model) is not None
            self._enforced[key.lower()] = _exact_cost(model) if self._is_listening else self._enforced.get(key)
            self._grace_until = self._ticks + _GRACE / TICK

    def _required(self, key: str, ask: int) -> float:
        """In units of the budget, for the router: above the ask only if the receipt would fall short, to the wei."""
        paid = int(min(ask / self.budget, 1) * self.budget)
        if paid >= _RECEIPT_CAP or self.is_sender_denied:
            return np.inf
        needed = 0 if self._ticks < self._grace_until else self._enforced.get(key) or self._enforced.get("global") or 0
        return needed / self.budget * _CLEARLY_ABOVE if needed > paid else min(needed, ask) / self.budget

    def catch_up(self) -> None:
        due, period = int((self._clock.now() - self._began) * self._speed / TICK), int(_REFRESH / TICK)
        receipts = []
        while self._ticks < due:
            # Past the service's batch limit the gateway's one request fails, and it takes every price as 0.
            is_read = len(set(self.agent.active.values())) <= self.cost_batch
            posted = np.array([is_read * gateway_fee(self._model(key) or "") for key in self.keys], object)
            if self._ticks % period == 0:
                self._asks = posted
            ends = [due, int(self._grace_until)]
            if (self._asks != posted).any():
                ends.append(self._ticks + period - self._ticks % period)
            ticks = min(end for end in ends if end > self._ticks) - self._ticks
            required = np.array([self._required(key, ask) for key, ask in zip(self.keys, self._asks, strict=True)])
            receipts += self._record(self.gateway.advance((self._asks / self.budget).astype(float), required, ticks))
            self._ticks += ticks
        if self._database and receipts:
            self._receipt_count += sum(receipt["count"] for receipt in receipts)
            with self._database.begin() as connection:
                connection.execute(_ISSUE, receipts)
                # Older receipts are folded into vouchers, and deleted.
                oldest = self._receipt_count - _RECEIPTS_KEPT * len(self.names)
                connection.execute(delete(_receipts).where(_receipts.c.id < oldest))

    def _record(self, flows: np.ndarray) -> list[_Receipt]:
        """Count the queries, and return the receipts that paid for them."""
        allocations = {name: address for address, name in self.agent.active.items()}
        expected_queries, _, expected_fees = flows.T
        counts, receipts = self._random.poisson(flows[:, :2]).tolist(), list[_Receipt]()
        for index, (name, (served, refused)) in enumerate(zip(self.names, counts, strict=True)):
            if address := allocations.get(name):
                self._counts.update({(name, address, "200"): served, (name, address, "400"): refused})
                wei = expected_fees[index] / max(expected_queries[index], _NO_QUERIES) * self.budget
                self.fees[index] += served * wei / WEI_PER_GRT
                receipts.append({"collection": address[2:].lower().zfill(64), "wei": round(wei), "count": served})
        return [receipt for receipt in receipts if receipt["count"]]

    def _model(self, key: str) -> str | None:
        return self.agent.models.get(key) or self.agent.models.get("global")

    def costModel(self, info: object, deployment: str) -> object:
        model = self._model(as_hex(deployment))
        return model and {"deployment": as_qm(deployment), "model": model}

    def costModels(self, info: object, deployments: list[str]) -> list[object]:
        if len(deployments) > self.cost_batch:
            raise GraphQLError(f"Batch size {len(deployments)} exceeds maximum allowed ({self.cost_batch})")
        keys = deployments or [key for key in self.agent.models if key != "global"]
        return [model for key in keys if (model := self.costModel(info, key))]

    def metrics(self) -> str:
        """A series appears at its first use, and a family with its first series. Free queries have no sender."""
        self.catch_up()
        family = SERVED.removesuffix("_count")
        free = f'allocation="no-allocation",deployment="{self.names[0]}",sender="no-sender",status_code="200"'
        served, refused = [f"{SERVED}{{{free}}} {self._ticks - self._started}"] * bool(+self._counts), list[str]()
        for (name, address, code), count in (+self._counts).items():
            labels = f'allocation="{address}",deployment="{name}",sender="{_SENDER}"'
            coded = f'{labels},status_code="{code}"'
            served += [f'{family}_bucket{{{coded},le="{edge}"}} {count}' for edge in ("0.1", "1", "+Inf")]
            served += [f"{family}_sum{{{coded}}} {count * 0.08}", f"{SERVED}{{{coded}}} {count}"]
            refused += [f"{REFUSED}{{{labels}}} {count}"] * (code == "400")
        polls = [f"{SIGN} {(self._ticks - self._started) * TICK // _REFRESH:.0f}"]
        families = {f"{SIGN.removesuffix('_count')} histogram": polls, f"{family} histogram": served}
        families[f"{REFUSED} counter"] = refused
        return "".join("\n".join([f"# TYPE {kind}", *lines, ""]) for kind, lines in families.items() if lines)

    def application(self) -> web.Application:
        async def metrics(request: web.Request) -> web.Response:
            return web.Response(text=self.metrics())

        async def cost(request: web.Request) -> web.Response:
            return await answer(request, _COST_SCHEMA, self)

        app = web.Application()
        app.add_routes([web.get("/metrics", metrics), web.post("/cost", cost)])
        return app


def _exact_cost(model: str | None) -> int | None:
    try:
        return agora.cost(model, "{ field }") if model else None
    except agora.AgoraError:
        return None
