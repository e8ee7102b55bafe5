"""Fitted samplers and policies as versioned JSON. Opening one imports nothing that it names."""

import json
from pathlib import Path
from typing import Any

from tatonne.core.errors import InputError, brief, located
from tatonne.core.files import read_text
from tatonne.core.spec import Spec, as_data, explained
from tatonne.core.stored import if_damaged, versioned

FORMAT = 2
_WORDS = ("kind", "schedule", "quantities_in", "step_length")
_MOST_BYTES = 50_000_000


def dumps(part: Spec) -> str:
    """A sampler or a controller as the text of its file."""
    return json.dumps({"format": FORMAT, part.family: as_data(part)}, indent=1, allow_nan=False)


def load(path: Path, family: type[Spec]) -> Any:
    """The sampler or controller in a file. It must be a member of the abstract class `family`."""
    text = read_text(path, _MOST_BYTES)
    with located(path):
        return loads(text, family)


def loads(text: str, family: type[Spec]) -> Any:
    """The same as `load`, from the file's text."""
    with if_damaged(f"this is not a saved {family.family} file"):
        settings = versioned(text, FORMAT)[family.family]
        _require_inert(family.family, settings)
    with explained(family.family):
        return family.model_validate(settings)


def _require_inert(key: str, value: object) -> None:
    """Refuse any value that would name a class to import, or another file."""
    if isinstance(value, str) and key != "name" and (key not in _WORDS or ":" in value):
        raise InputError(f"{key} = {brief(value)}: a saved file can hold only Tatonne's own kinds and numbers.")
    if isinstance(value, dict):
        for inner, item in value.items():
            _require_inert(inner, item)
    elif isinstance(value, list):
        for item in value:
            _require_inert(key, item)
