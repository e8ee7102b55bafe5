"""Where batches of settings run: on this machine's cores, or on a Dask cluster that shares no disk with it."""

import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Lock
from typing import NamedTuple

import cloudpickle

from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.freshness import CodeScan
from tatonne.core.kinds import Sources
from tatonne.core.modules import ModuleFile, activate, find_modules
from tatonne.core.processes import on_processes
from tatonne.core.traces import installation
from tatonne.scenario.reading import RawScenario
from tatonne.study.evaluating import Subject, evaluate, is_plain, prepare
from tatonne.study.ranges import Setting
from tatonne.study.rows import Row

_MOST_BYTES = 500_000_000
_PATIENCE = 10
_unpacking = Lock()
_in_plain_python = Lock()
"""A worker's threads would share the global generators that such code may draw from."""

Runner = Callable[[Mapping[int, Sequence[Setting]], Callable[[int, list[Row]], None]], None]
"""Runs numbered batches, and hands over each one's rows as it finishes."""


class _Job(NamedTuple):
    number: int
    settings: Sequence[Setting]


@contextmanager
def runner(subject: Subject, workers: int | None, cluster: str | None) -> Iterator[Runner]:
    """What runs a study's batches: on so many of this machine's cores, or on the cluster at an address."""

    def locally(batches: Mapping[int, Sequence[Setting]], finished: Callable[[int, list[Row]], None]) -> None:
        if not is_plain(subject.read({})):
            on_threads(
                lambda number, stop: finished(number, evaluate(subject, batches[number])), list(batches), workers
            )
            return
        # Another process finds the user's code for itself, since unpickling would import it behind its owner's back.
        sent = subject._replace(written=subject.written._replace(sources=replace(subject.written.sources, classes={})))
        jobs = [_Job(number, settings) for number, settings in batches.items()]
        on_processes(
            lambda job: evaluate(sent, job.settings), jobs, lambda job, rows: finished(job.number, rows), workers
        )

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
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        if cluster.startswith(("tls://", "wss://")):
            raise InputError(
                f"no secure connection could be made to {cluster}: {str(error).partition('.')[0][:200]}. Name the "
                "certificates in Dask's settings, under distributed.comm.tls: ca-file, client.cert and client.key."
            ) from error
        raise InputError(f"no Dask scheduler with a worker answers at {cluster}. Start `dask scheduler`.") from error

    def remotely(batches: Mapping[int, Sequence[Setting]], finished: Callable[[int, list[Row]], None]) -> None:
        futures = {client.submit(_evaluate_far, parcel, batch, pure=False): n for n, batch in batches.items()}
        for future in as_completed(futures, loop=client.loop):
            try:
                finished(futures[future], future.result())
            except KilledWorker:
                finished(futures[future], [Row(error="its batch killed every worker")] * len(batches[futures[future]]))
            future.release()

    with client:
        # A task, unlike scattered data, is remade if the worker that holds it dies.
        scenario = cloudpickle.dumps((subject.written.settings, subject.changes))
        packed = pickle.dumps(tuple(_Parcel(_versions(), modules_of(subject), files_of(subject), scenario)))
        parcel = client.submit(bytes, packed, pure=False)
        yield remotely


def files_of(subject: Subject) -> dict[str, dict[str, bytes]]:
    """The content of each file and folder that the scenario names."""
    found = {
        name: {"": path}
        if path.is_file()
        else {str(f.relative_to(path)): f for f in sorted(path.rglob("*")) if f.is_file()}
        for name, path in sorted(subject.written.sources.found.items())
    }
    if sum(file.stat().st_size for files in found.values() for file in files.values()) > _MOST_BYTES:
        raise InputError(f"the scenario's data is over the limit of {_MOST_BYTES:,} bytes for a study.")
    return {name: {inner: file.read_bytes() for inner, file in files.items()} for name, files in found.items()}


def modules_of(subject: Subject) -> dict[str, bytes]:
    """The source of the user's modules that a study's kinds and objects come from, and of those that they import."""
    found = dict(subject.written.sources.modules)
    for owner in CodeScan(subject.written.settings, subject.changes).by_owner:
        if file := getattr(sys.modules.get(owner.__module__), "__file__", None):
            depth = owner.__module__.count(".") + (Path(file).name == "__init__.py")
            found = find_modules(owner.__module__, [Path(file).parents[depth]]) | found
    return {name: file.source for name, file in sorted(found.items())}


class _Parcel(NamedTuple):
    """All that a worker needs besides the settings."""

    versions: dict[str, str]
    modules: dict[str, bytes]
    files: dict[str, dict[str, bytes]]
    scenario: bytes
    """Its settings and changes, which can be unpacked only once the modules are in place."""


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("tatonne", "jax", "jaxlib", "numba", "numpy", "scipy")}
    return {"Python": ".".join(map(str, sys.version_info[:2])), **libraries, "Tatonne's source": installation()}


def _evaluate_far(packed: bytes, settings: Sequence[Setting]) -> list[Row]:
    with _unpacking:
        _, subject = _unpacked(packed)
        sources = subject.written.sources
        activate(sources.modules, sources.folders)
    with _in_plain_python if is_plain(subject.read({})) else nullcontext():
        return evaluate(subject, settings)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> tuple[TemporaryDirectory[str], Subject]:
    """A study on a worker. Its files stay until later studies push it out, so that it compiles only once."""
    parcel = _Parcel(*pickle.loads(packed))
    for name, theirs in _versions().items():
        if theirs != parcel.versions[name]:
            raise InputError(
                f"a worker has {name} {theirs}, and this machine has {parcel.versions[name]}. "
                "Its results could differ, so install the same versions on both."
            )
    # Dask sizes each message by sampling it with Python's global generator, on its own thread. A plain model's seeded
    # draws would then depend on when the heartbeats fell, so the sampling gets a generator of its own.
    vars(import_module("dask.sizeof"))["random"] = Random()
    folder = TemporaryDirectory()
    sources = Sources(Path(folder.name))
    for name, source in parcel.modules.items():
        sources.modules[name] = ModuleFile(_write(sources.folder / name, source).resolve(), source)
    for index, (name, contents) in enumerate(parcel.files.items()):
        sources.found[name] = sources.folder / f"data-{index}" / Path(name).name
        for inner, content in contents.items():
            _write(sources.found[name] / inner, content)
    activate(sources.modules, sources.folders)
    written, changes = pickle.loads(parcel.scenario)
    return folder, prepare(RawScenario("", sources, written), None, changes)[0].changed(changes)


def _write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
