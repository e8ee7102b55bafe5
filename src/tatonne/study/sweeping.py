"""A sweep: one scenario under many settings, in batches that are saved as they finish."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from math import ceil
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl

from tatonne.core.checks import Check
from tatonne.core.files import write_text
from tatonne.core.freshness import CodeScan
from tatonne.core.numbers import counted, listed
from tatonne.core.panels import Metric, Table
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import as_data
from tatonne.core.traces import installation
from tatonne.scenario.reading import Scenario
from tatonne.study.deciding import how_it_varies, where_it_passes
from tatonne.study.evaluating import Subject, batch_size, check_axes, prepare, require_metrics
from tatonne.study.mapping import maps
from tatonne.study.ranges import Axes, Setting, as_written, axes_of, settings_of
from tatonne.study.rows import ROWS, Row, meanings_in
from tatonne.study.tabulating import CHECK, column_of, table_of
from tatonne.study.workers import Runner, files_of, modules_of, runner

_MEANINGS = {
    "settings": Metric(meaning="The rows of the sweep's table", label="settings tried"),
    "failed": Metric(meaning="The table gives each one's cause", label="settings that could not run"),
    "all_checks_pass": Metric(meaning="Of all settings", label="share that pass every check", unit="fraction"),
}
_USUAL_PLOTS = 2  # metrics, where none is checked or asked for


def sweep(
    scenario: object,
    vary: Mapping[str, object] | None = None,
    *,
    agents: Sequence[object] | None = None,
    paired: bool = False,
    random: int | None = None,
    plot: str | Sequence[str] = (),
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    set: Mapping[str, object] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    resume_in: str | Path | None = None,
) -> Result:
    """Run a scenario under many settings, all on the same seeds, and find where its checks hold.

    Args:
        scenario: A bundled scenario's name, a TOML file, a scenario as a dict, or a world built in Python.
        vary: For each path, a list of values or `{"low", "high", "points", "log"}`. By default, the `[vary]` table.
        agents: Agents or `Group`s, in place of the scenario's own.
        paired: Whether to take the fields' values in step, and not in every combination.
        random: Draw this many settings as a Latin hypercube, in place of a grid.
        plot: Metrics to chart and to speak of in the answer, besides those that are checked.
        steps: The length of each run.
        seeds: How many runs to make of each setting.
        seed: The first run's seed.
        set: Changes to fields, by path, that hold at every setting.
        workers: How many cores to use. By default, all.
        cluster: A Dask scheduler's address, in place of this machine's cores.
        resume_in: A folder that keeps finished batches, so that the same call can take them up again.

    Returns:
        A result whose table `sweep` has a row for each setting, with its verdicts and its metrics.

    Example:
        >>> import tatonne
        >>> found = tatonne.sweep("base-fee", {"agents.governor.action": [0.05, 0.125]})
        >>> found.tables["sweep"]["agents.governor.action"].to_list()
        [0.05, 0.125]
    """
    began = perf_counter()
    plotted = [plot] if isinstance(plot, str) else list(plot)
    subject, base = prepare(scenario, agents, {"steps": steps, "seeds": seeds, "seed": seed, **(set or {})}, plotted)
    axes = axes_of(vary or base.document.vary)
    settings = settings_of(axes, paired, random)
    check_axes(subject, axes)
    require_metrics(subject, base, axes, plotted)
    saved = Path(resume_in, identity(subject, base, settings)) if resume_in else None
    with runner(subject, workers, cluster) as run:
        rows = run_settings(run, settings, batch_size(base), saved)

    table = table_of(settings, rows)
    meanings = {column_of(name, axes): meaning for name, meaning in meanings_in(rows).items()}
    checked = [check.metric for check in base.document.checks]
    first_few = list(next((row.metrics for row in rows if row.metrics), ()))[:_USUAL_PLOTS]
    spoken_of = plotted or base.document.headline or ([] if checked else first_few)
    charted = {column: meanings.get(column) for column in _columns([*spoken_of, *checked], axes, table)}
    drawn = maps(table, axes, charted, flaws=[check.name for check in base.document.checks if check.flaw])
    failures = table.drop_nulls("error").select("setting", *axes, "error")
    if len(failures):
        drawn.panels.insert(0, Table(title="Settings that failed", table="failures", wide=True))
    passing = float(np.mean([row.passed for row in rows]))
    counts = {"settings": len(rows), "failed": len(failures), "all_checks_pass": passing}
    return Result(
        tables={"metrics": pl.DataFrame([counts]), "sweep": table, "failures": failures, **drawn.tables},
        title=f"Sweep: {base.document.title or 'untitled'}",
        answer=" ".join(_findings(table, list(axes), _columns(spoken_of, axes, table), meanings)),
        description=f"Every setting of {listed(list(axes))} ran on the same {counted(base.document.seeds, 'seed')}.",
        panels=tuple(drawn.panels),
        meanings=meanings | _MEANINGS,
        scenario=base.resolved() | {"vary": as_written(axes)},
        seconds={"compile": 0.0, "run": perf_counter() - began},
    ).checked([Check(name="every setting ran", metric="failed", at_most=0)])


def _columns(metrics: Sequence[str], axes: Axes, table: pl.DataFrame) -> list[str]:
    columns = dict.fromkeys(column_of(metric, axes) for metric in metrics)
    return [column for column in columns if column in table.columns]


def _findings(
    table: pl.DataFrame, paths: Sequence[str], columns: Sequence[str], meanings: Mapping[str, Metric]
) -> Iterator[str]:
    """Where the checks hold, and how these metrics' columns vary."""
    ran = table.filter(pl.col("error").is_null())
    if failed := len(table) - len(ran):
        yield f"{failed:,} of {counted(len(table), 'setting')} could not be run."
    checks = [name for name in ran.columns if name.startswith(CHECK)]
    broken = [name for name in checks if (ran[name] != "pass").any()]
    if len(checks) > 1 or (checks and not broken):
        passing = len(ran.filter(pl.col(name) == "pass" for name in checks))
        yield f"Every check passes at {passing:,} of {counted(len(ran), 'setting')}."
    for name in broken:
        yield where_it_passes(ran.select(*paths, verdict=name), paths, name.removeprefix(CHECK))
    for column in columns:
        yield how_it_varies(ran, paths, column, meanings.get(column))


