"""`backtest` beside pyfixest, on tables whose best price is known, and at the limit on rows."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import tatonne
from benchmarks.timing import ask_peer, measure, measure_command, run_parts, show
from tatonne.pricing.estimation.fitting.panel import fit_panel
from tatonne.pricing.estimation.fitting.sample import Sample
from tatonne.pricing.estimation.sales.reading import read_sales
from tatonne.pricing.estimation.sales.rows import Spelling
from tests.pricing.sales_tables import CLEAN, CONFOUNDED, THIN, catalogue

FRESH_SEEDS = range(10_000, 10_200)
"""The kinds guided the design, on seeds below 600."""


def peers() -> None:
    """pyfixest makes a dense column for each product's slope, so that model is compared on fewer products."""
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        catalogue(7, products=1000, rows=1000)[0].write_csv(large)
        catalogue(7, products=200, rows=1000)[0].write_csv(small)

        seconds, _, slope, error = ask_peer("backtest", large, "one")
        sample = Sample.of(read_sales(large, {}, Spelling()))
        with threadpool_limits(1):
            ours, found = measure(lambda: fit_panel(sample)).cpu, fit_panel(sample).elasticity
        show("A million rows, one slope: `fepois`", f"{seconds:.2f} s; {slope:.4f} ({error:.4f})")
        show("The same model", f"{ours:.2f} s, or {seconds / ours:.1f}×; {found.value:.4f} ({found.error:.4f})", "2×")

        seconds, peak_mb, *_ = ask_peer("backtest", small, "each")
        ours = measure(lambda: tatonne.backtest(small), repeats=1).cpu
        show("200,000 rows, a slope for each of 200 products: `fepois`", f"{seconds:.1f} s, {peak_mb:,.0f} MB")
        show("The whole backtest, from the file to the advice", f"{ours:.1f} s, or {seconds / ours:.0f}×", "2×")

        whole = measure_command("backtest", large)
        show("A million rows and 1,000 products, as a command", f"{whole.cpu:.1f} s, {whole.peak_mb:,.0f} MB", "2 GB")


def coverage() -> None:
    """How often a price is given, how often its interval then holds the best price, and how near it is."""
    for kind, invent in (CLEAN | THIN | CONFOUNDED).items():
        tables = map(invent, FRESH_SEEDS)
        found = pl.concat(
            tatonne.backtest(table, **options).tables["products"].with_columns(best=best)
            for table, best, options in tables
        )
        _show_coverage(kind, found, "under 5% declined; 90%" if kind in CLEAN else "90%")
    catalogues = map(catalogue, FRESH_SEEDS[:25])
    found = pl.concat(
        tatonne.backtest(table).tables["products"].join(truth, on="product") for table, truth in catalogues
    )
    _show_coverage("products in catalogues of 40", found, "under 5% declined; 90%")


def _show_coverage(kind: str, found: pl.DataFrame, target: str) -> None:
    advised = found.drop_nulls("recommended_price")
    figure = f"{1 - len(advised) / len(found):.1%} declined"
    if len(advised):
        held = advised.select(pl.col("best").is_between("low", "high").sum()).item()
        distance = (advised["recommended_price"] / advised["best"] - 1).abs().median()
        figure += f"; held in {held} of {len(advised)}; {distance:.1%} from the best"
    show(kind, figure, target)


def limit() -> None:
    """Nearly 20 million rows, with the address space held to 4 GB."""
    random, products, stores, days = np.random.default_rng(0), 1000, 20, 995
    with tempfile.TemporaryDirectory() as folder, Path(folder, "sales.csv").open("wb") as file:
        for day in range(days):
            price = random.uniform(2, 5, products * stores).round(2)
            rows = {
                "date": str(np.datetime64("2020-01-01") + day),
                "store": np.arange(len(price)) // products,
                "sku": np.arange(len(price)) % products,
                "price": price,
                "units": random.poisson(10 * (2 - price / 3.5)),
                "promo": random.integers(2, size=len(price)),
            }
            pl.DataFrame(rows).write_csv(file, include_header=day == 0)
        file.flush()
        usual = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, usual[1]))  # The command inherits it.
        try:
            cost = measure_command("backtest", file.name)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, usual)
    show(f"{products * stores * days:,} rows under a cap of 4 GB", f"{cost.cpu:.0f} s, {cost.peak_mb:,.0f} MB")


if __name__ == "__main__":
    run_parts(limit, peers, coverage)
