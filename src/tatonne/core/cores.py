"""Spreading compiled work over cores. Threads suffice, because JAX and `nogil` Numba release the lock."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Event
from typing import Any, TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_limit: ContextVar[int | None] = ContextVar("limit", default=None)
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)
_FIRST_PROCESS = os.getpid()


def is_forked() -> bool:
    """Whether this process is a fork of the one that imported Tatonne, and so has lost that one's threads."""
    return os.getpid() != _FIRST_PROCESS


@contextmanager
def limited_to(workers: int | None) -> Iterator[None]:
    """Hold all work started inside to this many cores."""
    token = _limit.set(workers or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def core_count() -> int:
    """The cores that this work may use."""
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def end_if_stopped() -> None:
    """Call it between the rounds of long work. On a thread of `on_threads` that was interrupted, it raises."""
    if (stop := _stop.get()) and stop.is_set():
        raise CancelledError


def on_threads(work: Callable[[Job, Event], Answer], jobs: Sequence[Job], workers: int | None = None) -> list[Answer]:
    """Do the jobs on every core, in order. The event is set on Ctrl-C or a failure: long work must watch it."""
    with _threads(workers or core_count()) as submit:
        futures = [submit(partial(work, job)) for job in jobs]
        return list(map(_result, futures))


@contextmanager
def meanwhile(work: Callable[[], Answer], overlap: bool = True) -> Iterator[Callable[[], Answer]]:
    """Do some work on another thread during the block, and give what waits for its answer.

    Without `overlap`, it is done only when that is called.
    """
    with _threads(1) as submit:
        yield partial(_result, submit(lambda stop: work())) if overlap else work


@contextmanager
def _threads(count: int) -> Iterator[Callable[[Callable[[Event], Any]], Future[Any]]]:
    """What submits work to so many threads. When the block ends, any that is left is told to stop."""
    stop, context = Event(), copy_context()
    context.run(_stop.set, stop)
    pool = ThreadPoolExecutor(count)
    try:
        yield lambda work: pool.submit(context.copy().run, work, stop)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _result(future: Future[Answer]) -> Answer:
    # Polars installs its own SIGINT handler, after which Ctrl-C no longer ends a wait with no time limit.
    while not wait([future], timeout=0.2).done:
        end_if_stopped()
    return future.result()
