"""A sweep: one scenario under many settings, in batches that are saved as they finish."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from math import ceil
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.checks import Check
from tatonne.core.files import write_text
from tatonne.core.freshness import Survey
from tatonne.core.panels import Metric
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import as_data
from tatonne.core.traces import installation
from tatonne.scenario.reading import Scenario
from tatonne.study.evaluating import Row, Subject, batch_size, check_axes, prepare
from tatonne.study.ranges import Setting, as_written, axes_of, settings_of
from tatonne.study.tabulating import maps, meanings_of, table_of
from tatonne.study.workers import Runner, files_of, modules_of, runner

_MEANINGS = {
    "settings": Metric(meaning="In the table"),
    "failed": Metric(meaning="Settings that could not be run; the table gives each one's cause"),
    "all_checks_pass": Metric(meaning="Settings at which every check passes", unit="fraction"),
}


def sweep(
    scenario: Any,
    vary: Mapping[str, Any] | None = None,
    *,
    agents: Sequence[Any] | None = None,
    paired: bool = False,
    random: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    resume_in: str | Path | None = None,
) -> Result:
    """Run every setting on the same seeds. The table is `result.tables["sweep"]`.

    `vary` gives each path a list of values, or `{"low", "high", "points", "log"}`. With `resume_in`, finished
    batches are kept in that folder, and the same sweep started again takes them up.
    """
    began = perf_counter()
    subject, base = prepare(scenario, agents, {"steps": steps, "seeds": seeds, "seed": seed, **(set or {})})
    axes = axes_of(vary or base.document.vary)
    settings = settings_of(axes, paired, random)
    check_axes(subject, axes)
    saved = resume_in and Path(resume_in, identity(subject, base, settings))
    with runner(subject, workers, cluster) as run:
        rows = run_settings(run, settings, batch_size(base), saved or None)

    table = table_of(settings, rows)
    panels, cells = maps(
        table, axes, [check.metric for check in base.document.checks] or list(rows[0].get("metrics", ()))[:2]
    )
    passing = [row["error"] is None and all(found[0] == "pass" for found in row["checks"].values()) for row in rows]
    counts = {"settings": len(rows), "failed": table["error"].count(), "all_checks_pass": float(np.mean(passing))}
    failures = table.drop_nulls("error").select("setting", *axes, "error")
    return Result(
        {"metrics": pl.DataFrame([counts]), "sweep": table, "cells": cells, "failures": failures},
        f"Sweep: {base.document.title or 'untitled'}",
        f"{len(rows):,} settings of {', '.join(axes)}, each on the same {base.document.seeds} seeds.",
        tuple(panels),
        meanings_of(rows) | _MEANINGS,
        scenario=base.resolved() | {"vary": as_written(axes)},
        seconds={"compile": 0.0, "run": perf_counter() - began},
    ).checked([Check(name="every setting ran", metric="failed", at_most=0)])


def identity(subject: Subject, base: Scenario, settings: Sequence[Setting]) -> str:
    """A digest of all that decides the rows: our code and the user's, the settings, and the data."""
    code = Survey([case.plan for case in base.cases], settings).digest
    written = json.dumps([installation(), code, base.resolved(), as_data(settings)])
    return sha256(f"{written}{modules_of(subject)}{files_of(subject)}".encode()).hexdigest()[:16]


def run_settings(run: Runner, settings: Sequence[Setting], size: int, saved: Path | None = None) -> list[Row]:
    """Batches are the same wherever they run, and so are their results."""
    # Shuffled and filled up, all batches vary the same fields and have one size, so they share a compiled program.
    count = ceil(len(settings) / size)
    order = np.resize(np.random.default_rng(0).permutation(len(settings)), (count, ceil(len(settings) / count)))
    done: dict[int, list[Row]] = {}
    for file in saved.glob("[0-9]*.json") if saved else ():
        with suppress(OSError, ValueError):  # a damaged batch is run again
            done[int(file.stem)] = json.loads(file.read_text())
    with progress("running settings", count) as advance:
        advance(len(done))

        def finished(number: int, rows: list[Row]) -> None:
            if saved:
                write_text(saved / f"{number}.json", json.dumps(rows), overwrite=True)
            done[number] = rows
            advance(1)

        run({n: [settings[i] for i in order[n]] for n in range(count) if n not in done}, finished)
    rows = [row for number in range(count) for row in done[number]]
    return [rows[place] for place in np.argsort(order.ravel()[: len(settings)])]
