"""TOML as people type it. Where a word processor or a Windows path spoils it, the message says so."""

import re
import tomllib
from typing import Any

from tatonne.core.errors import InputError, brief

_DEEPEST = 50
# The parser's time and memory grow with the square of a key's length.
_LONG_KEY = re.compile(r"""(?<![\w."'-])(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){500}""")
_BACKSLASH = "In double quotes a backslash begins an escape. Write paths with /, or in single quotes."
_CAUSES = {
    "[“”„‘’]": "It has curly quotes. Type straight ones, in a plain text editor.",
    r'"[^"]*\\': _BACKSLASH,
    "[\u00a0\u202f\u3000\u200b]": "It has a non-breaking or invisible space. Type the line again.",
    "=\\s*[−–]": "It has a dash for a minus. Type -.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point and no thousands marks.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*(?!true|false|inf|nan)[^\W\d]": "Put text in quotes.",
}
_SPOILT_PATH = re.compile(
    r"([A-Za-z]:|[\w./-]*)[\b\t\n\f\r][\w./\b\t\n\f\r-]*\.(csv|tsv|txt|gz|parquet|json|[ne]fg|py)"
)


def parse_toml(text: str) -> dict[str, Any]:
    """TOML text as nested dicts. A fault is refused with its line."""
    too_deep = InputError(f"the TOML nests more than {_DEEPEST} deep.")
    if _LONG_KEY.search(text):
        raise too_deep
    try:
        level: list[Any] = [document := tomllib.loads(text)]
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"this is not valid TOML: {str(error)[:200]}. {_cause(text, str(error))}".strip()) from error
    for _ in range(_DEEPEST + 1):
        for value in level:
            # "data\new.csv" is valid TOML, with a line break in it.
            if isinstance(value, str) and len(value) < 300 and _SPOILT_PATH.fullmatch(value):
                raise InputError(f"{brief(value)}: {_BACKSLASH}")
        inner = (value.values() if isinstance(value, dict) else value for value in level if type(value) in (dict, list))
        if not (level := [item for items in inner for item in items]):
            return document
    raise too_deep


def _cause(text: str, complaint: str) -> str:
    place = re.search(r"\(at line (\d+),", complaint)
    line = text.split("\n")[int(place[1]) - 1 if place else -1][:1000]
    return next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, line)), "")
