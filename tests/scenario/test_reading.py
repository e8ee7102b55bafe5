import polars as pl
import pytest

import tatonne
from tatonne import Group
from tatonne.core.cores import core_count, on_threads
from tatonne.core.plan import Experiment
from tatonne.engine import compiled
from tatonne.pricing import Cheapest, DemandTracker, GaussianBandit, QueryMarket
from tatonne.scenario.reading import read


def plan(scenario="fair-gateway", **changes):
    return read(scenario, {path.replace("__", "."): value for path, value in changes.items()}).cases[0].plan


@pytest.mark.parametrize("name", ["fair-gateway", "moving-budget", "choosy-buyers"])
def test_the_resolved_scenario_reads_back_as_itself(name):
    resolved = read(name).resolved()
    assert read(resolved).resolved() == resolved


def test_changing_a_kind_keeps_the_settings_that_still_apply():
    (group,) = plan(agents__kind="demand-tracker").agents
    assert (group.agent, group.count) == (DemandTracker(start_price=2e-6), 3)


def test_a_list_is_addressed_by_position_by_name_or_whole():
    groups = plan("different-starts", agents__0__cost=1.0, agents__high__cost=3.0, agents__pull=True).agents
    assert [(g.traits.get("cost"), g.agent.pull) for g in groups] == [(1.0, True), (None, True), (3.0, True)]


def test_a_default_part_can_be_adjusted_without_naming_its_kind():
    assert plan(world__noise__spread=0.2).world.noise.spread == 0.2


def test_objects_built_in_python_take_changes_too():
    built = {"world": QueryMarket(router="prop"), "agents": [Group(GaussianBandit(), 2)]}
    changed = plan(built, world__router__kind="cheapest", agents__pull=False)
    assert (changed.world.router, changed.agents[0].agent.pull, changed.agents[0].count) == (Cheapest(), False, 2)


def test_every_combination_of_axes_is_a_case_and_changes_win_over_them():
    cases = read("scoreboard", {"world.delay": 0.25}).cases
    assert len(cases) == 8 * 37
    assert {case.plan.world.delay for case in cases} == {0.25}


@pytest.mark.parametrize("name", tatonne.scenarios())
def test_every_bundled_scenario_has_a_title_and_checks(name):
    document = read(name).document
    assert document.title and document.checks


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--set", "world.budgte=1"], ["fair-gateway", "budgte", "Did you mean 'budget'"]),
        (["--set", "world.budget=-1"], ["world.budget", "-1", "greater than or equal to 0"]),
        (["--set", "world.budget=0"], ["world.budget", "above 0"]),
        (["--set", "world.budget=nan"], ["world.budget", "nan", "finite"]),
        (["--set", "world.budget=true"], ["world", "budget = true"]),
        (["--set", "world.router.kind=cheepest"], ["world.router", "Did you mean 'cheapest'"]),
        (["--set", "world.kind=query-markt"], ["Did you mean 'query-market'"]),
        (["--set", "agents.0.kind=nowhere:Agent"], ["agents.0", "nowhere"]),
        (["--set", "agents.cuont=2"], ["Did you mean 'count'"]),
        (["--set", "agents.cost=-2"], ["agents.0.cost", "-2"]),
        (["--set", "agents.count=10000000"], ["agents.0.count", "100000"]),
        (["--set", "agents.7.count=1"], ["agents.7", "1 items"]),
        (["--set", "checks.0.metric=take_edn"], ["Did you mean 'take_end'"]),
        (["--set", 'record.signals=["fess"]'], ["Did you mean 'fees'"]),
        (["--set", "budget"], ["path=value"]),
        (["--seeds", "0"], ["seeds = 0"]),
        (["--steps", "1000000000000"], ["steps = 1000000000000"]),
        (["--steps", "1000000000", "--seeds", "1000000"], ["steps × seeds × agents", "limit"]),
    ],
)
def test_bad_input_gets_one_message_before_anything_compiles(cli, tmp_path, arguments, words):
    before = compiled.compile_batch.cache_info()
    assert cli("run", "fair-gateway", *arguments).refused(*words)
    assert compiled.compile_batch.cache_info() == before
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"title = ", "not valid TOML"),
        (b"\xff\xfe", "UTF-8"),
        (b"steps = 5", "world is missing"),
        (b"x = " + b"[" * 5000, "TOML"),
        (b"a." * 100_000 + b"a = 1", "50 deep"),
        (b"[" + b"a." * 60 + b"a]", "50 deep"),
        ("title = “Mine”".encode(), "curly quotes"),
        ('title\u00a0= "Mine"'.encode(), "non-breaking"),
        (rb'log = "C:\Users\me\log.csv"', "backslash"),
        (rb'log = "data\new.csv"', "backslash"),
        (b"budget = 0,5", "decimal point"),
        (b"world = query-market", "in quotes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_cause(cli, tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    assert cli("run", "mine.toml").refused("mine.toml", cause)


def test_a_world_that_runs_itself_is_held_to_the_same_limits(cli):
    assert cli("game", "learn", "pennies", "--steps", 10**9, "--seeds", 10**5).refused("steps × seeds × agents")


def test_the_number_of_workers_reaches_a_world_that_runs_itself():
    class Counting(Experiment):
        def run(self, plan):
            return tatonne.Result({"metrics": pl.DataFrame({"cores": on_threads(lambda job, stop: core_count(), [0])})})

    assert tatonne.run(Counting(), workers=7).metrics["cores"].value == 7
