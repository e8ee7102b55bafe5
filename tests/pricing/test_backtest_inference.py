"""The estimates against mathematics, and against tables whose truth is known. `benchmarks/backtest.py` runs more."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import tatonne
from tatonne.pricing.estimation.fitting.curves import non_increasing
from tatonne.pricing.estimation.fitting.panel import fit_panel
from tatonne.pricing.estimation.fitting.regression import Counts, fit_counts
from tatonne.pricing.estimation.fitting.sample import Sample
from tatonne.pricing.estimation.sales.reading import read_sales
from tatonne.pricing.estimation.sales.rows import Spelling
from tests.pricing import sales_tables
from tests.pricing.sales_tables import CLEAN, CONFOUNDED, Shop, catalogue, times


def poisson_by_brute_force(units, design):
    def loss(coefficients):
        mean = np.exp(coefficients @ design)
        return (mean - units * np.log(mean)).mean(), design @ (mean - units) / len(units)

    return minimize(loss, np.zeros(len(design)), jac=True, method="BFGS", tol=1e-9).x


def indicators(labels):
    return (np.unique(labels)[:, None] == labels).astype(float)


def test_absorbing_the_series_effects_is_the_same_as_fitting_them():
    random = np.random.default_rng(0)
    series, design = np.repeat([0, 1, 2], 30), random.normal(0, 0.3, (2, 90))
    units = random.poisson(np.exp(series + design[0] - 2 * design[1])).astype(float)
    fit = fit_counts(Counts(units, np.zeros(90), np.array([0, 30, 60])), design, tolerance=1e-9)
    assert fit.coefficients == pytest.approx(
        poisson_by_brute_force(units, np.vstack([design, indicators(series)]))[:2], abs=1e-4
    )


def test_the_panel_is_poisson_regression_with_both_sets_of_effects():
    table = catalogue(0, products=12, rows=15, traffic=5)[0].sample(fraction=0.9, seed=0)
    sample = Sample.of(read_sales(table, {}, Spelling()))
    design = np.vstack(
        [sample.log_price - 2, *sample.controls.values(), indicators(sample.series), indicators(sample.time)]
    )
    assert fit_panel(sample).elasticity.value == pytest.approx(
        poisson_by_brute_force(sample.units, design)[0], abs=1e-3
    )


def advice_for(invent, seeds):
    rows = []
    for seed in seeds:
        table, best, options = invent(seed)
        rows.append(tatonne.backtest(table, **options).tables["products"].with_columns(best=best))
    return pl.concat(rows).with_columns(holds=pl.col("best").is_between("low", "high"))


def test_clean_tables_get_a_price_whose_interval_holds_the_best():
    found = pl.concat(advice_for(invent, range(500, 505)) for invent in CLEAN.values())
    assert found["cannot_tell"].count() < 0.05 * len(found)
    assert found["holds"].mean() >= 0.9
    assert (found["low"] < found["high"]).all()


@pytest.mark.parametrize(
    "kind", ["growth and seasons, weekly", "dear weekends", "dear rush hours", "promotions", "surge with an instrument"]
)
def test_what_can_be_controlled_for_is(kind):
    found = advice_for(CONFOUNDED[kind], range(500, 510))
    assert found["holds"].sum() >= 9
    assert (found["recommended_price"] / found["best"]).log().abs().median() < 0.08


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("surge", "prices follow demand"),
        ("surge a period late", "prices follow demand"),
        ("buyers 5 rows slow", "slow buyers"),
        ("buyers 30 rows slow", "slow buyers"),
        ("stockpiling", "slow buyers"),
    ],
)
def test_what_cannot_be_is_named(kind, cause):
    found = advice_for(CONFOUNDED[kind], range(500, 504))
    assert found["cannot_tell"].to_list() == [cause] * 4
    assert found["experiment"].str.contains("in random order").all()


def test_slow_buyers_get_an_experiment_with_long_turns():
    result = tatonne.backtest(CONFOUNDED["buyers 30 rows slow"](500).table)
    assert "5 days at a time" in result.answer


@pytest.mark.parametrize(
    ("sell", "cause", "words"),
    [
        (lambda shop: shop.sell(0.4 * shop.place, shop.place), "prices move with something else", "trend"),
        (lambda shop: shop.sell(0.2 * (shop.days % 7 > 4)), "prices move with something else", "weekday"),
        (lambda shop: shop.sell(price := shop.scatter(), 3 * price), "sales rise with price", "--instrument"),
        (lambda shop: shop.sell(shop.scatter(), options={"cost": 1e3}), "no price covers the cost", "1000"),
        (lambda shop: shop.sell(shop.scatter(), -8), "too few sales", "30"),
        (
            lambda shop: shop.sell(shop.scatter(), options={"instruments": "z"}, z=shop.scatter()),
            "weak instrument",
            "F",
        ),
    ],
)
def test_other_causes_are_named(sell, cause, words):
    table, _, options = sell(Shop(0, 150))
    result = tatonne.backtest(table, **options)
    assert (result.passed, result.tables["products"]["cannot_tell"].item()) == (False, cause)
    assert words in result.answer
    assert "recommended_price" not in result.metrics


def test_the_proposed_experiment_settles_it():
    shop = Shop(0, 150)
    words = tatonne.backtest(shop.sell(0 * shop.place).table).answer.split("ask ")[1].replace(",", "").split()
    assert words[-1] in ("days.", "weeks.", "months.")
    days = int(words[-2]) * {"d": 1, "w": 7, "m": 30}[words[-1][0]]
    trial = Shop(0, days)
    prices = trial.random.permutation(np.resize([float(words[place]) for place in (0, 1, 3)], days))
    found = tatonne.backtest(trial.sell(np.log(prices / trial.best) - trial.centre).table).metrics
    assert found["recommended_price"].low < trial.best < found["recommended_price"].high
    assert found["elasticity"].high - found["elasticity"].low < 1


@given(
    rates=st.lists(st.integers(0, 300), min_size=2, max_size=6),
    lowest=st.sampled_from([0.003, 0.99, 4.0, 250.0]),
    cost=st.floats(0, 1.6),
    rows=st.integers(6, 60),
    seed=st.integers(0, 99),
)
def test_the_advice_never_earns_less_than_the_current_price_on_its_own_curve(rates, lowest, cost, rows, seed):
    random = np.random.default_rng(seed)
    level = random.integers(len(rates), size=rows)
    units = random.poisson(np.array(sorted(rates, reverse=True) if seed % 3 else rates)[level])
    table = pl.DataFrame({"date": times(rows, 86_400), "price": lowest * (1 + level / 5), "units": units})
    result = tatonne.backtest(table, cost=cost * lowest)
    if not result.passed:
        assert "cannot tell" in result.answer
        return
    advised, current, curve = (
        result.metrics["recommended_price"],
        result.metrics["current_price"],
        result.tables["demand"],
    )
    assert never_rises(curve)
    prices = np.array([advised.value, current.value])
    profits = np.interp(prices, curve["price"], curve["rate"]) * (prices - cost * lowest)
    assert profits[0] > 0 and profits[0] >= profits[1] - 1e-6 * profits[0]
    assert advised.low < advised.high and advised.low <= advised.value <= advised.high


def never_rises(demand):
    return all((np.diff(demand[line]) <= 1e-9 * demand[line].max()).all() for line in ("rate", "low", "high"))


def test_a_rise_is_pooled_by_weight_and_prices_never_tried_have_no_say():
    curves, weights = np.array([[1.0, 5, 3, 0, 90], [4, 3, 2, 1, 0]]), np.array([1.0, 3, 1, 1, 0])
    assert non_increasing(curves, weights) == pytest.approx(np.array([[4, 4, 3, 0, 0], [4, 3, 2, 1, 0]]), abs=1e-5)


def sold_along(rates, current, seed=0):
    """Demand passes through these rates at prices of 4, 6, 8 and 10."""
    random = np.random.default_rng(seed)
    prices = np.append(random.uniform(4, 10, 299).round(2), current)
    units = random.poisson(np.interp(prices, [4, 6, 8, 10], rates))
    return pl.DataFrame({"date": times(300, 86_400), "price": prices, "units": units, "sku": f"item {seed}"})


@pytest.mark.parametrize("others", [0, 3])
def test_no_gain_is_claimed_from_sales_that_rise_with_price(others):
    """Up to 6.5 the rows sell 128 on average, and about that at 6.5. So the gain is only the higher price's: 62%."""
    table = pl.concat(sold_along([100, 150, 60, 20], current=4, seed=seed) for seed in range(1 + others))
    result = tatonne.backtest(table)
    products, gain = result.tables["products"], result.metrics["gain_over_current"]
    assert never_rises(result.tables["demand"])
    assert products["recommended_price"].is_between(6.2, 6.8).all()
    assert (products["gain_over_current"] <= products["recommended_price"] / 4 - 1 + 1e-9).all()
    assert 0.5 < gain.value <= gain.high <= products["recommended_price"].max() / 4 - 1 + 1e-9


