"""Why a model does not compile or a query has no price."""

from typing import Literal

from tatonne.core.errors import InputError

Kind = Literal[
    "DocumentParseError",
    "GlobalsParseError",
    "CompileUnknown",
    "FailedToParseVariables",
    "FailedToParseQuery",
    "QueryNotSupported",
    "QueryInvalid",
    "QueryNotCosted",
    "CostModelFail",
]


class AgoraError(InputError):
    """A model that does not compile, or a query that has no price. Each argument is also an attribute.

    Args:
        kind: The Agora library's own name for the failure, such as "QueryNotCosted".
        reason: What is wrong, in words.
        line: Where in the text, counted from 1, if the failure has a place.
        column: Counted from 1 as well.
    """

    def __init__(self, kind: Kind, reason: str, line: int | None = None, column: int | None = None) -> None:
        place = f"line {line}, column {column}: " if line else ""
        super().__init__(f"{place}{reason} ({kind})")
        self.kind, self.reason, self.line, self.column = kind, reason, line, column

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.kind, self.reason, self.line, self.column)


class Fault(Exception):
    """A failure whose kind depends on what the caller was doing. `offset` is its place in the text being read."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        super().__init__(reason)
        self.offset = offset

    def placed(self, kind: Kind, text: str) -> AgoraError:
        return AgoraError(kind, str(self), *line_and_column(text, self.offset))


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    """Where a character stands in a text, with both counted from 1."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
