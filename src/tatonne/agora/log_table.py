"""AutoAgora's `query_logs` table. It holds a row for each root field, with the values taken out into a list."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import sqlalchemy as sql
from pydantic_core import from_json, to_json

from tatonne.agora.entries import Entry
from tatonne.core.databases import connect, url_of
from tatonne.core.errors import InputError

_LOGS = sql.table(
    "query_logs", *map(sql.column, ("subgraph", "query_hash", "timestamp", "query_time_ms", "query_variables"))
)
_SKELETONS = sql.table("query_skeletons", sql.column("hash"), sql.column("query"))
_LONGEST_QUERY = 86_400
"""Seconds. A table of many months is read in one statement."""
_PLACEHOLDER = re.compile(r"\$_([0-9]{1,6})\b")


def read_table(address: str) -> Iterator[Entry | None]:
    """Each query, or None for an unreadable one. No message shows the address's password."""
    url = url_of(address)
    shown = url.set(query={}).render_as_string(hide_password=True)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"{shown}: there is no such file.")
    try:
        with connect(address, read_only=True, longest_query=_LONGEST_QUERY).connect() as connection:
            yield from _entries(connection.execution_options(yield_per=10_000))
    except sql.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise InputError(f"{shown}: cannot read query_logs: {cause}") from None


def _entries(connection: sql.Connection) -> Iterator[Entry | None]:
    logs = _LOGS.c
    rows = sql.select(logs.subgraph, _SKELETONS.c.query, logs.query_variables, logs.query_time_ms).join_from(
        _LOGS, _SKELETONS, logs.query_hash == _SKELETONS.c.hash, isouter=True
    )
    for row in connection.execute(rows.where(logs.query_time_ms.is_not(None))):
        yield _entry([row])
    # A query with several root fields left untimed rows that share a timestamp.
    untimed = rows.add_columns(logs.timestamp).where(logs.query_time_ms.is_(None))
    in_order = connection.execute(untimed.order_by(logs.subgraph, logs.timestamp))
    for _, parts in groupby(in_order, lambda row: (row.subgraph, row.timestamp)):
        yield _entry(list(parts))


@lru_cache(maxsize=4096)
def _renamed(skeleton: str, part: int) -> tuple[str, list[int]]:
    places = sorted({int(place) for place in _PLACEHOLDER.findall(skeleton)})
    return _PLACEHOLDER.sub(rf"$_\1_{part}", skeleton), places


def _entry(rows: Sequence[sql.Row]) -> Entry | None:
    operations = []
    variables: dict[str, object] = {}
    try:
        for part, row in enumerate(rows):
            operation, places = _renamed(row.query, part)
            values = dict(enumerate(from_json(row.query_variables or "null") or ()))
            operations.append(operation)
            variables |= {f"_{place}_{part}": values.get(place) for place in places}
        ms = None if rows[0].query_time_ms is None else float(rows[0].query_time_ms)
        return rows[0].subgraph.strip(), " ".join(operations), to_json(variables).decode(), ms
    except (ValueError, TypeError):
        return None
