"""Every kind and table that a scenario can hold, with its fields, their defaults and their meanings."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tatonne.core import kinds, schemas
from tatonne.core.errors import InputError, brief, suggest
from tatonne.core.schemas import Schema
from tatonne.core.spec import Spec, as_data
from tatonne.scenario.reading import Document, Seats

TABLES = "table"
"""The family under which settings that have no `kind` are listed."""
_TYPES = {
    "number": "number",
    "path": "path",
    "date": "date",
    "boolean": "true or false",
    "integer": "whole number",
    "string": "text",
    "object": "table",
    "array": "list",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


@dataclass(frozen=True)
class Field:
    """One key of a table. `takes` says in words what its values can be."""

    name: str
    takes: str
    default: object
    required: bool
    meaning: str


@dataclass(frozen=True)
class Kind:
    """A kind, or a table of settings that has none."""

    family: str
    name: str
    summary: str
    fields: tuple[Field, ...]
    agents: str = ""
    """For a world: the family of its own agents."""
    traits: str = ""
    """For a world: the table of the further keys that its agents take."""


def describe(kind: str | type | None = None) -> list[Kind]:
    """What a scenario can say.

    Args:
        kind: A kind, a family such as "router", a table such as "Check", "scenario" for the top level, or a class of
            your own, perhaps written "module:Class". By default, everything.

    Returns:
        All that bear the name: several families have a kind called "random".

    Example:
        >>> from tatonne import describe
        >>> [field.name for field in describe("gateway-2022")[0].fields][:2]
        ['price_weight', 'fee_floor']
    """
    own = kinds.find("", kind) if isinstance(kind, type) or ":" in (kind or "") else None
    listed = [(family, name) for family, names in kinds.listed().items() for name in names]
    wanted = str(kind).strip().lower()
    # Importing every domain takes seconds, so only what is named is loaded. Tables are found through their holders.
    named = [(family, name) for family, name in listed if wanted in (family, name)]
    if own:
        return _described({(getattr(own, "family", ""), kinds.name_of(own)): own})
    classes = {(family, name): kinds.find(family, name) for family, name in named or listed}
    if named:
        return _described(classes)
    found = _described({(TABLES, "scenario"): Document} | classes | _tables(classes))
    if kind is None:
        return found
    if matching := [one for one in found if wanted in (one.family, one.name.lower())]:
        return matching
    known = {name for one in found for name in (one.family, one.name)}
    raise InputError(f"unknown kind {brief(kind)}. {suggest(kind, known)}")


def _label(cls: type) -> str:
    """A table's name, as in `treasury.Forecast`. Those of the scenario itself need no domain."""
    domain = cls.__module__.split(".")[1] if cls.__module__.startswith("tatonne.") else ""
    return cls.__name__ if domain in ("", "core", "scenario") else f"{domain}.{cls.__name__}"


def _tables(classes: Mapping[tuple[str, str], type]) -> dict[tuple[str, str], type]:
    specs = [cls for cls in classes.values() if issubclass(cls, Spec)]
    traits = [cls.traits for cls in specs if getattr(cls, "traits", None)]  # type: ignore[attr-defined]
    inner = schemas.reachable([Document, Seats, *specs, *traits])[1:]
    return {(TABLES, _label(cls)): cls for cls in inner if cls not in specs and not schemas.is_family(cls)}


def _described(classes: Mapping[tuple[str, str], type]) -> list[Kind]:
    specs = [cls for cls in classes.values() if issubclass(cls, Spec)]
    names, tables = schemas.definitions(specs) if specs else ({}, {})
    words = {schemas.reference_to(name)["$ref"]: _in_words(cls) for cls, name in names.items()}
    found = []
    for (family, name), cls in classes.items():
        fields = _fields(cls, tables[names[cls]], words) if issubclass(cls, Spec) else _arguments(cls)
        traits = _label(table) if (table := getattr(cls, "traits", None)) else ""
        found.append(Kind(family, name, _summary(cls), tuple(fields), getattr(cls, "agent_family", ""), traits))
    return found


def _summary(cls: type) -> str:
    """Its docstring's first paragraph. A bundled world's module says what it is, and the class only adds to that."""
    texts = [cls.__doc__]
    if cls.__module__.startswith("tatonne.") and (not cls.__doc__ or getattr(cls, "family", "") == "world"):
        texts.insert(0, sys.modules[cls.__module__].__doc__)
    paragraphs = (inspect.cleandoc(text).partition("\n\n")[0] for text in texts if text)
    return " ".join(" ".join(paragraphs).split())


def _in_words(cls: Any) -> str:
    if schemas.is_family(cls):
        return f"a kind of {cls.family}"
    return f"a table {_label(cls) if ':' in kinds.name_of(cls) else kinds.name_of(cls)}"


def _fields(cls: type[Spec], table: Schema, words: Mapping[str, str]) -> Iterator[Field]:
    for name, field in cls.model_fields.items():
        if (key := table.get("properties", {}).get(name)) is not None:
            default = None if field.is_required() else _shortened(field.get_default(call_default_factory=True))
            yield Field(name, _takes(key, words), default, field.is_required(), key.get("description", ""))


def _arguments(cls: type) -> Iterator[Field]:
    """Of a plain Python class."""
    for name, argument in inspect.signature(cls).parameters.items():
        is_required = argument.default is argument.empty
        if argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
            yield Field(name, "anything", None if is_required else as_data(argument.default), is_required, "")


def _shortened(default: Any) -> Any:
    """As a scenario would write it: a part without the settings that are its own defaults."""
    if isinstance(default, list | tuple):
        return list(map(_shortened, default))
    if not isinstance(default, Spec):
        return as_data(default)
    table = {key: value for key, value in as_data(default).items() if key in (*default.model_fields_set, "kind")}
    if numbers := [value for value in table.values() if isinstance(value, float) and default.shorthand(value) == table]:
        return numbers[0]
    return table["kind"] if list(table) == ["kind"] else table


def _takes(key: Schema, words: Mapping[str, str]) -> str:
    if "$ref" in key:
        return words[key["$ref"]]
    if "anyOf" in key:
        options = [option for option in key["anyOf"] if option.get("type") != "null" and "not" not in option]
        return ", or ".join(_takes(option, words) for option in options)
    if "enum" in key or "const" in key:
        return " or ".join(f'"{choice}"' for choice in key.get("enum") or [key["const"]])
    if key.get("items"):
        return f"list, each {_takes(key['items'], words)}"
    what = _TYPES.get(str(key.get("format", key.get("type"))), "anything")
    limits = " and ".join(f"{sign} {key[bound]:g}" for bound, sign in _BOUNDS.items() if bound in key)
    return f"{what} {limits}".strip()
