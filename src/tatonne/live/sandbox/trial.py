"""Running the sandbox: alone, for a daemon started separately, or as a whole trial with a score."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import cycle, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from tatonne.agora.flat import WEI_PER_GRT
from tatonne.core.checks import Check
from tatonne.core.loops import to_its_end
from tatonne.core.panels import Lines, Metric, Table
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.serving import listening
from tatonne.live.clock import Clock, SimulatedClock
from tatonne.live.program import running
from tatonne.live.sandbox.gateway import MARKETS, Market
from tatonne.live.sandbox.stack import Stack
from tatonne.live.settings import Settings
from tatonne.live.watch.metrics import figures_now
from tatonne.live.watch.wording import gain_in_brief

_ASKS = np.array([0, *np.arange(0.05, 1, 0.025), 0.999])
_AFTERWARDS = 3600
_MEANINGS = {
    "gain": Metric(
        meaning="Fees in the whole trial over what the old prices would have earned, less 1", unit="fraction"
    ),
    "while_learning": Metric(meaning="Fees in the trial's second half, over the best fixed ask's", unit="fraction"),
    "after_stopping": Metric(
        meaning="The same in the hour after the last write, with no grace period", unit="fraction"
    ),
}


def markets(count: int) -> list[Market]:
    return list(islice(cycle(MARKETS), count))


@asynccontextmanager
async def serving(stack: Stack, ports: Sequence[int] = (0, 0)) -> AsyncIterator[dict[str, Any]]:
    """Serve the stack on loopback, and yield the settings that point a daemon at it."""
    async with (
        listening(stack.agent.application(), "127.0.0.1", ports[0], "--agent-port") as agent,
        listening(stack.application(), "127.0.0.1", ports[1], "--service-port") as service,
    ):
        yield {"indexer_agent_mgmt_endpoint": agent, "indexer_service_metrics_endpoint": f"{service}/metrics"}


async def stand_alone(deployments: int, speed: float, ports: Sequence[int]) -> None:
    """Serve until cancelled, after printing the command that prices against it."""
    with TemporaryDirectory() as folder:
        stack = Stack(markets(deployments), Clock(), speed, database=f"{folder}/indexer.db")
        async with serving(stack, ports) as urls:
            flags = urls | {"indexer_database": f"{folder}/indexer.db", "window": 60 / speed, "settle": 70 / speed}
            words = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in flags.items())
            print(
                f"The sandbox is up. In another terminal:\n\n  tatonne serve {words} --state sandbox.db\n", flush=True
            )
            while True:
                await asyncio.sleep(0.5)
                stack.catch_up()


def try_sandbox(
    deployments: int = 3, cycles: int = 300, speed: float = np.inf, receipts: bool = True, **settings: Any
) -> Result:
    """Run the daemon against the sandbox, and score it against the old prices and the best fixed ask.

    Args:
        deployments: How many the indexer serves.
        cycles: How long the trial lasts.
        speed: How many times faster than real time it runs.
        receipts: Whether the daemon may read what the gateway paid.
        settings: Any of the daemon's `Settings`.
    """
    with TemporaryDirectory() as folder:
        database = str(Path(folder, "indexer.db")) if receipts else ""
        stack = Stack(markets(deployments), clock := SimulatedClock(speed), database=database)
        chosen = {"state": f"{folder}/state.db", "indexer_database": database or None, "metrics_port": 0, "seed": 0}
        return to_its_end(_trial(stack, clock, cycles, chosen | settings))


def _row(window: dict[str, Any]) -> dict[str, Any]:
    return {column: value for column, value in window.items() if column != "observations"}


async def _trial(stack: Stack, clock: SimulatedClock, cycles: int, settings: dict[str, Any]) -> Result:
    budget, marks, rows = stack.budget / WEI_PER_GRT, [], []

    def mark() -> None:
        stack.catch_up()
        marks.append((clock.now(), stack.fees.copy()))

    async with serving(stack) as urls, running(Settings(**urls, **settings), clock) as daemon:
        print(f"Watch it at {daemon.address}", file=sys.stderr, flush=True)
        began = clock.now()
        with progress("pricing", cycles) as advance:
            for done in range(cycles):
                if done == cycles // 2:
                    mark()
                await daemon.run_cycle()
                rows += [_row(product.last) for product in daemon.portfolio.products.values() if product.last]
                advance(1)
        mark()
        await daemon.stop()
    for seconds in (120, _AFTERWARDS):
        clock.elapsed += seconds
        mark()

    steady = np.array([stack.gateway.steady_fees(ask) for ask in _ASKS]) * budget
    learning, _, after = ((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(marks))
    best = steady.max(axis=0)
    seen = sorted(figures_now(daemon), key=lambda figures: stack.names.index(figures["deployment"]))
    old_prices = np.array([figures["old_price"] for figures in seen])
    ended, earned = marks[1]
    at_old_prices = stack.gateway.steady_fees(old_prices / budget) * budget * (ended - began)
    scores = {
        "deployment": stack.names,
        "old price": old_prices,
        "best fixed ask": _ASKS[steady.argmax(axis=0)] * budget,
        "price left": [figures["price_now"] for figures in seen],
        "gain": earned / at_old_prices - 1,
        "while learning": learning / best,
        "after stopping": after / best,
        "asking nothing": steady[0] / best,
        "gain as the daemon saw it": [gain_in_brief(figures["gain"]) for figures in seen],
    }
    metrics = {
        "gain": earned.sum() / at_old_prices.sum() - 1,
        "while_learning": learning.sum() / best.sum(),
        "after_stopping": after.sum() / best.sum(),
    }
    journal = pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col("deployment").str.head(8))
    lines: dict[str, Any] = {"table": "journal", "x": "cycle", "x_label": "cycle", "by": "deployment"}
    return Result(
        {"metrics": pl.DataFrame([metrics]), "scores": pl.DataFrame(scores), "journal": journal},
        "The daemon against the sandbox",
        "A simulated gateway, indexer-agent and indexer-service, over HTTP. Nothing touched a real network.",
        (
            Table(
                title="Each deployment",
                note="The gain is over the old price. The three shares after it are of the best fixed ask's fees.",
                units=dict(zip(list(scores)[1:-1], ["GRT"] * 3 + ["fraction"] * 4, strict=True)),
                table="scores",
                wide=True,
            ),
            Lines(title="Price", y={"price": "price"}, y_label="GRT a query", log_y=True, **lines),
            Lines(title="Queries served", y={"queries": "queries"}, y_label="queries a window", **lines),
            Lines(title="Receipts refused", y={"refused": "refused"}, y_label="receipts a window", **lines),
        ),
        _MEANINGS,
    ).checked([Check(name="its prices hold once writes stop", metric="after_stopping", at_least=0.9)])
