from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tatonne
from tatonne.scenario.reading import read
from tests.pricing.sales_tables import catalogue


def log_of(share, prices, daily=1.0, seed=0):
    draw, seconds = np.random.default_rng(seed), 120.0 * np.arange(len(prices))
    mean = (
        600 * share(prices / 1e-5) * daily ** np.sin(2 * np.pi * seconds / 86_400) * draw.lognormal(0, 0.1, len(prices))
    )
    return pl.DataFrame({"time": 1.77e9 + seconds, "price": prices, "queries": draw.poisson(mean)})


SPREAD = 1e-5 * np.exp(np.random.default_rng(1).uniform(-1.2, 1.2, 900))


@pytest.mark.parametrize(
    ("share", "cost", "best"),
    [
        (lambda y: 1 / (1 + y**3), 0, 0.5 ** (1 / 3)),
        (lambda y: np.maximum(1 - y / 2, 0), 0.6e-5, 1.3),
        (lambda y: 0.5 * (y < 1) + 0.5 * (y < 2.8), 0, 2.8),
    ],
)
def test_it_recommends_the_best_price_with_an_interval_that_holds_it(share, cost, best):
    found = tatonne.backtest(log_of(share, SPREAD, daily=2), cost=cost).metrics["recommended_price"]
    assert found.low <= best * 1e-5 <= found.high < 1.25 * found.low
    assert found.value == pytest.approx(best * 1e-5, rel=0.05)


def test_a_daily_cycle_in_traffic_is_not_taken_for_an_effect_of_price():
    hours = np.arange(2160) / 30
    prices = 1e-5 * np.exp(0.5 * np.sin(2 * np.pi * hours / 24) + np.random.default_rng(5).normal(-0.3, 0.2, 2160))
    found = tatonne.backtest(log_of(lambda y: 1 / (1 + y**3), prices, daily=2.5)).metrics["recommended_price"]
    assert found.value == pytest.approx(0.794e-5, rel=0.08)


def test_it_says_when_the_best_price_is_at_the_edge_of_what_was_tried():
    assert "may be higher" in tatonne.backtest(log_of(lambda y: 1 / (1 + y**3), SPREAD / 20)).answer


def test_the_command_writes_a_scenario_of_that_market_and_a_report(cli, open_report):
    log = log_of(lambda y: 1 / (1 + y**3), SPREAD).with_columns(pl.from_epoch(pl.col("time").cast(int)))
    text = log.rename({"time": "Date", "queries": "Requests"}).write_csv(separator=";", decimal_comma=True)
    Path("my log.csv").write_text("Export\n\n" + text)
    assert cli("backtest", "my log.csv", "--json").json["metrics"]["recommended_price"]["mean"] == pytest.approx(
        7.9e-6, rel=0.05
    )
    world = read("runs/backtest/scenario.toml").cases[0].plan.world
    fitted = (world.budget.level, world.demand.steepness, world.traffic.level * world.seconds)
    assert fitted == pytest.approx((1e-5, 3, 600), rel=0.1)
    assert "Ask 7." in open_report("runs/backtest/report.html").inner_text("#answer")


def test_a_log_at_one_price_gets_no_recommendation(cli):
    log_of(lambda y: 0 * y + 1, np.full(200, 1e-5)).write_csv("flat.csv")
    finished = cli("backtest", "flat.csv", "--json")
    assert finished.returncode == 1
    assert "too little price variation" in finished.json["advice"]
    assert "recommended_price" not in finished.json["metrics"]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("0,1,5\n60,-1,5", ["row 3", "price"]),
        ("0,1,5\n0,2,5", ["row 3", "earlier row"]),
        ("0,1,five", ["row 2", "five"]),
    ],
)
def test_a_bad_row_is_named(cli, rows, words):
    Path("log.csv").write_text(f"time,price,queries\n{rows}\n")
    assert cli("backtest", "log.csv").refused("log.csv", *words)


def test_a_catalogue_is_ranked_by_what_is_at_stake(cli, open_report):
    table = catalogue(0, products=14)[0].with_columns(pl.col("sku").replace({"item 0": "=<b>1", "item 1": "flat"}))
    table.with_columns(price=pl.when(sku="flat").then(3.0).otherwise("price")).write_csv("sales.csv")
    finished = cli("backtest", "sales.csv", "--json")
    assert finished.returncode == 0
    assert finished.json["metrics"]["elasticity"]["mean"] == pytest.approx(-2.5, abs=0.3)
    written = pl.read_csv("runs/backtest/products.csv")
    assert written["at_stake"].head(13).is_sorted(descending=True)
    assert written.select("product", "cannot_tell").row(13) == ("flat", "too little price variation")
    assert "'=<b>1" in written["product"]
    page = open_report("runs/backtest/report.html")
    assert f"Most is at stake in {finished.json['products'][0]['product']}" in page.inner_text("#answer")
    assert all(words in page.inner_text("body") for words in ("=<b>1", "promo", "Later sales", "each period"))

    one = cli("backtest", "sales.csv", "--product", "ITEM 5", "--json").json["metrics"]["recommended_price"]["mean"]
    assert one == written.filter(product="item 5")["recommended_price"].item()


def test_a_table_in_which_nothing_sold_cannot_tell(cli):
    log_of(lambda y: 0 * y, SPREAD).write_csv("silent.csv")
    finished = cli("backtest", "silent.csv")
    assert finished.returncode == 1
    assert "Nothing was sold" in finished.stdout


def test_a_pricer_begins_from_the_fit(tmp_path):
    """Demand is 100 (p / 10)^−2.5 and the cost is 6, so the best price is 10. The table ends at 12."""
    random = np.random.default_rng(0)
    prices = np.append(random.uniform(8, 13, 300).round(2), 12)
    result = tatonne.backtest(
        pl.DataFrame({"day": range(301), "price": prices, "units": random.poisson(100 * (prices / 10) ** -2.5)}), cost=6
    )
    tatonne.save(result, tmp_path / "run")
    informed = tatonne.pricer_from(tmp_path / "run", max_daily_change=None)
    assert (informed.propose(), informed.cost) == (12, 6)
    assert informed.agent.elasticity == pytest.approx(-2.5, abs=2 * informed.agent.elasticity_error)
    assert informed.agent.elasticity_error < 0.4
    assert tatonne.pricer_from(result, buyers="machines").buyers == "machines"


def test_a_catalogue_begins_from_the_fit():
    table = catalogue(0, products=12)[0].with_columns(price=pl.when(sku="item 1").then(90.0).otherwise("price"))
    result = tatonne.backtest(table)
    current = dict(result.tables["products"].select("product", "current_price").rows())
    assert tatonne.catalogue_from(result, seed=1).propose() == pytest.approx(current)
    assert tatonne.pricer_from(result, "item 0").agent.elasticity < -1
    assert tatonne.pricer_from(result, "item 1").agent.elasticity is None
    with pytest.raises(tatonne.InputError, match="12 products"):
        tatonne.pricer_from(result)
