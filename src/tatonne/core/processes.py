"""Spreading plain Python over cores. It holds the interpreter's lock, so it needs processes."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import current_process
from threading import Event, Lock, Thread
from time import perf_counter, sleep
from typing import Any, TypeVar

import cloudpickle
from loky import ProcessPoolExecutor

from tatonne.core.cores import core_count, on_threads

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_SECONDS_WORTH_A_PROCESS = 3.0  # a new process takes about half of this to import JAX
_SECONDS_BETWEEN_LOOKS = 0.2


@contextmanager
def _allowed_children() -> Iterator[None]:
    """Workers of Dask and Gymnasium are daemons, which Python forbids to have children. Ours end with them."""
    process, was_daemon = current_process(), current_process().daemon
    process.daemon = False
    try:
        yield
    finally:
        process.daemon = was_daemon


def _end_with(parent: int) -> None:
    """A parent that is killed cannot say so, and its helper would otherwise wait for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(0)

    Thread(target=watch, daemon=True).start()


class OtherProcess:
    """A new interpreter that runs one call after another. It is not forked, since JAX's threads would not survive."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),))

    def submit(self, function: Callable[..., Answer], *arguments: object) -> "Future[Answer]":
        with _allowed_children():
            return self._pool.submit(function, *arguments)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _call(packed: bytes, *jobs: object) -> list[Any]:
    return list(map(cloudpickle.loads(packed), jobs))


def on_processes(
    work: Callable[[Job], Answer],
    jobs: Sequence[Job],
    finished: Callable[[Job, Answer], None],
    workers: int | None = None,
) -> list[Answer]:
    """Do the jobs, in order. If the first shows that the rest will take long, other processes help with them.

    A job that cannot be sent to another process, or that fails there, is done here, where it can raise its own error.
    """
    answers: dict[int, Answer] = {}
    waiting, taking = list(range(len(jobs)))[::-1], Lock()

    def take() -> int | None:
        with taking:
            return waiting.pop() if waiting else None

    def do_here(index: int) -> None:
        answers[index] = work(jobs[index])
        finished(jobs[index], answers[index])

    def help_from(other: OtherProcess, stop: Event) -> None:
        def answer_of(*sent: Job) -> list[Answer]:
            future = other.submit(_call, packed, *sent)
            while not (future.done() or (not sent and not waiting)):
                if stop.wait(0.005):
                    break
            return future.result(timeout=0)

        def jobs_done() -> Iterator[int]:
            with suppress(Exception):
                answer_of()  # it takes no job until it has started
                while (index := take()) is not None:
                    (answers[index],) = answer_of(jobs[index])
                    yield index

        # Outside the generator, so that a failure to take an answer in is raised, and not passed over.
        for index in jobs_done():
            finished(jobs[index], answers[index])

    def lend_a_hand(other: OtherProcess | None, stop: Event) -> None:
        if other is not None:
            help_from(other, stop)
            return
        while not stop.is_set() and (index := take()) is not None:
            do_here(index)

    began, packed = perf_counter(), b""
    if (first := take()) is not None:
        do_here(first)
    helpers = min(workers or core_count(), len(waiting)) - 1
    if helpers > 0 and (perf_counter() - began) * len(waiting) > _SECONDS_WORTH_A_PROCESS:
        with suppress(Exception):
            packed = cloudpickle.dumps(work)
    if packed:
        others = [OtherProcess() for _ in range(helpers)]
        try:
            on_threads(lend_a_hand, [None, *others], helpers + 1)
        finally:
            for other in others:
                other.close()
    for index in range(len(jobs)):
        if index not in answers:
            do_here(index)
    return [answers[index] for index in range(len(jobs))]
