"""Made-up input files of any size, written to the working folder under a name that ends in that size."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import tatonne
from benchmarks.agora import queries
from tatonne import games, pandemic
from tests.agora.samples import timing_line
from tests.screening.samples import made_up_day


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


def epidemic(regions: int) -> None:
    pandemic.write_tables(pandemic.Synthetic(count=regions, members=1, seed=34).ensemble(), f"epidemic-{regions}")


def arrivals(travellers: int) -> None:
    tables = made_up_day(travellers, travellers // 8, 2 * travellers, 70, 25, seed=35)
    for name, table in zip(("manifest", "budgets", "results"), tables, strict=True):
        table.write_csv(f"{name}-{travellers}.csv")
