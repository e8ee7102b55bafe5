"""What a report opens with, and how it names its metrics and verdicts."""

import numpy as np
import polars as pl
import pytest

import tatonne
from tatonne import Check, InputError, Result
from tatonne.core.answers import Comparison, comparison, in_sentences
from tatonne.core.numbers import spoken
from tatonne.panels import Metric
from tatonne.report.findings import finding, tally

DOLLARS = Metric(meaning="Revenue less costs", label="profit", unit="dollars", better="higher", for_whom="sellers")
SHARE = Metric(meaning="Queries that found no seller", label="share dropped", unit="fraction", better="lower")
NOISE = np.array([-1.0, 1.0, -0.5, 0.5])


class Stall(tatonne.World):
    """It sells 10 - price a step."""

    meanings = {"takings": DOLLARS, "sales": "The units sold."}  # noqa: RUF012
    price: float = 5.0

    def init(self, key):
        return ()

    def step(self, key, state, actions):
        return state, tatonne.Outcome(metrics={"sales": 10 - self.price, "takings": self.price * (10 - self.price)})


@pytest.mark.parametrize(
    ("value", "metric", "words"),
    [
        (27_520_000, DOLLARS, "27.5 million dollars"),
        (999_600, DOLLARS, "1 million dollars"),
        (-12_345.6, None, "-12,300"),
        (1234, None, "1,234"),
        (792.66493, None, "793"),
        (2e-6, None, "2e-06"),
        (0.5, SHARE, "50%"),
        (0.9624, SHARE, "96.2%"),
        (-1e-12, SHARE, "0%"),
        (np.nan, DOLLARS, "undefined"),
    ],
)
def test_numbers_are_said_as_people_say_them(value, metric, words):
    assert spoken(value, metric) == words


@pytest.mark.parametrize(
    ("metric", "samples", "sentence"),
    [
        (
            DOLLARS,
            {"a": 10 + NOISE, "b": 11 + NOISE},
            "For sellers, “b” is better: profit came to 11 dollars, against 10 dollars with “a”.",
        ),
        (
            DOLLARS,
            {"a": 10 + NOISE, "b": 11 - NOISE},
            "There is no clear difference in profit between “b” and “a”: 11 dollars against 10 dollars.",
        ),
        (
            SHARE,
            {"a": 0.5 + NOISE / 50, "b": 0.1 + NOISE / 50, "c": 0.11 - NOISE / 50},
            "“b” is the best of 3, though not clearly ahead of “c”: share dropped came to 10%, against 50% with “a”.",
        ),
        (
            SHARE,
            {"a": np.zeros(4), "b": np.full(4, 1e-8), "c": np.full(4, 0.2), "d": np.full(4, 0.9)},
            "“a” is the best of 4, level with “b”: share dropped came to 0%, against 20% with “c” and 90% with “d”.",
        ),
        (None, {"a": 1 + NOISE, "b": 3 + NOISE}, "Net gain came to 3 with “b” and 1 with “a”."),
        (DOLLARS, {"a": NOISE, "b": np.nan * NOISE}, ""),
    ],
)
def test_a_comparison_names_a_winner_only_where_the_seeds_show_one(metric, samples, sentence):
    assert in_sentences(filter(None, [comparison("net_gain", metric, samples)])) == sentence


def test_a_winner_is_named_once():
    twice = [Comparison("“a” is better", "profit came to 2"), Comparison("“a” is better", "cost came to 1")]
    assert in_sentences(twice) == "“a” is better: profit came to 2. Cost came to 1."


def test_a_world_with_no_answer_gets_one_from_its_figures(tmp_path):
    result = tatonne.run(Stall(), steps=3, seeds=2, set={"headline": ["takings"]}, out=tmp_path / "run")
    assert result.answer == result.summary()["answer"] == "Profit came to 25 dollars."
    assert tatonne.load(tmp_path / "run").answer == result.answer
    assert result.figure("Profit").layout.yaxis.title.text == "profit (dollars)"
    with pytest.raises(InputError, match=r"headline: unknown metric 'taking'.*'takings'"):
        tatonne.run(Stall(), set={"headline": ["taking"]})


def test_the_answer_follows_the_figures_when_the_cases_change():
    def answer(low, high):
        cases = {"low": {"world.price": low}, "high": {"world.price": high}}
        return tatonne.run({"world": Stall(), "headline": ["takings"], "compare": {"price": cases}}, steps=3).answer

    assert answer(2, 5) == "For sellers, “high” is better: profit came to 25 dollars, against 16 dollars with “low”."
    assert answer(5, 9).startswith("For sellers, “low” is better")


def test_a_report_of_several_runs_says_which_is_better(tmp_path):
    runs = [
        Result(
            {"metrics": pl.DataFrame({"seed": range(4), "profit": mean + NOISE})}, title, meanings={"profit": DOLLARS}
        )
        for title, mean in (("old", 10), ("new", 20))
    ]
    assert "For sellers, “new” is better" in tatonne.write_report(runs, tmp_path / "both.html").read_text("utf-8")


def test_a_rates_interval_stays_within_reach_and_changes_no_verdict():
    rates = pl.DataFrame({"seed": range(3), "rate": [0.7, 0.95, 1.0]})
    result = Result({"metrics": rates}, meanings={"rate": SHARE})
    assert result.metrics["rate"].high == Check(name="", metric="rate", at_least=0.1).judge(result).high == 1
    assert Check(name="", metric="rate", at_most=1).judge(result).verdict == "inconclusive"
    assert Result({"metrics": rates}).metrics["rate"].high > 1.15


def test_a_large_bound_is_said_in_words():
    result = Result({"metrics": pl.DataFrame({"profit": [2e10]})}, meanings={"profit": DOLLARS})
    verdict = Check(name="", metric="profit", at_most=3.5e10).judge(result)
    assert finding(verdict, result.meanings).claim == "profit is at most 35 billion dollars"


def test_a_flaw_that_is_confirmed_is_not_shown_as_a_pass():
    result = Result({"metrics": pl.DataFrame({"dropped": [0.9]})}, meanings={"dropped": SHARE})
    claim = Check(name="most queries are lost", metric="dropped", at_least=0.5)
    result = result.checked([claim.replace(flaw=True), claim])
    flaw, plain = (finding(check, result.meanings) for check in result.checks)
    assert result.passed and (flaw.word, flaw.tone, plain.tone) == ("flaw found", "flaw", "pass")
    assert flaw.claim == "share dropped (dropped) is at least 50%"
    assert tally(result.checks) == "2 checks: 1 passes and 1 confirms a flaw"
