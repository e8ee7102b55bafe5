"""Opening a database that the user names by path or URL."""

from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from tatonne.core.errors import InputError

_PATIENCE = 10
_LIMITS = """
    SELECT set_config(name, %(ms)s, true)
    FROM unnest(ARRAY['statement_timeout', 'idle_in_transaction_session_timeout']) AS name
    WHERE current_setting(name) = '0'
"""
"""For this transaction alone, and only where the user has set no limit."""


def url_of(location: str) -> URL:
    """A database's address, from a URL or from the path of a SQLite file."""
    if "://" not in location:
        return URL.create("sqlite", database=str(Path(location).expanduser()))
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise InputError("cannot read the database URL. Write postgresql://USER:PASSWORD@HOST/DATABASE.") from None
    if url.password and "@" in f"{url.host}{url.database}":  # the rest of the password would be shown as a host
        raise InputError("the database URL has a second `@`. Write one in a password as %40.")
    if url.drivername.startswith("postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite":
        raise InputError(f"{url.drivername} is not supported. Give a SQLite file or a postgresql:// URL.")
    return url


def connect(location: str, read_only: bool = False, longest_query: int = 60) -> Engine:
    """An engine with no pool, so that a server's restart leaves nothing stale.

    It keeps no state in a PostgreSQL session, so it also works behind PgBouncer in transaction mode.

    Args:
        location: A SQLite file, or a PostgreSQL URL. What the URL sets takes precedence.
        read_only: Whether the database should refuse any write.
        longest_query: Seconds that a statement may take, or a transaction stand idle.
    """
    url = url_of(location)
    if url.drivername == "sqlite":
        if read_only:
            url = url.set(database=Path(url.database or "").resolve().as_uri(), query={"mode": "ro", "uri": "true"})
        return _engine(url, {"timeout": _PATIENCE, "check_same_thread": False})

    timeouts = {"connect_timeout": _PATIENCE, "tcp_user_timeout": 3000 * _PATIENCE}
    arguments = {name: value for name, value in timeouts.items() if name not in url.query}
    engine = _engine(url, arguments | {"prepare_threshold": None})

    @event.listens_for(engine, "begin")
    def limit(connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        driver.read_only = read_only or None
        connection.exec_driver_sql(
            _LIMITS, {"ms": str(1000 * longest_query)}, {"yield_per": 0, "stream_results": False}
        )

    return engine


def _engine(url: URL, arguments: dict[str, object]) -> Engine:
    try:
        return create_engine(url, poolclass=NullPool, connect_args=arguments, hide_parameters=True)
    except ImportError as error:
        raise InputError("PostgreSQL needs an extra: pip install 'tatonne[postgres]'.") from error
