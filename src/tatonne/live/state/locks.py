"""One writer at a time: for a state in PostgreSQL, and on one machine for a venue."""

import secrets
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, extract, func, select, update
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.errors import InputError
from tatonne.live.state.schema import daemon

LEASE_SECONDS = 20.0
"""How long a daemon that was killed keeps the next one waiting."""
_RENEWALS = 5
"""In one lease's time."""
_NOW = extract("epoch", func.clock_timestamp())


class BusyError(InputError):
    """Another daemon has the state."""

    def __init__(self) -> None:
        super().__init__("another tatonne is using this state. Stop it first: there can be only one writer.")


class Lease:
    """The right to write a state in PostgreSQL, held in a row and renewed by a thread.

    A session's advisory lock would outlive a half-open connection, and means nothing behind PgBouncer. Every
    transaction of the store renews the lease first, so a daemon that has lost it can write nothing more.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._holder = engine, secrets.token_hex(8)
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None

    def take(self) -> None:
        """Wait for any other holder's lease to run out. If it is renewed meanwhile, that daemon is alive."""
        first_seen = None
        while True:
            with self._engine.begin() as connection:
                is_free = daemon.c.holder.is_(None) | (daemon.c.holder == self._holder) | (daemon.c.expires < _NOW)
                claim = update(daemon).where(is_free).values(holder=self._holder, expires=_NOW + LEASE_SECONDS)
                if connection.execute(claim).rowcount:
                    break
                expires = connection.scalar(select(daemon.c.expires))
            if expires != (first_seen := first_seen or expires):
                raise BusyError
            time.sleep(LEASE_SECONDS / _RENEWALS / 4)
        if self._renewer is None:
            self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
            self._renewer.start()

    def renew(self, connection: Connection) -> None:
        """Raises `ConnectionError` if the lease is lost."""
        ours = update(daemon).where(daemon.c.holder == self._holder)
        if not connection.execute(ours.values(expires=_NOW + LEASE_SECONDS)).rowcount:
            raise ConnectionError("its lock on the state was lost")

    def _keep_renewing(self) -> None:
        while not self._released.wait(LEASE_SECONDS / _RENEWALS):
            # Each try has a thread of its own, so that one that never gets an answer does not end the renewals.
            threading.Thread(target=self._try_to_renew, daemon=True).start()

    def _try_to_renew(self) -> None:
        with suppress(SQLAlchemyError, OSError), self._engine.begin() as connection:
            self.renew(connection)

    def release(self) -> None:
        self._released.set()
        if self._renewer:
            with suppress(SQLAlchemyError), self._engine.begin() as connection:
                connection.execute(update(daemon).where(daemon.c.holder == self._holder).values(holder=None))


@contextmanager
def sole_poster(url: str) -> Iterator[None]:
    """Keep any other daemon on this machine from posting to this address, however it spells it."""
    name = f"tatonne-writer-{sha256(_resolved(url).encode()).hexdigest()[:16]}"
    busy = InputError("another tatonne is posting prices there. Stop it first.")
    if sys.platform != "linux":
        try:
            held = FileLock(Path(tempfile.gettempdir(), f"{name}.lock"), timeout=0).acquire()
        except Timeout:
            raise busy from None
        with held:
            yield
        return
    # A name in the abstract namespace needs no folder, is shared by all users, and is freed when its process dies.
    with closing(socket.socket(socket.AF_UNIX)) as claim:
        try:
            claim.bind(f"\0{name}")
        except OSError:
            raise busy from None
        yield


def _resolved(url: str) -> str:
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    with suppress(OSError, ValueError):
        addresses = [ip_address(found[4][0]) for found in socket.getaddrinfo(host, port)]
        if any(address.is_loopback or address.is_unspecified for address in addresses):
            host = "localhost"
    return f"{host}:{port}{parts.path.rstrip('/')}"
