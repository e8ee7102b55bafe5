"""The gain over the starting price, and its interval."""

import math

import numpy as np
import pytest

from tatonne import Pricer
from tatonne.pricing import FixedLogNormal
from tatonne.pricing.service.proof import ControlTest, HoldoutTest, WindowSales
from tests.pricing.markets import DAY, HOUR, Market, daily_traffic, ever_misses, logit


def spiky(draw, windows=600):
    spikes = np.convolve(
        (draw.random(windows + 9) < 0.01) * draw.lognormal(2, 1, windows + 9), 0.6 ** np.arange(10), "valid"
    )
    return 60 * (1 + spikes) * draw.lognormal(0, 0.3, windows)


def misses(design, draw):
    """A fixed new price, 30% up, that sells 15% less."""
    proof, profit, kept = design(), 0.0, 0.0
    for visitors in spiky(draw):
        if design is ControlTest:
            share = proof.share(math.inf)
            is_control = draw.random() < share
            sales = draw.poisson(visitors * (1 if is_control else 0.85))
            earned = sales * (1 if is_control else 1.3)
            proof.add(WindowSales(sales, earned, 60, 1.0), share, is_control, sales > 0)
            if not share:
                continue
        else:
            sales, held = draw.poisson([visitors * 0.9 * 0.85, visitors * 0.1])
            proof.add(WindowSales(sales, 1.3 * sales, 60, 1.0), held, 0.1)
            earned = 1.3 * sales + held
        profit, kept, gain = profit + earned, kept + visitors, proof.gain(math.inf)
        if not gain.low <= profit / kept - 1 <= gain.high:
            return True, gain
    return False, gain


@pytest.mark.parametrize("design", [ControlTest, HoldoutTest])
def test_the_interval_holds_at_every_reading_on_spiky_traffic(design):
    missed, gains = zip(*(misses(design, np.random.default_rng(seed)) for seed in range(100)), strict=True)
    assert sum(missed) <= 5
    assert np.median([gain.low for gain in gains]) > (-0.5 if design is ControlTest else 0)


def test_controls_prove_a_gain_and_then_become_rare():
    market = Market(daily_traffic(800, seconds=60), 60, lambda y: 1.0 * (y < 1))
    run = market.run(pricer := Pricer(buyers="machines", start_price=0.5, controls=True), read_gain=True)
    assert pricer.gain.proved and pricer.gain.basis == "controls" and not ever_misses(run)
    assert (run.prices[:100] == 0.5).sum() >= 5 and (run.prices[400:] == 0.5).sum() <= 15
    assert run.share > 0.92


def test_a_holdout_proves_a_gain_that_slow_buyers_do_not_spoil():
    market = Market(daily_traffic(1000), demand=lambda p, h: logit(h), memory=6 * HOUR)
    run = market.run(pricer := Pricer(start_price=0.45, holdout_share=0.1), holdout_share=0.1, read_gain=True)
    assert pricer.gain.proved and not ever_misses(run)
    assert pricer.gain.value == pytest.approx(run.over_keeping - 1, abs=0.03)


@pytest.mark.parametrize("buyers", ["people", "machines"])
def test_controls_claim_no_false_gain_from_slow_buyers(buyers):
    market = Market(daily_traffic(1000), demand=lambda p, h: logit(h), memory=3 * HOUR)
    run = market.run(Pricer(buyers=buyers, start_price=0.79, controls=True), read_gain=True)
    assert run.over_keeping < 1.01 and not run.gains[-1].proved


def test_without_controls_or_a_holdout_it_estimates_and_claims_nothing():
    run = Market(daily_traffic(1000)).run(pricer := Pricer(start_price=0.45))
    assert pricer.gain.value == pytest.approx(run.over_keeping - 1, abs=0.1)
    assert (pricer.gain.basis, pricer.gain.proved, pricer.gain.low) == ("model", False, -math.inf)
    assert "no proof" in str(pricer.gain)


def test_a_proved_loss_brings_back_the_starting_price_within_the_daily_limit(caplog):
    pricer = Pricer(start_price=0.79, holdout_share=0.2, floor=0.79, elasticity=-0.01, elasticity_error=0.001)
    market = Market(
        daily_traffic(900, level=3000), demand=lambda p, h: logit(p) * np.where(p > 0.8, 0.8, 1), memory=DAY
    )
    run = market.run(pricer, holdout_share=0.2, read_gain=True)
    assert min(gain.high for gain in run.gains) < 0 and (run.prices[-100:] == 0.79).all() and pricer.best_price == 0.79
    assert "returned to the starting price" in pricer.notice and caplog.text.count("A loss was proved") == 1
    pricer.resume()
    assert not pricer.notice and market.run(pricer, holdout_share=0.2).prices.max() > 0.8


def test_controls_stop_at_a_price_that_sells_nothing_and_start_again_if_it_does():
    market = Market(daily_traffic(900, seconds=60), 60, lambda y: 1.0 * (y < 1))
    first = Market(market.traffic[:400], 60, market.demand).run(
        pricer := Pricer(buyers="machines", start_price=2, controls=True)
    )
    assert (first.prices == 2).sum() <= 6 and "sells nothing" in pricer.notice and pricer.gain.value == math.inf
    Market(market.traffic, 60, market.demand, budget=4.0).run(pricer)
    assert not pricer.notice and pricer.gain.value < math.inf


def test_an_agent_with_no_starting_price_cannot_have_controls():
    with pytest.raises(ValueError, match="start_price"):
        Pricer(agent=FixedLogNormal(price=1), controls=True)


def test_the_models_estimate_allows_for_a_minimum_fee():
    pricer = Pricer(buyers="machines", start_price=0.01, prompt=True)
    for _ in range(300):
        sold = 600 * (pricer.propose() < 1)
        pricer.observe(sold, fees=sold * max(pricer.propose(), 0.5))
    assert 0.5 < pricer.gain.value < 1 and type(pricer.propose()) is float
