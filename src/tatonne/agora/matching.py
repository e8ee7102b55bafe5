"""Whether a statement's pattern matches a field of a query."""

from tatonne.agora.errors import Fault
from tatonne.agora.request import Request
from tatonne.agora.syntax import Field, Fragment, Selection, Spread
from tatonne.agora.values import Variable


class Matcher:
    """One attempt to match. The order of the steps decides which errors are met, so it follows upstream."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.captures: dict[str, object] = {}

    def field(self, pattern: Field, field: Field) -> bool:
        if pattern.name != field.name:
            return False
        if pattern.directives:
            raise Fault("a pattern's field cannot have a directive")
        if self.request.excludes(field.directives):
            return False
        for name, wanted in pattern.arguments:
            self.request.spend(len(field.arguments))
            if not any(key == name and self._value(wanted, value) for key, value in field.arguments):
                return False
        return self._all(pattern.selections, field.selections)

    def _all(self, patterns: tuple[Selection, ...], selections: tuple[Selection, ...]) -> bool:
        return all(self._any(pattern, selections) for pattern in patterns)

    def _any(self, pattern: Selection, selections: tuple[Selection, ...]) -> bool:
        self.request.spend(len(selections))
        return any(self._selection(pattern, selection) for selection in selections)

    def _selection(self, pattern: Selection, selection: Selection) -> bool:
        if isinstance(selection, Field):
            if isinstance(pattern, Fragment) and pattern.on is None:
                raise Fault("a pattern's inline fragment needs a type")
            return isinstance(pattern, Field) and self.field(pattern, selection)
        if self.request.excludes(selection.directives):
            return False
        if isinstance(selection, Spread):
            return self._any(pattern, self.request.contents(selection))
        if selection.on is None:
            return self._any(pattern, selection.selections)
        if not isinstance(pattern, Fragment) or pattern.on != selection.on:
            return False
        return self._all(pattern.selections, selection.selections)

    def _value(self, wanted: object, value: object) -> bool:
        value = self.request.resolved(value)
        if type(wanted) is Variable:
            self.captures[wanted.name] = value
            return True
        if type(wanted) is not type(value):
            return False
        if isinstance(wanted, list) and isinstance(value, list):
            return len(wanted) == len(value) and all(map(self._value, wanted, value))
        if isinstance(wanted, dict) and isinstance(value, dict):
            return all(key in value and self._value(item, value[key]) for key, item in wanted.items())
        return wanted == value
