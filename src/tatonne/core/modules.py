"""Importing the modules beside a scenario as they are now, with the modules that those import.

Python keeps the first module of each name for ever. Here one is dropped when its file has been edited, or when another
scenario has its own file of that name.
"""

import ast
import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import NamedTuple

from tatonne.core.users_code import is_users_file


class ModuleFile(NamedTuple):
    """One of a user's modules: where it is, and its source when it was read."""

    path: Path
    source: bytes


Modules = dict[str, ModuleFile]
"""By path from the folder that they are imported from, such as `parts/routers.py`."""

_imported: Modules = {}
"""The files as they were when the modules in `sys.modules` came from them."""
_on_path: list[str] = []
_importing = RLock()


def find_modules(name: str, folders: Sequence[Path]) -> Modules:
    """The module or package of this name, if it is in one of the folders, and all there that it imports."""
    found: Modules = {}
    waiting, seen = [name.partition(".")[0]], set()
    while waiting:
        if (top := waiting.pop()) not in seen:
            seen.add(top)
            files = _files_of(top, folders)
            found |= files
            waiting += [imported for file in files.values() for imported in _imports(file.source)]
    return found


def _files_of(top: str, folders: Sequence[Path]) -> Modules:
    loaded = getattr(sys.modules.get(top), "__file__", None)
    if (
        not top.isidentifier()
        or top in ("__main__", *sys.builtin_module_names)
        or (loaded and not is_users_file(loaded))
    ):
        return {}
    for folder in folders:
        paths = [folder / f"{top}.py"] if (folder / f"{top}.py").is_file() else sorted((folder / top).rglob("*.py"))
        if paths:
            return {
                path.relative_to(folder).as_posix(): ModuleFile(path.resolve(), path.read_bytes()) for path in paths
            }
    return {}


def _imports(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # importing it gives the better message
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def import_fresh(name: str, files: Mapping[str, ModuleFile], folders: Sequence[Path]) -> ModuleType:
    """Import a module from these files, which `find_modules` found in these folders; or as usual, if there are none."""
    with _importing:
        activate(files, folders)
        return importlib.import_module(name)


def activate(files: Mapping[str, ModuleFile], folders: Sequence[Path]) -> None:
    """Make the next import of any of these files give it as it is now."""
    if not files:
        return
    with _importing:
        # One edit outdates them all, since each may hold names from the others.
        if any(_is_stale(name, file) for name, file in files.items()):
            tops = {_module_name(name).partition(".")[0] for name in files}
            for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
                del sys.modules[name]
        for name, file in files.items():
            if _module_name(name) not in sys.modules:
                # Python's own cache misses an edit of the same length within the same second.
                with suppress(OSError):
                    Path(cache_from_source(file.path)).unlink()
        _imported.update(files)
        for folder in _on_path:
            with suppress(ValueError):
                sys.path.remove(folder)
        _on_path[:] = [str(folder.resolve()) for folder in folders]
        sys.path[:0] = _on_path
        importlib.invalidate_caches()


def _is_stale(name: str, file: ModuleFile) -> bool:
    module = sys.modules.get(_module_name(name))
    if module is None:
        return False
    if Path(getattr(module, "__file__", None) or "").resolve() != file.path:
        return True
    if name in _imported and _imported[name].path == file.path:
        return _imported[name].source != file.source
    # The user imported it. Python wrote its cache then, unless that was up to date already.
    cached = Path(cache_from_source(file.path))
    return cached.exists() and cached.stat().st_mtime_ns < file.path.stat().st_mtime_ns
