import numpy as np
import polars as pl
import pytest
from scipy import stats

from tatonne import Check, InputError, Result
from tatonne.core.result import combine
from tatonne.core.statistics import estimate


def result_of(**columns):
    seeds = len(next(iter(columns.values())))
    return Result({"metrics": pl.DataFrame({"seed": range(10, 10 + seeds), **columns}, strict=False)})


def test_a_means_interval_is_students():
    samples = np.random.default_rng(0).normal(size=9)
    found = estimate(samples)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, 8, samples.mean(), stats.sem(samples)))


def test_a_medians_interval_covers_it_in_at_least_95_percent_of_draws():
    found = [estimate(draw, "median") for draw in np.random.default_rng(0).exponential(size=(2000, 15))]
    assert 0.95 <= np.mean([e.low <= np.log(2) <= e.high for e in found]) <= 0.985


@pytest.mark.parametrize(
    ("bounds", "verdict"),
    [
        ({"at_least": 0.3}, "pass"),
        ({"at_least": 0.5}, "inconclusive"),
        ({"at_least": 0.7}, "fail"),
        ({"at_most": 0.3}, "fail"),
        ({"at_least": 0.3, "at_most": 0.7}, "pass"),
        ({"at_least": 0.42, "statistic": "every"}, "fail"),
    ],
)
def test_the_verdict_follows_the_interval(bounds, verdict):
    assert Check(name="c", metric="x", **bounds).judge(result_of(x=[0.5, 0.4, 0.6, 0.5, 0.5])).verdict == verdict


def test_the_worst_seed_is_the_one_nearest_to_breaking_the_claim():
    result = result_of(x=[0.5, 0.4, 0.6])
    assert Check(name="c", metric="x", at_least=0).judge(result).worst_seed == 11
    assert Check(name="c", metric="x", at_most=1).judge(result).worst_seed == 12


def test_one_seed_or_a_missing_value_proves_nothing_but_an_exact_answer_does():
    check = Check(name="c", metric="x", at_least=0)
    assert check.judge(result_of(x=[1.0])).verdict == "inconclusive"
    assert check.judge(result_of(x=[1.0, np.nan, 1.0])).verdict == "inconclusive"
    assert check.judge(Result({"metrics": pl.DataFrame({"x": [1.0]})})).verdict == "pass"


def test_cases_are_compared_seed_by_seed_and_the_worst_case_is_reported():
    noisy = np.array([0.0, 10, 20, 30])
    result = combine({"a": result_of(x=noisy), "b": result_of(x=noisy + 1), "c": result_of(x=noisy - 1)})
    assert Check(name="c", metric="x", case="b", minus_case="a", at_least=0.5).judge(result).verdict == "pass"
    verdict = Check(name="c", metric="x", minus_case="a", at_least=0.5).judge(result)
    assert (verdict.verdict, verdict.case) == ("fail", "c")


def test_an_unknown_metric_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'take'"):
        Check(name="c", metric="tkae", at_least=0).judge(result_of(take=[1.0]))


@pytest.mark.parametrize("events", [0, 3, 16])
def test_yes_or_no_outcomes_get_the_exact_binomial_interval(events):
    found = result_of(x=[1.0] * events + [0.0] * (16 - events)).metrics["x"]
    assert (found.low, found.high) == pytest.approx(stats.binomtest(events, 16).proportion_ci())


def test_a_rare_event_takes_as_many_seeds_as_the_verdict_says():
    check = Check(name="c", metric="x", at_most=0.001)
    verdict = check.judge(result_of(x=[0.0] * 16))
    assert (verdict.verdict, verdict.seeds_needed) == ("inconclusive", np.ceil(np.log(0.025) / np.log(0.999)))
    assert check.judge(result_of(x=[0.0] * verdict.seeds_needed)).verdict == "pass"
    assert check.replace(minus="y").judge(result_of(x=[0.0] * 16, y=[0.0] * 16)).verdict == "inconclusive"


def test_a_means_verdict_says_how_many_seeds_would_settle_it():
    samples = np.tile([0.4, 0.6], 4)
    needed = Check(name="c", metric="x", at_least=0.48).judge(result_of(x=samples)).seeds_needed
    assert needed == np.ceil(8 * (stats.t.ppf(0.975, 7) * stats.sem(samples) / 0.02) ** 2)
    assert Check(name="c", metric="x", at_least=0.5).judge(result_of(x=samples)).seeds_needed is None
