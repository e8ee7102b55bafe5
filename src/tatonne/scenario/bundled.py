"""The scenarios that ship with each domain, in its `scenarios` folder."""

import tomllib
from pathlib import Path

from tatonne.core.errors import InputError, suggest
from tatonne.core.kinds import PACKAGE


def paths() -> dict[str, Path]:
    """Each bundled scenario's file, by name."""
    return {path.stem: path for path in sorted(PACKAGE.glob("*/scenarios/*.toml"))}


def path_of(name: str) -> Path:
    """A bundled scenario's file. An unknown name is refused, with the nearest one."""
    known = paths()
    if name not in known:
        raise InputError(f"no bundled scenario {name!r}. {suggest(name, known)}")
    return known[name]


def scenarios() -> dict[str, str]:
    """The titles of the scenarios that come with Tatonne, by the names that `run` and `init` take.

    Example:
        >>> import tatonne
        >>> "fair-gateway" in tatonne.scenarios()
        True
    """
    return {name: tomllib.loads(path.read_text("utf-8"))["title"] for name, path in paths().items()}
