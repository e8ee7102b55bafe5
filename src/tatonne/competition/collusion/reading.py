"""Pricing policies as tables: a row for each firm and combination of last prices."""

from pathlib import Path

import numpy as np
import polars as pl

from tatonne.competition.collusion.oligopoly import Oligopoly
from tatonne.core.errors import InputError, located
from tatonne.tables import Column, read_table, refuse_rows


def policy_table(market: Oligopoly, policy: np.ndarray) -> pl.DataFrame:
    """A policy as the table that `read_policies` reads."""
    last = {f"last_{firm + 1}": market.grid[own] for firm, own in enumerate(market.last_prices.T)}
    return pl.concat(
        pl.DataFrame({"firm": firm + 1, **last, "price": market.grid[own]}) for firm, own in enumerate(policy.T)
    )


def read_policies(path: Path, market: Oligopoly) -> tuple[Oligopoly, list[np.ndarray]]:
    """A policy for each value of `run`, and the market on the table's prices."""
    lasts = [f"last_{firm + 1}" for firm in range(market.firms)]
    columns = [Column("run", "text", ("seed",), required=False), Column("firm", "count")]
    table = read_table(path, [*columns, *map(Column, lasts), Column("price", also=("next price",))])
    with located(path):
        refuse_rows(table, ~pl.col("firm").is_between(1, market.firms), f"firms count from 1 to {market.firms}", "firm")
        grid = np.unique(table.select(lasts).to_numpy())
        if not 2 <= len(grid) <= 200:
            raise InputError(f"the last prices take {len(grid):,} values. Give from 2 to 200, the same for all firms.")
        refuse_rows(table, ~pl.col("price").is_in(grid), "no row says what follows this price", "price")
        market = market.replace(prices=tuple(grid.tolist()))
        table = table.with_columns(state=np.searchsorted(grid, table.select(lasts).to_numpy()) @ market.strides)
        runs = table.partition_by("run", maintain_order=True) if "run" in table.columns else [table]
        return market, [_policy(rows, market) for rows in runs]


def _policy(rows: pl.DataFrame, market: Oligopoly) -> np.ndarray:
    refuse_rows(
        rows, ~pl.struct("firm", "state").is_first_distinct(), "this firm has a price for these last prices already"
    )
    policy = np.full(market.last_prices.shape, -1)
    places = np.searchsorted(market.grid, rows["price"].to_numpy())
    policy[rows["state"].to_numpy(), rows["firm"].to_numpy() - 1] = places
    if policy.min() < 0:
        state, firm = np.argwhere(policy < 0)[0]
        run = f" in run {rows['run'][0]}" if "run" in rows.columns else ""
        raise InputError(f"firm {firm + 1} has no price after {market.grid[market.last_prices[state]].tolist()}{run}.")
    return policy
