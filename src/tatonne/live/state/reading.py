"""Reading the state from outside the daemon. It takes no lock and changes nothing, so it reads any format as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Executable, RowMapping, Table, inspect, null, select, text
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect, url_of
from tatonne.core.errors import InputError
from tatonne.live.logs import explain
from tatonne.live.products.ledger import Ledger
from tatonne.live.state.rows import Report, Window, read_window
from tatonne.live.state.schema import daemon, deployments, ledgers, windows

FORMAT = 2
_ADDED_IN_2 = ("holdout", "purpose", "observations")


class Reader:
    """Queries on a state of any released format, within one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        if not inspect(connection).has_table("tatonne_version"):
            raise InputError("this database holds no state of `tatonne serve`. Give the --state that it used.")
        self.format = int(connection.execute(text("SELECT version_num FROM tatonne_version")).scalar_one())
        if self.format > FORMAT:
            raise InputError("this state was written by a newer release. Upgrade tatonne.")

    def rows(self, statement: Executable) -> Sequence[RowMapping]:
        return self.connection.execute(statement).mappings().all()

    def all_of(self, table: Table) -> Sequence[RowMapping]:
        """A table that format 2 added."""
        return self.rows(select(table)) if self.format > 1 else []

    def windows(self, *conditions: ColumnElement[bool]) -> list[Window]:
        """Rows of the journal, oldest first."""
        lacking = _ADDED_IN_2 if self.format == 1 else ()
        columns = [null().label(column.name) if column.name in lacking else column for column in windows.c]
        in_order = select(*columns).where(*conditions).order_by(windows.c.cycle, windows.c.deployment)
        return [read_window(dict(row)) for row in self.rows(in_order)]

    def ledgers(self) -> dict[str, Ledger]:
        return {row["name"]: Ledger.from_json(row["ledger"]) for row in self.all_of(ledgers)}

    def originals(self) -> dict[str, str | None]:
        """What was set for each product before the daemon wrote to it."""
        touched = select(deployments.c.name, deployments.c.original).where(deployments.c.touched)
        return {row["name"]: row["original"] for row in self.rows(touched.order_by(deployments.c.name))}

    def report(self) -> Report | None:
        """What the daemon said of itself when it last saved."""
        return next((row["report"] for row in self.all_of(daemon)), None)

    def mark(self) -> int | None:
        """What this state's prices are signed with."""
        return next((row["mark"] for row in self.all_of(daemon)), None)


@contextmanager
def opened(state: str | Path, read_only: bool = True) -> Iterator[Reader]:
    """One transaction on a state that exists already. A failure becomes an `InputError`."""
    url = url_of(str(state))
    if url.drivername == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"{state}: no such file. `tatonne serve` makes it; name another with --state.")
    try:
        with connect(str(state), read_only=read_only).begin() as connection:
            yield Reader(connection)
    except SQLAlchemyError as error:
        raise InputError(f"cannot {'read' if read_only else 'change'} the daemon's state: {explain(error)}.") from None
