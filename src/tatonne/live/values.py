"""Settings as people write them in flags and variables: times, lists, pairs, headers and JSON."""

import json
import os
import re
from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field, JsonValue

from tatonne.core.errors import InputError

Other = TypeVar("Other")

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Z_][A-Z0-9_]*)\b")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def seconds_in(value: Other | str) -> Other | float:
    """Read `90`, `500ms`, `2m`, `1h` or `7d` as seconds. Anything but text is passed on."""
    if not isinstance(value, str):
        return value
    if written := re.fullmatch(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*(ms|s|m|h|d|)\s*", value.lower()):
        return float(written[1]) * _SECONDS[written[2]]
    raise ValueError("write seconds, or a time such as 500ms, 2m or 1h")


def _texts(value: object) -> list[str]:
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("write text, or a list of texts")
    return list(map(str, texts))


def _items(value: object) -> list[str]:
    return [item.strip() for text in _texts(value) for item in text.split(",") if item.strip()]


def _pairs(value: object) -> object:
    if isinstance(value, dict):
        return value
    if not all("=" in item for item in _items(value)):
        raise ValueError("write PRODUCT=PRICE")
    return dict(item.split("=", 1) for item in _items(value))


def read_headers(value: object) -> dict[str, str]:
    """A table, or lines of `Name: value`, with `$VARIABLE` taken from the environment. No message quotes a value."""
    if isinstance(value, Mapping):
        pairs = [(str(name), str(text)) for name, text in value.items()]
    else:
        lines = [line for text in _texts(value) for line in text.splitlines() if line.strip()]
        pairs = [(name if colon else "", text) for name, colon, text in (line.partition(":") for line in lines)]
    headers = {name.strip(): _VARIABLE.sub(_from_environment, text).strip() for name, text in pairs}
    if not all(_HEADER_NAME.fullmatch(name) and text.isprintable() for name, text in headers.items()):
        raise InputError("write each header on one line, as `Name: value`")
    return headers


def _from_environment(reference: re.Match[str]) -> str:
    name = reference[1] or reference[2]
    if not (value := os.environ.get(name, "").strip()):
        raise InputError(f"a header uses ${name}, which is not set")
    return value


def _json(value: object) -> JsonValue:
    try:
        return json.loads(value if isinstance(value, str) else json.dumps(value))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f'the webhook\'s body is not JSON: {error}. Put placeholders in quotes: "$price"') from None


Duration = Annotated[float, BeforeValidator(seconds_in), Field(ge=0, le=7 * 86_400)]
Items = Annotated[tuple[str, ...], BeforeValidator(_items)]
Prices = Annotated[dict[str, Annotated[float, Field(ge=0)]], BeforeValidator(_pairs)]
Headers = Annotated[dict[str, str], Field(repr=False)]
Json = Annotated[object, BeforeValidator(_json), Field(repr=False)]
Secret = Annotated[str | None, Field(repr=False)]
