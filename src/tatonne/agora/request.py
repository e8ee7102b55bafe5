"""A query with its variables: directives, fragments and the root fields that Agora charges for."""

from collections.abc import Iterator
from typing import Any

from tatonne.agora.errors import AgoraError, Fault
from tatonne.agora.syntax import Directives, Field, Fragment, Parser, Selection, Spread
from tatonne.agora.values import MOST_TEXT, Variable, read_object
from tatonne.core.errors import brief

MOST_SELECTIONS = 100_000
MOST_DEPTH = 150


class Request:
    """A parsed query. Its fragments are known to expand to a finite tree of bounded size."""

    def __init__(self, query: str, variables: str = "") -> None:
        self.variables = read_object(variables, "variables", "FailedToParseVariables")
        if len(query) > MOST_TEXT:
            raise AgoraError("FailedToParseQuery", f"the query is over the limit of {MOST_TEXT:,} characters")
        try:
            self.operations, self.fragments = Parser(query).document()
        except Fault as fault:
            raise fault.placed("FailedToParseQuery", query) from None
        if self.fragments:
            self._measure(tuple(item for operation in self.operations for item in operation.selections), 0, {})

    def root_fields(self) -> Iterator[Field]:
        """Those of every operation. An operation fails only once the ones before it have been taken."""
        for operation in self.operations:
            if operation.kind != "query" or operation.directives:
                what = "a query with a directive" if operation.kind == "query" else f"a {operation.kind}"
                raise AgoraError("QueryNotSupported", f"Agora does not price {what}")
            try:
                fields = list(self._flattened(operation.selections))
            except Fault as fault:
                raise AgoraError("QueryNotSupported", str(fault)) from None
            yield from fields

    def _flattened(self, selections: tuple[Selection, ...]) -> Iterator[Field]:
        for selection in selections:
            if self.excludes(selection.directives):
                continue
            if isinstance(selection, Field):
                yield selection
            elif isinstance(selection, Fragment):
                yield from self._flattened(selection.selections)
            elif selection.name in self.fragments:
                yield from self._flattened(self.contents(selection))
            else:
                raise AgoraError("QueryInvalid", f"the fragment {brief(selection.name)} is not defined")

    def contents(self, spread: Spread) -> tuple[Selection, ...]:
        """The selections of a named fragment, or none if its definition is excluded."""
        if spread.name not in self.fragments:
            raise Fault(f"the fragment {brief(spread.name)} is not defined")
        fragment = self.fragments[spread.name]
        return () if self.excludes(fragment.directives) else fragment.selections

    def excludes(self, directives: Directives) -> bool:
        for name, arguments in directives:
            if name not in ("skip", "include"):
                raise Fault(f"Agora knows only the directives skip and include, not {brief(name)}")
            switch = self.resolved(arguments[0][1]) if [key for key, _ in arguments] == ["if"] else None
            if not isinstance(switch, bool):
                raise Fault(f"@{name} needs one argument, `if`, that is true or false")
            if switch == (name == "skip"):
                return True
        return False

    def supplies(self, value: Any) -> bool:
        return type(value) is not Variable or value.name in self.variables

    def resolved(self, value: Any) -> Any:
        if not self.supplies(value):
            raise Fault(f"the variable {brief(value.name)} was not supplied, and Agora ignores default values")
        return self.variables[value.name] if type(value) is Variable else value

    def _measure(
        self, selections: tuple[Selection, ...], depth: int, known: dict[str, tuple[int, int] | None]
    ) -> tuple[int, int]:
        """The size and height that these selections expand to, without expanding them."""
        size = height = 0
        for selection in selections if depth <= MOST_DEPTH else ():
            if not isinstance(selection, Spread):
                below = self._measure(selection.selections, depth + 1, known)
            elif selection.name not in known:
                known[selection.name] = None
                inside = self.fragments[selection.name].selections if selection.name in self.fragments else ()
                below = known[selection.name] = self._measure(inside, depth + 1, known)
            elif measured := known[selection.name]:
                below = measured
            else:
                raise AgoraError("QueryInvalid", f"the fragment {brief(selection.name)} is cyclic: it spreads itself")
            size, height = size + 1 + below[0], max(height, 1 + below[1])
        if depth + height > MOST_DEPTH:
            raise AgoraError("QueryInvalid", f"fragments nest deeper than the limit of {MOST_DEPTH}")
        if size > MOST_SELECTIONS:
            raise AgoraError("QueryInvalid", f"fragments expand past the limit of {MOST_SELECTIONS:,} selections")
        return size, height


def root_fields(query: str, variables: str = "") -> int:
    """How many times Agora charges for this query."""
    return sum(1 for _ in Request(query, variables).root_fields())
