"""Spreading compiled work over cores. Threads suffice, because JAX and `nogil` Numba release the lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[Job, Event], Answer], jobs: Sequence[Job], workers: int | None = None) -> list[Answer]:
    """Do the jobs on every core, in order. The event is set on Ctrl-C or a failure: long work must watch it."""
    stop = Event()
    pool = ThreadPoolExecutor(workers or core_count())
    try:
        return list(pool.map(lambda job: work(job, stop), jobs))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
