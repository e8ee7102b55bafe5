"""From query logs to each deployment's relative cost model and serving cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from tatonne.agora.checking import unreachable
from tatonne.agora.costs import FILE, ServingCost, dump_costs
from tatonne.agora.logs import Log, Source
from tatonne.agora.model import Model
from tatonne.agora.relative import ShapeCost, shape_costs, write_model
from tatonne.agora.statements import MOST_MODEL_BYTES, MOST_SERVICE_BYTES
from tatonne.agora.traffic import Tallies, tally_log
from tatonne.core.errors import InputError, located
from tatonne.core.files import files_in, read_text
from tatonne.core.spec import NonNegative, Positive, Spec, explained

if TYPE_CHECKING:
    from tatonne.core.result import Result

_MS_PER_HOUR = 3_600_000
_OWN_BYTES = 200
"""Room for the heading and the `default` that every model gets."""


class Settings(Spec):
    """The options of one `build`, checked."""

    machine_cost: NonNegative
    concurrency: Positive
    min_count: Annotated[int, Field(ge=1)]
    max_bytes: Annotated[int, Field(ge=_OWN_BYTES, le=MOST_MODEL_BYTES)]


@dataclass(frozen=True)
class Deployment:
    """What was measured for one deployment.

    Attributes:
        queries: How many the logs hold.
        mean_ms: The mean time to serve one.
        serving: Its entry in `costs.json`.
        shapes: Each shape of query, with the one that took the most time in all first.
        model: The text of its relative cost model.
        notes: Anything that the model had to leave out.
    """

    queries: int
    mean_ms: float
    serving: ServingCost
    shapes: list[ShapeCost]
    model: str
    notes: list[str]


@dataclass(frozen=True)
class Build:
    """What `build` found in the logs.

    Attributes:
        deployments: Each one's measurements and model by its id, with the one that took the most time first.
        log: The logs, with their counts of unreadable lines.
        settings: The options that were given.
        notes: Whatever was left out, and why.
    """

    deployments: dict[str, Deployment]
    log: Log
    settings: Settings
    notes: list[str]

    def files(self) -> dict[str, str]:
        """The models and `costs.json`, by file name."""
        costs = dump_costs({name: deployment.serving for name, deployment in self.deployments.items()})
        return {f"{name}.agora": deployment.model for name, deployment in self.deployments.items()} | {FILE: costs}

    def result(self) -> "Result":
        """The tables and the report."""
        from tatonne.agora.panels import as_result

        return as_result(self)


def build(
    logs: Source | Sequence[Source],
    *,
    machine_cost: float = 0,
    concurrency: float = 1,
    manual: str | Path | None = None,
    min_count: int = 1,
    max_bytes: int = MOST_MODEL_BYTES,
) -> Build:
    """Measure what each deployment's queries cost to serve, and write a relative cost model for each.

    The cost of a query is `machine_cost` × its mean hours ÷ `concurrency`.

    Args:
        logs: One or more log files, plain or gzip, or URLs of AutoAgora's database.
        machine_cost: What the serving machine costs, in GRT an hour.
        concurrency: How many queries it runs at once when it is busy.
        manual: A model whose statements go first, or a folder with a `DEPLOYMENT.agora` for each that needs any.
        min_count: A shape that was seen less often gets no statement of its own.
        max_bytes: The largest size of a model. It keeps the shapes with the most total time that fit.

    Returns:
        The measurements and the models. Nothing is written to disk.

    Raises:
        InputError: If the logs hold no timed query.

    Example:
        >>> from pathlib import Path
        >>> from tatonne import agora
        >>> _ = Path("queries.log").write_text('{"subgraph": "QmExample", "query": "{ pools { id } }", "time": 20}')
        >>> agora.build("queries.log", machine_cost=18).deployments["QmExample"].mean_ms
        20.0
    """
    with explained():
        settings = Settings(
            machine_cost=machine_cost, concurrency=concurrency, min_count=min_count, max_bytes=max_bytes
        )
    entries = _manual_entries(Path(manual), max_bytes) if manual else {}
    log = Log(logs)
    traffic = tally_log(log)
    timed = {name: tallies for name, tallies in traffic.items() if any(tally.timed for tally in tallies.values())}
    if not timed:
        raise log.nothing_found()
    found = {name: _deployment(timed[name], entries.get(name, entries.get("", "")), settings) for name in sorted(timed)}
    notes = log.problems()
    notes += [f"{name}: left out, as none of its queries was timed" for name in traffic if name not in timed]
    notes += [f"{name}.agora: unused, as no timed query has that id" for name in entries if name and name not in timed]
    notes += [f"{name}: {note}" for name, deployment in found.items() for note in deployment.notes]
    if not machine_cost:
        notes.append("serving costs are 0, as no machine cost was given. Pass --machine-cost GRT_PER_HOUR")
    busiest_first = sorted(found, key=lambda name: -found[name].queries * found[name].mean_ms)
    return Build({name: found[name] for name in busiest_first}, log, settings, notes)


def _manual_entries(path: Path, max_bytes: int) -> dict[str, str]:
    """By deployment, or under "" for all."""
    entries = {}
    files = {file.stem: file for file in files_in(path, ".agora")} if path.is_dir() else {"": path}
    for name, file in files.items():
        text = read_text(file, max_bytes - _OWN_BYTES)
        with located(file):
            entries[name] = Model(text).text if text.strip() else ""
    if not entries:
        raise InputError(f"{path} holds no <deployment>.agora file.")
    return entries


def _deployment(tallies: Tallies, manual: str, settings: Settings) -> Deployment:
    every = tallies.values()
    queries, total_ms = sum(tally.queries for tally in every), sum(tally.total_ms for tally in every)
    field_ms = total_ms / max(sum(tally.timed * tally.roots for tally in every), 1)
    shapes = shape_costs(tallies, field_ms)
    estimates = {cost.shape: cost.mean_ms for cost in shapes}
    # AutoAgora never timed queries with several roots. Leaving them out would understate the cost.
    for roots, tally in tallies.items():
        each = sum(map(estimates.__getitem__, roots)) if isinstance(roots, tuple) else roots * field_ms
        total_ms += (tally.queries - tally.timed) * each
    serving = ServingCost(
        cost_per_query=settings.machine_cost * total_ms / queries / _MS_PER_HOUR / settings.concurrency,
        several_roots=sum(tally.queries for tally in every if tally.roots > 1) / queries,
    )
    common = [cost for cost in shapes if cost.count >= settings.min_count]
    model, written = write_model(common, field_ms, manual, settings.max_bytes)

    notes = []
    if written < len(common):
        notes.append(f"{len(common) - written:,} shapes have no statement, to fit {settings.max_bytes:,} bytes")
    if unshaped := sum(tally.queries for roots, tally in tallies.items() if isinstance(roots, int)):
        notes.append(f"{unshaped:,} queries came after the limit on shapes, and count in the totals only")
    if len(model.encode()) > MOST_SERVICE_BYTES:
        notes.append(f"the model is too large for indexer-service. Pass --max-bytes {MOST_SERVICE_BYTES} to fit it")
    if manual and (hidden := len(list(unreachable(Model(model))))):
        notes.append(f"manual entries leave {hidden:,} of the statements unreachable")
    return Deployment(queries, total_ms / queries, serving, shapes, model, notes)
