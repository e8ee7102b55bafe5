"""Fitted samplers and policies as versioned JSON. Opening one imports nothing that it names."""

import json
from pathlib import Path
from typing import Any

from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import read_text
from tatonne.core.spec import Spec, as_data, explained

FORMAT = 1
_MOST_BYTES = 50_000_000


def dumps(part: Spec) -> str:
    return json.dumps({"format": FORMAT, part.family: as_data(part)}, indent=1, allow_nan=False)


def load(path: Path, family: Any) -> Any:
    text = read_text(path, _MOST_BYTES)
    with located(path):
        return loads(text, family)


def loads(text: str, family: Any) -> Any:
    """`family` is the abstract class that the file must hold a member of."""
    try:
        stored = json.loads(text, object_hook=_inert)
        if stored["format"] > FORMAT:
            raise InputError(f"format {stored['format']} is newer than this release reads. Upgrade tatonne.")
        settings = stored[family.family]
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError) as error:
        raise InputError(f"this is not a saved {family.family} file ({type(error).__name__}: {error}).") from error
    with explained(family.family):
        return family.model_validate(_inert(settings))


def _inert(table: Any) -> dict[str, Any]:
    """Refuse any value that would name a class to import, or another file."""
    if not isinstance(table, dict):
        raise TypeError("an object was expected")
    for key, value in table.items():
        if isinstance(value, str) and key != "name" and (":" in value or value.endswith(".json") or key == "file"):
            raise InputError(f"{key} = {brief(value)}: a saved file can hold only Tatonne's own kinds and numbers.")
    return table
