"""The scenarios that ship with each domain, in its `scenarios` folder."""

import tomllib
from pathlib import Path

from tatonne.core.errors import InputError, suggest
from tatonne.core.kinds import PACKAGE


def paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PACKAGE.glob("*/scenarios/*.toml"))}


def path_of(name: str) -> Path:
    known = paths()
    if name not in known:
        raise InputError(f"no bundled scenario {name!r}. {suggest(name, known)}")
    return known[name]


def scenarios() -> dict[str, str]:
    """The bundled scenarios' titles, by name."""
    return {name: tomllib.loads(path.read_text("utf-8"))["title"] for name, path in paths().items()}
