"""JSON Schemas of settings as a scenario writes them. A field's meaning is the docstring under it."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any, get_args

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from tatonne.core import kinds
from tatonne.core.spec import Spec, as_data

Schema = dict[str, Any]
DIALECT = "https://json-schema.org/draft/2020-12/schema"
_SHORTHAND: Schema = {"not": {"type": "object"}}


@cache
def _docstrings(cls: type) -> dict[str, str]:
    """Pydantic can read these itself, but would then parse every class's source whenever it is imported."""
    with suppress(OSError, TypeError, SyntaxError):  # a class that was typed at the prompt has no source
        body = getattr(ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0], "body", [])
        return {
            ast.unparse(field.target): " ".join(str(after.value.value).split())
            for field, after in pairwise(body)
            if isinstance(field, ast.AnnAssign)
            and isinstance(after, ast.Expr)
            and isinstance(after.value, ast.Constant)
        }
    return {}


def meaning_of(cls: type[Spec], field: str) -> str:
    """A field's docstring, from the nearest class that gives one."""
    found = (_docstrings(base).get(field) for base in cls.__mro__ if issubclass(base, Spec))
    return cls.model_fields[field].description or next(filter(None, found), "")


def is_family(cls: type) -> bool:
    """Whether a field of this type takes any of several kinds."""
    return "family" in vars(cls)


def specs_in(annotation: object) -> Iterator[type[Spec]]:
    """The classes of settings that a type mentions."""
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        yield annotation
    for inner in get_args(annotation):
        yield from specs_in(inner)


def members(family: str) -> dict[str, type[Spec]]:
    """A family's kinds that are classes of settings, and so have a schema."""
    classes = {kind: kinds.find(family, kind) for kind in kinds.listed().get(family, ())}
    return {kind: cls for kind, cls in classes.items() if issubclass(cls, Spec)}


def reachable(roots: Iterable[type[Spec]]) -> list[type[Spec]]:
    """These classes, and all that their fields can hold."""
    found = list(dict.fromkeys(roots))
    for cls in found:
        fields = [field.annotation for field in cls.model_fields.values() if not field.exclude]
        inner = members(cls.family).values() if is_family(cls) else [spec for one in fields for spec in specs_in(one)]
        found += [spec for spec in dict.fromkeys(inner) if spec not in found]
    return found


class _AsWritten(GenerateJsonSchema):
    def model_schema(self, schema: Any) -> Schema:
        cls = schema["cls"]
        if is_family(cls):
            return {"title": cls.family}  # `definitions` fills it in, once every kind has a name to refer to
        found = super().model_schema(schema)
        for name, field in found["properties"].items():
            field |= {"description": meaning} if (meaning := meaning_of(cls, name)) else {}
        if cls.family:
            found["properties"] = {"kind": {"type": "string"}, **found["properties"]}
        return found

    def field_is_present(self, field: Any) -> bool:
        return not field.get("serialization_exclude")

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: object) -> object:
        return as_data(dft)

    def is_instance_schema(self, schema: Any) -> Schema:
        return {"type": "array"} if schema["cls"].__name__ == "ndarray" else {}

    def function_before_schema(self, schema: Any) -> Schema:
        """Such a validator expands a number, a list or a path into the field's own type."""
        inner = super().function_before_schema(schema)
        return inner if "properties" in inner else {"anyOf": [inner, _SHORTHAND]}


def one_of(family: str, tables: dict[str, Schema]) -> Schema:
    """A kind's name, or a table whose `kind` says which of these `tables` it must match."""
    known = list(dict.fromkeys([*kinds.listed().get(family, ()), *tables]))
    name = {"anyOf": [{"enum": known}, {"type": "string", "pattern": ":"}]}
    cases = [{"if": of_kind([kind]), "then": table} for kind, table in tables.items()]
    return {"anyOf": [name, {"type": "object", "properties": {"kind": name}, "allOf": cases or [{}]}]}


def of_kind(names: list[str]) -> Schema:
    """A table with one of these kinds."""
    return {"type": "object", "properties": {"kind": {"enum": names}}, "required": ["kind"]}


def definitions(roots: Iterable[type[Spec]]) -> tuple[dict[type, str], dict[str, Schema]]:
    """The name under `$defs` of each class that these can hold, and the schemas by those names."""
    classes = reachable(roots)
    references, schema = models_json_schema([(cls, "validation") for cls in classes], schema_generator=_AsWritten)
    names: dict[type, str] = {cls: reference["$ref"].rpartition("/")[2] for (cls, _), reference in references.items()}
    for cls in filter(is_family, classes):
        choice = one_of(cls.family, {kind: reference_to(names[member]) for kind, member in members(cls.family).items()})
        choice["anyOf"] += [_SHORTHAND] if "shorthand" in vars(cls) else []
        schema["$defs"][names[cls]] |= choice
    return names, schema["$defs"]


def reference_to(name: str) -> Schema:
    """A schema that stands for the one with this name under `$defs`."""
    return {"$ref": f"#/$defs/{name}"}


def schema_of(cls: type[Spec]) -> Schema:
    """One class's whole schema."""
    names, schemas = definitions([cls])
    return {"$schema": DIALECT, **schemas[names[cls]], "$defs": schemas}
