"""Serving a room on a thread of its own, so that the caller's may wait, or go on with other work."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import count
from threading import Event
from typing import Any, NamedTuple

from aiohttp.web import Application

from tatonne.core.loops import to_its_end
from tatonne.core.serving import listening
from tatonne.play.journal import Journal
from tatonne.play.referee import Referee
from tatonne.play.room import Room
from tatonne.play.web import application

_SYNC_EVERY = 10
"""Looks at whether to stop, between writes to the disk. A power cut loses at most about a second of play."""
_LOOK_SECONDS = 0.1


class Served(NamedTuple):
    """A running server: its port, and a way to wait for its end."""

    port: int
    ended: "Future[bool]"
    """True once the sitting is over, and False if the server was stopped before that."""


def require_address(host: str, port: int) -> None:
    """Raise `InputError` for an address that cannot be listened on. Call this before long work."""

    async def attempt() -> None:
        async with listening(Application(), host, port, "--port or --host"):
            pass

    to_its_end(attempt())


@contextmanager
def served(room: Room, journal: Journal, key: bytes, host: str, port: int, url: str | None) -> Iterator[Served]:
    """Serve until the sitting is over or the block ends."""
    stop, listening_on = Event(), Future[int]()

    async def serve() -> bool:
        referee = Referee(room)
        async with listening(application(referee, key, url), host, port, "--port") as address:
            listening_on.set_result(int(address.rpartition(":")[2]))
            try:
                await _until_over(referee, journal, stop)
            finally:
                is_over = referee.stop()
        return is_over

    with ThreadPoolExecutor(1, thread_name_prefix="sitting") as thread:
        ended = thread.submit(lambda: asyncio.run(serve()))
        try:
            futures: list[Future[Any]] = [listening_on, ended]
            wait(futures, return_when=FIRST_COMPLETED)
            if not listening_on.done():
                ended.result()
            yield Served(listening_on.result(), ended)
        finally:
            stop.set()


async def _until_over(referee: Referee, journal: Journal, stop: Event) -> None:
    for look in count(1):
        await asyncio.wait([referee.over], timeout=_LOOK_SECONDS)
        if referee.over.done():
            referee.over.result()  # it raises if a move could not be saved
        is_last = referee.over.done() or stop.is_set()
        if is_last or look % _SYNC_EVERY == 0:
            await asyncio.to_thread(journal.sync)
        if is_last:
            return
