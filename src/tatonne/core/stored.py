"""Opening what Tatonne stored: JSON and NumPy archives that carry their format's version. Nothing is unpickled."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
from pydantic import ValidationError

from tatonne.core.errors import InputError

_MOST_ARRAY_BYTES = 2_000_000_000
_DAMAGE = (ValueError, LookupError, TypeError, RecursionError, MemoryError, OSError, EOFError, BadZipFile, zlib.error)


@contextmanager
def if_damaged(verdict: str, *also: type[Exception]) -> Iterator[None]:
    """Give `verdict`, and the cause, for whatever goes wrong in picking stored content apart."""
    damage = _DAMAGE + also
    try:
        yield
    except (InputError, ValidationError):
        raise
    except damage as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
        raise InputError(f"{verdict} ({cause}).") from error


def require_format(found: int, newest: int) -> None:
    """Refuse a file whose format is newer than the newest that this release reads."""
    if found > newest:
        raise InputError(f"format {found} is newer than this release reads. Upgrade tatonne.")


def versioned(text: str | bytes, newest: int) -> dict[str, Any]:
    """A JSON object whose `format` this release reads."""
    stored: dict[str, Any] = json.loads(text)
    require_format(stored["format"], newest)
    return stored


def arrays_in(file: IO[bytes]) -> dict[str, np.ndarray]:
    """All of an `.npz` archive."""
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        sizes: list[int] = [member.file_size for member in archive.zip.infolist()]  # type: ignore[union-attr]
        if sum(sizes) > _MOST_ARRAY_BYTES:
            raise InputError(f"its arrays are over the limit of {_MOST_ARRAY_BYTES:,} bytes.")
        return dict(archive)
