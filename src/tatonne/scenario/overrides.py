"""Changing a scenario's fields by path: what `--set`, compared cases and sweeps all do."""

from collections.abc import Mapping, Sequence
from typing import Any

from tatonne.core.errors import InputError, brief
from tatonne.core.kinds import name_of
from tatonne.core.plan import Group
from tatonne.core.spec import Leftover, Spec
from tatonne.scenario.syntax import parse_toml

_DEEPEST = 20


def parse(assignment: str) -> tuple[str, object]:
    """Read `path=value`. The value is TOML; a bare word is a string."""
    path, equals, text = (part.strip() for part in assignment.partition("="))
    if not (equals and path and text):
        raise InputError(f"--set {brief(assignment)}: write path=value, as in world.budget=2e-6.")
    try:
        return path, parse_toml(f"value = {text}")["value"]
    except InputError as error:
        if text[0] in "[{":
            raise InputError(f"--set {path}: {brief(text)} is not a TOML list or table: {error}") from error
        return path, text


def apply(document: Mapping[str, object], changes: Mapping[str, object]) -> dict[str, Any]:
    """A copy with each dotted path set. Tables merge; all else replaces.

    In a list, a step is a position, a `name`, or else a key to set in every item. The position after the
    last adds an item.
    """
    changed = dict(document)
    for path, value in changes.items():
        steps = path.replace("[", ".").replace("]", "").split(".")
        changed = _set(changed, steps, value, ())
    return changed


def _set(node: object, steps: list[str], value: object, above: tuple[str, ...]) -> Any:
    if len(above) > _DEEPEST:
        raise InputError(f"{'.'.join(above[:3])}...: settings nest more than {_DEEPEST} deep.")
    if not steps:
        if not isinstance(value, Mapping):
            return value
        node = {} if node is None else node
        for key in sorted(value, key=lambda key: key != "kind"):
            node = _set(node, str(key).split("."), value[key], above)
        return node
    node = _plain(node)
    step, here = steps[0], (*above, steps[0])
    if isinstance(node, list | tuple):
        node = [*node, None] if step == str(len(node)) else node
        chosen = _choose(node, step, here)
        rest = steps if chosen is None else steps[1:]
        return [_set(item, rest, value, here) if chosen in (None, i) else item for i, item in enumerate(node)]
    table = _as_table(node)
    if steps == ["kind"] and table.get("kind", value) != value:
        table = {key: item if isinstance(item, Leftover) else Leftover(item) for key, item in table.items()}
    return table | {step: _set(table.get(step), steps[1:], value, here)}


def _choose(items: Sequence[object], step: str, here: tuple[str, ...]) -> int | None:
    if step.isdecimal():
        if int(step) >= len(items):
            raise InputError(f"{'.'.join(here)}: the list has {len(items)} items, counted from 0.")
        return int(step)
    names = [_plain(_as_table(item).get("name")) for item in items]
    if step in names:
        return names.index(step)
    if not items:
        raise InputError(f"{'.'.join(here)}: the list is empty, so there is nothing to change.")
    return None


def _plain(value: object) -> object:
    return value.value if isinstance(value, Leftover) else value


def _as_table(node: object) -> dict[str, object]:
    if isinstance(node, Group):
        return _as_table(node.agent) | dict(node.traits) | {"count": node.count, "name": node.name, "role": node.role}
    if isinstance(node, Spec):
        # A user's class stands for itself: its name might find another edition of it, or nothing.
        kind = type(node) if ":" in name_of(type(node)) else name_of(type(node))
        return ({"kind": kind} if node.family else {}) | dict(node)
    if isinstance(node, str):
        return {"kind": node}
    return dict(node) if isinstance(node, Mapping) else {}
