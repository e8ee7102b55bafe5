"""From a `kind` in a scenario to a class, importing only what is named.

A family is a slot that several classes can fill: `world`, `router`, `seller`. Each package lists its
classes by family in its own `catalog.toml`; other distributions use the entry-point group `tatonne.FAMILY`.
"""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, reduce
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.files import note_input
from tatonne.core.modules import Modules, find_modules, import_fresh
from tatonne.core.users_code import PACKAGE, place_of_error


@dataclass
class Sources:
    """Where a scenario's own modules and data are looked for, and those found, by the names that it uses."""

    folder: Path = Path()
    elsewhere: tuple[Path, ...] = ()
    """The scenario's `look_in`."""
    found: dict[str, Path] = field(default_factory=dict)
    modules: Modules = field(default_factory=dict)
    classes: dict[str, Any] = field(default_factory=dict)
    """Kept, so that an edit in the middle of a study does not mix two editions in it."""

    @property
    def folders(self) -> tuple[Path, ...]:
        """Where to look, in order."""
        return self.folder, *(self.folder / other for other in self.elsewhere), Path()


_sources: ContextVar[Sources | None] = ContextVar("sources", default=None)


@contextmanager
def looking_in(sources: Sources) -> Iterator[None]:
    """Within the block, look for users' modules and data in these sources."""
    token = _sources.set(sources)
    try:
        yield
    finally:
        _sources.reset(token)


def locate(path: Path) -> Path:
    """Find a file beside the scenario or, failing that, in the working folder."""
    sources = _sources.get() or Sources()
    places = (sources.found.get(str(path)), *(folder / path.expanduser() for folder in sources.folders))
    for place in places:
        if place is not None and place.exists():
            sources.found[str(path)] = place
            note_input(place)
            return place
    raise InputError("no such file or folder. Give a path from the scenario's folder or from this one")


@cache
def _catalog() -> dict[str, dict[str, str]]:
    families: dict[str, dict[str, str]] = {}
    for file in sorted(PACKAGE.glob("*/catalog.toml")):
        for family, kinds in tomllib.loads(file.read_text("utf-8")).items():
            families.setdefault(family, {}).update(kinds)
    return families


@cache
def listed() -> dict[str, list[str]]:
    """Every family's kinds: the bundled ones, and then those of installed plug-ins."""
    families = {family: list(own) for family, own in _catalog().items()}
    for group in sorted(group for group in entry_points().groups if group.startswith("tatonne.")):
        own = families.setdefault(group.removeprefix("tatonne."), [])
        own += sorted(entry_points(group=group).names - set(own))
    return families


def find(family: str, kind: object) -> type:
    """The class for a listed kind, for one written `module:Class`, or for a class itself."""
    if isinstance(kind, type):
        return kind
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


def family_with(kind: object, *families: str) -> str:
    """The first of these families that lists a kind. One that is written `module:Class` belongs to the first."""
    if not isinstance(kind, str) or ":" in kind:
        return families[0]
    known: set[str] = set()
    for family in families:
        known.update(_catalog().get(family, ()))
        if kind not in known:  # plug-ins are slow to list
            known.update(entry_points(group=f"tatonne.{family}").names)
        if kind in known:
            return family
    raise InputError(f"unknown {families[0]} kind {brief(kind)}. {suggest(kind, known)}")


def _users_class(kind: str) -> type:
    if not isinstance(found := users_object(kind), type):
        raise InputError(f"kind {brief(kind)} is not a class")
    return found


def users_object(kind: str, noun: str = "kind", form: str = "module:Class") -> Any:
    """What `module:name` names in the user's code as it is now; or the module itself, if there is no name."""
    sources, (module, _, name) = _sources.get() or Sources(), kind.partition(":")
    if kind in sources.classes:
        return sources.classes[kind]
    files = find_modules(module, sources.folders)
    files |= {file: sources.modules[file] for file in files.keys() & sources.modules.keys()}
    try:
        found = reduce(getattr, name.split(".") if name else (), import_fresh(module, files, sources.folders))
    except InputError:
        raise
    except Exception as error:
        place = place_of_error(error)
        cause = f"{place}: {type(error).__name__}: {error}" if place else str(error)
        remedy = (
            "" if place or isinstance(error, SyntaxError) else f". Write {form}, with the module beside the scenario"
        )
        raise InputError(f"cannot load {noun} {brief(kind)}: {cause}{remedy}") from error
    sources.modules |= files
    sources.classes[kind] = found
    return found


def name_of(cls: type) -> str:
    """The kind that `find` turns back into `cls`."""
    address = f"{cls.__module__}:{cls.__qualname__}"
    listed = (kind for kinds in _catalog().values() for kind, known in kinds.items() if known == address)
    return next(listed, address)
