"""The daemon at scale, under `kill -9`, through a year of faults, and against the agent's growing history.

Arguments: deployments, cycles, kills and seeds of the soak; by default 1000, 400, 100 and 3.
"""

import asyncio
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import show
from tatonne.live.clock import Clock, SimulatedClock
from tatonne.live.program import running
from tatonne.live.sandbox.stack import Stack
from tatonne.live.sandbox.trial import markets, serving
from tatonne.live.settings import Settings


class SharedClock(Clock):
    def __init__(self, elapsed):
        self.elapsed = elapsed

    def now(self):
        return self.elapsed.value


def run_stack(deployments, elapsed, pipe) -> None:
    """In a process of its own, so that its time and memory are not the daemon's."""

    async def main() -> None:
        stack = Stack(markets(deployments), SharedClock(elapsed))
        stack.cost_batch = deployments
        async with serving(stack) as urls:
            pipe.send(urls)
            await asyncio.Event().wait()

    asyncio.run(main())


async def at_scale(deployments: int, cycles: int, folder: str) -> None:
    context = multiprocessing.get_context("spawn")
    elapsed, (ours, theirs) = context.Value("d"), context.Pipe()
    context.Process(target=run_stack, args=(deployments, elapsed, theirs), daemon=True).start()

    class Leading(SimulatedClock):
        async def sleep(self, seconds: float) -> None:
            await super().sleep(seconds)
            elapsed.value = self.elapsed

    settings = Settings(**ours.recv(), state=f"{folder}/scale.db", metrics_port=0, keep=max(cycles // 4, 10))
    async with running(settings, Leading()) as daemon:
        for quarter in range(1, 5):
            began = time.process_time()
            for _ in range(cycles // 4):
                await daemon.run_cycle()
            cpu, peak = (
                (time.process_time() - began) / (cycles // 4),
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
            )
            disk = Path(settings.state).stat().st_size / 1e6
            figure = f"{cpu:.2f} CPU-s a cycle, peak {peak / 1024:.0f} MB, state {disk:.0f} MB"
            show(
                f"{len(daemon.portfolio.products):,} deployments, to cycle {quarter * (cycles // 4)}",
                figure,
                "1 s, 600 MB",
            )


async def writes_once_settled(longest_hold: int, folder: str) -> None:
    """Over the second and third of three days, in the sandbox's markets."""
    stack = Stack(markets(3), clock := SimulatedClock(), database=f"{folder}/indexer-{longest_hold}.db")
    chosen = {"state": f"{folder}/hold-{longest_hold}.db", "indexer_database": f"{folder}/indexer-{longest_hold}.db"}
    async with (
        serving(stack) as urls,
        running(Settings(**urls, **chosen, metrics_port=0, seed=0, longest_hold=longest_hold), clock) as daemon,
    ):
        marks = []
        for days in (1, 3):
            while clock.now() < days * 86_400:
                await daemon.run_cycle()
            marks.append((len(stack.agent.history), stack.fees.sum()))
    rows, fees = ((later - earlier) / 2 for earlier, later in zip(*marks, strict=True))
    show(f"--longest-hold {longest_hold}", f"{rows / 3:.0f} rows a deployment a day; {fees:.1f} GRT a day")


def a_year_of_faults(seed: int) -> None:
    from tests.live import soak

    for venue in (soak.GraphSoak, soak.MeteredSoak):
        with tempfile.TemporaryDirectory() as folder:
            found = asyncio.run(soak.soak(venue, folder, window=3600, seed=seed, faults_a_year=400))
        show(f"{venue.__name__}, hourly cycles, seed {seed}", str(found))


if __name__ == "__main__":
    deployments, cycles, kills, seeds = map(int, sys.argv[1:] or (1000, 400, 100, 3))
    with tempfile.TemporaryDirectory() as folder:
        if cycles:
            asyncio.run(at_scale(deployments, cycles, folder))
        if kills:
            from tests.live.test_state import kill_at_random

            finished = asyncio.run(kill_at_random(f"{folder}/killed.db", kills))
            show(f"{kills} kills at random moments", f"none of {finished} finished cycles was lost")
        for longest_hold in (1, 16) if seeds else ():
            asyncio.run(writes_once_settled(longest_hold, folder))
    for seed in range(1, 1 + seeds):
        a_year_of_faults(seed)
