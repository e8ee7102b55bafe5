"""Run folders: a Result on disk as JSON and Parquet."""

import json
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
from tatonne.core.files import draft_of, read_text
from tatonne.core.panels import Metric, Panel
from tatonne.core.result import Result
from tatonne.core.spec import Spec, explained
from tatonne.core.stored import if_damaged, versioned

FORMAT = 1
MANIFEST = "manifest.json"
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


def require_room(folder: Path, overwrite: bool = False) -> None:
    """Refuse a folder that saving would damage or could not create. Call this before long work, too."""
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the working folder. Choose a new folder inside it.")
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{folder}: cannot write in {parent}. Choose another folder.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not all((folder / name).is_file() for name in (MANIFEST, "summary.json")):
        raise InputError(f"{folder} exists and is not a run folder. Choose another.")
    if not overwrite:
        raise InputError(f"{folder} holds a run already. Choose another folder, or pass --force to replace it.")


def write(result: Result, folder: Path, files: Mapping[str, str], overwrite: bool = False) -> None:
    """Save a result, with more text files by name."""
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
    )
    texts = {MANIFEST: manifest.model_dump_json(indent=1), "summary.json": json.dumps(result.summary(), indent=1)}
    with draft_of(folder) as draft:
        draft.mkdir()
        for name, table in result.tables.items():
            table.write_parquet(draft / f"{name}.parquet")
        for name, text in {**texts, **files}.items():
            (draft / name).write_text(text, "utf-8")
        require_room(folder, overwrite)


def load(folder: str | Path) -> Result:
    """Open a run folder. Nothing in it is imported or executed."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}. `tatonne run` makes one.")
    stored, summary = (read_text(folder / name, _MANIFEST_BYTES) for name in (MANIFEST, "summary.json"))
    with located(folder), explained(), if_damaged("the run folder is damaged", pl.exceptions.PolarsError):
        manifest = Manifest.model_validate(versioned(stored, FORMAT))
        checks = tuple(map(_verdict, json.loads(summary)["checks"]))
        tables = {name: pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in manifest.tables}
    kept = ("title", "description", "panels", "meanings", "scenario", "seconds")
    return Result(tables, checks=checks, **{name: getattr(manifest, name) for name in kept})


def _verdict(stored: dict[str, Any]) -> Verdict:
    nulls: dict[str, Any] = {"value": float("nan"), "low": float("-inf"), "high": float("inf")}
    return Verdict(**stored | {name: number for name, number in nulls.items() if stored[name] is None})
