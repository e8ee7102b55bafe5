"""Parsing once for all the queries that differ only in their values, as most of a log's do.

A query's template is its text with a variable in the place of each string and integer. Agora looks through variables
wherever it reads a value, so the template with those values supplied has the same price as the query.
"""

import re
from contextlib import suppress

from tatonne.agora.errors import Fault
from tatonne.agora.request import Request
from tatonne.agora.syntax import Document, Parser

_LITERAL = re.compile(r'("[^"\n]*"|(?<=: )(?:0|-?[1-9][0-9]{0,17})(?=[ ,)}]))')
"""A string, or an argument that is an integer of under 64 bits."""
_PREFIX = "_tatonne"
_UNSAFE = re.compile(rf'[#\\]|"{{3}}|{_PREFIX}')
"""Comments, escapes and block strings can hide quotes, and a query's own variable could have one of our names."""
_LONGEST_QUERY = 5_000
_MOST_TEMPLATES = 2_000
"""With the longest query, this bounds the memory that they take."""

Template = tuple[list[str], Document]
"""The names of the variables that stand for the literals, and the parsed text."""


class Templates:
    """Makes requests from queries, and remembers the templates that it has met more than once."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, ...]] = set()
        self._parsed: dict[tuple[str, ...], Template | None] = {}

    def request(self, query: str, variables: str) -> Request:
        """A request that is priced as `Request(query, variables)` is."""
        if len(query) > _LONGEST_QUERY or _UNSAFE.search(query):
            return Request(query, variables)
        pieces = _LITERAL.split(query)
        between, literals = tuple(pieces[::2]), pieces[1::2]
        if template := self._template(between, query):
            names, document = template
            values = [literal[1:-1] if literal[0] == '"' else int(literal) for literal in literals]
            return Request(query, variables, document, dict(zip(names, values, strict=True)))
        return Request(query, variables)

    def _template(self, between: tuple[str, ...], query: str) -> Template | None:
        """None at the first sight, so that a log of queries that never repeat is parsed no more than it must be."""
        if between not in self._seen:
            if len(self._seen) == _MOST_TEMPLATES:
                self._seen, self._parsed = set(), {}
            self._seen.add(between)
            return None
        if between not in self._parsed:
            self._parsed[between] = _parse(between, query)
        return self._parsed[between]


def _parse(between: tuple[str, ...], query: str) -> Template | None:
    """None if the query is not valid, or has a literal where no variable may stand, as in a default value."""
    names = [f"{_PREFIX}{number}" for number in range(len(between) - 1)]
    text = between[0] + "".join(f" ${name} {after}" for name, after in zip(names, between[1:], strict=True))
    with suppress(Fault):
        Parser(query).document()
        return names, Parser(text).document()
    return None
