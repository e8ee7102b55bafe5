"""From a `kind` in a scenario to a class, importing only what is named.

A family is a slot that several classes can fill: `world`, `router`, `seller`. Each package lists its
classes by family in its own `catalog.toml`; other distributions use the entry-point group `tatonne.FAMILY`.
"""

import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

from tatonne.core.errors import InputError, brief, suggest

PACKAGE = Path(__file__).parents[1]


@dataclass
class Sources:
    """Where a scenario's own modules and data are looked for, and those found, by the names that it uses."""

    folder: Path = Path()
    found: dict[str, Path] = field(default_factory=dict)


_sources: ContextVar[Sources | None] = ContextVar("sources", default=None)


@contextmanager
def looking_in(sources: Sources) -> Iterator[None]:
    token = _sources.set(sources)
    try:
        yield
    finally:
        _sources.reset(token)


def locate(path: Path) -> Path:
    """Find a file beside the scenario or, failing that, in the working folder."""
    sources = _sources.get() or Sources()
    places = (sources.found.get(str(path)), *(folder / path.expanduser() for folder in (sources.folder, Path())))
    for place in places:
        if place is not None and place.exists():
            sources.found[str(path)] = place
            return place
    raise InputError("no such file or folder. Give a path from the scenario's folder or from this one")


@cache
def _catalog() -> dict[str, dict[str, str]]:
    families: dict[str, dict[str, str]] = {}
    for file in sorted(PACKAGE.glob("*/catalog.toml")):
        for family, kinds in tomllib.loads(file.read_text("utf-8")).items():
            families.setdefault(family, {}).update(kinds)
    return families


def find(family: str, kind: object) -> type:
    """The class for a listed kind, or for one written `module:Class`."""
    if not isinstance(kind, str):
        raise InputError(f"kind = {brief(kind)} is not a name. Write it in quotes")
    if ":" in kind:
        return _users_class(kind)
    own = _catalog().get(family, {})
    if kind in own:
        return resolve_name(own[kind])
    plugins = entry_points(group=f"tatonne.{family}")
    if kind in plugins.names:
        return plugins[kind].load()
    raise InputError(f"unknown {family} kind {brief(kind)}. {suggest(kind, {*own, *plugins.names})}")


def _users_class(kind: str) -> type:
    with suppress(InputError):
        locate(Path(kind.partition(":")[0] + ".py"))  # noted, so that a cluster can be sent it
    for folder in ((_sources.get() or Sources()).folder, Path()):
        if str(folder.resolve()) not in sys.path:
            sys.path.append(str(folder.resolve()))
    try:
        found = resolve_name(kind)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"cannot load kind {brief(kind)}: {error}. Write module:Class, with the module beside the scenario"
        ) from error
    if not isinstance(found, type):
        raise InputError(f"kind {brief(kind)} is not a class")
    return found


def name_of(cls: type) -> str:
    """The kind that `find` turns back into `cls`."""
    address = f"{cls.__module__}:{cls.__qualname__}"
    listed = (kind for kinds in _catalog().values() for kind, known in kinds.items() if known == address)
    return next(listed, address)
