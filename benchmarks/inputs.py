"""Made-up input files of any size, written to the working folder under a name that ends in that size."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import tatonne
from benchmarks.agora import queries
from benchmarks.trees import efg_lines
from tatonne import games, pandemic
from tests.agora.samples import timing_line
from tests.screening.samples import made_up_day

_NODES_TO_A_CUBED_RANK = 350
_GROWTH = """
from tatonne import Outcome, World

class Growth(World):
    rate: float = 0.1
    limit: float = 100.0

    def init(self, key):
        return 1.0

    def step(self, key, users, actions):
        return users + self.rate * users * (1 - users / self.limit), Outcome()

    def describe(self, users):
        return {"users": users}
"""
_TOKEN = """
import numpy as np

def stake(params, substep, history, state, signals):
    return "staked", 0.99 * state["staked"] + params["inflow"] * np.random.exponential()

initial_state, params = {"staked": 0.0}, {"inflow": [3.0]}
state_update_blocks = [{"policies": {}, "variables": {"staked": stake}}]
"""


def saved_run(moments: int) -> None:
    tatonne.run("ten-sellers", seed=700, record=tatonne.Record(points=moments), out=f"run-{moments}")


def history(rows: int) -> None:
    draw = np.random.default_rng(31)
    prices = 3e-6 * np.exp(draw.normal(0, 0.5, rows))
    times = [datetime(2026, 3, 1) + timedelta(minutes=2 * row) for row in range(rows)]
    sold = draw.poisson(900 / (1 + (prices / 4e-6) ** 5))
    pl.DataFrame({"time": times, "price": prices, "queries": sold}).write_csv(f"history-{rows}.csv")


def closes(rows: int) -> None:
    prices = 40 * np.exp(np.cumsum(0.02 * np.random.default_rng(32).standard_t(4, rows)))
    days = [date(1970, 1, 1) + timedelta(row) for row in range(rows)]
    pl.DataFrame({"date": days, "close": prices}).write_csv(f"closes-{rows}.csv")


def log(lines: int) -> None:
    with Path(f"log-{lines}.txt").open("w") as file:
        file.writelines(timing_line(*query) for query in queries(lines))
    model(20)


def model(statements: int) -> None:
    lines = (f"query {{ swaps{n}(first: $n) {{ id }} }} => $n * {n + 1} / 1000000;\n" for n in range(statements))
    Path(f"model-{statements}.agora").write_text("".join(lines) + "default => 0.00001;\n")


def game(cells: int) -> None:
    side = round(cells**0.5)
    games.write_nfg(
        games.NormalForm(np.random.default_rng(33).integers(1000, size=(2, side, side))), f"game-{cells}.nfg"
    )


def tree(nodes: int) -> None:
    """Leduc poker, with as many ranks as come nearest to that size."""
    ranks = max(round((nodes / _NODES_TO_A_CUBED_RANK) ** (1 / 3)), 2)
    Path(f"tree-{nodes}.efg").write_text("\n".join(efg_lines(games.leduc_poker(ranks=ranks))))


def growth(rows: int) -> None:
    Path("growth_world.py").write_text(_GROWTH)
    Path("growth.toml").write_text('world = "growth_world:Growth"')
    steps = np.arange(1, rows + 1)
    users = 220 / (1 + 219 * np.exp(-12 * steps / rows)) * np.exp(np.random.default_rng(36).normal(0, 0.03, rows))
    pl.DataFrame({"step": steps, "users": users}).write_csv(f"growth-{rows}.csv")


def token(seeds: int) -> None:
    Path("token_model.py").write_text(_TOKEN)
    Path("token.toml").write_text('steps = 500\n[world]\nkind = "cadcad"\nmodel = "token_model"')


def epidemic(regions: int) -> None:
    pandemic.write_tables(pandemic.Synthetic(count=regions, members=1, seed=34).ensemble(), f"epidemic-{regions}")


def arrivals(travellers: int) -> None:
    tables = made_up_day(travellers, travellers // 8, 2 * travellers, 70, 25, seed=35)
    for name, table in zip(("manifest", "budgets", "results"), tables, strict=True):
        table.write_csv(f"{name}-{travellers}.csv")
