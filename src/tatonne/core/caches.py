"""Where compiled code is kept between runs. A cache is never a reason to fail, and does not grow without end."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

_DAY = 86_400
_LONGEST_UNUSED = 30 * _DAY
_MOST_BYTES = 1_000_000_000
_STAMP = "pruned"


def cache_folder(part: str) -> Path:
    """The folder for one kind of cached thing. It may not exist, and may not be writable."""
    root = user_cache_path("tatonne")
    _prune_daily(root)
    return root / part


@cache
def _prune_daily(root: Path) -> None:
    with suppress(OSError):
        stamp = root / _STAMP
        if root.is_dir() and not (stamp.exists() and time.time() - stamp.stat().st_mtime < _DAY):
            stamp.touch()
            prune(root)


def prune(root: Path, most_bytes: int = _MOST_BYTES) -> None:
    """Delete what has not been used for a month, and then the least recently used until the rest fits."""
    files = []
    for part in ("jax", "numba", "traces"):
        for path in (root / part).rglob("*"):
            with suppress(OSError):
                if path.is_file():
                    facts = path.stat()
                    files.append((max(facts.st_atime, facts.st_mtime), facts.st_size, path))
    kept = 0
    for used, size, path in sorted(files, reverse=True):
        kept += size
        if kept > most_bytes or time.time() - used > _LONGEST_UNUSED:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()  # fails unless it is now empty


@contextmanager
def numba_cache() -> Iterator[None]:
    """Kernels that are defined inside the block keep their compiled code in our folder, or in `NUMBA_CACHE_DIR`."""
    import numba

    config: Any = numba.config
    chosen = config.CACHE_DIR
    config.CACHE_DIR = chosen or str(cache_folder("numba"))
    _forgive_faults_under(config.CACHE_DIR)
    try:
        yield
    finally:
        config.CACHE_DIR = chosen


@cache
def _forgive_faults_under(folder: str) -> None:
    """Numba raises if its cache is read-only, full or damaged, and has no setting against that.

    So its methods are wrapped, for this folder alone. `tests/core/test_caches.py` shows if a release changes them.
    """
    from numba.core import caching

    def forgiving(owner: type, name: str, path_of: Any) -> None:
        method = getattr(owner, name)

        def wrapped(self: Any, *arguments: object) -> object:
            try:
                return method(self, *arguments)
            except Exception:
                if not path_of(self).startswith(folder + os.sep):
                    raise
                if name == "load_overload":  # start a new index, so that the next save mends it
                    with suppress(OSError):
                        self.flush()
                return None

        setattr(owner, name, wrapped)

    forgiving(caching._CacheLocator, "ensure_cache_path", lambda locator: locator.get_cache_path())
    for name in ("load_overload", "save_overload"):
        forgiving(caching.Cache, name, lambda kept: kept.cache_path)
