"""Running the sandbox: on its own, for a daemon that is started separately, or as a whole trial."""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tatonne.core.loops import to_its_end
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.serving import listening
from tatonne.core.spec import explained
from tatonne.live.clock import Clock, SimulatedClock
from tatonne.live.program import running
from tatonne.live.sandbox.gateway import MARKETS, Market
from tatonne.live.sandbox.scoring import USUAL_CYCLES, FeeRates, Takings, scored
from tatonne.live.sandbox.stack import Stack
from tatonne.live.settings import Settings
from tatonne.live.state.rows import Window
from tatonne.live.watch.metrics import figures_now

_GRACE_AND_REFRESH = 120
"""Seconds after the last write, by which the gateway has read it and indexer-service enforces it."""
_AFTERWARDS = 3600
"""Seconds for which the prices that the daemon leaves are scored."""
_STAND_ALONE_TICK = 0.5
"""Real seconds between the steps of a stack that nobody is asking anything."""


def markets(count: int) -> list[Market]:
    """A market for each of so many deployments, taking the sandbox's three kinds in turn."""
    return list(islice(cycle(MARKETS), count))


@asynccontextmanager
async def serving(stack: Stack, ports: Sequence[int] = (0, 0)) -> AsyncIterator[dict[str, str]]:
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
                await asyncio.sleep(_STAND_ALONE_TICK)
                stack.catch_up()


def try_sandbox(
    deployments: int = 3, cycles: int = USUAL_CYCLES, speed: float = np.inf, receipts: bool = True, **settings: object
) -> Result:
    """Run the daemon against a simulated indexer and gateway, and score what it earns.

    Args:
        deployments: How many the indexer serves.
        cycles: How long the trial lasts. Each is up to two minutes of simulated time.
        speed: How many times faster than real time it runs. By default, as fast as it can.
        receipts: Whether the daemon may read what the gateway paid.
        settings: Any of the daemon's `Settings`.

    Returns:
        Its gain over the old prices, and its share of what the best fixed price would earn. The table `scores` has
        these for each deployment, and `journal` has every window.

    Example:
        >>> from tatonne import live
        >>> live.try_sandbox(deployments=1, cycles=2, state="trial.db").metric_names
        ['gain', 'while_learning', 'after_stopping']
        >>> [product["cycle"] for product in live.status("trial.db")]
        [2]
    """
    with TemporaryDirectory() as folder:
        database = str(Path(folder, "indexer.db")) if receipts else ""
        stack = Stack(markets(deployments), clock := SimulatedClock(speed), database=database)
        chosen = {"state": f"{folder}/state.db", "indexer_database": database or None, "metrics_port": 0, "seed": 0}
        return to_its_end(_trial(stack, clock, cycles, chosen | settings))


def _checked(settings: Mapping[str, object]) -> Settings:
    with explained():
        return Settings.model_validate(settings)


async def _trial(stack: Stack, clock: SimulatedClock, cycles: int, settings: Mapping[str, object]) -> Result:
    def fees_so_far() -> Takings:
        stack.catch_up()
        return Takings(clock.now(), stack.fees.copy())

    windows: list[Window] = []
    async with serving(stack) as urls, running(_checked({**urls, **settings}), clock) as daemon:
        print(f"Watch it at {daemon.address}", file=sys.stderr, flush=True)
        start = Takings(clock.now(), stack.fees.copy())
        with progress("pricing", cycles) as advance:
            for done in range(cycles):
                if done == cycles // 2:
                    halfway = fees_so_far()
                await daemon.run_cycle()
                windows += [product.last for product in daemon.portfolio.products.values() if product.last]
                advance(1)
        end = fees_so_far()
        await daemon.stop()
    clock.elapsed += _GRACE_AND_REFRESH
    settled = fees_so_far()
    clock.elapsed += _AFTERWARDS
    rates = FeeRates(end.rate_since(start), end.rate_since(halfway), fees_so_far().rate_since(settled))
    return scored(stack, rates, figures_now(daemon), windows, cycles, end.time - start.time)
