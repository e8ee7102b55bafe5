"""Tables with known answers: invented ones that once went wrong, and public ones with published elasticities."""

from pathlib import Path

import polars as pl
import pytest

import tatonne

CASES = Path(__file__).parent / "sales"


@pytest.mark.parametrize(
    ("name", "cost", "price", "within", "gain"),
    [
        ("levels-off", 5, 12, 0, 0.33),
        ("volume-is-not-sales", None, 30, 0, None),
        ("promotion", None, 3, 0, 0.07),
        ("growth", None, 2.2, 0.07, 0.05),
        ("column-names", None, 5, 0, None),
        ("two-shops", None, 5, 0, None),
        ("price-ending", None, 19.99, 0, None),
        ("cadence-changes", None, 0.0228, 0.02, None),
        ("window-is-a-count", None, 0.0228, 0.02, None),
        ("duration-ms", None, 0.0228, 0.02, None),
        ("cumulative", None, 0.0228, 0.02, None),
        ("clocks-go-back", None, 0.0228, 0.02, None),
    ],
)
def test_the_advice_is_right(name, cost, price, within, gain):
    found = tatonne.backtest(CASES / f"{name}.csv", cost=cost).metrics
    assert found["recommended_price"].value == pytest.approx(price, rel=within)
    assert found["recommended_price"].low < price < found["recommended_price"].high
    assert gain is None or found["gain"].low - 0.01 < gain < found["gain"].high + 0.01


@pytest.mark.parametrize(
    ("name", "words"), [("price-ending", "Ask 19.99 "), ("promotion", "Ask 3.00 "), ("two-shops", "Ask 5 ")]
)
def test_prices_are_written_as_the_table_writes_them(name, words):
    assert tatonne.backtest(CASES / f"{name}.csv").answer.startswith(words)


def test_twelve_noisy_months_cannot_tell(cli):
    finished = cli("backtest", CASES / "twelve-months.csv", "--json")
    assert finished.returncode == 1
    assert "too noisy" in finished.json["advice"]
    assert "ask 74.90, 89.90 and 109.90 in random order, 1 month at a time" in finished.json["advice"]


def test_a_unit_in_a_header_counts():
    demand = tatonne.backtest(CASES / "duration-ms.csv").tables["demand"]
    assert demand["rate"][0] == pytest.approx(10, rel=0.05)


def test_two_currencies_are_refused(cli):
    assert cli("backtest", CASES / "two-currencies.csv").refused("two-currencies.csv", "$", "¥")


def test_a_time_zone_keeps_the_hour_that_came_twice():
    assert tatonne.backtest(CASES / "clocks-go-back.csv").metrics["windows"].value == 440
    assert tatonne.backtest(CASES / "clocks-go-back.csv", time_zone="Europe/Berlin").metrics["windows"].value == 500


CAFE_CONTROLS = ["HOLIDAY", "IS_WEEKEND", "IS_SCHOOLBREAK", "AVERAGE_TEMPERATURE", "IS_OUTDOOR"]
PLAIN = {"calendar": False}


@pytest.mark.parametrize(
    ("name", "options", "metric", "published", "error"),
    [
        ("oj.csv", {}, "elasticity", -2.647, 0.035),
        ("oj.csv", PLAIN, "elasticity_least_squares", -2.530, 0.001),
        ("oj.csv", PLAIN | {"columns": {"promotion": None}}, "elasticity_least_squares", -3.139, 0.001),
        ("fulton.txt", {}, "elasticity", -0.563, 0.152),
        ("fulton.txt", {"instruments": "stormy"}, "elasticity", -1.119, 0.443),
        ("cafe_transactions.csv", {}, "elasticity", -1.241, 0.060),
        (
            "cafe_transactions.csv",
            {"join": "cafe_dateinfo.csv", "controls": CAFE_CONTROLS},
            "elasticity",
            -1.241,
            0.060,
        ),
        ("retail_price.csv", {}, "elasticity", -2.967, 0.02),
    ],
)
def test_public_tables_give_their_known_elasticities(shared_data, monkeypatch, name, options, metric, published, error):
    monkeypatch.chdir(shared_data / "sales")
    assert tatonne.backtest(name, **options).metrics[metric].value == pytest.approx(published, abs=error)


@pytest.mark.parametrize(
    ("instruments", "controls", "published", "error"),
    [
        ((), (), -0.541, 0.179),
        ("stormy", (), -1.082, 0.466),
        ("stormy", ("day1", "day2", "day3", "day4"), -1.119, 0.443),
    ],
)
def test_fultons_regressions_are_reproduced(shared_data, instruments, controls, published, error):
    columns = {"log_price": "price", "log_quantity": "qty", "time": None}
    options = {"columns": columns, "instruments": instruments, "controls": controls}
    found = tatonne.backtest(shared_data / "sales" / "fulton.txt", calendar=False, **options).metrics
    assert found["elasticity_least_squares"].value == pytest.approx(published, abs=0.001)
    assert (found["elasticity"].high - found["elasticity"].low) / 4.2 == pytest.approx(error, rel=0.25)


def test_one_brands_unfeatured_elasticity_is_reproduced(shared_data):
    unfeatured = pl.read_csv(shared_data / "sales" / "oj.csv").filter(brand="dominicks", feat=0)
    found = tatonne.backtest(unfeatured, calendar=False).metrics["elasticity_least_squares"]
    assert found.value == pytest.approx(-2.774, abs=0.001)


def test_one_garbled_day_does_not_set_a_cafes_price(shared_data):
    products = tatonne.backtest(shared_data / "sales" / "cafe_transactions.csv").tables["products"]
    assert products.filter(product="2051")["recommended_price"].item() < 13.5
    assert products.select(pl.col("gain_over_current").is_between(0, 0.1).all()).item()
