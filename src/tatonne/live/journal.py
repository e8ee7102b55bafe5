"""The journal of windows, read from outside the daemon: as a table for `backtest`, or replayed into a pricer."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from sqlalchemy import select

from tatonne.core.errors import InputError
from tatonne.live.products.observations import Observation
from tatonne.live.state.reading import opened
from tatonne.live.state.rows import Window
from tatonne.live.state.schema import deployments, windows

if TYPE_CHECKING:
    from tatonne.core.contracts import Agent
    from tatonne.pricing.service.pricer import Pricer


def observations_in(row: Window) -> list[Observation]:
    """What the pricer was told after this cycle. In format 1, that was the row itself."""
    if row["observations"] is None:
        return [Observation.from_window(row)]
    return [Observation(**observation) for observation in row["observations"]]


def history_of(location: str | Path, deployment: str | None = None) -> pl.DataFrame | str | Path:
    """Turn a daemon's journal into a table of prices and sales, as `backtest` takes it.

    Args:
        location: The daemon's SQLite file or PostgreSQL URL.
        deployment: The product's name. It may be left out if there is only one.

    Returns:
        A row for each measured window; or `location` itself, if that is some other kind of file.
    """
    if "://" not in str(location):
        if not Path(location).is_file():
            return location
        with Path(location).open("rb") as file:
            if file.read(15) != b"SQLite format 3":
                return location
    columns = (windows.c[name] for name in ("time", "deployment", "price", "queries", "seconds"))
    measured = select(*columns).where(windows.c.queries.is_not(None), windows.c.price > 0).order_by(windows.c.cycle)
    with opened(location) as state:
        names = [row["deployment"] for row in state.rows(select(windows.c.deployment).distinct())]
        if deployment in names or len(names) == 1:
            rows = list(map(dict, state.rows(measured.where(windows.c.deployment == (deployment or names[0])))))
        else:  # one row each is enough for the message that asks which
            rows = [{"time": 0.0, "deployment": name, "price": 0.0, "queries": 0.0, "seconds": 1.0} for name in names]
    if not rows:
        raise InputError("the journal has no measured window yet.")
    return pl.DataFrame(rows)


def replay(state: str | Path, deployment: str, agent: "Agent | None" = None) -> "Pricer":
    """Rebuild a product's pricer from its oldest saved state and the journal since.

    Args:
        state: The daemon's SQLite file or PostgreSQL URL.
        deployment: The product's name.
        agent: The seller that did the pricing, if it is one of your own.

    Returns:
        A pricer that believes what the daemon's does. Using it changes nothing in the state.
    """
    from tatonne.pricing.service.pricer import Pricer

    with opened(state) as reader:
        saved = reader.rows(
            select(deployments).where(deployments.c.name == deployment, deployments.c.base.is_not(None))
        )
        if not saved:
            raise InputError(f"the state has no pricer for {deployment!r}.")
        rows = reader.windows(windows.c.deployment == deployment, windows.c.cycle > saved[0]["base_cycle"])
    pricer = Pricer.from_bytes(saved[0]["base"], agent)
    for row in rows:
        for observation in observations_in(row):
            observation.give_to(pricer)
    return pricer
