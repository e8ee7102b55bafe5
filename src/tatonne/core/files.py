"""Reading users' text, and writing files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tatonne.core.errors import InputError

_inputs: set[Path] = set()
_reserved: list[Path] = []


def note_input(path: Path) -> None:
    """Record that a file or folder was given as input, so that saving a result never removes it."""
    _inputs.add(path.resolve())


def is_input(path: Path) -> bool:
    """Whether this process has read the file as input, so that it must not be replaced."""
    return path.resolve() in _inputs


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes."""
    note_input(path)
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
    return next(path for path in paths if not os.path.lexists(path))


def reserve(path: Path) -> Path:
    """Make an empty folder at `path`, numbered if it is taken. Two commands at once never get the same one."""
    while True:
        folder = unused(path)
        made = [place for place in (folder, *folder.parents) if not place.exists()]
        try:
            folder.mkdir(parents=True)
        except FileExistsError as error:
            if not folder.exists():
                raise InputError(f"{folder}: cannot make a folder there. Choose another with --out.") from error
        except OSError as error:
            raise InputError(f"{folder}: cannot write there: {error.strerror}. Choose another with --out.") from error
        else:
            _reserved.extend(place.resolve() for place in made)
            return folder


@contextmanager
def one_command() -> Iterator[None]:
    """Afterwards, remove the reserved folders that stayed empty, and forget what was input."""
    try:
        yield
    finally:
        for folder in _reserved:
            with suppress(OSError):
                folder.rmdir()
        _reserved.clear()
        _inputs.clear()


@contextmanager
def draft_of(path: Path, place: Callable[[Path, Path], object] = os.replace) -> Iterator[Path]:
    """Yield a hidden path to write a file or folder to. If the block ends well, `place` moves it to `path`.

    By default that replaces a file or an empty folder, and never a folder that holds anything.
    """
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        place(draft, path)
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror or error}.") from error
    finally:
        if os.path.lexists(draft):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def write_text(path: Path, text: str, *, overwrite: bool = False) -> None:
    """Write a file whole. One that exists is kept, unless `overwrite` is given."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or pass --force to replace it.")
    with draft_of(path) as draft:
        draft.write_text(text, "utf-8")
