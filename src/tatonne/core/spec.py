"""Settings that are validated once and never change. One class is a part's constructor and its TOML schema."""

import inspect
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from tatonne.core import kinds
from tatonne.core.errors import InputError, brief, suggest

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
DataPath = Annotated[Path, AfterValidator(kinds.locate)]


def internal(default: object = None) -> Any:
    """A field that Tatonne fills in. It is no setting, so it is neither shown nor saved."""
    return Field(default=default, exclude=True, repr=False)


class Leftover:
    """A setting written for another kind. It is kept where the new kind has it, and otherwise dropped."""

    def __init__(self, value: object) -> None:
        self.value = value


class Spec(BaseModel):
    """Immutable settings. Unknown keys, NaN and infinities are errors.

    A class that sets `family` is abstract: a field of that type takes an instance, a kind's name or a
    table with a `kind`.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
    )
    family: ClassVar[str] = ""

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        """Expand a short way of writing a member of the family into its table."""
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="wrap")
    @classmethod
    def _from_settings(cls, value: object, handler: Callable[[object], Self]) -> Self:
        if isinstance(value, cls):
            return value
        if "family" in vars(cls) or cls._is_replaced_by(value):
            return build(cls.family, cls.shorthand(value), within=cls)
        return handler(cls._screen(value) if isinstance(value, Mapping) else value)

    @classmethod
    def _is_replaced_by(cls, value: object) -> bool:
        """Whether a field of this one class is given a table that names another, which must be its subclass."""
        if not (cls.family and isinstance(value, Mapping) and "kind" in value.keys() - cls.model_fields.keys()):
            return False
        return value["kind"] not in (cls, kinds.name_of(cls))

    @classmethod
    def _screen(cls, table: Mapping[str, object]) -> dict[str, object]:
        # A field of one concrete class may still name that class's kind, as `as_data` does.
        if cls.family and table.get("kind") in (cls, kinds.name_of(cls)):
            table = {key: value for key, value in table.items() if key != "kind"}
        settings = _known(table, set(cls.model_fields))
        for key, value in settings.items():
            field = cls.model_fields[key]
            if isinstance(value, bool) and not any(word in str(field.annotation) for word in ("bool", "Any")):
                raise InputError(f"{key} = {str(value).lower()}, but {key} is not a switch. Give it a value")
            if isinstance(value, Mapping) and isinstance(field.default, Spec) and field.default.family:
                settings[key] = {"kind": kinds.name_of(type(field.default)), **value}
        return settings

    @classmethod
    def model_json_schema(cls, *_: object, **__: object) -> dict[str, Any]:
        """The JSON Schema of these settings as a scenario writes them. Pydantic's options have no effect."""
        return resolve_name("tatonne.core.schemas:schema_of")(cls)

    if TYPE_CHECKING:
        # A checker takes a constructor's argument from this, and so accepts `router="cheapest"` and `budget=2e-6`.
        def __set__(self, owner: object, value: "Spec | Mapping[str, Any] | Sequence[Any] | float | Path") -> None: ...

    def __iter__(self) -> Generator[tuple[str, Any]]:
        """The settings alone. Pydantic would add the values of cached properties."""
        return ((name, getattr(self, name)) for name in type(self).model_fields)

    def replace(self, **changes: object) -> Self:
        """Change some settings.

        Args:
            **changes: New values, by field.

        Returns:
            A copy that has them, validated again.
        """
        return type(self)(**{**dict(self), **changes})


def _known(table: Mapping[str, object], keys: set[str], siblings: Collection[str] = ()) -> dict[str, object]:
    for key, value in table.items():
        if key not in keys and not isinstance(value, Leftover):
            raise InputError(f"unknown key {brief(key)} (set to {brief(value)}). {suggest(key, {*keys, *siblings})}")
    return {k: v.value if isinstance(v, Leftover) else v for k, v in table.items() if k in keys}


def build(family: str, table: object, siblings: Collection[str] = (), within: type = object) -> Any:
    """Make the object that a table with a `kind` describes. The class may be a plain Python one.

    `siblings` are keys that the caller has taken out of the table, for suggestions. The class must be `within`,
    or a subclass of it.
    """
    if not isinstance(table, Mapping) or "kind" not in table:
        raise InputError(f'{brief(table)} does not say which {family} to use. Give kind = "..."')
    cls = kinds.find(family, table["kind"])
    if not issubclass(cls, within):
        raise InputError(f"{cls.__name__} must be a subclass of {within.__name__}")
    settings = {key: value for key, value in table.items() if key != "kind"}
    if issubclass(cls, Spec):
        return cls.model_validate(_known(settings, set(cls.model_fields), siblings))
    signature = inspect.signature(cls)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    settings = _known(settings, set(settings if takes_any else signature.parameters), siblings)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise InputError(f"{table['kind']}: {error}") from error
    return cls(**settings)


def by_path(table: Mapping[str, object], above: str = "") -> Iterator[tuple[str, object]]:
    """Each value in some nested tables, with its dotted path."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from by_path(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", value


def as_data(value: object) -> Any:
    """Settings as tables, lists and scalars, with defaults filled in. `build` reads them back."""
    if isinstance(value, Spec):
        kind = {"kind": kinds.name_of(type(value))} if value.family else {}
        fields = type(value).model_fields
        return kind | as_data({key: item for key, item in value if not fields[key].exclude})
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if isinstance(value, str | int | float | None) else str(value)


@contextmanager
def explained(*place: str | int) -> Iterator[None]:
    """Turn a validation failure under `place` into one message with the field, the value and the remedy."""
    try:
        yield
    except ValidationError as failure:
        error = failure.errors()[0]
        field = ".".join(map(str, (*place, *error["loc"])))
        if error["type"] == "missing":
            raise InputError(f"{field} is missing. Add it.") from None
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not isinstance(error["input"], Mapping | Spec):
            field = f"{field} = {brief(error['input'])}"
        raise InputError(f"{field}: {cause}" if field else cause) from None
    except InputError as error:
        raise InputError(f"{'.'.join(map(str, place))}: {error}" if place else str(error)) from None
