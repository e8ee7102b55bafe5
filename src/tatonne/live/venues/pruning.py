"""Deleting our old rows from indexer-agent's history of cost models, which slows its view as it grows."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection, text
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect, url_of
from tatonne.core.errors import InputError, brief
from tatonne.live.logs import explain
from tatonne.live.values import seconds_in
from tatonne.live.venues.marks import SIGNED

_IDS_AT_ONCE = 50_000
"""The agent's writes wait while a batch is deleted, which takes about a second."""
_LONGEST_QUERY = 600
_SAFE_TO_ANNOUNCE = r"^default\s*=>\s+[0-9]+(\.[0-9]+)?;$"

_EXTENT = text('SELECT min(id), max(id), count(*) FROM "CostModelsHistory"')
_LOCK = text('LOCK TABLE "CostModelsHistory" IN SHARE ROW EXCLUSIVE MODE')
_NEWEST = text('SELECT deployment, max(id) FROM "CostModelsHistory" WHERE id > :after GROUP BY deployment')
_OURS = """
    FROM "CostModelsHistory"
    WHERE id BETWEEN :first AND :last AND model ~ :signed AND "createdAt" < now() - :age AND id <> ALL(:newest)
    AND deployment IN (SELECT deployment FROM "CostModelsHistory" WHERE id = ANY(:newest) AND model ~ :safe)
"""
_COUNT = text(f"SELECT deployment, count(*) {_OURS} GROUP BY deployment")
_DELETE = text(f"WITH gone AS (DELETE {_OURS} RETURNING deployment) SELECT deployment, count(*) FROM gone GROUP BY 1")
_COPY = text("""
    INSERT INTO "CostModelsHistory" (deployment, model, variables, "createdAt", "updatedAt")
    VALUES (:deployment, :model, CAST(:variables AS jsonb), :created, :updated)
""")
_TAKE_OUT = text("""
    DELETE FROM "CostModelsHistory" WHERE id = ANY(:ids)
    RETURNING deployment, model, CAST(variables AS text) AS variables, "createdAt" AS created, "updatedAt" AS updated
""")


class Pruned(NamedTuple):
    """How many rows of the history were deleted, and how many are left."""

    deleted: int
    left: int


def prune(indexer_database: str, older_than: float | str = "1d", dry_run: bool = False) -> Pruned:
    """Delete the cost models that Tatonne wrote and that newer ones have replaced. It is safe while serving.

    Args:
        indexer_database: A PostgreSQL URL whose login may delete from and insert into `CostModelsHistory`.
        older_than: Keep rows newer than this: seconds, or a time such as `12h`.
        dry_run: Only count.

    Returns:
        How many rows were deleted, or would be, and how many that leaves.
    """
    if url_of(indexer_database).drivername == "sqlite":
        raise InputError("--indexer-database needs the agent's postgresql:// URL.")
    try:
        age = timedelta(seconds=max(seconds_in(older_than), 0))
    except (ValueError, OverflowError):
        raise InputError(f"--older-than {brief(older_than)}: write a time such as 12h or 30d.") from None
    deleted, newest = 0, dict[str, int]()
    try:
        with connect(indexer_database, read_only=dry_run, longest_query=_LONGEST_QUERY).connect() as connection:
            with connection.begin():
                first, last, rows = connection.execute(_EXTENT).one()
                _catch_up(connection, newest)
            for start in range(first, last + 1, _IDS_AT_ONCE) if rows else ():
                with connection.begin():
                    deleted += _prune_batch(connection, start, newest, age, dry_run)
    except SQLAlchemyError as error:
        raise InputError(f"cannot prune CostModelsHistory, after {deleted:,} rows: {explain(error)}.") from None
    return Pruned(deleted, rows - deleted)


def _catch_up(connection: Connection, newest: dict[str, int]) -> None:
    for deployment, last_id in connection.execute(_NEWEST, {"after": max(newest.values(), default=-1)}):
        newest[deployment] = last_id


def _prune_batch(connection: Connection, first: int, newest: dict[str, int], age: timedelta, dry_run: bool) -> int:
    if not dry_run:
        connection.execute(_LOCK)
        _catch_up(connection, newest)
    chosen = {"first": first, "last": first + _IDS_AT_ONCE - 1, "age": age, "newest": list(newest.values())}
    patterns = {"signed": SIGNED, "safe": _SAFE_TO_ANNOUNCE}
    counts = {row[0]: row[1] for row in connection.execute(_COUNT if dry_run else _DELETE, chosen | patterns)}
    if counts and not dry_run:
        # On hearing of any deletion, indexer-service forgets that deployment's price until it hears of an insert.
        # So the row in force is taken out and put in again, in the same transaction.
        in_force = connection.execute(_TAKE_OUT, {"ids": [newest[name] for name in counts]}).mappings().all()
        connection.execute(_COPY, [dict(row) for row in in_force])
    return sum(counts.values())
