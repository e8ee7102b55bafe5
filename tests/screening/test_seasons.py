from operator import attrgetter

import numpy as np
import polars as pl
import pytest

import tatonne
from tatonne.scenario.reading import read
from tatonne.screening import Belief, BorderTesting, LogEvaluation, Replay, Synthetic, Thompson
from tatonne.screening.logs import read_published
from tatonne.screening.scoring import Listing, score
from tatonne.screening.season import Played, Season, play


def test_the_replay_is_built_as_specified(shared_data):
    season, types = Replay().read(shared_data / "eva"), read_published(shared_data / "eva").types
    assert (season.arrivals.sum(), season.budget.sum()) == (2_040_059, 437_456)
    cells = [season.prevalence[epoch - 1, types.index(name)] for name, epoch in (("DE", 1), ("FR", 20), ("AL", 44))]
    assert cells == pytest.approx([0.00142592, 0.00604739, 0.01362741], abs=1e-8)


def test_the_replay_figures(shared_data):
    found = tatonne.run(BorderTesting(data=shared_data / "eva"), seeds=8).metrics
    assert found["found_at_random"].value == pytest.approx(1503.534, abs=1e-3)
    assert found["gain_of_clairvoyant"].value == pytest.approx(1.661, abs=1e-3)
    assert found["gain_of_eva"].value == pytest.approx(1.45, abs=0.02)
    assert found["gain_over_random"].low > found["gain_of_eva"].high


def test_the_checks_pass_and_can_fail(open_report, tmp_path):
    small = {"world.synthetic.travellers": 10_000, "world.synthetic.days": 50, "world.rivals": ["eva"]}
    usual = tatonne.run("border-testing", seeds=12, set=small)
    assert usual.passed
    assert f"50 days, the forecast policy finds {usual.quote('gain_over_random')} times" in usual.answer
    assert usual.answer.endswith(f"Its rival, eva, finds {usual.quote('gain_of_eva')} times as many.")
    blind = tatonne.run("border-testing", seeds=5, set=small | {"world.policy": "random"})
    assert [check.verdict for check in blind.checks] == ["fail", "fail"]
    assert blind.metrics["gain_over_random"].value == pytest.approx(1, abs=0.01)
    assert open_report(tatonne.save(blind, tmp_path / "run")).locator(".verdict.fail").count() == 2


@pytest.mark.parametrize("days", [1, 5])
def test_steps_set_the_days_of_a_season(days):
    result = tatonne.run("border-testing", steps=days, seeds=1)
    assert result.tables["outbreak"]["day"].to_list() == list(range(days))
    assert "cannot tell the two apart. Knowing the true prevalence" in result.answer


def test_steps_set_an_airline_s_periods_too_and_a_setting_wins():
    def length(name, path, changes):
        return attrgetter(path)(read(name, changes).cases[0].plan.world)

    assert length("airline-duopoly", "periods", {"steps": 7}) == 7
    assert length("border-testing", "synthetic.days", {}) == 84
    assert length("border-testing", "synthetic.days", {"steps": 7, "world.synthetic.days": 9}) == 9


def test_scores_by_hand():
    truth = np.array([0.001, 0.001, 0.02, 0.02, 0.02, 0.02])[:, None]
    cases = np.array([1, 1, 1, 1, 1, 77.0])[:, None, None]
    season = Season(np.full((6, 1, 1), 1000), np.full((6, 1), 100), truth, np.zeros((6, 1)), cases, 2, 1)
    believed = np.array([0.001, 0.001, 0.001, 0.02, 0.02, 0.02])[:, None]
    played = Played(np.full((6, 1), 100), np.zeros((6, 1)), Belief(1e5 * believed, 1e5 * (1 - believed)))
    found = score(season, played, Listing())
    assert (found["days_to_spot"], found["outbreaks_spotted"], found["false_alerts"]) == (2, 1, 0)
    assert found["estimation_error"] == pytest.approx(19 / 82)
    assert found["infections_kept_out"] == pytest.approx(0.5 * 2 * 1000 * 0.02)


