"""Measuring a function or a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float = float("nan")


def measure(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> Cost:
    """The least wall and CPU seconds of several calls."""
    if warm_up:
        work()
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return Cost(min(walls), min(cpus))


def measure_command(*arguments: object, cache: str | None = None) -> Cost:
    """One `tatonne` command in a new process and an empty folder. An empty `cache` folder makes it cold."""
    environment = os.environ | ({"XDG_CACHE_HOME": cache, "NUMBA_CACHE_DIR": cache} if cache else {})
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [sys.executable, "-m", "tatonne", *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise RuntimeError(f"{arguments} failed")
        return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def show(what: str, figure: str, target: str = "") -> None:
    """One row of a Markdown table."""
    print(f"| {what} | {figure} | {target} |", flush=True)