@pytest.mark.parametrize(("rates", "current"), [([100, 150, 60, 20], 4.2), ([300, 120, 50, 90], 9.5)])
def test_a_pricers_prior_is_not_sure_of_a_stretch_that_was_held_flat(rates, current):
    result = tatonne.backtest(sold_along(rates, current))
    assert -0.5 < result.tables["products"]["current_elasticity"].item() <= 0
    assert result.tables["products"]["current_elasticity_error"].item() > 0.7


def test_the_advice_for_orange_juice_does_not_sit_on_a_bump(shared_data):
    result = tatonne.backtest(shared_data / "sales" / "oj.csv", product="minute.maid")
    assert never_rises(result.tables["demand"])
    assert result.metrics["gain_over_current"].value < 1.25


def test_thin_products_borrow_from_each_other():
    table, truth = catalogue(3, products=60, rows=40, traffic=4)
    together = tatonne.backtest(table).tables["products"].join(truth, on="product")
    alone = pl.concat(tatonne.backtest(rows).tables["products"] for rows in table.partition_by("sku")[:20])

    def error(found):
        return (found["elasticity"] - found["true_elasticity"]).abs().mean()

    assert error(together) < 0.6 * error(alone.join(truth, on="product"))
    assert together["cannot_tell"].count() <= 3
    assert together.select(pl.col("best").is_between("low", "high").mean()).item() >= 0.9


