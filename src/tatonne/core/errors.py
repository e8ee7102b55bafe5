"""The error for bad input, and the wording that every such message shares."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the file, the field, the value and the remedy.

    The command line prints it and exits with 2.
    """


class Unsolved(InputError):
    """A method found no answer that passes verification."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or field name in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}" if place else str(error),)
        raise


def suggest(word: object, choices: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest choice, or else the list of them."""
    known = sorted(choices)
    if near := get_close_matches(str(word)[:100].lower(), known, n=1):
        return f"Did you mean {near[0]!r}?"
    if not known:
        return "There are none to choose from."
    return f"Choose from: {', '.join(known[:40])}{', ...' if len(known) > 40 else ''}."


def brief(value: object) -> str:
    """A value short enough to quote in a message."""
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)
