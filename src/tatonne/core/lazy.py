"""Package exports that load on first use, so that importing a package stays cheap.

A package lists its public names once, as relative imports in its `__init__.pyi`. Type checkers and editors read that
stub as it stands, and `exports` reads it to know where each name lives.
"""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def exports(package: str, file: str) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """Return a package's `__getattr__`, `__dir__` and `__all__`, given its `__name__` and `__file__`."""
    stub = ast.parse(Path(file).with_suffix(".pyi").read_bytes())
    # `from . import games` names a subpackage, and so has no module.
    homes = {alias.name: line.module for line in stub.body if isinstance(line, ast.ImportFrom) for alias in line.names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if homes[name] is None:
            return import_module(f"{package}.{name}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    def names() -> list[str]:
        return sorted({*homes, *vars(sys.modules[package])} - {"exports"})

    return load, names, sorted(homes)
