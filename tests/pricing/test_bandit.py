"""The Gaussian bandit against a NumPy oracle, and against the figures measured for AutoAgora."""

import jax
import numpy as np
import pytest

import tatonne
from tatonne import Experience
from tatonne.pricing import GaussianBandit, Window
from tests.pricing.oracle import OracleBandit


@pytest.mark.parametrize(
    ("update", "pull"), [("vpg", True), ("ppo", True), ("rolling-ppo", True), ("rolling-ppo", False)]
)
def test_it_follows_the_oracle_on_the_same_samples(update, pull):
    settings = {"update": update, "pull": pull, "start_spread": 0.3, "learning_rate": 0.003}
    oracle, bandit, generator = OracleBandit(**settings), GaussianBandit(**settings), np.random.default_rng(0)
    state, learn = bandit.init(None, None), jax.jit(bandit.learn)
    for step in range(60):
        price = oracle.propose(generator)
        rate = (price < 2e-6) * generator.normal(1, 0.05)
        oracle.observe(price, rate)
        state = learn(None, state, Experience(None, price, (), 0.0, Window(rate * 60, np.nan, 60.0, 0.0), step))
    assert abs(oracle.policy - oracle.start).max() > 0.005
    assert state.adam.shift == pytest.approx(oracle.policy - oracle.start, abs=2e-4)


def agrees(result, metric, mean, deviation):
    """Within sampling error of a mean of 30 seeds, in percent, printed to one decimal."""
    ours = 100 * result.samples(metric)
    error = np.hypot(max(deviation, ours.std()) / 30**0.5, ours.std() / len(ours) ** 0.5)
    return abs(ours.mean() - mean) < 3.3 * error + 0.15


@pytest.mark.parametrize(
    ("name", "pull", "revenue", "deviation", "last_200", "dropped"),
    [
        ("fixed-budget", True, 71.8, 3.8, 88.8, 6.4),
        ("fixed-budget", False, 74.3, 10.6, 85.6, 9.2),
        ("moving-budget", True, 65.0, 1.8, 81.9, 38.0),
        ("moving-budget", False, 46.7, 7.7, 17.5, 34.0),
        ("no-demand", True, 74.5, 1.3, 83.3, 10.9),
        ("no-demand", False, 39.4, 1.0, 17.7, 25.2),
        ("fixed-rivals", False, 81.2, 1.6, 88.5, 0),
        ("fixed-rivals", True, 0, 0, 0, 0),
        ("noisy-rivals", False, 80.9, 11.3, 85.5, 0),
    ],
)
def test_one_learner_earns_what_autoagora_did(name, pull, revenue, deviation, last_200, dropped):
    # One seed in a hundred locks itself out, so it takes many to see the spread.
    result = tatonne.run(name, seeds=256, set={"agents.learner.pull": pull})
    assert agrees(result, "revenue_share", revenue, deviation)
    assert agrees(result, "revenue_share_end", last_200, 0)
    assert agrees(result, "dropped", dropped, 0)


@pytest.mark.parametrize("name", ["fixed-budget", "moving-budget", "no-demand", "fixed-rivals", "noisy-rivals"])
def test_a_bundled_scenario_passes_only_if_its_learner_learns(name):
    assert tatonne.run(name).passed
    assert not tatonne.run(name, set={"agents.learner.learning_rate": 1e-6}).passed


@pytest.mark.parametrize(
    ("name", "take", "take_end"),
    [
        ("race-to-the-bottom", 5.7, 0.1),
        ("ten-sellers", 32.1, 40.5),
        ("different-starts", 35.9, 49.9),
        ("update-rules", 9.7, 12.9),
    ],
)
def test_several_learners_take_what_autoagoras_did(name, take, take_end):
    result = tatonne.run(name)
    assert agrees(result, "take", take, 0) and agrees(result, "take_end", take_end, 0)
    assert result.passed
    assert not tatonne.run(name, set={"agents.learning_rate": 1e-6}).passed


def test_three_learners_settle_near_the_nash_price():
    result = tatonne.run("ten-sellers", set={"agents.count": 3})
    assert agrees(result, "take", 37.5, 0) and agrees(result, "take_end", 50.0, 0)


def test_the_2022_gateway_keeps_prices_up_only_for_those_who_learn_from_asks():
    asks, fees = (tatonne.run("fair-gateway", set={"agents.learns_from": how}).metrics for how in ("asks", "fees"))
    assert (asks["take_end"].value, asks["ask_end"].value) == pytest.approx((0.654, 0.638), abs=0.01)
    assert fees["take_end"].value == pytest.approx(0.471, abs=0.01) and fees["ask_end"].value < 0.1


@pytest.mark.parametrize("unit", [1e-8, 1e6, 1e12])
def test_the_unit_of_price_does_not_matter(unit):
    def share(unit):
        seller = {"kind": "gaussian-bandit", "start_price": 1e-6 * unit, "learning_rate": 0.01}
        scenario = {"world": {"kind": "query-market", "budget": 2e-6 * unit}, "agents": [seller]}
        return tatonne.run(scenario, steps=1000, seeds=32).metrics["revenue_share"].value

    assert share(unit) == pytest.approx(share(1), abs=0.02) and share(unit) > 0.6
