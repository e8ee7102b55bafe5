"""Adding up a log by deployment and shape, in bounded memory and without parsing most lines.

Lines that differ only in their values have one shape. So values are blanked out, and a query is parsed only when what
remains is new. graph-node's own shape hash would not do: it ignores directives and the keys inside variables.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from tatonne.agora.errors import AgoraError
from tatonne.agora.logs import Log
from tatonne.agora.shapes import Shape, shapes_of
from tatonne.agora.syntax import STRING
from tatonne.core.errors import InputError

MOST_DEPLOYMENTS = 10_000
MOST_SHAPE_PARTS = 500_000
_MOST_REMEMBERED_BYTES = 40_000_000
_BYTES_AN_ENTRY = 400
_INTEGER = r"-?(?:0|[1-9][0-9]{0,17})\b"
_blank_strings = re.compile(STRING).sub
_blank_numbers = re.compile(rf': ?(?:{_INTEGER}|\[(?>(?:[, ]|{_INTEGER}|"")*)\])').sub
_JSON_SCALAR = r'(?:"[^"]*+"|-?[0-9][0-9.]{0,40}+)'
_blank_json = re.compile(rf'": ?(?:{_JSON_SCALAR}|\[(?>(?:{_JSON_SCALAR},? ?)*)\])').sub


@dataclass(slots=True)
class Tally:
    """The queries that have the same root shapes."""

    roots: int
    queries: int = 0
    timed: int = 0
    total_ms: float = 0
    most_ms: float = 0


Tallies = dict[tuple[Shape, ...] | int, Tally]
"""By root shapes; or, for queries past the limit on shapes, by the number of root fields."""


def tally_log(log: Log) -> dict[str, Tallies]:
    """Each deployment's tallies."""
    ledger = _Ledger()
    seen: dict[tuple[str, str, str], Tally] = {}
    remembered = 0
    for deployment, query, variables, ms in log:
        blanked = _blank_strings('""', query) if '"' in query else query
        # Comments, block strings and escapes can hide quotes, so such texts stand for themselves.
        blanked = query if "#" in blanked or '"""' in query else _blank_numbers(":0", blanked)
        key = deployment, blanked, variables if "\\" in variables else _blank_json('":0', variables)
        tally = seen.get(key)
        if tally is None:
            try:
                tally = ledger.tally(deployment, shapes_of(query, variables))
            except AgoraError as error:  # Not remembered, as the fault may lie in a value.
                log.reject(f"a query that Agora cannot read, {error.kind}")
                continue
            remembered += _BYTES_AN_ENTRY + len(blanked) + len(variables)
            if remembered > _MOST_REMEMBERED_BYTES:
                seen, remembered = {}, 0
            seen[key] = tally
        tally.queries += 1
        if ms is not None:
            tally.timed += 1
            tally.total_ms += ms
            if ms > tally.most_ms:
                tally.most_ms = ms
    return {deployment: _without_unsupplied(tallies) for deployment, tallies in ledger.deployments.items()}


def _without_unsupplied(tallies: Tallies) -> Tallies:
    """Leave an argument out of every shape if some query gave it no value, or the model would fail on that query."""
    paths = {path for roots in tallies if isinstance(roots, tuple) for shape in roots for path in shape.unsupplied()}
    if not paths:
        return tallies
    merged: Tallies = {}
    for roots, tally in tallies.items():
        key = tuple(sorted(shape.without(paths) for shape in roots)) if isinstance(roots, tuple) else roots
        total = merged.setdefault(key, Tally(tally.roots))
        total.queries += tally.queries
        total.timed += tally.timed
        total.total_ms += tally.total_ms
        total.most_ms = max(total.most_ms, tally.most_ms)
    return merged


class _Ledger:
    def __init__(self) -> None:
        self.deployments: dict[str, Tallies] = defaultdict(dict)
        self._parts = 0

    def tally(self, deployment: str, shapes: tuple[Shape, ...]) -> Tally:
        tallies = self.deployments[deployment]
        if len(self.deployments) > MOST_DEPLOYMENTS:
            raise InputError(f"the logs name over {MOST_DEPLOYMENTS:,} deployments. Split them.")
        if shapes not in tallies:
            parts = sum(shape.size() for shape in shapes)
            if self._parts + parts > MOST_SHAPE_PARTS:
                return tallies.setdefault(len(shapes), Tally(len(shapes)))
            self._parts += parts
        return tallies.setdefault(shapes, Tally(len(shapes)))
