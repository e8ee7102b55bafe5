"""GraphQL and JSON values, and how Agora reads them as numbers and conditions.

A value is None, a bool, int, float, str, list or dict, an `Enum` or a `Variable`.
"""

import re
from dataclasses import dataclass
from fractions import Fraction

from pydantic_core import from_json

from tatonne.agora.errors import AgoraError, Fault, Kind
from tatonne.core.errors import brief

MOST_TEXT = 1_000_000
MOST_DIGITS = 4_000
NUMBER = re.compile(r"(-?[0-9]+)(?:\.([0-9]+))?")


@dataclass(frozen=True, slots=True)
class Enum:
    """A bare word as a value, such as `desc`."""

    name: str


@dataclass(frozen=True, slots=True)
class Variable:
    """A `$name`: a variable in a query, and a capture in a pattern."""

    name: str


def read_object(text: str, what: str, kind: Kind) -> dict[str, object]:
    """The variables or globals in a JSON text."""
    if len(text) > MOST_TEXT:
        raise AgoraError(kind, f"the {what} are over the limit of {MOST_TEXT:,} characters")
    try:
        found = _narrowed(from_json(text.strip().encode() or b"null", allow_inf_nan=False))
    except (ValueError, OverflowError) as error:
        raise AgoraError(kind, f"the {what} cannot be read as JSON: {error}") from None
    if not isinstance(found, dict | None):
        raise AgoraError(kind, f'the {what} must be a JSON object such as {{"n": 5}}, not {brief(found)}')
    return found or {}


def _narrowed(value: object) -> object:
    """Upstream reads a JSON integer beyond 32 bits as a float."""
    if type(value) is dict:
        return {key: _narrowed(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_narrowed, value))
    if type(value) is float and abs(value) == float("inf"):
        raise OverflowError("a number is out of range")
    return float(value) if type(value) is int and not -(2**31) <= value < 2**31 else value


def read_number(found: re.Match[str]) -> Fraction:
    """A match of `NUMBER`. As upstream, the sign belongs to the whole part alone: -2.25 is -2 + 0.25."""
    if len(found[0]) > MOST_DIGITS:
        raise Fault(f"a number is over the limit of {MOST_DIGITS:,} digits", found.start())
    decimals = found[2] or "0"
    return int(found[1]) + Fraction(int(decimals), 10 ** len(decimals))


def as_number(value: object) -> Fraction:
    """A value where arithmetic needs it. Null is 0, true is 1, and text must spell a decimal number."""
    if value is None or isinstance(value, int):
        return Fraction(value or 0)
    if isinstance(value, str) and (found := NUMBER.fullmatch(value)):
        return read_number(found)
    remedy = '. Write fractions and integers beyond 32 bits as strings, as in "0.25"'
    raise Fault(f"{brief(value)} is not a number to Agora{remedy if isinstance(value, float) else ''}")


def as_condition(value: object) -> bool:
    """A value where a condition needs it. Null, 0, empty text and an empty list are false."""
    if isinstance(value, float | Enum | Variable):
        raise Fault(f"{brief(value)} is neither true nor false to Agora")
    return isinstance(value, dict) or bool(value)
