"""Reading a model's text into statements. White space matters in Agora, so nothing is skipped implicitly."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tatonne.agora.arithmetic import Program
from tatonne.agora.errors import AgoraError, Fault
from tatonne.agora.expressions import SPACE, ExpressionReader
from tatonne.agora.syntax import Field, Fragment, Parser, Selection, Spread
from tatonne.agora.values import Variable
from tatonne.core.errors import brief

MOST_MODEL_BYTES = 1_000_000
MOST_SERVICE_BYTES = 65_536
"""indexer-service refuses a larger model."""

_LEAD = re.compile(rf"(?>(?:{SPACE}++|#[^\n]++)*)")
_SPACES = re.compile(rf"{SPACE}++")
_DEFAULT, _WHEN, _ARROW, _END = map(re.compile, ("default", "when", "=>", ";"))
_EXPONENT = re.compile(r"(?<=[0-9])[eE][-+]?[0-9]")


class Statement(NamedTuple):
    """One rule of a model: which fields it matches, on what condition, and at what price."""

    pattern: Field | None
    """None for `default`."""
    condition: Program | None
    price: Program
    text: str
    line: int
    column: int
    surprises: tuple[tuple[int, str], ...]


def read_statements(text: str) -> list[Statement]:
    """A model's statements in order, or an `AgoraError` that gives the place of the first mistake."""
    if len(text) > MOST_MODEL_BYTES or len(text.encode(errors="replace")) > MOST_MODEL_BYTES:
        raise AgoraError("DocumentParseError", f"the model is over the limit of {MOST_MODEL_BYTES:,} bytes")
    try:
        return list(_StatementReader(text))
    except Fault as fault:
        raise fault.placed("DocumentParseError", text) from None


class _StatementReader(ExpressionReader):
    def __iter__(self) -> Iterator[Statement]:
        line, start, line_start = 1, 0, -1
        while self.offset < len(self.text):
            previous, lead = start, self.offset
            self.take(_LEAD)
            start, self.surprises = self.offset, []
            if start == len(self.text):
                raise Fault("a statement must follow: a model cannot end in a comment or be blank", lead)
            line += self.text.count("\n", previous, start)
            line_start = max(line_start, self.text.rfind("\n", previous, start))
            parts = self._pattern(), self._condition(), self._price()
            yield Statement(*parts, self.text[start : self.offset], line, start - line_start, tuple(self.surprises))
            self.take(_SPACES)

    def _pattern(self) -> Field | None:
        start = self.offset
        if self.take(_DEFAULT):
            return None
        if self.text.startswith("#", start):
            raise Fault("a comment cannot be empty", start)
        keyword = Parser(self.text, start)
        if keyword.token != "query":
            raise self.unexpected("`default` or `query`")
        parser = Parser(self.text, keyword.offset + len("query"))
        root, *others = parser.selections()
        if others or not isinstance(root, Field):
            raise Fault("a pattern must have exactly one root field", start)
        self.offset = parser.offset
        return root

    def _condition(self) -> Program | None:
        self.take(_SPACES)
        if not self.take(_WHEN):
            return None
        self._space("after `when`")
        condition = self.expression("condition")
        self._space("after the condition")
        return condition

    def _price(self) -> Program:
        if not self.take(_ARROW):
            raise self.unexpected("`=>`")
        self._space("after `=>`")
        price = self.expression("number")
        if _EXPONENT.match(self.text, self.offset):
            raise Fault("Agora has no exponents. Write the number out, as in 0.00004", self.offset)
        if not self.take(_END):
            raise self.unexpected("`;`, with no space before it")
        return price

    def _space(self, where: str) -> None:
        if not self.take(_SPACES):
            raise self.unexpected(f"a space {where}")


def captures_of(statement: Statement) -> set[str]:
    """The names that a statement captures. Upstream rejects some patterns at this stage, after the globals."""
    names: set[str] = set()
    try:
        for name in _captures(statement.pattern) if statement.pattern else ():
            if name in names:
                raise Fault(f"the pattern captures {brief('$' + name)} twice. Rename one")
            names.add(name)
    except Fault as fault:
        raise AgoraError("CompileUnknown", str(fault), statement.line, statement.column) from None
    return names


def _captures(selection: Selection) -> Iterator[str]:
    if isinstance(selection, Spread):
        raise Fault("a pattern cannot spread a named fragment. Write its fields out")
    if isinstance(selection, Fragment) and selection.directives:
        raise Fault("a pattern's inline fragment cannot have a directive")
    if isinstance(selection, Field):
        yield from _variables([value for _, value in selection.arguments])
    for inner in selection.selections:
        yield from _captures(inner)


def _variables(value: object) -> Iterator[str]:
    if isinstance(value, Variable):
        yield value.name
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _variables(item)
