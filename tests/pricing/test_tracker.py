"""The demand tracker through `Pricer`, on markets written here in plain NumPy."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tatonne
from tatonne import InputError, Pricer
from tatonne.pricing import DemandTracker, DiscountedUCB, GaussianBandit, Thompson

Machines = partial(Pricer, buyers="machines")
GRID = np.geomspace(1e-3, 1e3, 20_001)


def cliff(y):
    return 1.0 * (y < 0.99999)


def logit(y):
    return 1 / (1 + y**3)


def trade(pricer, share=cliff, budget=4.0, traffic=600, steps=1440, delay=0, missing=0, least_fee=None, seed=0):
    """Returns the prices, the share of the best profit earned, and the share of queries dropped."""
    draw, prices = np.random.default_rng(seed), []
    budgets, traffics = np.broadcast_to(budget, steps), np.broadcast_to(traffic, steps)
    sold = np.zeros(steps)
    for step in range(steps):
        prices.append(pricer.propose())
        sold[step] = traffics[step] * share(prices[max(step - delay, 0)] / budgets[step])
        count = draw.poisson(sold[step])
        fees = None if least_fee is None else count * max(prices[-1], least_fee)
        pricer.observe(None if draw.random() < missing else count, fees=fees)
    prices = np.array(prices)
    paid = np.maximum(np.concatenate([prices[:1].repeat(delay), prices])[:steps], least_fee or 0)
    best = {
        b: ((np.maximum(GRID * b, least_fee or 0) - pricer.cost) * share(GRID)).max() for b in np.unique(budgets)[:9]
    }
    optimum = sum(v * best.get(b, b * (GRID * share(GRID)).max()) for b, v in zip(budgets, traffics, strict=True))
    return prices, ((paid - pricer.cost) * sold).sum() / optimum, 1 - sold.sum() / traffics.sum()


STEP = np.arange(1440)
MARKETS = {
    "base": ({}, 0.94),
    "x100": ({"budget": 100}, 0.94),
    "d100": ({"budget": 0.01}, 0.90),
    "crash": ({"budget": np.where(STEP < 720, 4, 0.4)}, 0.94),
    "rise": ({"budget": np.where(STEP < 720, 4, 16)}, 0.90),
    "drift": ({"budget": 4 * 2 ** np.sin(2 * np.pi * STEP / 720)}, 0.85),
    "outage": ({"traffic": 600 * ((STEP < 360) | (STEP >= 1080))}, 0.93),
    "low": ({"traffic": 3}, 0.93),
    "traffic jumps": ({"traffic": np.array([600, 150, 1500, 100])[STEP // 360]}, 0.94),
    "delay": ({"delay": 2}, 0.94),
    "missing": ({"missing": 0.3}, 0.93),
    "logit": ({"share": logit}, 0.98),
    "tiers": ({"share": lambda y: 0.6 * cliff(y) + 0.4 * cliff(y / 5)}, 0.90),
    "a better tier below": ({"share": lambda y: 0.9 * cliff(y * 8) + 0.1 * cliff(y * 2)}, 0.90),
    "fee floor above the cliff": ({"least_fee": 5}, 0.985),
    "fee floor below the cliff": ({"least_fee": 2.5}, 0.92),
}


@pytest.mark.parametrize("market", MARKETS)
def test_it_earns_nearly_the_optimum(market):
    settings, target = MARKETS[market]
    assert np.mean([trade(Machines(start_price=1.0, seed=s), seed=s, **settings)[1] for s in range(3)]) >= target


@pytest.mark.parametrize("unit", [1e-9, 1e4])
def test_it_works_in_any_unit(unit):
    assert trade(Machines(start_price=unit), budget=4 * unit, steps=500)[1] > 0.93


def test_it_maximises_profit_and_never_asks_below_cost():
    prices, earned, _ = trade(Machines(start_price=1.0, cost=3.0), logit, steps=600)
    assert prices.min() >= 3 and earned > 0.95
    with np.errstate(invalid="ignore"):  # With no traffic, the shares earned and dropped are 0/0.
        assert trade(Machines(start_price=1.0, cost=5.0), logit, traffic=0, steps=100)[0].min() >= 5


def test_it_keeps_within_its_floor_ceiling_and_largest_step():
    pricer = Machines(start_price=1.0, floor=0.3, ceiling=2.7, max_step=1.2)
    prices = trade(pricer, traffic=600 * (STEP[:400] < 200), steps=400)[0]
    assert (prices[0], prices.min(), prices.max()) == (1.0, pytest.approx(0.3), pytest.approx(2.7))
    assert prices.min() >= 0.3 and prices.max() <= 2.7
    assert np.abs(np.diff(np.log(prices))).max() <= np.log(1.2) + 1e-6


@pytest.mark.parametrize(("share", "target", "earns"), [(logit, 0.1, 0.7), (cliff, 0.01, 0.9)])
def test_it_gives_up_profit_to_meet_a_target_for_dropped_queries(share, target, earns):
    _, earned, dropped = trade(Machines(start_price=1.0, drop_target=target), share)
    assert dropped < 1.3 * target < trade(Machines(start_price=1.0), share)[2]
    assert earned > earns


def test_missing_windows_are_not_zero_demand():
    silent, unmeasured = Machines(start_price=1.0), Machines(start_price=1.0)
    lowest = {}
    for pricer, count in ((silent, 0), (unmeasured, None)):
        trade(pricer, steps=100)
        for _ in range(15):
            pricer.observe(count)
            lowest[count] = min(lowest.get(count, np.inf), pricer.propose())
    assert lowest[0] < 1 < 3.7 < unmeasured.best_price < 4
    assert 3.7 < silent.best_price < 4  # the search found no buyers at any price, so the old one stands


def test_its_belief_brackets_the_true_curve_and_narrows():
    pricer = Machines(start_price=1.0)
    trade(pricer, logit, steps=3)
    early = pricer.belief([2.5, 3.2, 4.0])
    trade(pricer, logit, steps=400)
    late = pricer.belief([2.5, 3.2, 4.0])
    assert late["queries_per_second"].to_numpy() == pytest.approx(10 * logit(late["price"].to_numpy() / 4), rel=0.12)
    assert ((late["high"] - late["low"]) < (early["high"] - early["low"]) / 3).all()


@pytest.mark.parametrize("bad", [-1, float("nan"), float("inf"), "7", True])
def test_a_bad_count_is_refused_and_changes_nothing(bad):
    pricer = Machines(start_price=1.0)
    before = pricer.to_bytes()
    for observation in ({"queries": bad}, {"queries": 1, "seconds": bad}, {"queries": 1, "fees": bad}):
        with pytest.raises(InputError):
            pricer.observe(**observation)
    assert pricer.to_bytes() == before


def test_extreme_counts_leave_it_sound():
    pricer, draw = Machines(start_price=1.0), np.random.default_rng(0)
    for _ in range(600):
        pricer.observe(draw.choice([0, 0, 1e-9, 1, 1e6, 1e18]), seconds=draw.choice([1e-3, 60, 1e7]))
        assert 0 < pricer.propose() <= 1e6
    assert trade(pricer, steps=1440)[0][-200:].mean() == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("agent", [DemandTracker(), GaussianBandit(start_price=1.0)], ids=["tracker", "bandit"])
def test_a_loaded_pricer_carries_on_exactly(agent, tmp_path):
    pricer = Pricer(agent=agent, start_price=1.0, seed=3)
    trade(pricer, steps=50)
    pricer.save(tmp_path / "pricer")
    assert (tmp_path / "pricer").stat().st_size < 100_000
    assert (trade(Pricer.load(tmp_path / "pricer"), steps=50)[0] == trade(pricer, steps=50)[0]).all()


def test_a_format_1_pricer_loads_and_a_damaged_one_is_refused():
    saved = (Path(__file__).parents[1] / "formats" / "pricer-1.npz").read_bytes()
    assert Pricer.from_bytes(saved).buyers == "machines"
    assert trade(Pricer.from_bytes(saved), steps=20)[1] > 0.85
    for damaged in (b"", b"pickle", saved[:500]):
        with pytest.raises(InputError, match="damaged"):
            Pricer.from_bytes(damaged)


@pytest.mark.parametrize("baseline", [DiscountedUCB, Thompson])
def test_the_grid_baselines_learn(baseline):
    assert trade(Pricer(agent=baseline(start_price=1.0)), logit)[1] > 0.9


def test_rival_trackers_stay_above_cost_and_out_of_step():
    result = tatonne.run("rival-trackers", seeds=4, record=tatonne.Record(points=600))
    asks = result.tables["agent_series"].drop_nulls("ask").filter(seed=0).pivot("agent", index="step", values="ask")
    moves = np.diff(np.log(asks.drop("step").to_numpy()[50:]), axis=0)
    assert result.passed
    assert result.tables["agent_series"]["ask"].min() >= 1e-5 * (1 - 1e-6)
    assert np.abs(np.corrcoef(moves.T) - np.eye(3)).max() < 0.3


@pytest.mark.parametrize(
    ("name", "spoiler"),
    [
        ("todays-gateway", {"agents.indexer.latency_ms": 900}),
        ("price-by-shape", {"agents.model": "default => 1;"}),
        (
            "open-prices",
            {"agents.start_price": 1e-6, "agents.cut": 0.5, "agents.cost": 3e-6, "checks.0.at_most": -1e-9},
        ),
    ],
)
def test_bundled_scenarios_pass_and_can_fail(name, spoiler):
    assert tatonne.run(name).passed
    assert not tatonne.run(name, set=spoiler).passed
