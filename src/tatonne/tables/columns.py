"""The columns that a reader wants, and where they stand in a header."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tatonne.core.errors import InputError, brief

_LONGEST_NAME = 300


@dataclass(frozen=True)
class Column:
    """A column to look for. Headers match whatever their case, punctuation or unit in brackets."""

    name: str
    type: Literal["text", "number", "count", "percent", "time", "date", "seconds"] = "number"
    """In text, `NA` is not a blank. A count is a whole number from 0 up. 5% is 0.05 as a number, and 5 as a percent.

    A time becomes UTC, but a date is the day as written. Seconds are a count from near 0, or else a time since 1970.
    """
    also: tuple[str, ...] = ()
    """Other headers for it, best first."""
    required: bool = True
    blanks: bool = False
    """Whether a cell may be empty; it is then null."""


def _plain(header: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", header[:_LONGEST_NAME])).casefold()


def places_in(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """Where each column that is present stands."""
    plain = list(map(_plain, header))
    names = ((column.name, map(_plain, (column.name, *column.also))) for column in columns)
    return {name: hits[0] for name, known in names if (hits := [plain.index(n) for n in known if n in plain])}


def required_places(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """As `places_in`, but a column that is missing or doubled is an error."""
    places, plain = places_in(header, columns), list(map(_plain, header))
    for column in columns:
        if column.name not in places and (column.required or not places):
            names = " or ".join(map(repr, (column.name, *column.also[:5])))
            raise InputError(f"no column is headed {names}. The header has {brief(', '.join(header))}. Rename one.")
        if column.name in places and plain.count(plain[places[column.name]]) > 1:
            raise InputError(f"two columns could be {column.name!r}. Remove or rename one.")
    return places
