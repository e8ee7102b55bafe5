"""The simulator's markets of people, against their equations."""

import numpy as np
import pytest
from scipy.special import softmax

import tatonne
from tatonne import InputError
from tatonne.pricing import Table
from tests.pricing.markets import logit


class Script:
    def __init__(self, prices):
        self.prices = prices

    def init(self, key, role):
        return 0

    def act(self, key, step, window):
        return self.prices[step], None

    def learn(self, key, step, experience):
        return step + 1


def play(world, *agents, steps):
    world = {"kind": "query-market", "budget": 1, "seconds": 10, "traffic": 10, "noise": {"spread": 0}} | world
    return tatonne.run({"world": world, "agents": list(agents)}, steps=steps, seeds=1)


def series(result, name, seller=0):
    table = result.tables["agent_series"].drop_nulls(name)
    return table.filter(agent=table["agent"][seller])[name].to_numpy()


def test_buyers_answer_the_price_that_they_remember():
    memory = {"seconds": 20, "immediate": 0.25, "reference": 0.5, "loss_aversion": 2, "churn": 0.3}
    result = play({"demand": "logit", "memory": memory}, Script([0.5, 1, 1, 1]), steps=4)
    in_mind = 1 - 0.5 * np.exp(-np.arange(3) / 2) * -np.expm1(-0.5) / 0.5
    sales = 100 * logit(0.25 + 0.75 * in_mind) * np.exp(-(1 / in_mind - 1) - 0.3 * in_mind)
    assert series(result, "revenue") == pytest.approx([50 * logit(0.5) * np.exp(-0.15), *sales], rel=1e-4)
    prices = np.linspace(0.1, 2, 2000)
    best = 100 * (prices * logit(prices) * np.exp(-0.3 * prices)).max()
    assert result.tables["series"]["best_revenue"][1] == pytest.approx(best, rel=1e-3)


def test_buyers_learn_which_seller_to_use_and_a_rival_follows():
    rival = {"kind": "follower", "start_price": 0.5, "ratio": 0.9, "reaction_seconds": 10}
    world = {"router": {"kind": "choice", "learning_seconds": 10}, "show_rivals": True}
    result = play(world, Script([1.0] * 3), rival, steps=3)
    asks = 0.9 - 0.4 * np.exp(-np.arange(3))
    first, second = (softmax([0, (1 - ask) / 0.25, 0])[0] for ask in asks[:2])
    assert series(result, "ask", 1) == pytest.approx(asks, rel=1e-5)
    assert series(result, "served")[:2] == pytest.approx(100 * np.array([first, second + (first - second) / np.e]))
    best = max(price * softmax([(1 - price) * 4, (1 - 0.9 * price) * 4, 0])[0] for price in np.linspace(0.1, 2, 2000))
    assert result.tables["series"]["best_revenue"][1] == pytest.approx(100 * best, rel=1e-3)


def test_loyal_buyers_do_not_pay_any_price():
    result = play({"router": {"kind": "choice", "learning_seconds": 1e6}}, Script([0.5, 50.0]), steps=2)
    assert series(result, "served") == pytest.approx([100 / (1 + np.exp(-2)), 0], abs=1e-3)


def test_a_stock_runs_out_and_the_clairvoyant_makes_it_last():
    seller = {"kind": "fixed-price", "price": 0.5, "stock": 120, "deadline": 40}
    result = play({"demand": "linear"}, seller, steps=5)
    assert series(result, "served") == pytest.approx([50, 50, 20, 0, 0], abs=1e-3)
    assert result.metrics["revenue_share"].value == pytest.approx(0.5 / 0.7, rel=1e-3)


def test_unrelated_products_have_their_own_budgets():
    result = play(
        {"demand": "linear", "router": {"kind": "separate", "spread": 1}},
        {"kind": "fixed-price", "price": 0.4, "count": 2},
        steps=1,
    )
    budgets = np.exp([-0.67449, 0.67449])
    assert [series(result, "served", i)[0] for i in (0, 1)] == pytest.approx(50 * (1 - 0.4 / budgets), rel=1e-4)
    assert result.tables["series"]["best_revenue"][1] == pytest.approx(50 * budgets.sum() / 4, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "settings"),
    [
        ("plain.csv", "time,requests\n2026-03-01 00:00,60\n2026-03-01 00:01,120\n2026-03-01 00:02,240\n", {}),
        (
            "newest-first.csv",
            "Report\n\nTimestamp;Hits\n2026-03-01 00:02;240\n2026-03-01 00:01;120\n2026-03-01 00:00;60\n",
            {"column": "hits"},
        ),
        ("two-servers.csv", "time,count\n0,60\n60,100\n60,20\n120,240\n", {}),
        ("thousands.csv", "time;count\n0;1.200\n60;2.400\n120;4.800\n", {}),
        ("fractions.csv", "time,count\n0,1.5\n60,3\n120,6\n", {"mean": 7 / 3}),
        ("no-times.csv", "orders\n60\n120\n240\n", {"seconds": 60}),
        ("bare.txt", "# every minute, for three\n60\n120\n240\n", {"seconds": 60}),
    ],
)
def test_traffic_from_a_table_is_resampled_to_the_steps(tmp_path, name, text, settings):
    (tmp_path / name).write_text(text)
    table, scale = Table(path=tmp_path / name, **settings), 20 if name == "thousands.csv" else 1
    assert table.on_steps(30).levels / scale == pytest.approx([1, 1, 2, 2, 4, 4])
    assert table.on_steps(90).levels / scale == pytest.approx([4 / 3, 10 / 3])


def test_a_scenario_replays_a_table_and_a_gap_in_it_is_no_lull(cli, tmp_path):
    (tmp_path / "hits.csv").write_text("time,visits\n0,10\n10,20\n20,30\n50,40\n")
    result = play({"traffic": {"kind": "table", "path": "hits.csv"}}, {"kind": "fixed-price", "price": 0.5}, steps=5)
    assert series(result, "served") == pytest.approx([10, 20, 30, 30, 30])


@pytest.mark.parametrize(
    ("world", "seller", "words"),
    [
        ({}, {"kind": "follower"}, "show_rivals"),
        ({}, {"kind": "demand-model", "stock": 5}, "deadline"),
        ({"router": {"kind": "choice", "appeal": [1, 2]}}, {"kind": "demand-model"}, "one for each seller"),
        ({"traffic": {"kind": "table", "path": "none.csv"}}, {"kind": "demand-model"}, "no such file"),
    ],
)
def test_markets_that_cannot_work_are_refused(world, seller, words):
    with pytest.raises(InputError, match=words):
        play(world, seller, steps=2)


@pytest.mark.parametrize(
    ("name", "spoiler"),
    [
        ("slow-buyers", {"world.budget": 2000}),
        ("substitutes", {"agents.product.start_price": 1}),
        ("limited-stock", {"agents.shop.stock": 500}),
    ],
)
def test_bundled_scenarios_pass_and_can_fail(name, spoiler):
    assert tatonne.run(name, seeds=4).passed
    assert not tatonne.run(name, seeds=4, set=spoiler).passed
