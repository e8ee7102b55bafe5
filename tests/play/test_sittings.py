"""Whole sittings with scripted players: verdicts, files, resuming, and bad input."""

import os
import shutil
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tatonne
from tatonne import InputError
from tatonne.play import Sitting, scripted_players
from tests.play.worlds import Pot, pot

FORMATS = Path(__file__).parents[1] / "formats"
GENEROUS = {"name": "generous", "metric": "given", "at_least": 1}


def played(scenario, strategy, **options):
    with Sitting(scenario, **options) as sitting:
        pay = scripted_players(sitting.links.values(), strategy)
        return sitting.wait(), pay


def test_people_who_play_as_agents_do_get_the_simulations_metrics_and_verdicts(tmp_path, open_report):
    changes = {"agents.learner": {"kind": "fixed-price", "price": 1.2e-6}, "steps": 12}
    simulated = tatonne.run("noisy-rivals", set=changes, seeds=3, seed=7)
    result, _ = played("noisy-rivals", lambda view: 1.2e-6, groups=3, seed=7, set=changes, out=tmp_path)
    for case in ("people", "agents"):
        metrics = result.tables["metrics"].filter(case=case).drop("case", "own_moves")
        assert_frame_equal(metrics, simulated.tables["metrics"], rel_tol=1e-4, abs_tol=1e-9)
    assert [check.verdict for check in result.checks] == [check.verdict for check in simulated.checks]
    assert tatonne.load(tmp_path).checks == result.checks
    figure = simulated.quote(simulated.checks[0].metric)
    assert f"was {figure} with people, and {figure} with agents alone." in result.answer
    assert not {"links.csv", "access.json"} & {path.name for path in tmp_path.iterdir()}
    assert "Verdicts on people and on agents alone" in open_report(tmp_path / "report.html").inner_text("body")


def test_treatments_come_in_balanced_orders_and_checks_judge_the_people(tmp_path):
    compare = {"tip": {"plain": {}, "tipped": {"world.tip": 1.0, "play.pay_rate": 1}}}
    checks = [
        GENEROUS,
        {"name": "mean", "metric": "given", "at_most": 1},
        {"name": "tips", "metric": "reward", "case": "tipped", "minus_case": "plain", "at_least": 0.99},
    ]
    scenario = pot(play={"groups": 4, "base_pay": 2, "pay_rate": 0.5}, compare=compare, checks=checks)
    result, pay = played(scenario, lambda view: 2, out=tmp_path)
    assert [check.verdict for check in result.checks] == ["pass", "fail", "pass"]
    assert result.tables["verdicts"]["agents"].to_list() == ["fail: 0", "pass: 0", "pass: 1"]
    assert pay == [2 + 0.5 * 4 + 1 * 8] * 8 == pl.read_csv(tmp_path / "pay.csv")["pay"].to_list()
    firsts = pl.read_csv(tmp_path / "moves.csv").filter(part=1, step=1, seat="giver_0")["treatment"]
    assert sorted(firsts) == ["plain", "plain", "tipped", "tipped"]
    times = pl.read_csv(tmp_path / "times.csv", try_parse_dates=True).filter(player="P1")
    assert times["event"].to_list()[:6] == ["connected", "joined", "seated", "ready", "ready", "finished"]
    assert times["time"].is_sorted()
    assert result.answer.startswith("8 people played in 4 groups, and made 100% of the moves in their seats. As giver")
    assert (
        "reward was 1.5 a step over all treatments, against 0.5 for an agent in the same seat, a clear" in result.answer
    )
    assert "“tipped”" in result.answer and tatonne.load(tmp_path).answer == result.answer


def test_a_group_whose_people_never_moved_gives_no_verdict(tmp_path):
    scenario = pot(play={"people": "giver_0", "groups": 3, "real_time": True, "step_seconds": 0.05}, steps=2)
    scenario["play"]["roles"] = {"giver": {"idle": 1}}
    result, _ = played(scenario | {"checks": [GENEROUS | {"at_least": 0}]}, lambda view: None, out=tmp_path)
    assert [check.verdict for check in result.checks] == ["inconclusive"]
    assert "Groups 1, 2, 3 left too many moves to stand-ins" in result.panels[0].note
    assert result.answer.startswith("Nothing can be said of how people play, because no group finished with enough")


def test_tabular_learners_answer_a_person_as_they_would_in_a_match(tmp_path):
    scenario = {
        "world": {"kind": "game-learning", "game": "dilemma"},
        "agents": [{"kind": "fixed", "name": "me"}, {"kind": "tit-for-tat", "name": "copier"}],
        "checks": [{"name": "settles", "metric": "play_gap", "at_most": 0.1}],
    }
    moves = [0, 1, 1, 0, 0, 1]
    result, _ = played(scenario, lambda view: moves[view["step"]], steps=6, out=tmp_path)
    assert result.tables["moves"].filter(made_by="agent")["action"].to_list() == [0, *moves[:-1]]
    payoffs = np.array([3, 5, 1, 0, 3, 5])
    assert result.metrics["payoff.me"].value == pytest.approx(payoffs.mean())
    assert result.metrics["payoff_end.me"].value == pytest.approx(payoffs[3:].mean())
    assert result.metrics["regret.me"].value == pytest.approx((4 * 5 + 2 * 1) / 6 - payoffs.mean())
    assert "'settles' was not judged: only a simulation gives its metric" in result.panels[0].note


