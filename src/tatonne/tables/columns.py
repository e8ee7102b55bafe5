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
    type: Literal["text", "number", "count", "quantity", "percent", "time", "date", "seconds"] = "number"
    """In text, `NA` is not a blank. A count is a whole number from 0 up. 5% is 0.05 as a number, and 5 as a percent.

    A quantity is any number, but is read as a whole one where it can be: 1,204 is more likely units than kilograms.
    A time becomes UTC, but a date is the day as written. Seconds are a count from near 0, or else a time since 1970.
    """
    also: tuple[str, ...] = ()
    """Other headers for it, best first."""
    required: bool = True
    blanks: bool = False
    """Whether a cell may be empty; it is then null."""
    header: str | None = None
    """Its exact header, for a reader that has looked at the table with `preview` and chosen for itself."""


def plain(header: str) -> str:
    """A header without its case, punctuation or unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", header[:_LONGEST_NAME])).casefold()


def _candidates(header: Sequence[str], columns: Sequence[Column]) -> dict[str, list[int]]:
    """For each column that is present, the places that have the best of its names."""
    exact_places: dict[str, list[int]] = {}
    plain_places: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        exact_places.setdefault(name, []).append(place)
        plain_places.setdefault(plain(name), []).append(place)
    found = {}
    for column in columns:
        if column.header is None:
            places, known = plain_places, [plain(name) for name in (column.name, *column.also)]
        else:
            places, known = exact_places, [column.header]
        if (best := next((name for name in known if name in places), None)) is not None:
            found[column.name] = places[best]
    return found


def places_in(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """Where each column that is present stands."""
    return {name: places[0] for name, places in _candidates(header, columns).items()}


def required_places(header: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """As `places_in`, but columns that are missing or doubled are an error."""
    found = _candidates(header, columns)
    missing = [column for column in columns if column.name not in found and column.required]
    if missing or not found:
        names = (" or ".join(map(repr, (column.name, *column.also[:5]))) for column in missing or columns[:1])
        raise InputError(
            f"no column is headed {', and none '.join(names)}. The header has {brief(', '.join(header))}. "
            f"Rename {'them' if len(missing) > 1 else 'one'}."
        )
    for name, places in found.items():
        if len(places) > 1:
            raise InputError(f"two columns could be {name!r}. Remove or rename one.")
    return {name: places[0] for name, places in found.items()}
