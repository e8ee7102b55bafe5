"""Run folders: a Result on disk as JSON and Parquet."""

import hashlib
import json
import logging
import os
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import Field

from tatonne.core.checks import Verdict
from tatonne.core.errors import InputError, located
from tatonne.core.files import draft_of, is_input, read_text, unused
from tatonne.core.panels import Metric, Panel
from tatonne.core.result import Result
from tatonne.core.spec import Spec, explained
from tatonne.core.stored import if_damaged, versioned

FORMAT = 3
MANIFEST, SUMMARY, REPORT = "manifest.json", "summary.json", "report.html"
_MANIFEST_BYTES = 200_000_000


class Manifest(Spec):
    """All of a Result but its tables."""

    format: int
    title: str
    description: str
    scenario: dict[str, Any]
    versions: dict[str, str]
    tables: list[Annotated[str, Field(pattern=r"^[\w-]+$")]]
    meanings: dict[str, Metric]
    panels: tuple[Panel, ...]
    seconds: dict[str, float]
    files: dict[Annotated[str, Field(pattern=r"^\w[^/\\]*$")], str] = Field(default_factory=dict)
    """The SHA-256 of each table and further file that was written, by name. Format 1 has none."""
    answer: str = ""
    """Formats 1 and 2 have none."""


class Occupied(InputError):
    """The folder holds a run already."""


def require_room(folder: Path, overwrite: bool = False) -> None:
    """Refuse a folder that saving would damage or could not create. Call this before long work, too."""
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the working folder. Choose a new folder inside it.")
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{folder}: cannot write in {parent}. Choose another folder.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    _manifest_in(folder)
    if not overwrite:
        raise Occupied(f"{folder} holds a run already. Choose another folder, or pass --force to replace it.")


def _manifest_in(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(read_text(folder / MANIFEST, _MANIFEST_BYTES))
    except ValueError as error:
        raise InputError(f"{folder} exists and is not a run folder of this release. Choose another.") from error


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace_run(draft: Path, folder: Path) -> None:
    """Move a new run in, and the old one out. Files that the user added, edited or gave as input all stay."""
    old = _manifest_in(folder)
    unsigned = {f"{table}.parquet" for table in old.tables} if old.format == 1 else set()

    def is_ours(path: Path) -> bool:
        if path.name in (MANIFEST, SUMMARY, REPORT):
            return True
        is_unchanged = path.name in unsigned or (path.name in old.files and _digest(path) == old.files[path.name])
        return is_unchanged and not is_input(path)

    # Without its summary the folder does not open, so a crash from here on leaves no mixture of two runs.
    (folder / SUMMARY).unlink(missing_ok=True)
    for path in sorted(folder.iterdir()):
        if path.is_file() and is_ours(path):
            if path.name != MANIFEST:
                path.unlink()
        elif (new := draft / path.name).exists() and not (path.is_file() and _digest(path) == _digest(new)):
            kept = path.rename(unused(path.with_stem(f"{path.stem}-kept")))
            logging.getLogger("tatonne").warning("note: %s may be your own, so it was kept as %s.", path.name, kept)
    for new in sorted(draft.iterdir(), key=lambda path: (path.name == SUMMARY, path.name != MANIFEST)):
        new.replace(folder / new.name)


def write(result: Result, folder: Path, files: Mapping[str, str], overwrite: bool = False) -> None:
    """Save a result, with more text files by name."""
    require_room(folder, overwrite)
    packages = ("tatonne", "jax", "numba", "numpy", "polars", "scipy")
    manifest = Manifest(
        format=FORMAT,
        title=result.title,
        description=result.description,
        scenario=dict(result.scenario),
        versions={"python": sys.version.split()[0], **{name: version(name) for name in packages}},
        tables=list(result.tables),
        meanings=dict(result.meanings),
        panels=result.panels,
        seconds=dict(result.seconds),
        answer=result.answer,
    )

    def place(draft: Path, target: Path) -> None:
        try:
            draft.rename(target)  # only where there is nothing, or an empty folder
        except OSError:
            require_room(folder, overwrite)
            if not any(target.iterdir()):
                raise
            _replace_run(draft, target)

    with draft_of(folder, place) as draft:
        draft.mkdir()
        for name, table in result.tables.items():
            table.write_parquet(draft / f"{name}.parquet")
        for name, text in files.items():
            (draft / name).write_text(text, "utf-8")
        digests = {path.name: _digest(path) for path in sorted(draft.iterdir()) if path.name != REPORT}
        (draft / MANIFEST).write_text(manifest.replace(files=digests).model_dump_json(indent=1), "utf-8")
        (draft / SUMMARY).write_text(json.dumps(result.summary(), indent=1), "utf-8")


def load(folder: str | Path) -> Result:
    """Open a run folder. Nothing in it is imported or executed.

    Args:
        folder: One that any command or `save` wrote, with this release or an earlier one.

    Returns:
        The result, as it was when it was saved.

    Example:
        >>> import polars as pl
        >>> import tatonne
        >>> report = tatonne.save(tatonne.Result({"metrics": pl.DataFrame({"price": [20.0]})}), "kept")
        >>> tatonne.load("kept").metrics["price"].value
        20.0
    """
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}. `tatonne run` makes one.")
    stored, summary = (read_text(folder / name, _MANIFEST_BYTES) for name in (MANIFEST, SUMMARY))
    with located(folder), explained(), if_damaged("the run folder is damaged", pl.exceptions.PolarsError):
        manifest = Manifest.model_validate(versioned(stored, FORMAT))
        checks = tuple(map(_verdict, json.loads(summary)["checks"]))
        tables = {name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in manifest.tables}
    kept = ("title", "description", "panels", "meanings", "scenario", "seconds", "answer")
    return Result(tables, checks=checks, **{name: getattr(manifest, name) for name in kept})


def _verdict(stored: dict[str, Any]) -> Verdict:
    nulls: dict[str, Any] = {"value": float("nan"), "low": float("-inf"), "high": float("inf")}
    return Verdict(**stored | {name: number for name, number in nulls.items() if stored[name] is None})
