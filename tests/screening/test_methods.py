import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import brentq
from scipy.special import betainc

from tatonne.screening import Eva, Evidence, Forecast, Policy, fit_prior, gittins_index
from tests.screening.samples import PlainEva

INDICES = [
    (1, 1, 0.5, 0.5857864376, 0.3542486889),
    (1, 1, 0.9, 0.7597469266, 0.2819913741),
    (1, 1, 0.99, 0.9090909091, 0.2692951448),
    (2, 1, 0.9, 0.8525999807, 0.3581297091),
    (1, 2, 0.9, 0.5706967498, 0.1917402433),
    (2, 3, 0.9, 0.5906468916, 0.2183791420),
    (10, 10, 0.9, 0.5985453244, 0.2633472820),
    (0.5, 0.5, 0.9, 0.8135729425, 0.2967234079),
    (0.5, 100, 0.9, 0.0129260303, 0.0032336970),
    (1, 199, 0.9, 0.0104760927, 0.0029782268),
    (1, 199, 0.99, 0.0180242916, 0.0028481255),
    (5, 995, 0.9, 0.0072498210, 0.0026704096),
    (50, 9950, 0.9, 0.0056618163, 0.0026315801),
    (30, 9500, 0.9, 0.0036923443, 0.0016568603),
]
POLICIES = ["forecast", "eva", "eva-textbook", "greedy", "thompson", "ucb", "random", "cases", "clairvoyant"]


def evidence(tests, positives, arrivals, **changes):
    tests, types = np.atleast_2d(tests), len(arrivals)
    fields = {
        "pending": np.zeros(types, int),
        "lists": np.zeros(types, int),
        "country": np.arange(types),
        "traits": np.zeros((types, 0)),
        "public": np.full((len(tests) + 1, types, 3), np.nan),
        "truth": np.linspace(0.1, 0.2, types),
    }
    return Evidence(tests, np.atleast_2d(positives), arrivals=np.array(arrivals), **fields | changes)


def assigned(policy, known, budget):
    return policy.assign(known, policy.believe(known), np.array(budget), np.random.default_rng(0))


@pytest.mark.parametrize(("a", "b", "discount", "textbook", "eva"), INDICES)
def test_index_table(a, b, discount, textbook, eva):
    assert gittins_index(a, b, discount) == pytest.approx(textbook, abs=1e-9)
    assert gittins_index(a, b, discount, "eva") == pytest.approx(eva, abs=1e-9)


@given(st.floats(-1.5, 5), st.floats(-0.5, 7))
def test_index_solves_its_equation_at_any_scale(log_a, log_b):
    a, b = 10**log_a, 10**log_b
    root = brentq(
        lambda x: a / (a + b) * (1 - 0.9 * betainc(a + 1, b, x)) + 0.9 * x * betainc(a, b, x) - x, 0, 1, xtol=1e-18
    )
    assert gittins_index(a, b) == pytest.approx(root, rel=1e-6)


def test_the_authors_priors_and_indices(shared_data):
    folder = shared_data / "eva" / "synthetic"
    rows = pl.read_csv(folder / "recent_testing_2020-09-01.csv", null_values="NA").drop_nulls("num_tested")
    black, grey = pl.col("isCtryFlagged"), pl.col("isCtryGrey")
    for on_list, prior in [
        (~black & ~grey, (0.2036493444, 45.38425609)),
        (grey, (0.3875089579, 109.4123889)),
        (black, (1.162878781, 305.1653852)),
    ]:
        assert fit_prior(*rows.filter(on_list)["num_pos", "num_tested"].to_numpy().T, 0) == pytest.approx(
            prior, rel=1e-8
        )
    andorra = pl.read_csv(folder / "country_gittins_2020-11-20.csv").row(0, named=True)
    assert gittins_index(andorra["a"] + 0.25, andorra["b"] + 0.25, form="eva") == pytest.approx(
        andorra["index"], abs=3e-5
    )


def test_a_country_can_have_a_prior_of_its_own():
    known = evidence([1000, 1000, 0, 1000, 1000], [80, 130, 0, 1, 6], [[1]] * 5, country=np.array([0, 0, 0, 1, 2]))
    assert Eva(prior="country").believe(known).mean[2] == pytest.approx(0.105)
    assert Eva().believe(known).mean[2] == pytest.approx(217 / 4000)


@pytest.mark.parametrize("name", POLICIES)
@given(data=st.data(), types=st.integers(1, 5), sites=st.integers(1, 4))
def test_every_site_spends_what_it_can_and_no_more(name, data, types, sites):
    def counts(*shape):
        return data.draw(arrays(np.int64, shape, elements=st.integers(0, 60)))

    tests, arrivals, budget = counts(3, types), counts(types, sites), counts(sites)
    known = evidence(tests, np.minimum(tests, counts(3, types)), arrivals, public=1.0 + counts(4, types, 3))
    chosen = assigned(Policy.model_validate(name), known, budget)
    assert ((chosen >= 0) & (chosen <= arrivals)).all()
    assert chosen.sum(0).tolist() == np.minimum(budget, arrivals.sum(0)).tolist()


@pytest.mark.parametrize("form", ["eva", "textbook"])
def test_the_loop_agrees_with_plain_numpy(form):
    rng = np.random.default_rng(1)
    tests = rng.integers(0, 900, 11)
    known = evidence(tests, rng.binomial(tests, 0.004), rng.integers(0, 300, (11, 4)), pending=rng.integers(0, 99, 11))
    budget = [400, 0, 150, 600]
    assert (assigned(Eva(index=form), known, budget) == assigned(PlainEva(index=form), known, budget)).all()


@pytest.mark.parametrize("policy", [Eva(), Forecast()])
def test_pending_tests_count_to_the_last_assignment(policy):
    known = evidence([0, 0], [0, 0], [[500], [500]], pending=np.array([100, 0]))
    assert assigned(policy, known, [300]).ravel().tolist() == [100, 200]


def test_the_forecast_uses_trends_public_figures_and_kin():
    rising = np.array([np.arange(14), np.arange(14)[::-1]]).T
    up, down = Forecast().believe(evidence(np.full((14, 2), 1000), rising, [[1], [1]])).mean
    assert up > 2 * down
    public = np.array([[[100.0] * 3, [1.0] * 3]] * 2)
    high, low = Forecast().believe(evidence([0, 0], [0, 0], [[1], [1]], public=public)).mean
    assert high > 2 * low
    known = evidence([2000, 0, 2000, 0], [60, 0, 2, 0], [[1]] * 4, country=np.array([0, 0, 1, 1]))
    assert Forecast().believe(known).mean[1] > 2 * Forecast().believe(known).mean[3]


def test_a_few_clear_results_overrule_the_prior():
    belief = Forecast().believe(evidence([100] + [5000] * 9, [20] + [20] * 9, [[1]] * 10))
    assert belief.quantile(0.05)[0] < 0.2 < belief.quantile(0.95)[0]
