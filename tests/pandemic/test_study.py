import numpy as np
import pytest

import tatonne
from tatonne import pandemic
from tatonne.core.numbers import FRACTION, spoken
from tatonne.pandemic import training
from tatonne.pandemic.policies import _level, govern
from tatonne.pandemic.rollouts import call_in_float64


def test_the_bundled_scenario(cli, open_report):
    assert cli("run", "pandemic", "--set", "world.updates=100", "--out", "run").returncode == 0
    result = tatonne.load("run")
    frontier = result.tables["frontier"].filter(policy="learnt")
    assert frontier["deaths"].is_sorted(descending=True)
    assert frontier["unemployment, %"].is_sorted()
    assert len(result.tables["metrics"]) == 8
    text = open_report("run/report.html").inner_text("body")
    assert all(words in text for words in ("unfit to guide real policy", "levels stricter", "Region 8"))
    deaths, gain = (result.metrics[name].value for name in ("deaths", "welfare_gain"))
    assert f"deaths reach {spoken(deaths)} by day 465" in result.answer
    assert f"changes by +{spoken(gain, FRACTION)} (95% interval" in result.answer
    assert all(result.meanings[name].label for name in result.metric_names)


def test_untrained_policies_fail_the_checks():
    result = tatonne.run("pandemic", set={"world.updates": 0, "world.frontier": [], "world.health_priority": 0.1})
    assert "pass" not in [check.verdict for check in result.checks[:2]]
    assert "the planner pays nothing" in result.answer


def test_a_planner_pays_when_subsidies_move_the_regions_its_way(truth):
    world = truth.world()
    world = world.replace(values=world.values.prioritised(0.3, 20))
    policy = pandemic.train([world])
    unpaid = policy._replace(planner=training.flat_subsidy(-5))
    paying, saving = (call_in_float64(govern, world, each) for each in (policy, unpaid))
    assert paying.days.subsidy.any()
    assert paying.welfare[-1] > saving.welfare[-1]


def test_the_soft_level_sharpens_to_the_likeliest():
    scores = np.array([-3, 1.2, 4.4, 4.6, 14])
    assert _level(scores, 1, 10, None).tolist() == [1, 1, 4, 5, 10]
    np.testing.assert_allclose(_level(scores, 1, 10, 0.1), [1, 1, 4, 5, 10], atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--seed", 8), "held-out fit"),
        (("--steps", 5000), "at most 2,000"),
        (("--set", "world.health_priority=0"), "health_priority"),
        (("--set", 'world.regions={kind="fitted", path="."}'), "fit.json"),
    ],
)
def test_bad_settings(cli, arguments, words):
    assert cli("run", "pandemic", *arguments).refused(words)
