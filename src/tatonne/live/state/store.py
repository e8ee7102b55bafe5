"""The daemon's state, held by one writer at a time."""

import secrets
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy import Connection, Table, delete, event, func, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect
from tatonne.core.errors import InputError
from tatonne.live.state import schema
from tatonne.live.state.locks import BusyError, Lease
from tatonne.live.state.orders import Orders
from tatonne.live.state.rows import Report, SavedProduct, Window, read_saved_product, read_window
from tatonne.live.state.schema import daemon, deployments, ledgers, windows
from tatonne.live.venues.marks import MARKS

TIMEOUT = 60.0
"""Seconds to allow for any one method, which may have to wait out a dead daemon's lease."""
_MIGRATION_LOCK = 0x7A70_22E0
"""A daemon that keeps format 1 holds this advisory lock for as long as it runs."""
_LONGEST_QUERY = 30
"""Also how long a transaction that was cut off halfway can keep its locks."""
_RECENT_CYCLES = 64
"""How much of the journal a product is opened with: more than the cycles between two saves of its pricer."""


class Saved(NamedTuple):
    """What the state holds of one product."""

    row: SavedProduct | None
    ledger: str | None
    windows: list[Window]


class Changes(NamedTuple):
    """What one save writes, all or nothing."""

    cycle: int
    deployments: Sequence[SavedProduct]
    ledgers: Mapping[str, str]
    windows: Sequence[Window]
    report: Report
    forget_before: int


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert rows, or set the columns that they give in the rows of the same name."""
    for keys in {tuple(row) for row in rows}:
        statement = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
        columns = {key: statement.excluded[key] for key in keys}
        statement = statement.on_conflict_do_update(index_elements=table.primary_key.columns, set_=columns)
        connection.execute(statement, [row for row in rows if tuple(row) == keys])


class Store:
    """The state, opened for writing.

    Every method blocks, and raises `SQLAlchemyError` or `OSError` if the database is lost. `open` starts again.
    """

    def __init__(self, location: str) -> None:
        self._engine = connect(location, longest_query=_LONGEST_QUERY)
        self._file = Path(self._engine.url.database or "") if self._engine.name == "sqlite" else None
        self._lease = None if self._file else Lease(self._engine)
        self._held, self._in_use = ExitStack(), threading.Lock()
        self.mark = secrets.randbelow(MARKS)
        """What this state's prices are signed with."""
        self.cycle_at_opening = 0
        if self._file:
            # Python's SQLite driver would otherwise leave table creation outside the transaction.
            event.listen(self._engine, "connect", lambda driver, _: driver.execute("PRAGMA journal_mode=WAL"))
            event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))

    def open(self) -> None:
        """Take the lock, and bring the tables up to this release's format."""
        if self._file:
            self._close_file()
            try:
                self._held.enter_context(FileLock(f"{self._file}.lock", timeout=0, thread_local=False))
            except Timeout:
                raise BusyError from None
            self._connection: Connection = self._held.enter_context(self._engine.connect())
        with self._transaction(is_leased=False) as connection:
            if self._lease and not connection.scalar(select(func.pg_try_advisory_xact_lock(_MIGRATION_LOCK))):
                raise ConnectionError("another tatonne, perhaps of an earlier release, has the state locked")
            _migrate(connection)
            if (mark := connection.scalar(select(daemon.c.mark))) is None:
                connection.execute(daemon.insert().values(id=1, mark=self.mark))
            else:
                self.mark = mark
        if self._lease:
            self._lease.take()
        with self._transaction() as connection:
            columns = (windows.c.cycle, deployments.c.latest_cycle, ledgers.c.cycle)
            self.cycle_at_opening = max(connection.scalar(select(func.max(column))) or 0 for column in columns)

    def close(self) -> None:
        self._close_file()
        if self._lease:
            self._lease.release()

    def _close_file(self) -> None:
        with self._in_use, suppress(SQLAlchemyError):
            self._held.close()

    @contextmanager
    def _transaction(self, is_leased: bool = True) -> Iterator[Connection]:
        """PostgreSQL gets a new connection each time, so that none is left to go stale."""
        if self._lease:
            with self._engine.begin() as connection:
                if is_leased:
                    self._lease.renew(connection)
                yield connection
        elif self._file and not self._file.exists():
            raise FileNotFoundError("the state file is gone")
        else:
            with self._in_use, self._connection.begin():
                yield self._connection

    def orders(self) -> Orders:
        with self._transaction() as connection:
            return Orders.from_rows(connection.execute(select(schema.orders)).mappings())

    def load(self, names: Collection[str]) -> dict[str, Saved]:
        """What is saved of these products, with their latest windows."""
        columns = [column for column in deployments.c if column.name != "base"]
        with self._transaction() as connection:
            found = connection.execute(select(*columns).where(deployments.c.name.in_(names))).mappings()
            rows = {row["name"]: read_saved_product(dict(row)) for row in found}
            found = connection.execute(select(ledgers).where(ledgers.c.name.in_(names))).mappings()
            texts = {row["name"]: row["ledger"] for row in found}
            saved = {name: Saved(rows.get(name), texts.get(name), []) for name in names}
            for latest in {row["latest_cycle"] for row in rows.values()}:
                group = [name for name, row in rows.items() if row["latest_cycle"] == latest]
                is_near = windows.c.cycle.between(latest - _RECENT_CYCLES, latest + _RECENT_CYCLES)
                recent = select(windows).where(is_near, windows.c.deployment.in_(group)).order_by(windows.c.cycle)
                for window in connection.execute(recent).mappings():
                    saved[window["deployment"]].windows.append(read_window(dict(window)))
        return saved

    def save(self, changes: Changes) -> None:
        with self._transaction() as connection:
            upsert(connection, deployments, changes.deployments)
            texts = [{"name": name, "cycle": changes.cycle, "ledger": text} for name, text in changes.ledgers.items()]
            upsert(connection, ledgers, texts)
            connection.execute(update(daemon).values(report=changes.report))
            if changes.windows:
                upsert(connection, windows, changes.windows)
                connection.execute(delete(windows).where(windows.c.cycle < changes.forget_before))
                # Of a product long gone, only its original price and its ledger are kept.
                is_stale = (deployments.c.latest_cycle < changes.forget_before) & deployments.c.latest.is_not(None)
                connection.execute(update(deployments).where(is_stale).values(base=None, latest=None))

    def mark_restored(self, names: Collection[str], changed_ledgers: Mapping[str, str]) -> None:
        with self._transaction() as connection:
            connection.execute(update(deployments).where(deployments.c.name.in_(names)).values(touched=False))
            for name, text in changed_ledgers.items():
                connection.execute(update(ledgers).where(ledgers.c.name == name).values(ledger=text))


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "tatonne.live.state:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise InputError("this state was written by a newer release. Upgrade tatonne.") from error
