"""The daemon's state, held by one writer at a time."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy import Connection, delete, event, func, select, text, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect
from tatonne.core.errors import InputError
from tatonne.live.schema import deployments, windows

_LOCK = 0x7A70_22E0
_BUSY = "another tatonne is using this state. Stop it first: there can be only one writer."

Row = Mapping[str, Any]


class Store:
    """Every method raises `SQLAlchemyError` or `OSError` if the database is lost. `open` then starts again."""

    def __init__(self, location: str) -> None:
        self._engine = connect(location)
        self._file = Path(self._engine.url.database or "") if self._engine.name == "sqlite" else None
        self._held = ExitStack()
        if self._file:
            # Python's SQLite driver would otherwise leave table creation outside the transaction.
            event.listen(self._engine, "connect", lambda driver, _: driver.execute("PRAGMA journal_mode=WAL"))
            event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))

    def open(self) -> None:
        """Take the lock, and bring the tables up to this release's format."""
        self.close()
        try:
            if self._file:
                self._held.enter_context(FileLock(f"{self._file}.lock", timeout=0, thread_local=False))
            # PostgreSQL's lock lives as long as this connection, so no write can outlast it.
            self._connection: Connection = self._held.enter_context(self._engine.connect())
            with self._connection.begin():
                if not self._file and not self._connection.scalar(text(f"SELECT pg_try_advisory_lock({_LOCK})")):
                    raise InputError(_BUSY)
                config = Config(attributes={"connection": self._connection})
                config.set_main_option("script_location", "tatonne.live:migrations")
                command.upgrade(config, "head")
        except Timeout as error:
            raise InputError(_BUSY) from error
        except CommandError as error:
            raise InputError("this state was written by a newer release. Upgrade tatonne.") from error

    def close(self) -> None:
        with suppress(SQLAlchemyError):
            self._held.close()

    def _read(self, statement: Any) -> list[Row]:
        with self._connection.begin():
            return [dict(row) for row in self._connection.execute(statement).mappings()]

    def last_cycle(self) -> int:
        columns = (windows.c.cycle, deployments.c.latest_cycle)
        return max(self._read(select(func.max(column).label("last")))[0]["last"] or 0 for column in columns)

    def load(self, names: Collection[str]) -> tuple[list[Row], list[Row]]:
        """What is saved of these deployments, and their windows since each was saved."""
        columns = [column for column in deployments.c if column.name != "base"]
        saved = self._read(select(*columns).where(deployments.c.name.in_(names)))
        if not saved:
            return [], []
        since = select(windows).join(deployments, deployments.c.name == windows.c.deployment)
        since = since.where(windows.c.cycle > min(row["latest_cycle"] for row in saved), deployments.c.name.in_(names))
        return saved, self._read(since.where(windows.c.cycle > deployments.c.latest_cycle).order_by(windows.c.cycle))

    def save(self, changes: Sequence[Row], journal: Sequence[Row], forget_before: int) -> None:
        """All or nothing. Each change is a deployment's row, with the saved pricers left out if they stand."""
        if self._file and not self._file.exists():
            raise FileNotFoundError("the state file is gone")
        insert: Any = sqlite.insert if self._file else postgresql.insert
        with self._connection.begin():
            for keys in {tuple(change) for change in changes}:
                statement = insert(deployments)
                statement = statement.on_conflict_do_update(
                    index_elements=["name"], set_={k: statement.excluded[k] for k in keys}
                )
                self._connection.execute(statement, [change for change in changes if tuple(change) == keys])
            if journal:
                self._connection.execute(insert(windows).on_conflict_do_nothing(), journal)
            self._connection.execute(delete(windows).where(windows.c.cycle < forget_before))
            # Of a deployment long gone, only its original price is kept.
            is_stale = (deployments.c.latest_cycle < forget_before) & deployments.c.latest.is_not(None)
            self._connection.execute(update(deployments).where(is_stale).values(base=None, latest=None))

    def originals(self) -> dict[str, str | None]:
        """What was set for each deployment before the daemon first wrote to it."""
        rows = self._read(select(deployments.c.name, deployments.c.original).where(deployments.c.touched))
        return {row["name"]: row["original"] for row in rows}

    def mark_restored(self, names: Collection[str]) -> None:
        with self._connection.begin():
            self._connection.execute(update(deployments).where(deployments.c.name.in_(names)).values(touched=False))
