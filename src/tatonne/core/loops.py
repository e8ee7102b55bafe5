"""Running asynchronous work from ordinary code: in a script, a service, or a notebook whose own loop is running."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from tatonne.core.cores import on_threads

Answer = TypeVar("Answer")


def to_its_end(work: Coroutine[object, None, Answer]) -> Answer:
    """Run it. An interrupt cancels it, and it may then clean up."""

    async def watched(stop: threading.Event) -> Answer:
        task = asyncio.create_task(work)
        while not (task.done() or stop.is_set()):
            await asyncio.wait([task], timeout=0.1)
        task.cancel()
        return await task

    if not _is_in_a_loop():
        return asyncio.run(work)
    return on_threads(lambda _, stop: asyncio.run(watched(stop)), [None])[0]


def until_stopped(work: Coroutine[object, None, Answer]) -> Answer | None:
    """The same, but SIGINT and SIGTERM are both a clean end. None if the work then gives no answer."""

    async def main() -> Answer | None:
        task = asyncio.create_task(work)
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                with suppress(NotImplementedError):
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            return await task
        return None

    return to_its_end(main())


async def in_thread(work: Callable[[], Answer], timeout: float) -> Answer:
    """Do blocking work, or raise `TimeoutError`. A database that never answers holds up neither loop nor exit."""
    outcome: Future[Answer] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        async with asyncio.timeout(timeout):
            return await asyncio.wrap_future(outcome)
    except TimeoutError:
        raise TimeoutError("no answer in time") from None


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
