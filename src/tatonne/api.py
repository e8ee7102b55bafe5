"""The main job as Python functions. The command line calls these too."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tatonne.core import folders
from tatonne.core.checks import Check
from tatonne.core.files import write_text
from tatonne.core.plan import Record, Training
from tatonne.core.result import Result
from tatonne.report.page import render
from tatonne.scenario import bundled


def run(
    scenario: object,
    agents: Sequence[object] | None = None,
    *,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    checks: Sequence[Check] | None = None,
    record: Record | None = None,
    training: Training | Mapping[str, object] | None = None,
    set: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> Result:
    """Run a scenario, and judge its checks.

    Args:
        scenario: A bundled scenario's name, a TOML file, a scenario as a dict, or a world built in Python.
        agents: Agents or `Group`s, in place of the scenario's own.
        steps: The length of each run. This and the next five replace the scenario's own, if they are given.
        seeds: How many runs to make.
        seed: The first run's seed. The others are numbered on from it.
        checks: The properties that should hold.
        record: Which series to keep for charts.
        training: How learners are trained before the run.
        set: Changes to fields, by path, as in `{"world.budget": 2e-6}`.
        out: A folder to save the run and its report in. Without it, nothing is written.
        overwrite: Whether to replace a run that is in that folder already.
        workers: How many cores to use. By default, all.

    Returns:
        The answer, the metrics with their intervals, each check's verdict, and the tables behind them.

    Raises:
        InputError: If the scenario cannot run. That is found before anything compiles.

    Example:
        >>> import tatonne
        >>> result = tatonne.run("fair-gateway", seeds=16)
        >>> result.passed
        True
    """
    from tatonne.scenario.reading import read
    from tatonne.scenario.running import run_scenario

    sizes = {"steps": steps, "seeds": seeds, "seed": seed}
    given = sizes | {"agents": agents, "checks": checks, "record": record, "training": training}
    changes = {name: value for name, value in given.items() if value is not None} | dict(set or {})
    if out is not None:
        folders.require_room(Path(out), overwrite)
    result = run_scenario(read(scenario, changes), workers)
    if out is not None:
        save(result, out, overwrite=overwrite)
    return result


def save(result: Result, folder: str | Path, *, overwrite: bool = False, files: Mapping[str, str] = {}) -> Path:
    """Write a run folder: a result's tables, its settings and its report.

    Args:
        result: From `run`, or from any other function that gives one.
        folder: Where to write. It appears whole or not at all.
        overwrite: Whether to replace a run that is there already. Files that you added to it are kept.
        files: More text files to put in it, by name.

    Returns:
        The path of the report.

    Example:
        >>> import polars as pl
        >>> import tatonne
        >>> tatonne.save(tatonne.Result({"metrics": pl.DataFrame({"price": [20.0]})}), "kept").name
        'report.html'
    """
    folders.write(result, Path(folder), {**files, "report.html": render([result])}, overwrite)
    return Path(folder, "report.html")


def init(name: str, path: str | Path | None = None, *, overwrite: bool = False) -> Path:
    """Copy a bundled scenario to a file that you can edit.

    Args:
        name: One of `scenarios()`.
        path: Where to write it. By default, `NAME.toml` in the working folder.
        overwrite: Whether to replace a file that is there already.

    Returns:
        The file's path.

    Example:
        >>> import tatonne
        >>> tatonne.init("fair-gateway").name
        'fair-gateway.toml'
    """
    path = Path(path or f"{name}.toml")
    write_text(path, bundled.path_of(name).read_text("utf-8"), overwrite=overwrite)
    return path