def test_a_long_game_stays_within_the_rate_and_a_hidden_field_is_never_sent(tmp_path):
    fields = set()
    scenario = pot(play={"people": "giver_0", "steps": 50, "roles": {"giver": {"observations": {"purse": ""}}}})

    def strategy(view):
        fields.update(view["seen"], *(line["seen"] for line in view["history"]))
        return np.int64(1)

    assert played(scenario, strategy, out=tmp_path)[0].tables["pay"]["own_moves"].to_list() == [50]
    assert fields == {"mask"}


def test_a_full_disk_stops_the_sitting_and_it_resumes(tmp_path):
    with pytest.raises(InputError, match="No space left"), Sitting(pot(), out=tmp_path) as sitting:

        def fill_the_disk(view):
            if view["step"] == 2:
                with Path("/dev/full").open("wb") as full:
                    os.dup2(full.fileno(), sitting._journal._file.fileno())
            return 1

        scripted_players(sitting.links.values(), fill_the_disk)
    result, _ = played(pot(), lambda view: 2, out=tmp_path)
    assert result.tables["moves"]["action"].to_list() == [1] * 4 + [2] * 4


def test_a_world_built_in_python_gives_its_agents_a_head_start(tmp_path):
    class Counter:
        def init(self, key, role):
            return 0

        def act(self, key, steps, seen):
            return steps % 3, None

        def learn(self, key, steps, experience):
            return steps + 1

    options = {"agents": [Counter(), Counter()], "checks": [tatonne.Check(**GENEROUS)], "set": {"play.head_start": 2}}
    result, _ = played(Pot(), lambda view: 1, steps=3, out=tmp_path, **options)
    assert result.tables["moves"].filter(made_by="agent")["action"].to_list() == [2, 0, 1]
    assert result.checks[0].value == 1


def test_a_game_that_could_not_be_played_again_is_refused(tmp_path):
    class Drifting(Pot):
        def step(self, key, purses, actions):
            self.tip += 1
            return super().step(key, purses, actions)

    with pytest.raises(InputError, match="two games of one seed differ"):
        Sitting(Drifting(), ["fixed", "fixed"], out=tmp_path)


@pytest.fixture
def released(tmp_path):
    """A sitting of format 1 that was killed in its third step, with one move saved and another cut short."""
    shutil.copytree(FORMATS / "sitting-1", tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_a_sitting_of_format_1_resumes_with_its_links(released):
    with Sitting(pot(), out=released, port=0) as sitting:
        assert sitting.links["P1"].endswith("/seat/1Z8XJCVdMPgXpPDWbtyut9__")
        with pytest.raises(InputError, match="being served already"):
            Sitting(pot(), out=released)
        scripted_players(sitting.links.values(), lambda view: 0)
        finished = sitting.wait()
    assert finished.tables["moves"]["action"].to_list() == [1, 2, 1, 2, 2, 0, 0, 0]
    judged_again = Sitting(pot(checks=[GENEROUS]), out=released)
    assert not judged_again.links and judged_again.wait().checks[0].value == 1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', "format 2 is newer"),
        ('"steps": null', '"steps": 9', "began with play.steps = 9, not None"),
        ('"givers": 2', '"givers": 3', "began with world.givers = 3, not 2"),
        ("[1.25,0.25]", "[1.25,0.5]", "line .*: step 1 of group 1 no longer gives the rewards"),
        ('"player":"P2"', '"player":"P9"', "line .*: the journal is damaged"),
        ('{"event":"began"', '{"event":began', "line .*: the journal is damaged"),
    ],
)
def test_a_journal_that_does_not_fit_is_refused_and_left_as_it_is(released, old, new, words):
    path = released / "journal.jsonl"
    path.write_text(text := path.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        Sitting(pot(), out=released, port=0)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fixed-rivals --people lerner", "play.people: no seat, role or agents named 'lerner'. Did you mean 'learner'"),
        ("fixed-rivals --groups 0", "play.groups = 0"),
        ("fixed-rivals --set play.pay=1", "unknown key 'pay'"),
        ("fixed-rivals --set play.roles.buyer.title=x", "play.roles: no role 'buyer'"),
        ("fixed-rivals --groups 500 --steps 100000", "200,000,000 moves; the limit is 5,000,000"),
        ("fixed-rivals --url example", "should begin with http"),
        ("two-gateways --treatments cheapst", "Did you mean 'cheapest'"),
        ("two-gateways --set compare.gateway.cheapest.play.groups=2", "play.groups holds for the whole sitting"),
        ("teaching --set play.roles.player1.choices=['Up']", "choices has 1 names, but the action has 2"),
        ("teaching --set play.roles.player1.observations.stat=x", "observes no 'stat'. Did you mean 'state'"),
        ("teaching --set play.roles.player1.idle=2", "idle = 2 is outside"),
        ("teaching --set agents.column.kind=replicator", "a person shows only moves"),
        ("teaching --set checks.0.metric=payof.row", "Did you mean 'payoff.row'"),
        ("game-values", "cannot be stepped"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, arguments, words):
    assert cli("play", *arguments.split()).refused(words)
    assert not list(Path().iterdir())


def test_a_port_in_use_or_a_folder_with_a_run_is_refused_before_any_work(cli):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert cli("play", "teaching", "--port", ours.getsockname()[1]).refused("cannot listen", "--port")
    assert not list(Path().iterdir())
    shutil.copytree(FORMATS / "run-2", "earlier")
    assert cli("play", "teaching", "--out", "earlier").refused("holds a run already")
