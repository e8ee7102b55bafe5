"""Opening a database that the user names by path or URL."""

from pathlib import Path

from sqlalchemy import URL, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from tatonne.core.errors import InputError

_PATIENCE = 10


def url_of(location: str) -> URL:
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
    """An engine with no pool, so that a server's restart leaves nothing stale. `longest_query` is in seconds."""
    url = url_of(location)
    arguments: dict[str, object]
    if url.drivername == "sqlite":
        arguments = {"timeout": _PATIENCE, "check_same_thread": False}
        if read_only:
            url = url.set(database=Path(url.database or "").resolve().as_uri(), query={"mode": "ro", "uri": "true"})
    else:
        options = f"-c statement_timeout={1000 * longest_query} -c default_transaction_read_only={read_only}"
        arguments = {"connect_timeout": _PATIENCE, "tcp_user_timeout": 3000 * _PATIENCE, "options": options}
    try:
        return create_engine(url, poolclass=NullPool, connect_args=arguments, hide_parameters=True)
    except ImportError as error:
        raise InputError("PostgreSQL needs an extra: pip install 'tatonne[postgres]'.") from error
