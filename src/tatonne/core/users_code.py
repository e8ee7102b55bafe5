"""Telling a user's own code from Tatonne's and its libraries', and pointing at the line of it that is at fault."""

import inspect
import linecache
import os
import re
import site
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_LIBRARIES = tuple(
    {
        os.path.realpath(folder) + os.sep
        for folder in (str(PACKAGE), sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    }
)


@cache
def is_users_file(filename: str) -> bool:
    """A notebook's cells and the prompt count, and anything installed does not."""
    return not (filename.startswith(("<frozen", "<attrs")) or os.path.realpath(filename).startswith(_LIBRARIES))


def place(filename: str, line: int) -> str:
    """A line, as it is named in a message."""
    text = linecache.getline(filename, line).strip()
    return f"{Path(filename).name}, line {line}" + (f" (`{text[:120]}`)" if text else "")


def place_of_error(error: BaseException) -> str:
    """The last of the user's lines that an error passed through, below the point where it was caught; or ""."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    frames = [frame for frame in frames if not frame.filename.startswith("<string>")] or frames
    return place(frames[-1].filename, frames[-1].lineno or 0) if frames else ""


def place_of_match(functions: Iterable[Any], pattern: str) -> str:
    """The last line that matches, in the first of these functions that has one; or ""."""
    for function in functions:
        try:
            lines, first = inspect.getsourcelines(function)
        except (OSError, TypeError):
            continue
        if hits := [number for number, line in enumerate(lines, first) if re.search(pattern, line.partition("#")[0])]:
            return place(inspect.getsourcefile(function) or "", hits[-1])
    return ""


def place_of_result(part: object, method: str) -> str:
    """Where a world's or an agent's method returns, as in "Auction.step: auction.py, line 31 (`return ...`)"."""
    line = place_of_match([getattr(type(part), method, None)], r"\breturn\b")
    return f"{type(part).__name__}.{method}" + (f": {line}" if line else "")
