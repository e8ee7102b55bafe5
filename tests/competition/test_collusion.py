import numpy as np
import polars as pl
import pytest
from pytest import approx

import tatonne
from tatonne.competition import Oligopoly, QPricing, audit, cross_play
from tatonne.competition.collusion.reading import policy_table
from tatonne.core.kernels import next_uniform

MARKET = Oligopoly()


def grim(market, high, low):
    return np.where((market.last_prices == high).all(axis=1, keepdims=True), high, low).repeat(market.firms, axis=1)


def test_the_published_market():
    assert [MARKET.nash_prices[0], MARKET.cartel_prices[0]] == approx([1.472927, 1.924981], abs=1e-6)
    assert MARKET.grid[[0, -1]] == approx([1.427721, 1.970186], abs=1e-6)
    assert MARKET.gains.mean() == approx(0.497, abs=1e-3)


@pytest.mark.parametrize("firms", [2, 3])
def test_the_kernel_is_plain_q_learning(firms):
    market, periods = Oligopoly(firms=firms, prices=4, cost=(1, 1.1, 0.9)[:firms]), 4000
    stream = np.random.SeedSequence(5).generate_state(2, np.uint64)
    state, own = int(stream[1]) % 4**firms, market.last_prices
    q = np.array(
        [[[market.profits[own[:, i] == a, i].mean() / 0.05 for a in range(4)]] * 4**firms for i in range(firms)]
    )
    for period in range(periods):
        draws = [next_uniform(stream, 0) / np.exp(-5e-4 * period) for _ in range(firms)]
        prices = [int(4 * draw) if draw < 1 else q[i, state].argmax() for i, draw in enumerate(draws)]
        following = prices @ market.strides
        for i, price in enumerate(prices):
            target = market.profits[following, i] + 0.95 * q[i, following].max()
            q[i, state, price] += 0.15 * (target - q[i, state, price])
        state = following
    trained = QPricing(explore_decay=5e-4, most_periods=periods).train(market, seed=5)
    assert (trained.policy == q.argmax(axis=-1).T).all() and (trained.state, trained.converged) == (state, False)


def test_the_audit_tells_threats_from_high_prices():
    start = 12 * 16
    threat, naive = (audit(MARKET, policy, start).metrics for policy in (grim(MARKET, 12, 1), grim(MARKET, 12, 12)))
    assert threat["profit_gain"] == naive["profit_gain"] > 0.99
    names = ["nash_equilibrium", "one_step_equilibrium", "cut_unprofitable", "punishment_periods"]
    assert [threat[name] for name in names] == [1, 1, 1, 15] and [naive[name] for name in names] == [0, 0, 0, 1]
    assert threat["rival_cut"] == approx(1 - MARKET.grid[1] / MARKET.grid[12]) and naive["rival_cut"] == 0
    assert naive["best_response_gain"] == approx(MARKET.profits[12::15, 0].max() / MARKET.profits[start, 0] - 1)
    assert not audit(MARKET.replace(discount=0.2), grim(MARKET, 12, 1), start).metrics["one_step_equilibrium"]
    assert audit(MARKET, grim(MARKET, 12, 1)).cycle == [16]
    assert cross_play(MARKET, grim(MARKET, 12, 1), grim(MARKET, 11, 1)) == approx(MARKET.gains[16])


def test_four_firms_that_see_only_their_own_price():
    market = Oligopoly(firms=4, prices=5)
    trained = QPricing(sees="own", explore_decay=1e-4, patience=10_000).train(market)
    assert trained.converged and all(len(set(trained.policy[market.last_prices[:, i] == 0, i])) == 1 for i in range(4))
    assert audit(market, grim(market, 3, 0), start=3 * market.strides.sum()).metrics["nash_equilibrium"]


def test_the_published_findings():
    result = tatonne.run("collusion", seeds=24)
    found = result.metrics
    assert found["profit_gain"].low < 0.849 < found["profit_gain"].high and 0.1 < found["rival_cut"].value < 0.16
    assert found["one_step_equilibrium"].value > 0.2 > found["nash_equilibrium"].value
    assert [check.verdict for check in result.checks[2:]] == ["pass", "pass"]
    assert [check.flaw for check in result.checks] == [True, True, False, False]
    assert result.answer.startswith("For buyers, “myopic” is better")
    slow = tatonne.run("collusion", seeds=4, set={"world.learner.explore_decay": 1e-2, "world.learner.patience": 10})
    assert slow.checks[0].verdict == "fail"


def test_a_policy_table_is_audited(cli, tmp_path, open_report):
    (tmp_path / "audit.toml").write_text('[world]\nkind = "collusion-audit"\npolicy = "policy.csv"')
    runs = [policy_table(MARKET, grim(MARKET, high, high)).with_columns(run=high) for high in (12, 11)]
    pl.concat(runs).write_csv(tmp_path / "policy.csv", float_precision=4)
    found = cli("run", "audit.toml", "--json").json
    metrics = found["metrics"]
    assert (
        f"mean price of {MARKET.grid[11:13].mean():.3g}, where competition gives 1.47 and a cartel 1.92"
        in found["answer"]
    )
    assert "gains nothing in 0% of cases" in found["answer"]
    assert metrics["cross_play_gain"]["mean"] == approx(MARKET.gains[12 * 15 + 11], abs=1e-3)
    assert "A forced price cut" in open_report("runs/audit/report.html").inner_text("body")
    runs[0].head(-1).write_csv(tmp_path / "policy.csv")
    assert cli("run", "audit.toml").refused("policy.csv", "firm 2 has no price after")


@pytest.mark.parametrize(
    "settings",
    [{"quality": 10}, {"scale": 0.01}, {"quality": (2, 10)}, {"firms": 4, "prices": 3, "quality": (90, 5, 90, 89)}],
)
def test_one_shot_prices_meet_their_first_order_conditions(settings):
    market = Oligopoly(**settings)
    nash, cartel = market.nash_prices, market.cartel_prices
    assert nash - 1 == approx(market.scale + market.profit(nash), rel=1e-10)
    assert cartel - 1 == approx(market.scale + market.profit(cartel).sum(), rel=1e-10)


def test_a_start_or_a_stranger_from_another_market_is_refused():
    policy = np.zeros((225, 2), int)
    with pytest.raises(tatonne.InputError, match="start = 225"):
        audit(MARKET, policy, start=225)
    with pytest.raises(tatonne.InputError, match="a policy has shape"):
        cross_play(MARKET, policy, policy[:1])
