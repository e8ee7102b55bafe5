"""GraphQL as Agora's parser, Rust's graphql-parser, reads it.

graphql-core accepts another dialect (wider integers, deeper nesting, more escapes) and is several times slower.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from tatonne.agora.errors import Fault
from tatonne.agora.values import Enum, Variable
from tatonne.core.errors import brief

MOST_NESTING = 50
NAME = re.compile(r"[_A-Za-z][_0-9A-Za-z]*")
STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_TOKEN = re.compile(
    rf"""(?:[ ,\t\r\n\ufeff]++|\#[^\r\n]*+)*+
    (?: (?P<name>{NAME.pattern}) | (?P<open>[{{(\[]) | (?P<close>[}})\]]) | (?P<mark>[:$@!=]|\.\.\.)
      | (?P<number>[-0-9][^ \n\r\t,\#!$:=@|()\[\]{{}}]*) | (?P<block>"{{3}}(?s:.*?)(?<!\\)"{{3}})
      | (?P<string>(?!"{{3}}){STRING}) | (?P<other>.|\Z) )""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
# Upstream reads \b as U+0010.
_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "b": "\x10", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_CONSTANTS = {"true": True, "false": False, "null": None}

Item = TypeVar("Item")
Arguments = tuple[tuple[str, object], ...]
Directives = tuple[tuple[str, Arguments], ...]


class Field(NamedTuple):
    """A field of a query or of a pattern. Its alias is dropped, since Agora ignores it."""

    name: str
    arguments: Arguments
    directives: Directives
    selections: tuple["Selection", ...]


class Fragment(NamedTuple):
    """An inline fragment, or the body of a named one."""

    on: str | None
    directives: Directives
    selections: tuple["Selection", ...]


class Spread(NamedTuple):
    """The use of a named fragment, as in `...Name`."""

    name: str
    directives: Directives


Selection = Field | Fragment | Spread


class Operation(NamedTuple):
    """A query, a mutation or a subscription."""

    kind: str
    directives: Directives
    selections: tuple[Selection, ...]


Document = tuple[list[Operation], dict[str, Fragment]]
"""A query's operations, and its fragments by name."""


class Parser:
    """Recursive descent with one token in hand. The limit on nesting bounds the recursion."""

    def __init__(self, text: str, offset: int = 0) -> None:
        self._tokens = _TOKEN.finditer(text, offset)
        self._depth = 0
        self.token = ""
        self._advance()

    @property
    def offset(self) -> int:
        """Where the token in hand starts."""
        return self._found.end() - len(self.token)

    def document(self) -> Document:
        operations: list[Operation] = []
        fragments: dict[str, Fragment] = {}
        while self.token or not (operations or fragments):
            if self.token == "{":
                operations.append(Operation("query", (), self.selections()))
            elif self._take("fragment"):
                name = self._name()
                self._expect("on")
                fragments.setdefault(name, Fragment(self._name(), self._directives(), self.selections()))
            elif self.token in ("query", "mutation", "subscription"):
                kind = self._advance()
                if self._kind == "name":
                    self._advance()
                if self.token == "(":
                    self._several("(", self._variable_definition, ")")
                operations.append(Operation(kind, self._directives(), self.selections()))
            else:
                raise self._unexpected("a query or a fragment")
        return operations, fragments

    def selections(self) -> tuple[Selection, ...]:
        return self._several("{", self._selection, "}")

    def _selection(self) -> Selection:
        if self._take("..."):
            on = self._name() if self._take("on") else None
            if on is None and self._kind == "name":
                return Spread(self._advance(), self._directives())
            return Fragment(on, self._directives(), self.selections())
        name = self._name()
        if self._take(":"):
            name = self._name()
        return Field(name, self._arguments(), self._directives(), self.selections() if self.token == "{" else ())

    def _arguments(self) -> Arguments:
        return self._several("(", self._pair, ")") if self.token == "(" else ()

    def _directives(self) -> Directives:
        found = []
        while self._take("@"):
            found.append((self._name(), self._arguments()))
        return tuple(found)

    def _variable_definition(self) -> None:
        self._expect("$")
        self._name()
        self._expect(":")
        self._type()
        if self._take("="):
            self._value(constant=True)

    def _type(self) -> None:
        if self._take("["):
            self._type()
            self._expect("]")
        else:
            self._name()
        self._take("!")

    def _pair(self, constant: bool = False) -> tuple[str, object]:
        name = self._name()
        self._expect(":")
        return name, self._value(constant)

    def _value(self, constant: bool) -> object:
        if self.token == "[":
            return list(self._several("[", lambda: self._value(constant), "]", may_be_empty=True))
        if self.token == "{":
            pairs = dict(self._several("{", lambda: self._pair(constant), "}", may_be_empty=True))
            return {key: pairs[key] for key in sorted(pairs)}
        if not constant and self._take("$"):
            return Variable(self._name())
        value = self._scalar()
        self._advance()
        return value

    def _scalar(self) -> object:
        token = self.token
        if self._kind == "name":
            return _CONSTANTS[token] if token in _CONSTANTS else Enum(token)
        if self._kind == "string":
            return _ESCAPE.sub(self._unescaped, token[1:-1])
        if self._kind == "block":
            return _block_string(token[3:-3])
        if not (number := _NUMBER.fullmatch(token)):
            raise self._unexpected("a value")
        if number.lastindex:
            return float(token)
        if len(token) > 20 or not -(2**63) <= int(token) < 2**63:
            raise Fault(f"the integer {brief(token)} is beyond 64 bits. Write it as a string", self.offset)
        return int(token)

    def _unescaped(self, escape: re.Match[str]) -> str:
        if len(escape[1]) == 1 and escape[1] not in _ESCAPES:
            raise Fault(f"the string has a bad escape, {escape[0]!r}", self.offset)
        return _ESCAPES.get(escape[1]) or chr(int(escape[1][1:], 16))

    def _several(self, start: str, read: Callable[[], Item], end: str, may_be_empty: bool = False) -> tuple[Item, ...]:
        self._expect(start)
        items = [] if may_be_empty else [read()]
        while self.token != end:
            items.append(read())
        self._advance()
        return tuple(items)

    def _advance(self) -> str:
        """Move on, and return the token that was in hand."""
        passed, self._found = self.token, next(self._tokens)
        self._kind = self._found.lastgroup or ""
        self.token = self._found[self._kind]
        if self._kind == "close":
            self._depth -= 1
        elif self._kind == "open":
            self._depth += 1
            if self._depth > MOST_NESTING:
                raise Fault(f"brackets nest deeper than the limit of {MOST_NESTING}", self.offset)
        return passed

    def _take(self, token: str) -> bool:
        return self.token == token and bool(self._advance())

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected(repr(token))

    def _name(self) -> str:
        if self._kind != "name":
            raise self._unexpected("a name")
        return self._advance()

    def _unexpected(self, wanted: str) -> Fault:
        return Fault(f"expected {wanted}, found {brief(self.token) if self.token else 'the end'}", self.offset)


def _block_string(body: str) -> str:
    first, *rest = re.split(r"\r?\n", body)
    indent = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    lines = [first, *(line[indent:] if len(line) >= indent else line for line in rest)]
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]).replace('\\"""', '"""') if filled else ""
