"""A query with its variables: directives, fragments and the root fields that Agora charges for."""

from collections.abc import Iterator, Mapping

from tatonne.agora.errors import AgoraError, Fault
from tatonne.agora.syntax import Directives, Document, Field, Fragment, Parser, Selection, Spread
from tatonne.agora.values import MOST_TEXT, Variable, read_object
from tatonne.core.errors import brief

MOST_SELECTIONS = 100_000
MOST_DEPTH = 150
MOST_COMPARISONS = 5_000_000
_VALUE_SIZE = 0.1  # As a share of a selection.
_CHARACTERS_A_VALUE = 100  # A long string counts as several values.


class Request:
    """A parsed query. Its fragments and variables are known to expand to a finite tree of bounded size.

    Args:
        query: GraphQL text.
        variables: JSON text.
        template: The query's parsed template, which saves parsing the query itself.
        literals: The values of the variables that the template has in the place of literals.
    """

    def __init__(
        self, query: str, variables: str = "", template: Document | None = None, literals: Mapping[str, object] = {}
    ) -> None:
        self.variables = read_object(variables, "variables", "FailedToParseVariables")
        self.variables |= literals
        if len(query) > MOST_TEXT:
            raise AgoraError("FailedToParseQuery", f"the query is over the limit of {MOST_TEXT:,} characters")
        try:
            self.operations, self.fragments = template or Parser(query).document()
        except Fault as fault:
            raise fault.placed("FailedToParseQuery", query) from None
        self._comparisons = 0
        if self.fragments or len(query) * (1 + len(variables)) > MOST_SELECTIONS:
            self._variable_sizes = {name: _size(value, {}) for name, value in self.variables.items()}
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
            has_only_if = [key for key, _ in arguments] == ["if"]
            switch = self.resolved(dict(arguments)["if"]) if has_only_if else None
            if not isinstance(switch, bool):
                raise Fault(f"@{name} needs one argument, `if`, that is true or false")
            if switch == (name == "skip"):
                return True
        return False

    def supplies(self, value: object) -> bool:
        return not isinstance(value, Variable) or value.name in self.variables

    def resolved(self, value: object) -> object:
        if not isinstance(value, Variable):
            return value
        if value.name not in self.variables:
            raise Fault(f"the variable {brief(value.name)} was not supplied, and Agora ignores default values")
        return self.variables[value.name]

    def spend(self, comparisons: int) -> None:
        """Work grows with the model's size times the query's, so the limits on size alone do not bound it."""
        self._comparisons += comparisons
        if self._comparisons > MOST_COMPARISONS:
            raise Fault(f"matching and arithmetic passed the limit of {MOST_COMPARISONS:,} comparisons")

    def _measure(
        self, selections: tuple[Selection, ...], depth: int, known: dict[str, tuple[float, int] | None]
    ) -> tuple[float, int]:
        """The size and height that these selections expand to, without expanding them."""
        size, height = 0.0, 0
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
            size += sum(_size(value, self._variable_sizes) for _, value in getattr(selection, "arguments", ()))
            size += len(selection.directives)
            size_below, height_below = below
            size += 1 + size_below
            height = max(height, 1 + height_below)
        if depth + height > MOST_DEPTH:
            raise AgoraError("QueryInvalid", f"fragments nest deeper than the limit of {MOST_DEPTH}")
        if size > MOST_SELECTIONS:
            raise AgoraError("QueryInvalid", f"the query expands past the limit of {MOST_SELECTIONS:,} selections")
        return size, height


def _size(value: object, variable_sizes: dict[str, float]) -> float:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return _VALUE_SIZE + sum(_size(item, variable_sizes) for item in items)
    if type(value) is Variable:
        return variable_sizes.get(value.name, _VALUE_SIZE)
    return _VALUE_SIZE * (1 + len(value) // _CHARACTERS_A_VALUE if type(value) is str else 1)


def root_fields(query: str, variables: str = "") -> int:
    """Count a query's top-level fields. Agora charges once for each.

    Args:
        query: GraphQL text.
        variables: The query's variables, as the text of a JSON object.

    Returns:
        How many there are in all its operations, leaving out any that a directive skips.

    Example:
        >>> from tatonne import agora
        >>> agora.root_fields("{ swaps { id } pools { id } }")
        2
    """
    return sum(1 for _ in Request(query, variables).root_fields())
