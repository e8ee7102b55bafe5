"""Ending a command that made a Result: the run folder, the summary and the exit status."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import typer

from tatonne.api import save
from tatonne.cli.terminal import print_result
from tatonne.core import folders
from tatonne.core.files import reserve
from tatonne.core.result import Result


def run_folder(out: Path | None, name: str, force: bool) -> Path:
    """Where the run will go. Call it before the work, so that a refusal costs nothing."""
    folder = out or reserve(Path("runs", name))
    folders.require_room(folder, force)
    return folder


def partial_folder(out: Path | None, name: str) -> Path:
    """Where a study keeps its finished batches, so that the same command can take them up."""
    wanted = (out or Path("runs", name)).resolve()
    return wanted.with_name(f".{wanted.name}.partial")


def keep_study(result: Result, folder: Path, force: bool, files: Mapping[str, str], partial: Path) -> Path:
    """Save a finished study as `keep` does, and only then drop the batches that it could have resumed from."""
    report = keep(result, folder, force, files)
    shutil.rmtree(partial, ignore_errors=True)
    return report


def scenario_file(settings: Mapping[str, object], source: str, folder: Path) -> str:
    """A scenario as TOML for a run folder. From there it must still find the modules and data of its `source`."""
    import tomli_w

    from tatonne.scenario.reading import folders_of

    homes = dict.fromkeys(os.path.relpath(home, folder.resolve()) for home in folders_of(source))
    return tomli_w.dumps({"look_in": list(homes), **settings})


def finish(
    result: Result,
    folder: Path,
    force: bool,
    as_json: bool,
    extra: Mapping[str, object] = {},
    files: Mapping[str, str] = {},
    *,
    remarks: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """Save the run with any more `files`, print it, and exit with 1 unless every check passed.

    `extra` joins the JSON object, `remarks` follow the verdicts, and `notes` are warnings.
    """
    conclude(result, keep(result, folder, force, files), as_json, extra, remarks, notes)


def keep(result: Result, folder: Path, force: bool, files: Mapping[str, str]) -> Path:
    """Save a run and return its report's path. Finished work is not lost if another run took the folder meanwhile."""
    try:
        return save(result, folder, overwrite=force, files=files)
    except folders.Occupied:
        other = reserve(folder)
        print(f"note: another run has taken {folder}, so all of this one's files are in {other}.", file=sys.stderr)
        return save(result, other, files=files)


def conclude(
    result: Result,
    report: Path,
    as_json: bool,
    extra: Mapping[str, object] = {},
    remarks: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """The same for a run that is saved already."""
    if as_json:
        print(json.dumps({**extra, **result.summary()}))
    else:
        print_result(result)
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    print(*remarks, f"Report: {report}", sep="\n", file=sys.stderr if as_json else sys.stdout)
    if not result.passed:
        raise typer.Exit(1)