def identity(subject: Subject, base: Scenario, settings: Sequence[Setting]) -> str:
    """A digest of all that decides the rows: our code and the user's, the settings, and the data."""
    code = CodeScan([case.plan for case in base.cases], settings).digest
    written = json.dumps([installation(), code, base.resolved(), as_data(settings)])
    return sha256(f"{written}{modules_of(subject)}{files_of(subject)}".encode()).hexdigest()[:16]


def run_settings(run: Runner, settings: Sequence[Setting], size: int, saved: Path | None = None) -> list[Row]:
    """Batches are the same wherever they run, and so are their results."""
    # Shuffled and filled up, all batches vary the same fields and have one size, so they share a compiled program.
    count = ceil(len(settings) / size)
    shuffled = np.random.default_rng(0).permutation(len(settings))
    order = np.resize(shuffled, (count, ceil(len(settings) / count)))
    done: dict[int, list[Row]] = {}
    for file in saved.glob("[0-9]*.json") if saved else ():
        with suppress(OSError, ValueError):  # a damaged batch is run again
            done[int(file.stem)] = ROWS.validate_json(file.read_bytes())
    with progress("running settings", count) as advance:
        advance(len(done))

        def finished(number: int, rows: list[Row]) -> None:
            if saved:
                write_text(saved / f"{number}.json", ROWS.dump_json(rows).decode(), overwrite=True)
            done[number] = rows
            advance(1)

        run({n: [settings[i] for i in order[n]] for n in range(count) if n not in done}, finished)
    rows = [row for number in range(count) for row in done[number]]
    return [rows[place] for place in np.argsort(order.ravel()[: len(settings)])]
