"""Reading query logs as a stream: graph-node's timing lines, qlog's records, and AutoAgora's messages or table."""

import gzip
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from io import TextIOWrapper
from pathlib import Path

from pydantic_core import from_json, to_json

from tatonne.agora.entries import Entry
from tatonne.core.errors import InputError

MOST_LINE = 4_000_000
_TIMING = "Query timing (GraphQL)"
_PAID = "Done executing paid query"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LEVEL = re.compile(r"\b(?:TRCE|DEBG|INFO|WARN|ERRO|CRIT) ")
_DEPLOYMENT = re.compile(r"[0-9A-Za-z][-\w]{0,99}", re.ASCII)
_MOST_MS = 1e9
_STATUS = ("indexnode", "subgraphs")
"""What graph-node logs as the deployment of queries about its own state, now and in older releases."""
_FIELD = re.compile(r'"[^"]*" ?: ?(?:\S.*[^,\s]|\S)|[][{}]+(?=,?\s*$)|"[^"]*"(?=,?\s*$)')
"""A line of indented JSON: a field, brackets, or a string in a list."""

Source = str | Path


class Log:
    """The queries in some files or databases. Iterating fills in the counts."""

    def __init__(self, sources: Source | Sequence[Source]) -> None:
        self.sources = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
        self.other_lines = 0
        self.unreadable: Counter[str] = Counter()
        self.first_unreadable: dict[str, str] = {}
        self._name, self._line = "", 0
        self._deployments: set[str] = set()

    def __iter__(self) -> Iterator[Entry]:
        for source in self.sources:
            for entry in self._table(str(source)) if "://" in str(source) else self._file(Path(source)):
                deployment, _, _, _ = entry
                if deployment in _STATUS:
                    self.other_lines += 1
                else:
                    yield entry

    def reject(self, reason: str) -> None:
        """Count the line in hand as unreadable."""
        self.unreadable[reason] += 1
        self.first_unreadable.setdefault(reason, f"{self._name}:{self._line}")

    def problems(self) -> list[str]:
        return [
            f"{lines:,} unreadable: {reason} (first at {self.first_unreadable[reason]})"
            for reason, lines in self.unreadable.most_common()
        ]

    def nothing_found(self) -> InputError:
        found = "; ".join([f"{self.other_lines:,} lines of other messages", *self.problems()])
        return InputError(
            f"{self._name or 'the log'}: no timed queries ({found}). "
            "Give UTF-8 output of graph-node run with GRAPH_LOG_QUERY_TIMING=gql, or AutoAgora's messages."
        )

    def _table(self, url: str) -> Iterator[Entry]:
        from tatonne.agora.log_table import read_table

        self._name = "query_logs"
        for self._line, entry in enumerate(read_table(url), 1):
            if entry and self._plausible(entry):
                yield entry
            else:
                self.reject("a row with bad variables, deployment or time")

    def _file(self, path: Path) -> Iterator[Entry]:
        self._name, self._line = str(path), 0
        try:
            with path.open("rb") as raw:
                stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
                with TextIOWrapper(stream, "utf-8-sig", errors="replace") as text:
                    yield from self._lines(text)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.reject("the rest of a gzip file that is cut short or damaged")
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}.") from error

    def _lines(self, text: TextIOWrapper) -> Iterator[Entry]:
        pieces = iter(partial(text.readline, MOST_LINE), "")
        for self._line, line in enumerate(pieces, 1):
            if len(line) == MOST_LINE and not line.endswith("\n"):
                next((piece for piece in pieces if piece.endswith("\n")), None)
                self.reject(f"a line of over {MOST_LINE:,} characters")
                continue
            try:
                entries = _read_line(line)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                self.reject("not a whole timing line or message")
                continue
            if not entries:
                self.other_lines += not line.isspace()
            for entry in entries:
                if self._plausible(entry):
                    yield entry
                else:
                    self.reject("a bad deployment or time")

    def _plausible(self, entry: Entry) -> bool:
        deployment, _, _, ms = entry
        if deployment not in self._deployments:
            if not _DEPLOYMENT.fullmatch(deployment):
                return False
            self._deployments.add(deployment)
        return ms is None or 0 <= ms <= _MOST_MS


def _read_line(line: str) -> list[Entry]:
    """The queries on a line: none for some other message, and several if a log service put a batch there."""
    line = line.lstrip()
    if line[:1] in '"[]{}' and (field := _FIELD.match(line)):
        return _read_json(from_json(f"{{{field[0]}}}")) if _TIMING in line or _PAID in line else []
    if line.startswith(("{", "[{")):
        return _read_json(from_json(line))
    if "\x1b" in line:
        line = _COLOUR.sub("", line)
    head, _, rest = line.partition(", variables: ")
    if _TIMING not in head:
        if line and not _LEVEL.search(head):
            raise ValueError
        return []
    variables, _, tail = rest.partition(", query: ")
    if "\\" in variables or variables.count('"') % 2:  # The separator may have been inside a string.
        end = json.JSONDecoder().raw_decode(rest)[1]
        variables, tail = rest[:end], rest[end:].removeprefix(", query: ")
    query, _, tail = tail.rpartition(", query_id: ")
    deployment, _, _ = tail.partition("subgraph_id: ")[2].partition(",")
    if not query:
        raise ValueError
    ms, _, _ = head.partition("query_time_ms: ")[2].partition(",")
    return [(deployment.rstrip(), query, variables, float(ms))]


def _read_json(value: object) -> list[Entry]:
    """Each log service has its own name for the field that holds the line, so every field is searched."""
    if isinstance(value, str):
        return _read_line(value) if _TIMING in value or (_PAID in value and value.startswith("{")) else []
    if isinstance(value, list):
        return [entry for item in value for entry in _read_json(item)]
    if not isinstance(value, dict):
        return []
    if _PAID in (value.get("msg"), value.get("message")):
        body = from_json(value["query"])
        return [_entry(value["deployment"], body["query"], body.get("variables"), value["responseTime"])]
    if {"subgraph", "query", "time"} <= value.keys():  # qlog's summary of a timing line
        return [_entry(value["subgraph"], value["query"], value.get("variables"), value["time"])]
    # What a client wrote is not a log line, and some services keep the line in two fields.
    found = (_read_json(item) for name, item in value.items() if name not in ("query", "variables"))
    return next(filter(None, found), [])


def _entry(deployment: object, query: object, variables: object, ms: object) -> Entry:
    if not (isinstance(deployment, str) and isinstance(query, str)):
        raise TypeError
    variables = variables if isinstance(variables, str) else to_json(variables).decode()
    return deployment, query, variables, None if ms is None else float(str(ms))
