"""What differs between the runs or cases that a report sets side by side."""

import json
from collections.abc import Iterator, Mapping, Sequence

from tatonne.core.result import Result

_NOT_CONDITIONS = ("title", "description", "checks", "record", "cases")
_LONGEST = 80


def settings_of(result: Result, case: str) -> dict[str, str]:
    """Each setting that could change a case's outcome, by path, as text."""
    settings = result.scenario.get("cases", {}).get(case, result.scenario)
    return dict(_flat({key: value for key, value in settings.items() if key not in _NOT_CONDITIONS}, ()))


def _flat(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flat(inner, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        for index, inner in enumerate(value):
            yield from _flat(inner, (*path, str(index)))
    else:
        yield ".".join(path), value if isinstance(value, str) else json.dumps(value)


def differences(columns: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """The settings on which the columns disagree, with each one's value; a dash where it has no such setting."""
    paths = dict.fromkeys(path for column in columns for path in column)
    rows = {path: [column.get(path, "–") for column in columns] for path in paths}
    # The settings of a part that was swapped for another kind follow from that, and would bury the rest.
    swapped = [path.removesuffix("kind") for path, row in rows.items() if path.endswith(".kind") and len(set(row)) > 1]

    def matters(path: str, row: list[str]) -> bool:
        is_inside = any(path.startswith(part) and path != f"{part}kind" for part in swapped)
        return len(set(row) - ({"–"} if is_inside else set())) > 1

    return {
        path: [text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for text in row]
        for path, row in rows.items()
        if matters(path, row)
    }
