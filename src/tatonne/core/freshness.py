"""Noticing that a user's code has changed, so that nothing compiled from the old code is used again.

Compiled programs are kept by class and by function, but they also hold whatever those read when they were traced:
globals, helpers, other modules, closures and files. `CodeScan` follows all of these, from the parts of a run.
"""

import hashlib
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from tatonne.core.users_code import is_users_file

Cached = TypeVar("Cached")
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_LONGEST_PATH = 300
_CLASS_MACHINERY = ("_abc", "model_config", "model_fields", "model_computed_fields", "_is_protocol")

_last_seen: WeakKeyDictionary[Any, tuple[bytes, list[int]]] = WeakKeyDictionary()
_caches: list[Any] = []


def cleared_on_edit(cached: Cached) -> Cached:
    """Mark a `functools` cache that may hold what was compiled from a user's code."""
    _caches.append(cached)
    return cached


def refresh(*parts: object) -> None:
    """Forget every compiled program, if any of the user's code that these parts reach has changed since last time."""
    found = CodeScan(*parts).by_owner
    has_changed = any(_last_seen.get(owner, now) != now for owner, now in found.items())
    _last_seen.update(found)
    if has_changed:
        forget()


def forget() -> None:
    """Clear every compiled program, Tatonne's and JAX's."""
    for cached in _caches:
        cached.cache_clear()
    # The user's own `jax.jit` helpers and loop bodies are just as stale.
    if jax := sys.modules.get("jax"):
        jax.clear_caches()


class CodeScan:
    """The user's classes and functions that some objects reach, and a digest of what each one reads."""

    def __init__(self, *parts: object) -> None:
        self.by_owner: dict[Any, tuple[bytes, list[int]]] = {}
        """The digest, and the identity of each function and class that it refers to."""
        self.generators: list[Any] = []
        """Of random numbers."""
        self._waiting: list[Any] = []
        self._read(parts)
        while self._waiting:
            if (owner := self._waiting.pop()) not in self.by_owner:
                self.by_owner[owner] = self._read(_of_class(owner) if isinstance(owner, type) else _of_function(owner))

    @property
    def functions(self) -> list[FunctionType]:
        return [owner for owner in self.by_owner if isinstance(owner, FunctionType)]

    @property
    def digest(self) -> str:
        """Of them all. Another process with the same code gets the same."""
        return hashlib.sha256(b"".join(sorted(digest for digest, _ in self.by_owner.values()))).hexdigest()

    def _read(self, values: Iterable[object]) -> tuple[bytes, list[int]]:
        """Pickle's walk over the values, for its digest alone. The bytes are neither kept nor loaded."""
        digest, referred = hashlib.sha1(usedforsecurity=False), list[int]()
        for value in values:
            reader = _Reader(SimpleNamespace(write=digest.update), lambda value: self._stand_in(value, referred))
            with suppress(Exception):  # what cannot be pickled is known by its parts so far
                reader.dump(value)
        return digest.digest(), referred

    def _stand_in(self, value: object, referred: list[int]) -> str | None:
        """What to record in place of a value that pickle would only name, or could not take."""
        if isinstance(value, str | PurePath):
            return _file_stamp(value)
        if isinstance(value, _GENERATORS):
            self.generators.append(value)
            return type(value).__name__
        if isinstance(value, ModuleType):
            return value.__name__
        if callable(value) and not isinstance(value, type | FunctionType):
            value = getattr(value, "__wrapped__", value)  # as `jax.jit` and `functools.cache` leave it
        if not isinstance(value, type | FunctionType):
            return None
        if _is_users(value):
            referred.append(id(value))
            self._waiting.append(value)
        elif isinstance(value, FunctionType) and value.__closure__:
            self._waiting.extend(filter(_is_users, _cells(value)))  # as `jax.vmap` and `jax.grad` hold it
        return value.__qualname__


class _Reader(pickle.Pickler):
    def __init__(self, file: Any, stand_in: Callable[[object], str | None]) -> None:
        super().__init__(file)
        self._stand_in = stand_in

    def persistent_id(self, value: object) -> bytes | None:
        found = self._stand_in(value)
        return None if found is None else found.encode(errors="replace")


def _file_stamp(name: str | PurePath) -> str | None:
    if len(text := str(name)) < _LONGEST_PATH and "." in text:
        with suppress(OSError, ValueError):
            if Path(text).is_file():
                return f"{text} {Path(text).stat().st_mtime_ns}"
    return None


def _is_users(value: object) -> bool:
    if isinstance(value, FunctionType):
        return is_users_file(value.__code__.co_filename) and not _is_library(value.__module__)
    return isinstance(value, type) and not _is_library(value.__module__)


def _is_library(module: str | None) -> bool:
    if module in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module != "__main__" and file is not None and not is_users_file(file)


def _cells(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is empty
            yield cell.cell_contents


def _of_class(cls: type) -> Iterator[object]:
    yield cls.__bases__
    for name, value in list(vars(cls).items()):
        is_machinery = name.startswith(_CLASS_MACHINERY) or (
            name.startswith("__") and not isinstance(value, FunctionType)
        )
        if not is_machinery:
            inner = (getattr(value, part, None) for part in ("fget", "__func__", "func"))
            yield name, next((function for function in inner if isinstance(function, FunctionType)), value)


def _of_function(function: FunctionType) -> Iterator[object]:
    codes = list(_codes(function.__code__))
    names = list(dict.fromkeys(name for code in codes for name in code.co_names))
    for code in codes:
        constants = [sorted(c, key=repr) if isinstance(c, frozenset) else c for c in code.co_consts]
        yield code.co_code, code.co_names, [constant for constant in constants if not isinstance(constant, CodeType)]
    yield function.__defaults__, function.__kwdefaults__
    # A name may be a global, a module imported inside the function, or an attribute of one of the user's modules.
    values = [*_cells(function), *(function.__globals__.get(name, sys.modules.get(name)) for name in names)]
    opened = set()
    for value in values:
        yield value
        if isinstance(value, ModuleType) and value not in opened and not _is_library(value.__name__):
            opened.add(value)
            values.extend(vars(value)[name] for name in names if name in vars(value))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
