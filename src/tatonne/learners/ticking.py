"""Between rounds, a learner on a worker thread reports its progress and notices Ctrl-C."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from threading import Event

Tick = Callable[[], None]


def ticker(stop: Event, advance: Callable[[float], None] = lambda done: None) -> Tick:
    """What to call after each round. Once `stop` is set, it ends the training."""

    def tick() -> None:
        if stop.is_set():
            raise CancelledError
        advance(1)

    return tick
