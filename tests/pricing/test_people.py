"""`Pricer` as it comes, for people: what it earns, and what it will never do."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tatonne import InputError, Pricer
from tests.pricing.markets import DAY, HOUR, Market, daily_traffic, largest_daily_change, logit

MONTH = daily_traffic(1440)
HOURS = np.arange(1440) / 2 % 24
KINDS = {
    "logit": {},
    "linear, with a cost": {"demand": lambda y: np.maximum(1 - y, 0), "cost": 0.2},
    "budgets follow the time of day": {"budget": np.exp(0.2 * np.sin(2 * np.pi * HOURS / 24))},
    "slow buyers": {"demand": lambda p, h: logit(0.4 * p + 0.6 * h), "memory": 6 * HOUR},
    "churn": {"demand": lambda p, h: logit(p) * np.exp(-h), "memory": DAY},
}


def pricer_for(market, start, **settings):
    return Pricer(start_price=start * market.optimum[0], **market.settings, **settings)


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_the_best_price_within_its_daily_limit(kind):
    market = Market(MONTH, **KINDS[kind])
    low, high = ([market.run(pricer_for(market, start, seed=s), s) for s in range(3)] for start in (0.55, 1.45))
    runs = low + high
    assert np.mean([run.share for run in runs]) > 0.91
    assert min(np.mean([run.over_keeping for run in side]) for side in (low, high)) > 1
    assert max(largest_daily_change(run.prices, 1800) for run in runs) <= 0.2
    assert market.run(pricer_for(market, 1)).over_keeping > 0.96


def test_without_a_limit_it_gets_there_sooner():
    market = Market(daily_traffic(1000, seconds=60), seconds=60)
    limited, free = (market.run(pricer_for(market, 0.4, max_daily_change=limit)) for limit in (0.2, None))
    assert limited.share < 0.75 < 0.9 < free.share


@pytest.mark.parametrize("memory", [600, 6 * HOUR, 7 * DAY])
def test_buyers_who_react_only_later_do_not_fool_it_as_they_do_the_tracker(memory):
    market = Market(daily_traffic(2000, seconds=300), 300, lambda p, h: logit(h), memory)
    assert market.run(pricer_for(market, 0.8)).over_keeping > 0.97
    if memory == 6 * HOUR:
        assert market.run(pricer_for(market, 0.8, buyers="machines")).over_keeping < 0.8


def test_it_earns_on_real_traffic(shared_data):
    rides = np.loadtxt(shared_data / "traffic" / "taxi.txt")[-1500:]
    market = Market(rides / 50)
    assert market.run(pricer_for(market, 0.5)).share > 0.93


@pytest.mark.parametrize("buyers", ["people", "machines"])
@pytest.mark.parametrize("opens_at", [0, 8], ids=["starting by day", "starting by night"])
def test_nights_and_weekends_with_no_traffic_do_not_collapse_the_price(buyers, opens_at):
    is_open = ((HOURS - opens_at) % 24 < 14) & (np.arange(1440) // 48 % 7 < 5)
    market = Market(MONTH * is_open)
    run = market.run(pricer := pricer_for(market, 1, buyers=buyers))
    assert run.share > 0.9
    assert pricer.best_price == pytest.approx(market.optimum[0], rel=0.3)
    assert np.median(run.prices[~is_open]) > 0.7 * market.optimum[0]


def test_it_backs_away_from_a_price_at_which_everyone_stops():
    market = Market(MONTH, demand=lambda y: 1.0 * (y < 1))
    assert market.run(Pricer(start_price=0.9)).over_keeping > 1


def test_a_price_that_never_sells_comes_down_but_not_overnight():
    run = Market(MONTH, demand=lambda y: np.maximum(1 - y, 0)).run(Pricer(start_price=1.5))
    assert run.prices[:24].min() > 1.3
    assert run.prices[-200:].mean() == pytest.approx(0.5, rel=0.2)


@pytest.mark.parametrize("limit", [{"capacity": 100}, {"stock": 120_000}], ids=["capacity", "stock"])
@pytest.mark.parametrize(("buyers", "share"), [("people", 0.95), ("machines", 0.92)])
def test_it_prices_for_what_there_is_to_sell(limit, share, buyers):
    market = Market(MONTH, **limit)
    held = market.run(pricer_for(market, 1, floor=market.optimum[0], ceiling=market.optimum[0])).profits.sum()
    assert market.run(pricer_for(market, 0.7, buyers=buyers)).profits.sum() > share * held


def test_stock_counts_down_and_can_be_added_to():
    pricer = Pricer(start_price=1.0, stock=10, deadline=DAY)
    pricer.observe(12)
    assert (pricer.stock, pricer.notice) == (0, "The stock is sold out.")
    pricer.stock += 5
    pricer.observe(2)
    assert (pricer.stock, pricer.notice) == (3, "")


@pytest.mark.parametrize(
    ("rule", "is_listed"),
    [
        ({"tick": 0.25}, lambda price: price % 0.25 == 0),
        ({"ending": 0.99}, lambda price: repr(price).endswith(".99")),
        ({"prices": [9, 10, 11.5, 13, 15, 17, 20]}, lambda price: price in (9, 10, 11.5, 13, 15, 17, 20)),
    ],
)
def test_prices_keep_to_a_list_and_still_find_the_best(rule, is_listed):
    run = Market(MONTH, budget=20.0).run(Pricer(start_price=10, **rule))
    assert all(map(is_listed, run.prices.tolist()))
    assert largest_daily_change(run.prices, 1800) <= 0.2 and run.share > 0.94


def test_the_daily_limit_holds_through_gaps_and_windows_of_any_length():
    draw, pricer, now, spells = np.random.default_rng(0), Pricer(start_price=1.0, tick=0.001), 1.8e9, []
    for _ in range(1500):
        price, seconds = pricer.propose(), float(draw.choice([7.5, 600, 5 * HOUR, DAY]))
        began = now + draw.choice([0, 0, 0, 30, 9 * HOUR])
        pricer.observe(draw.poisson(seconds * logit(price / 30)), seconds, at=began)
        spells.append((now, now := began + seconds, price))
    starts, ends, prices = np.transpose(spells)
    within_a_day = (starts[:, None] - ends < DAY - 0.01) & (starts - ends[:, None] < DAY - 0.01)
    assert 1.19 < (prices[:, None] / prices)[within_a_day].max() <= 1.2
    assert prices[-1] > 10


@pytest.mark.parametrize("settings", [{"buyers": "machines", "max_daily_change": 0.2}, {"controls": True}])
def test_the_daily_limit_holds_for_machines_and_through_controls(settings):
    run = Market(MONTH[:600]).run(Pricer(start_price=0.4, **settings))
    assert 0.15 < largest_daily_change(run.prices, 1800) <= 0.2


def test_a_known_elasticity_gives_it_a_start():
    market = Market(daily_traffic(150, level=20))
    naive, informed = (
        np.mean([market.run(Pricer(start_price=0.4, seed=seed, **prior), seed).share for seed in range(6)])
        for prior in ({}, {"elasticity": -0.18, "elasticity_error": 0.05})
    )
    assert informed > naive + 0.02


def test_its_belief_is_near_the_true_curve():
    market = Market(MONTH)
    market.run(pricer := pricer_for(market, 1))
    belief = pricer.belief([0.65, 0.8, 0.95])
    truth = MONTH.mean() / 1800 * logit(belief["price"].to_numpy())
    assert belief["queries_per_second"].to_numpy() == pytest.approx(truth, rel=0.15)
    assert (belief["low"] <= belief["queries_per_second"]).all() and belief["low"][0] < belief["high"][0]


def test_extreme_windows_leave_it_sound():
    pricer, draw = Pricer(start_price=1.0, floor=0.05, ceiling=20), np.random.default_rng(0)
    for _ in range(600):
        pricer.observe(draw.choice([0, 0, 1e-9, 1, 1e6, 1e18]), seconds=draw.choice([1e-3, 60, 1e7]))
        assert 0.05 <= pricer.propose() <= 20
    assert Market(daily_traffic(4000)).run(pricer).prices[-200:].mean() == pytest.approx(0.79, rel=0.25)


def test_a_loaded_pricer_carries_on_exactly(tmp_path):
    settings = {"tick": 0.01, "holdout_share": 0.1, "capacity": 1, "max_daily_change": None, "seed": 3}
    market, pricer = Market(daily_traffic(80)), Pricer(start_price=1.0, **settings)
    market.run(pricer, holdout_share=0.1)
    pricer.save(tmp_path / "pricer")
    loaded = Pricer.load(tmp_path / "pricer")
    assert (tmp_path / "pricer").stat().st_size < 200_000 and loaded.to_bytes() == pricer.to_bytes()
    assert (market.run(loaded, holdout_share=0.1).prices == market.run(pricer, holdout_share=0.1).prices).all()
    assert loaded.gain == pricer.gain
    assert Pricer.load(tmp_path / "pricer", ceiling=0.5).propose() == 0.5


def test_times_may_be_datetimes_and_may_step_back():
    by_number, by_date = Pricer(start_price=1.0), Pricer(start_price=1.0)
    for at in (1.8e9, 1.8e9 + 600, 1.8e9 - 5000):
        by_number.observe(50, at=at)
        by_date.observe(50, at=datetime.fromtimestamp(at, UTC))
    assert by_number.to_bytes() == by_date.to_bytes()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"buyers": "robots"}, "people"),
        ({"stock": 5}, "deadline"),
        ({"capacity": -1}, "capacity"),
        ({"max_daily_change": 0}, "max_daily_change"),
        ({"max_daly_change": 1}, "Did you mean"),
        ({"drop_target": 0.1}, "machines"),
        ({"prices": [1, 2, 4]}, "never be reached"),
        ({"prices": [1, 1.1], "tick": 0.1}, "not both"),
        ({"prices": 3}, "prices"),
        ({"prices": [3], "ceiling": 2}, "no listed price"),
        ({"controls": True, "holdout_share": 0.1}, "Choose one"),
        ({"holdout_share": 10}, "such as 0.1"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Pricer(start_price=1.0, **settings)


@pytest.mark.parametrize("bad", [{"at": 1.8e12}, {"at": "noon"}, {"holdout": 3}, {"price": -1}, {"seconds": 0}])
def test_a_bad_window_is_refused_and_changes_nothing(bad):
    pricer = Pricer(start_price=1.0, stock=100, deadline=DAY)
    before = pricer.to_bytes()
    with pytest.raises(InputError):
        pricer.observe(5, **bad)
    assert pricer.to_bytes() == before
