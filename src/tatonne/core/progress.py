"""Progress bars on standard error, shown only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

from rich.console import Console
from rich.progress import Progress

from tatonne.core.cores import end_if_stopped

_showing = Lock()


@cache
def _console() -> Console:
    return Console(stderr=True)


Tick = Callable[[], None]


def ticker(advance: Callable[[float], None]) -> Tick:
    """What a learner on a worker thread calls after each round, to report progress and to notice Ctrl-C."""

    def tick() -> None:
        end_if_stopped()
        advance(1)

    return tick


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs. It yields a function, safe in threads, that takes the work done."""
    console = _console()
    # Work inside a larger job, perhaps on another thread, leaves the screen to that job's bar.
    if not (console.is_terminal and _showing.acquire(blocking=False)):
        yield lambda done: None
        return
    try:
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label.replace("[", r"\["), total=total)
            yield lambda done: bar.advance(task, done)
    finally:
        _showing.release()
