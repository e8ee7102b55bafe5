"""Reviewing a model: its errors, its surprises, and what today's agent and gateway would make of it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tatonne.agora.arithmetic import Name, Program, evaluate
from tatonne.agora.errors import AgoraError, Fault, line_and_column
from tatonne.agora.flat import agent_accepts, gateway_fee
from tatonne.agora.index import Index
from tatonne.agora.matching import Matcher
from tatonne.agora.model import Model
from tatonne.agora.request import Request
from tatonne.agora.statements import MOST_SERVICE_BYTES, Statement
from tatonne.agora.syntax import Field, Fragment, Selection
from tatonne.agora.values import Enum

MOST_SURPRISES = 200


class Finding(NamedTuple):
    """One warning about a model.

    Attributes:
        topic: The kind of trouble.
        line: Where it is, counted from 1.
        column: Counted from 1 as well.
        message: What is wrong, in words.
    """

    topic: Literal["precedence", "unreachable", "fails", "globals", "no default", "size"]
    line: int
    column: int
    message: str


@dataclass(frozen=True)
class Review:
    """What `check` found in a model, and how today's indexer-agent and gateway would read it."""

    error: AgoraError | None
    """Why the model does not compile, if it does not."""
    findings: tuple[Finding, ...]
    """The warnings, in the order of the text."""
    statements: int
    """How many the model has."""
    agent_accepts: bool
    """Whether indexer-agent would store it."""
    gateway_fee: int
    """The wei that the gateway would take each request to cost."""


def check(model: str, globals: str = "") -> Review:
    """Find a model's errors and surprises.

    Args:
        model: The model's text.
        globals: Its global values, as the text of a JSON object.

    Returns:
        The review. A model that does not compile raises nothing: its review holds the error.

    Example:
        >>> from tatonne import agora
        >>> [finding.topic for finding in agora.check("default => 6 / 2 * 3;").findings]
        ['precedence']
    """
    today = agent_accepts(model), gateway_fee(model)
    try:
        compiled = Model(model, globals)
    except AgoraError as error:
        return Review(error, (), 0, *today)
    findings = [*_surprises(compiled), *unreachable(compiled), *_failures(compiled), *_whole_model(compiled)]
    findings.sort(key=lambda found: (found.line, found.column))
    return Review(None, tuple(findings), len(compiled.statements), *today)


def _surprises(model: Model) -> Iterator[Finding]:
    surprises = [surprise for statement in model.statements for surprise in statement.surprises]
    for offset, message in surprises[:MOST_SURPRISES]:
        yield Finding("precedence", *line_and_column(model.text, offset), message)


def _constant(program: Program | None) -> bool | None:
    """A condition's value, if it depends on no capture and no global."""
    try:
        return program is None or bool(evaluate(program, {}, {}))
    except Fault:
        return None


def unreachable(model: Model) -> Iterator[Finding]:
    """Statements that never price anything, whatever the globals."""
    certain = [statement for statement in model.statements if _constant(statement.condition)]
    index = Index([statement.pattern for statement in certain])
    first_alike: dict[str, Statement] = {}
    for statement, captures in zip(model.statements, model.captures, strict=True):
        twin = first_alike.setdefault(repr((statement.pattern, statement.condition)), statement)
        if _constant(statement.condition) is False:
            yield Finding("unreachable", statement.line, statement.column, "never used: its condition is always false")
            continue
        cover = _cover(statement, captures, certain, index) if twin is statement else twin
        if cover:
            message = f"never used: the statement on line {cover.line} takes all its queries first"
            yield Finding("unreachable", statement.line, statement.column, message)


def _cover(statement: Statement, captures: set[str], certain: list[Statement], index: Index) -> Statement | None:
    """Run the pattern as a query, with a value for each capture that only another capture can match."""
    request = Request("{ _ }")
    request.variables = dict.fromkeys(captures, Enum(""))
    field = statement.pattern or Field("", (), (), ())
    for earlier in map(certain.__getitem__, index.candidates(field, request)):
        if (earlier.line, earlier.column) >= (statement.line, statement.column):
            break
        with suppress(Fault):
            if earlier.pattern is None or Matcher(request).field(earlier.pattern, field):
                return earlier
    return None


def _failures(model: Model) -> Iterator[Finding]:
    reported: set[Name] = set()
    for statement, captures in zip(model.statements, model.captures, strict=True):
        if statement.pattern and _cannot_match(statement.pattern):
            message = "a directive or an inline fragment with no type in a pattern fails every query that reaches it"
            yield Finding("fails", statement.line, statement.column, message)
        names = [step for step in (*(statement.condition or ()), *statement.price) if isinstance(step, Name)]
        for name in names:
            if name.name not in captures and name not in reported:
                reported.add(name)
                yield from _attempt((name,), statement, model, "globals")
        if not any(isinstance(step, Name) for step in statement.price):
            yield from _attempt(statement.price, statement, model, "fails")


def _attempt(
    program: Program, statement: Statement, model: Model, topic: Literal["globals", "fails"]
) -> Iterator[Finding]:
    try:
        if isinstance(evaluate(program, {}, model.globals), float):
            raise Fault("the price divides by zero")
    except Fault as fault:
        yield Finding(topic, statement.line, statement.column, str(fault))


def _cannot_match(selection: Selection) -> bool:
    untyped = isinstance(selection, Fragment) and selection.on is None
    return untyped or bool(selection.directives) or any(map(_cannot_match, getattr(selection, "selections", ())))


def _whole_model(model: Model) -> Iterator[Finding]:
    end = line_and_column(model.text, len(model.text.rstrip()))
    if not any(statement.pattern is None and _constant(statement.condition) for statement in model.statements):
        yield Finding("no default", *end, "there is no unconditional `default`, so some queries may have no price")
    if (size := len(model.text.encode(errors="replace"))) > MOST_SERVICE_BYTES:
        yield Finding("size", *end, f"it has {size:,} bytes, and indexer-service refuses over {MOST_SERVICE_BYTES:,}")
