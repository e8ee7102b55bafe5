import jax
import numpy as np
import polars as pl
import pytest

import tatonne
from tatonne import pandemic
from tatonne.pandemic.policies import govern
from tatonne.pandemic.rollouts import call_in_float64
from tatonne.pandemic.values import implied_alpha, revealed
from tests.pandemic.oracle import published_welfare


@pytest.fixture(scope="module")
def published(shared_data):
    return pandemic.Published(path=shared_data / "covid").ensemble()


def test_the_published_model_follows_the_reference(published, shared_data):
    days = pandemic.replay(published.world()).days
    states = pl.read_csv(shared_data / "covid/rederived_trajectory_by_state.csv", infer_schema_length=None)
    for ours, column in zip(
        (days.level, days.infected, days.deaths, days.unemployment), states.columns[2:], strict=True
    ):
        np.testing.assert_allclose(ours, states[column].to_numpy().reshape(406, 51)[1:], rtol=1e-6)
    nation = pl.read_csv(shared_data / "covid/rederived_trajectory_national.csv", infer_schema_length=None)[1:]
    np.testing.assert_allclose(days.output.sum(axis=1), nation["output_with_subsidy_usd"], rtol=1e-6)
    np.testing.assert_allclose(days.vaccinated.sum(axis=1), nation["vaccinated"], rtol=1e-6)


@pytest.mark.parametrize(
    ("level", "subsidy", "deaths", "welfare"),
    [(None, None, 583_676, 0.8619), (None, 0, 583_676, 0.8630), (1, 0, 4_660_266, 0.4539), (10, 0, 92_848, 0.7997)],
)
def test_published_outcomes(published, level, subsidy, deaths, welfare):
    episode = pandemic.replay(published.world(), level, subsidy)
    assert episode.days.deaths[-1].sum() == pytest.approx(deaths, abs=1)
    assert episode.welfare[-1] == pytest.approx(welfare, abs=5e-5)


def test_random_choices_agree_with_the_oracle(published):
    world, rng = published.world(), np.random.default_rng(0)
    plans, subsidies = rng.integers(1, 11, (3, 15, 51)), rng.integers(0, 21, len(world.country.subsidies))
    levels = np.repeat(plans[2], 28, axis=0).astype(float)
    expected = published_welfare(world, levels, subsidies)
    np.testing.assert_allclose(pandemic.replay(world, levels, subsidies).welfare, expected, rtol=1e-9)
    expected = published_welfare(world, levels, 0 * subsidies)
    np.testing.assert_allclose(pandemic.score_plans(world, plans)[2], expected, atol=1e-4)
    with pytest.raises(tatonne.InputError, match="at most 518"):
        published.world(days=540)


def test_revealed_values_are_the_published_ones(published):
    ours = revealed(published.country, published.fits[0], published.rules, 284)
    agrees = np.isclose(ours.economy_max, published.values.economy_max, rtol=1e-4, atol=0)
    # Missouri's published bounds were made with another population.
    assert np.flatnonzero(~agrees).tolist() == [published.country.names.index("Missouri")]
    assert np.median(abs(ours.health_min / published.values.health_min - 1)) < 1e-4
    assert ours.alpha[-1] == pytest.approx(0.757, abs=0.02)


def test_alpha_on_a_circle():
    assert implied_alpha(np.array([0.8]), np.array([0.6])) == pytest.approx(0.8 / 1.4, abs=1e-3)


def test_priority_multiplies_the_odds(truth):
    before, after = truth.values.alpha, truth.values.prioritised(2, 3).alpha
    np.testing.assert_allclose(after / (1 - after) / (before / (1 - before)), [2] * 8 + [3])


def test_only_the_published_link_lets_transmission_go_negative(published, truth):
    def fastest_fall(world):
        infected = pandemic.replay(world, 10, 0).days.infected[:200]
        return (infected[1:] / infected[:-1]).min()

    steep = truth.world().replace(fit=truth.fits[0].replace(slope=10 * truth.fits[0].slope, intercept=np.full(8, -2)))
    assert fastest_fall(published.world()) < 13 / 14 <= fastest_fall(steep)


def test_output_loses_the_unemployed_share_of_the_workforce(truth):
    world = truth.world()
    days, people = pandemic.replay(world, None, 0).days, world.country.population
    working = (people - days.deaths - 0.1 * days.infected) / people - days.unemployment / 100
    per_worker = days.output / (working * people)
    np.testing.assert_allclose(per_worker, per_worker[0, 0])


def test_opening_at_the_end_costs_lives_and_every_infection_is_charged(truth):
    world = truth.world()
    late = world.country.levels.copy()
    late[385:] = 1
    history, opened = pandemic.replay(world), pandemic.replay(world, late)
    assert (opened.days.deaths[404] == history.days.deaths[404]).all()
    assert (opened.health < history.health).all()
    charged = history.days.deaths[-1] + world.fit.mortality * (history.days.infected[-1] - world.fit.recovered)
    assert -history.health[-1] * world.steps * 65_300 * world.country.population.sum() == pytest.approx(
        1e7 * charged.sum()
    )


def test_cooldowns_and_the_subsidy_period(truth):
    world = truth.world()
    step, view, state, levels = jax.jit(world.step), jax.jit(world.view), jax.jit(world.init)(), []
    for day in range(92):
        actions = {"region": np.full(8, {0: 0, 1: 3}.get(day, 9)), "planner": np.array([2 if day == 0 else 7])}
        state, _ = step(None, state, actions)
        levels.append((np.asarray(state.level)[0], state.subsidy.item()))
        if day in (27, 28):
            assert np.asarray(view(state).mask)[0].sum() == (11 if day == 28 else 1)
    assert levels[0] == (world.country.earlier_levels[-1, 0], 2)
    assert levels[1:] == [(3, 2)] * 28 + [(9, 2)] * 61 + [(9, 7)] * 2


def test_the_engine_plays_the_episode_that_training_sees(truth):
    world, weights = truth.world(), np.linspace(1, -0.5, 9)
    policy = pandemic.Policy(
        pandemic.Stringency(weights=weights, bias=np.linspace(4, 7, 8)), pandemic.Subsidy(weights=weights, bias=4)
    )
    groups = [
        tatonne.Group(policy.regions, 8, "regions", "region"),
        tatonne.Group(policy.planner, 1, "planner", "planner"),
    ]
    found = tatonne.run(world, groups, steps=world.steps, seeds=1).metrics
    episode = call_in_float64(jax.jit(govern), world, policy)
    assert episode.days.subsidy.any()
    assert found["reward.planner"].value == pytest.approx(episode.welfare[-1], rel=1e-9)
    assert found["reward.regions"].value == pytest.approx(episode.welfare[:-1].mean(), rel=1e-9)
