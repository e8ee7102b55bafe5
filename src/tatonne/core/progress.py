"""Progress bars on standard error, shown only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock

from rich.console import Console
from rich.progress import Progress

from tatonne.core.cores import end_if_stopped

_showing = Lock()
_is_quiet: ContextVar[bool] = ContextVar("is_quiet", default=False)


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
def quietly() -> Iterator[None]:
    """Show no bars for the work in the block, so that it does not take the screen from other work."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs. It yields a function, safe in threads, that takes the work done."""
    console = _console()
    # Work inside a larger job, perhaps on another thread, leaves the screen to that job's bar.
    if _is_quiet.get() or not (console.is_terminal and _showing.acquire(blocking=False)):
        yield lambda done: None
        return
    try:
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label.replace("[", r"\["), total=total)
            yield lambda done: bar.advance(task, done)
    finally:
        _showing.release()