def test_a_fault_too_faint_for_one_product_shows_in_many():
    def product(seed):
        shop = Shop(seed, 60)
        demand = sales_tables.wandering(shop.random, shop.rows, 0.8, 0.3)
        return shop.sell(0.1 * demand + shop.scatter(0.15), demand).table.with_columns(sku=seed)

    products = list(map(product, range(40)))
    assert sum(tatonne.backtest(table).passed for table in products[:5]) >= 3
    assert "prices follow demand (40)" in tatonne.backtest(pl.concat(products)).answer


def test_a_substitute_raises_the_best_price():
    """Each sells 100 (2 − p/10 + 0.4 (q − 10)/10). With the other at 10, revenue peaks at 10 alone and 12 in all."""
    random = np.random.default_rng(0)
    prices = random.uniform(8, 14, (2, 400)).round(1)
    prices[:, -1] = 10
    units = random.poisson(100 * (2 - prices / 10 + 0.04 * (prices[::-1] - 10)))
    parts = [
        {"date": times(400, 86_400), "item": name, "price": prices[i], "units": units[i]} for i, name in enumerate("ab")
    ]
    result = tatonne.backtest(pl.concat(map(pl.DataFrame, parts)))
    assert result.tables["cross_elasticities"]["elasticity"].to_list() == pytest.approx([0.46, 0.46], abs=0.08)
    assert result.tables["products"]["recommended_price"].to_list() == pytest.approx([12, 12], rel=0.06)


def test_later_weeks_are_predicted_better_than_by_their_average():
    table, _, options = CONFOUNDED["promotions"](0)
    found = tatonne.backtest(table, **options).metrics
    assert 0.05 < found["forecast_error"].value < 0.15 < found["naive_forecast_error"].value


@pytest.mark.parametrize(("seed", "is_suspect"), [(0, True), (3, False)])
def test_the_answer_says_why_an_interval_is_wider_than_usual(seed, is_suspect):
    draw, days = np.random.default_rng(seed), pl.date_range(pl.date(2025, 1, 1), pl.date(2025, 6, 30), eager=True)
    prices = np.append(draw.choice(np.arange(3, 6.5, 0.5), len(days))[:-1], 3.5)
    units = draw.poisson(np.where(days.dt.weekday() >= 6, 1.5, 1.0) * 25 * (8 - prices))
    result = tatonne.backtest(pl.DataFrame({"date": days, "price": prices, "units": units}), cost=1.5)
    assert result.tables["tests"]["finding"].str.starts_with("perhaps").any() == is_suspect
    assert ("wider than usual" in result.answer) == is_suspect
