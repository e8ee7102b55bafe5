"""Where batches of settings run: on this machine's cores, or on a Dask cluster that shares no disk with it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tatonne.core.cores import spread
from tatonne.core.errors import InputError
from tatonne.core.kinds import Sources
from tatonne.scenario.reading import Written
from tatonne.study.evaluating import Row, Subject, evaluate
from tatonne.study.ranges import Setting

_MOST_BYTES = 500_000_000
_PATIENCE = 10

Runner = Callable[[Mapping[int, Sequence[Setting]], Callable[[int, list[Row]], None]], None]
"""Runs numbered batches, and hands over each one's rows as it finishes."""


@contextmanager
def runner(subject: Subject, workers: int | None, cluster: str | None) -> Iterator[Runner]:
    def locally(batches: Mapping[int, Sequence[Setting]], finished: Callable[[int, list[Row]], None]) -> None:
        spread(lambda number, stop: finished(number, evaluate(subject, batches[number])), list(batches), workers)

    if cluster is None:
        yield locally
        return
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError("--cluster needs an extra: pip install 'tatonne[cluster]'.") from error
    try:
        client = Client(cluster, timeout=_PATIENCE, set_as_default=False)
        client.wait_for_workers(1, timeout=6 * _PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler with a worker answers at {cluster}. Start `dask scheduler`.") from error

    def remotely(batches: Mapping[int, Sequence[Setting]], finished: Callable[[int, list[Row]], None]) -> None:
        futures = {client.submit(_evaluate_far, parcel, batch, pure=False): n for n, batch in batches.items()}
        for future in as_completed(futures, loop=client.loop):
            try:
                finished(futures[future], future.result())
            except KilledWorker:
                finished(futures[future], [{"error": "its batch killed every worker"}] * len(batches[futures[future]]))
            future.release()

    with client:
        # A task, unlike scattered data, is remade if the worker that holds it dies.
        parcel = client.submit(tuple, [subject.written.settings, subject.changes, files_of(subject)], pure=False)
        yield remotely


def files_of(subject: Subject) -> dict[str, dict[str, bytes]]:
    """The content of each module, file and folder that the scenario names."""
    found = {
        name: {"": path}
        if path.is_file()
        else {str(f.relative_to(path)): f for f in sorted(path.rglob("*")) if f.is_file()}
        for name, path in sorted(subject.written.sources.found.items())
    }
    if sum(file.stat().st_size for files in found.values() for file in files.values()) > _MOST_BYTES:
        raise InputError(f"the scenario's data is over the limit of {_MOST_BYTES:,} bytes for a study.")
    return {name: {inner: file.read_bytes() for inner, file in files.items()} for name, files in found.items()}


def _evaluate_far(parcel: Any, settings: Sequence[Setting]) -> list[Row]:
    written, changes, files = parcel
    if not files:
        return evaluate(Subject(Written("", Sources(), written), changes), settings)
    with TemporaryDirectory() as folder:
        sources = Sources(Path(folder))
        for index, (name, contents) in enumerate(files.items()):
            is_module = name.endswith(".py") and Path(name).name == name
            sources.found[name] = Path(folder, name) if is_module else Path(folder, str(index), Path(name).name)
            for inner, content in contents.items():
                (sources.found[name] / inner).parent.mkdir(parents=True, exist_ok=True)
                (sources.found[name] / inner).write_bytes(content)
        return evaluate(Subject(Written("", sources, written), changes), settings)
