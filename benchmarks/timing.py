"""Measuring a function, a whole command or a peer."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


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


def measure_process(arguments: Sequence[object], folder: Path | str, cache: Path | str | None = None) -> Cost:
    """Python in a new process. An empty `cache` folder makes it cold."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "src")))}
    environment |= {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": str(cache)} if cache else {}
    with tempfile.TemporaryFile("w+") as errors:
        began, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        errors.seek(0)
        # A check that does not pass exits with 1, but so does a crash.
        if "Traceback" in (message := errors.read()) or os.waitstatus_to_exitcode(status) not in (0, 1):
            raise RuntimeError(f"{arguments} failed:\n{message}")
    return cost


def measure_command(*arguments: object, cache: str | None = None) -> Cost:
    """One `tatonne` command, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return measure_process(["-m", "tatonne", *arguments], folder, cache)


def ask_peer(name: str, *arguments: object) -> Any:
    """Run `peers/NAME.py` on one thread, in the environment that `make peers` built for it. It prints JSON last."""
    python = ROOT / ".peers" / name / "bin" / "python"
    if not python.exists():
        raise SystemExit(f"The peers for {name} are not installed. Run `make peers`.")
    command = [python, ROOT / "benchmarks" / "peers" / f"{name}.py", *map(str, arguments)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=one_thread, stderr=subprocess.DEVNULL).splitlines()[-1])


def show(what: str, figure: str, target: str = "") -> None:
    """One row of a Markdown table."""
    print(f"| {what} | {figure} | {target} |", flush=True)


def run_parts(*parts: Callable[[], object]) -> None:
    """Run the parts named on the command line, or else all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        raise SystemExit(f"No part {unknown.pop()!r}. Choose from: {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
