"""The filter and the model of cycles, against what mathematics says that they must give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from tatonne.pricing.cycles import DAY, harmonics, remember
from tatonne.pricing.forecast import counts, traffic
from tatonne.pricing.forecast.counts import Bank, Count
from tatonne.pricing.forecast.forecaster import Forecaster
from tatonne.pricing.sellers.model import response


def test_a_window_sees_the_mean_of_a_cycle_and_of_a_memory():
    moments = np.linspace(1000, 1000 + 7200, 20_001)
    assert harmonics(4600, DAY, 3, 7200) == pytest.approx(harmonics(moments, DAY, 3).mean(axis=0), abs=1e-4)
    path = 2 + (5 - 2) * np.exp(-(moments - 1000) / 3000)
    assert remember(5, 2, 7200, 3000) == pytest.approx((path[-1], path.mean()), rel=1e-4)


@pytest.mark.parametrize(("sales", "is_full"), [(0, False), (9, False), (30, False), (14, True)])
def test_one_count_gives_nearly_the_exact_posterior(sales, is_full):
    logs = np.linspace(-3, 3, 4001)
    due = 10 * np.exp(logs)
    weights = stats.norm.pdf(logs, 0, 0.4) * (
        stats.poisson.sf(sales - 1, due) if is_full else stats.poisson.pmf(sales, due)
    )
    prior = Bank(jnp.zeros((1, 1)), jnp.full((1, 1, 1), 0.16))
    count = Count(jnp.float32(sales), jnp.log(10), jnp.asarray(is_full), jnp.asarray(True))
    after = counts.observe(prior, jnp.ones((1, 1)), count, jnp.ones(1))[0]
    if sales:
        assert after.mean[0, 0] == pytest.approx(np.average(logs, weights=weights), abs=0.1)
    assert (after.mean[0, 0] > 0) == (np.average(logs, weights=weights) > 0)


@pytest.mark.parametrize(("noise", "burst"), [(0.3, 0.001), (0.002, 0.03)])
def test_it_learns_whether_traffic_is_noisy_or_bursty(noise, burst):
    draw, kept = np.random.default_rng(0), np.exp(-300 / traffic.burst_life(300))
    bursts = np.convolve(draw.normal(0, burst**0.5, 2199), kept ** np.arange(200), "valid")
    sales = draw.poisson(3000 * np.exp(bursts + draw.normal(0, noise**0.5, 2000))).astype(np.float32)

    def window(forecaster, sold):
        forecaster = forecaster.elapse(np.array([0.01]), 300.0, 300.0, jnp.zeros((0, 1)))
        count = Count(sold, jnp.log(300), jnp.asarray(False), jnp.asarray(True))
        return forecaster.observe(forecaster.features(300.0, 0.0)[:, None], jnp.ones(1), count)

    learnt = jax.lax.scan(window, Forecaster.blank(traffic.TERMS, 1), sales)[0].volatility
    assert max(learnt.noise, learnt.burst) == pytest.approx(max(noise, burst), rel=0.25)
    assert (learnt.noise > 5 * learnt.burst) if noise > burst else (learnt.burst > 5 * learnt.noise)


def test_moving_the_anchor_changes_no_forecast():
    draw, members = np.random.default_rng(0), len(response.MEMORY)
    mean = draw.normal(size=(response.TERMS, members))
    roots = draw.normal(size=(response.TERMS, response.TERMS, members))
    bank, remembered = Bank(mean, np.einsum("ikm,jkm->ijm", roots, roots)), draw.normal(size=members)
    of_traffic = np.ones((traffic.TERMS, members))

    def forecast(bank, anchor, trend_days):
        of_traffic[traffic.TREND] = trend_days
        features = np.concatenate([of_traffic, response.features(0.7 - anchor, remembered - anchor, (1, 1), 0.2)])
        return (features * bank.mean).sum(axis=0), (features * bank.covariance_with(features)).sum(axis=0)

    moved = bank.transform(response.shift_matrix(0.4, 2.5))
    np.testing.assert_allclose(forecast(moved, 0.4, 0.0), forecast(bank, 0.0, 2.5), rtol=1e-3, atol=1e-4)
