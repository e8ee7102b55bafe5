"""The main job as Python functions. The command line calls these too."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tatonne.core import folders
from tatonne.core.checks import Check
from tatonne.core.files import write_text
from tatonne.core.plan import Record, Training
from tatonne.core.result import Result
from tatonne.report.page import render
from tatonne.scenario import bundled


def run(
    scenario: Any,
    agents: Sequence[Any] | None = None,
    *,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    checks: Sequence[Check] | None = None,
    record: Record | None = None,
    training: Training | Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> Result:
    """Run a bundled scenario, a TOML file, a scenario as a dict, or a world built in Python.

    `agents` holds agents or `Group`s. `set` changes fields by path, as in `{"world.budget": 2e-6}`.
    Nothing is written unless `out` names a folder.
    """
    from tatonne.scenario.reading import read
    from tatonne.scenario.running import run_scenario

    given: dict[str, Any] = {
        "agents": agents,
        "steps": steps,
        "seeds": seeds,
        "seed": seed,
        "checks": checks,
        "record": record,
    }
    given["training"] = training
    changes = {name: value for name, value in given.items() if value is not None} | dict(set or {})
    if out is not None:
        folders.require_room(Path(out), overwrite)
    result = run_scenario(read(scenario, changes), workers)
    if out is not None:
        save(result, out, overwrite=overwrite)
    return result


def save(result: Result, folder: str | Path, *, overwrite: bool = False, files: Mapping[str, str] = {}) -> Path:
    """Write a run folder, with any more text `files` by name, and return the path of its report."""
    folders.write(result, Path(folder), {**files, "report.html": render([result])}, overwrite)
    return Path(folder, "report.html")


def init(name: str, path: str | Path | None = None, *, overwrite: bool = False) -> Path:
    """Copy a bundled scenario to a file to edit, by default `NAME.toml`."""
    path = Path(path or f"{name}.toml")
    write_text(path, bundled.path_of(name).read_text("utf-8"), overwrite=overwrite)
    return path
