"""The journal of windows: what a pricer is taught from a row, and reading the journal from outside the daemon."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from tatonne.core.databases import connect, url_of
from tatonne.core.errors import InputError
from tatonne.live.logs import explain
from tatonne.live.schema import deployments, windows
from tatonne.live.settings import DEFAULT_STATE

if TYPE_CHECKING:
    from tatonne.pricing.service.pricer import Pricer


def teach(pricer: "Pricer", row: Mapping[str, Any]) -> None:
    """The one way in which the daemon learns, live or on replay.

    A refused receipt costs reputation as well as its fee, so sales are discounted by the share refused. Refusals
    that queries with several root fields account for are expected, and cost only their fees.
    """
    queries, fees, kept = row["queries"], row["fees"], 1.0
    if queries and row["refused"]:
        kept = 1 - max(row["refused"] / (queries + row["refused"]) - row["several_roots"], 0)
    pricer.cost = row["cost"]
    pricer.observe(queries and queries * kept, row["seconds"], fees=fees and fees * kept, price=row["price"])


def _read(state: str | Path, statement: Any) -> list[dict[str, Any]]:
    url = url_of(str(state))
    if url.drivername == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"{state}: no such file. `tatonne serve` makes it; name another with --state.")
    try:
        with connect(str(state), read_only=True).connect() as connection:
            return [dict(row) for row in connection.execute(statement).mappings()]
    except SQLAlchemyError as error:
        raise InputError(f"cannot read the daemon's state: {explain(error)}.") from error


def status(state: str | Path = DEFAULT_STATE) -> list[dict[str, Any]]:
    """Each deployment's latest window."""
    last = select(func.max(windows.c.cycle)).scalar_subquery()
    return _read(state, select(windows).where(windows.c.cycle == last).order_by(windows.c.deployment))


def history_of(location: str | Path, deployment: str | None = None) -> pl.DataFrame | str | Path:
    """The journal as a table for `backtest`, if `location` is a daemon's state; any other file is passed on."""
    if "://" not in str(location):
        if not Path(location).is_file():
            return location
        with Path(location).open("rb") as file:
            if file.read(15) != b"SQLite format 3":
                return location
    names = [row["deployment"] for row in _read(location, select(windows.c.deployment).distinct())]
    columns = (windows.c[name] for name in ("time", "deployment", "price", "queries", "seconds"))
    statement = select(*columns).where(windows.c.queries.is_not(None), windows.c.price.is_not(None))
    if deployment in names or len(names) == 1:
        rows = _read(location, statement.where(windows.c.deployment == (deployment or names[0])))
    else:  # one row each is enough for the message that asks which
        rows = [{"time": 0.0, "deployment": name, "price": 0.0, "queries": 0.0, "seconds": 1.0} for name in names]
    if not rows:
        raise InputError("the journal has no measured window yet.")
    return pl.DataFrame(rows)


def replay(state: str | Path, deployment: str, agent: Any = None) -> "Pricer":
    """Rebuild a deployment's pricer from its oldest saved state and the journal since."""
    from tatonne.pricing.service.pricer import Pricer

    saved = _read(state, select(deployments).where(deployments.c.name == deployment, deployments.c.base.is_not(None)))
    if not saved:
        raise InputError(f"the state has no pricer for {deployment!r}.")
    pricer = Pricer.from_bytes(saved[0]["base"], agent)
    since = (windows.c.deployment == deployment) & (windows.c.cycle > saved[0]["base_cycle"])
    for row in _read(state, select(windows).where(since).order_by(windows.c.cycle)):
        teach(pricer, row)
    return pricer


def earned(row: Mapping[str, Any]) -> float | None:
    """A window's fees; ask × queries where receipts were not read."""
    if row["fees"] is not None or row["queries"] is None:
        return row["fees"]
    return row["queries"] * row["price"]
