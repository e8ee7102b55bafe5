"""A sitting under load: scripted players in one process, and `tatonne play` in another, over loopback.

A move is answered when its player hears that it is saved. In real time its effect then comes with the next step, so
that is timed too, for moves made at random moments within a step.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import aiohttp
import numpy as np
import polars as pl

from benchmarks.timing import ROOT, run_parts, show

GROUPS, STEPS, STEP_SECONDS = 50, 300, 0.1
ANSWERS = {"welcome": "join", "briefing": "ready", "finished": "finish"}
ECONOMY = """
world = { kind = "gather-trade-build", training = { pretraining = 10, retraining = 2 } }
agents = [{ kind = "us-federal" }]
"""
MARKET = """
world = { kind = "query-market", budget = 50e-6, router = "gateway-2022" }
agents = [{ kind = "gaussian-bandit", name = "person", count = 4 }, { kind = "demand-tracker", start_price = 2e-6 }]
"""


async def player(session, link, choose, is_real_time, timings):
    """Move once a step, as the page does, and note how long each move takes to be saved and to take effect."""
    view = moving = sent_at = saved_since = stepped_at = None

    async def move():
        nonlocal sent_at
        await asyncio.sleep(random.uniform(0, STEP_SECONDS) if is_real_time else STEP_SECONDS)
        sent_at = time.perf_counter()
        await socket.send_json({"type": "move", "part": 0, "step": view["step"], "action": choose(view)})

    async with session.ws_connect(f"{link}/socket") as socket:
        async for frame in socket:
            message, now = json.loads(frame.data), time.perf_counter()
            if message["type"] in ("saved", "refused"):
                timings["answer"].append(now - sent_at)
                timings[message["type"]].append(now)
                moving, saved_since = None, sent_at if message["type"] == "saved" else None
            elif message["type"] == "step":
                timings["effect"] += [now - saved_since] if saved_since else []
                timings["gap"] += [now - stepped_at] if stepped_at else []
                saved_since, stepped_at = None, now
            elif message["phase"] == "closed":
                break
            elif message["phase"] in ANSWERS:
                part = {"part": 0} if message["phase"] == "briefing" else {}
                await socket.send_json({"type": ANSWERS[message["phase"]], **part})
            if "seen" in message:
                view = message
                if view["step"] < STEPS and not moving:
                    moving = asyncio.create_task(move())
                elif view["step"] == STEPS and moving:
                    moving.cancel()


async def everyone(links, choose, is_real_time):
    timings = defaultdict(list)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(player(session, link, choose, is_real_time, timings) for link in links))
    return timings


def cpu_seconds(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def load(name, scenario, people, choose, is_real_time, groups=GROUPS):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "load.toml").write_text(scenario)
        command = [sys.executable, "-m", "tatonne", "play", "load.toml", "--out", "sitting", "--people", people]
        command += ["--groups", str(groups), "--steps", str(STEPS)]
        command += ["--set", "play.real_time=true"] if is_real_time else []
        environment = os.environ | {"PYTHONPATH": str(ROOT / "src")}
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                ready, cpu = time.perf_counter(), cpu_seconds(server.pid)
                links = pl.read_csv(Path(folder, "sitting", "links.csv"))["link"]
                timings = asyncio.run(everyone(links, choose, is_real_time))
                played, cpu = time.perf_counter(), cpu_seconds(server.pid) - cpu
                server.communicate()
            finally:
                server.kill()
        reported = time.perf_counter()

    def milliseconds(kind):
        return " / ".join(f"{1000 * each:.1f}" for each in np.percentile(timings[kind], [50, 95, 99]))

    what, within = f"{name}, {len(links)} players in {groups} groups", np.mean(np.array(timings["answer"]) <= 0.1)
    target = "95%" if groups == GROUPS else ""
    show(f"{what}: moves answered within 100 ms", f"{within:.2%} of {len(timings['answer']):,}", target)
    show("Move to answer: median / 95% / 99%", f"{milliseconds('answer')} ms")
    show("Move to the step that shows it", f"{milliseconds('effect')} ms")
    show("Steps a second in a group; time between them", f"{1 / np.mean(timings['gap']):.2f}; {milliseconds('gap')} ms")
    show("Moves refused, as late or no longer legal", f"{len(timings['refused']):,}")
    show("The server's share of one core", f"{cpu / (played - ready):.0%}")
    show("Seconds to set up; to write the report", f"{ready - began:.1f}; {reported - played:.1f}")


def any_legal(view):
    return random.choice([action for action, is_legal in enumerate(view["seen"]["mask"]) if is_legal])


def any_price(view):
    return random.uniform(1e-6, 5e-5)


def economy():
    load("Gather-Trade-Build in real time", ECONOMY, "worker", any_legal, is_real_time=True)


def twice_the_load():
    load("Gather-Trade-Build in real time", ECONOMY, "worker", any_legal, is_real_time=True, groups=2 * GROUPS)


def market():
    load("The query market in real time", MARKET, "person", any_price, is_real_time=True)


def turns():
    load("The query market in turns, 100 ms to think", MARKET, "person", any_price, is_real_time=False)


if __name__ == "__main__":
    run_parts(economy, market, turns, twice_the_load)
