"""Reading users' text, and writing files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tatonne.core.errors import InputError


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise InputError(f"{path}: the file is over the limit of {limit:,} bytes.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8, not as UTF-16 or ANSI."
        ) from error


def files_in(folder: Path, suffix: str = "") -> list[Path]:
    """In order of name. Windows users give a suffix in either case, and macOS leaves a hidden twin of each file."""
    try:
        return sorted(p for p in folder.iterdir() if p.name.lower().endswith(suffix) and not p.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot read it: {error.strerror}.") from error


def unused(path: Path) -> Path:
    """`path`, numbered if it is taken."""
    paths = (path if n == 1 else path.with_stem(f"{path.stem}-{n}") for n in count(1))
    return next(path for path in paths if not path.exists())


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or folder to. It takes the place of `path` if the block ends well."""
    path = path.resolve()
    draft, old = (path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}") for _ in range(2))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if draft.is_dir() and path.is_dir():
            path.rename(old)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror or error}.") from error
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        for leftover in filter(os.path.exists, (draft, old)):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()


def write_text(path: Path, text: str, *, overwrite: bool = False) -> None:
    """Write a file whole. One that exists is kept, unless `overwrite` is given."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or pass --force to replace it.")
    with draft_of(path) as draft:
        draft.write_text(text, "utf-8")