def test_results_arrive_late():
    class Spy(Thompson):
        def believe(self, evidence):
            seen.append((len(evidence.tests), evidence.pending.sum()))
            return super().believe(evidence)

    seen = []
    played = play(Synthetic(days=6, delay_days=3).draw(0), Spy(), 0)
    assert seen[-1] == (2, played.tests[2:5].sum())


def test_the_published_log(shared_data):
    found = tatonne.run(LogEvaluation(log=shared_data / "eva")).metrics
    assert (found["gain_ipw"].value, found["unsupported"].value) == pytest.approx((1.468, 0.043), abs=5e-4)


def made_up_log(seed):
    rng, prevalence = np.random.default_rng(seed), np.tile([0.002, 0.01, 0.03], 20)
    tests = np.tile([100, 300, 600], 20)
    columns = {"date": np.repeat(np.arange(20), 3) + 44_000, "type": [*"abc"] * 20, "site": "x", "arrivals": 2000}
    return pl.DataFrame(columns | {"tests": tests, "positives": rng.binomial(tests, prevalence)})


def test_intervals_cover_the_truth_about_95_times_in_100(tmp_path):
    at_random = 20 * 1000 * 0.014
    truths = {"other_ipw": at_random, "other_doubly_robust": at_random}
    truths |= dict.fromkeys(("gain_ipw", "gain_doubly_robust"), 20 * 21.2 / at_random)
    misses = []
    for seed in range(60):
        made_up_log(seed).write_csv(tmp_path / "log.csv")
        found = LogEvaluation(log=tmp_path / "log.csv", blocks=1).run(None).metrics
        misses.append([not found[name].low < truth < found[name].high for name, truth in truths.items()])
    assert all(0 < count <= 7 for count in np.sum(misses, axis=0))


@pytest.mark.parametrize("column", ["target", "score"])
def test_a_log_against_itself_has_no_gain(tmp_path, column):
    made_up_log(0).with_columns(pl.col("tests").alias(column)).write_csv(tmp_path / "log.csv")
    result = tatonne.run(LogEvaluation(log=tmp_path / "log.csv"))
    found = result.metrics
    assert f"found {made_up_log(0)['positives'].sum()} positives" in result.answer
    assert "That is 1 times as many" in result.answer and "cannot tell which" in result.answer
    assert (found["gain_ipw"].value, found["gain_doubly_robust"].value) == pytest.approx((1, 1))


def test_an_impossible_log_is_refused(tmp_path):
    made_up_log(0).with_columns(arrivals=200).write_csv(tmp_path / "log.csv")
    with pytest.raises(tatonne.InputError, match=r"row 3.*more tests than arrivals"):
        tatonne.run(LogEvaluation(log=tmp_path / "log.csv"))


def test_the_replay_folder_may_have_been_through_a_spreadsheet(tmp_path):
    counts = "epoch;point_entry;country;numSchedArrivals;numTestsAlloc;numTestsPerformed;numPositivesFound\n"
    files = {
        "Publicly_Available_Data.CSV": counts + "1;P;DE;2 000;4;4;2\n2;p;de;8;4;4;0\n2;P;FR;8;4;4;0\n2;P;US;8;4;4;0\n",
        "countries_allowed.csv": '"de",\n"FR",\n',
        "grey_list_start_end.csv": "country,start_date,end_date\nfr,8 Aug 2020,NA\n",
    } | {f"{stem}_metric.csv": f"date,country,{stem}_metric\n2020-08-06,De,3\n" for stem in ("cases", "deaths", "pos")}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    season = Replay().read(tmp_path)
    assert season.arrivals[:, 0, 0].tolist() == [1000, 4]
    assert season.lists.tolist() == [[0, 0, 2], [0, 1, 2]]
    assert season.public[-1, 0].tolist() == [3, 3, 3]
