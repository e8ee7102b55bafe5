"""Traced programs, kept on disk. JAX's own cache spares a later run the compiling, but not the tracing.

A trace is filed under a digest of all that decides it: this package's source, the libraries' versions, JAX's
settings, and the function with every value that it closes over. Nothing is kept where that includes a user's own
code or a path, since either can change unseen.
"""

import gzip
import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import jax

from tatonne.core.caches import cache_folder
from tatonne.core.errors import InputError
from tatonne.core.files import draft_of
from tatonne.core.spec import Spec
from tatonne.core.users_code import PACKAGE

_LIBRARIES = ("jax", "jaxlib", "numpy", "optax", "scipy")
_KNOWN_CODE = {"tatonne", "builtins", "copyreg", "functools", *_LIBRARIES}
_SETTINGS = (
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_enable_x64",
    "jax_numpy_dtype_promotion",
    "jax_random_seed_offset",
    "jax_threefry_partitionable",
)


class _Describer(pickle.Pickler):
    """Pickle's walk over an object, for its digest alone. The bytes are neither kept nor loaded."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, ModuleType):  # JAX's wrappers close over modules that they import late.
            return str, (_known(value.__name__),)
        if isinstance(value, FunctionType):
            module = _known(value.__globals__["__name__"])
            if value.__closure__ or "<" in value.__qualname__:
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                lines = list(value.__code__.co_positions())
                return list, ([module, lines, cells, value.__defaults__, value.__kwdefaults__],)
        # A class names its own module here, an instance its class's, and a wrapper that of what it wraps.
        _known(getattr(value, "__module__", None) or type(value).__module__)
        return (list, ([type(value), *value],)) if isinstance(value, Spec) else NotImplemented


def _known(module: str) -> str:
    if module.partition(".")[0] not in _KNOWN_CODE:
        raise pickle.PicklingError(module)
    return module


@cache
def installation() -> str:
    """A digest of this package's source and of its libraries' versions."""
    digest = hashlib.sha256(repr([version(name) for name in _LIBRARIES]).encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def place_of(*causes: object) -> Path | None:
    """The file for what `causes` decide; None if they cannot be described, or JAX's own cache is off."""
    if not jax.config.values["jax_enable_compilation_cache"]:
        return None
    digest, settings = hashlib.sha256(), jax.config.values
    describer = _Describer(SimpleNamespace(write=digest.update))
    describer.fast = True  # equal values must give equal bytes, whether or not they are one object
    try:
        describer.dump((jax.default_backend(), [settings[name] for name in _SETTINGS], causes))
    except (pickle.PicklingError, AttributeError, RecursionError, TypeError, ValueError):
        return None
    return cache_folder("traces") / installation() / digest.hexdigest()


def kept(place: Path | None, make: Callable[[], bytes]) -> bytes:
    """What is filed at `place`, made first if it is missing or damaged. A cache that cannot be written is no error."""
    if place is None:
        return make()
    with suppress(OSError, EOFError, zlib.error):
        if content := gzip.decompress(place.read_bytes()):
            return content
    content = make()
    with suppress(InputError), draft_of(place) as draft:
        draft.write_bytes(gzip.compress(content, 1))
    return content
