"""A sitting's folder: a run folder from the start, which also holds the journal and, while it is open, the secrets."""

import json
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tatonne.core import folders
from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import draft_of, read_text, write_text
from tatonne.core.result import Result
from tatonne.core.stored import if_damaged, versioned
from tatonne.play import journal
from tatonne.report.page import render
from tatonne.tables.writing import as_csv

ACCESS, LINKS, POLICIES = "access.json", "links.csv", "policies"
_EXPORTED = ("moves", "times", "pay")
_ACCESS_FORMAT = 1
_ACCESS_BYTES = 1000
_KEY_BYTES = 32
_FREE_TO_CHANGE = ("title", "description", "checks")
"""These bear on the report alone, so a sitting may be judged again with others."""


class Access(NamedTuple):
    """What keeps the links the same when a server starts again."""

    key: bytes
    port: int


def holds_sitting(folder: Path) -> bool:
    """Whether a folder has a sitting to resume. If it has not, refuse one in which a sitting could not begin."""
    if (folder / journal.NAME).is_file():
        return True
    try:
        folders.require_room(folder)
    except folders.Occupied:
        raise InputError(f"{folder} holds a run already. Choose another folder.") from None
    return False


def begin(folder: Path, empty: Result, policies: Path, settings: Mapping[str, object], orders: list[list[int]]) -> None:
    """Make the folder of a sitting in which nothing has happened yet. `policies` is a folder to move into it."""
    save(folder, empty, overwrite=False)
    if policies.exists():
        shutil.move(policies, folder / POLICIES)
    write_text(folder / journal.NAME, journal.first_line({"settings": _binding(settings), "orders": orders}))


def save(folder: Path, result: Result, overwrite: bool = True) -> None:
    """Write the report and the tables. The journal stays as it is."""
    files = {f"{name}.csv": as_csv(result.tables[name]) for name in _EXPORTED}
    folders.write(result, folder, files | {folders.REPORT: render([result])}, overwrite)


def orders_in(opened: journal.Journal, settings: Mapping[str, object]) -> list[list[int]]:
    """The orders of play that were drawn, provided that the sitting began with these settings."""
    heading = opened.heading()
    with located(opened.path), if_damaged("the journal is damaged"):
        orders = [list(map(int, order)) for order in heading["orders"]]
        changed = next(_changes(heading["settings"], _binding(settings), ""), None)
    if changed:
        raise InputError(
            f"{opened.path.parent} holds a sitting that began with {changed}. Give the same scenario and options to "
            "resume it, or choose another folder."
        )
    return orders


def _binding(settings: Mapping[str, object]) -> object:
    kept = {name: value for name, value in settings.items() if name not in _FREE_TO_CHANGE}
    # An object with no better description is known by its address, which differs in every process.
    return json.loads(re.sub(r" at 0x[0-9a-fA-F]+", "", json.dumps(kept)))


def _changes(then: object, now: object, path: str) -> Iterator[str]:
    """A setting that only `now` has is passed over: a later release may have added it."""
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from _changes(value, now.get(key), f"{path}.{key}")
    elif then != now:
        yield f"{path[1:]} = {brief(then)}, not {brief(now)}"


def access_in(folder: Path) -> Access | None:
    """The folder's key and port. There are none before the first server has started, or after the sitting is over."""
    if not (path := folder / ACCESS).exists():
        return None
    text = read_text(path, _ACCESS_BYTES)
    with located(path), if_damaged("it is damaged. Delete it to get new links"):
        stored = versioned(text, _ACCESS_FORMAT)
        return Access(bytes.fromhex(stored["key"]), int(stored["port"]))


def new_access() -> Access:
    """A fresh key for a sitting's links, with no port chosen yet."""
    return Access(secrets.token_bytes(_KEY_BYTES), port=0)


def keep_access(folder: Path, access: Access, links: pl.DataFrame) -> None:
    """Write the two files that only the host may read."""
    stored = {"format": _ACCESS_FORMAT, "key": access.key.hex(), "port": access.port}
    for name, text in ((ACCESS, json.dumps(stored)), (LINKS, as_csv(links))):
        with draft_of(folder / name) as draft:
            draft.touch(mode=0o600)
            draft.write_text(text, "utf-8")


def forget_access(folder: Path) -> None:
    """Delete the secrets of a sitting that is over, so that its folder can be shared."""
    for name in (ACCESS, LINKS):
        (folder / name).unlink(missing_ok=True)
