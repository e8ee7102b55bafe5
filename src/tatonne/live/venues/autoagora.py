"""What an AutoAgora installation leaves behind: its saved prices and its manual entries."""

from pathlib import Path

from sqlalchemy import inspect, text

from tatonne.agora.flat import WEI_PER_GRT, agent_accepts, gateway_fee
from tatonne.core.databases import connect
from tatonne.core.errors import InputError, located
from tatonne.core.files import files_in, read_text
from tatonne.live.deployments import as_qm
from tatonne.live.logs import log

DEFAULT_COST = 50
WHY_FLAT = "since November 2024 the gateway reads one flat price, and indexer-agent stores only `default => x;`"
_RECENT = text("SELECT subgraph, mean FROM price_save_state WHERE last_update > now() - interval '24 hours'")


def saved_prices(database: str) -> dict[str, float]:
    """Each deployment's flat price: AutoAgora's multiplier times its default cost. Like it, drop any over a day old."""
    with connect(database, read_only=True).connect() as connection:
        if not inspect(connection).has_table("price_save_state"):
            return {}
        return {name.strip(): DEFAULT_COST * mean for name, mean in connection.execute(_RECENT) if 0 < mean < 1}


def manual_entries(folder: Path) -> dict[str, float]:
    """The prices in those `<deployment>.agora` files that the network can still use."""
    if not folder.is_dir():
        raise InputError(f"--manual-entry-path {folder}: no such folder.")
    prices = {}
    for path in files_in(folder, ".agora"):
        model = read_text(path, 1_000_000).strip()
        with located(path):
            if agent_accepts(model):
                prices[as_qm(path.stem)] = gateway_fee(model) / WEI_PER_GRT
            else:
                log.warning("%s is ignored: %s. Reduce it to that line to fix the price by hand.", path, WHY_FLAT)
    return prices
