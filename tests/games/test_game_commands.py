import subprocess
import sys

import numpy as np
import pytest

import tatonne
from tatonne import games

QUICK = {"seeds": 2, "record.points": 0}
CONTENDERS = [
    "regret-matching",
    "fictitious-play",
    "friend-q",
    {"kind": "minimax-q", "explore": 1, "explore_halves_at": 50, "start_value": 15},
]


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("teaching", {"seeds": 4}),
        ("shapley-cycle", {"seeds": 6}),
        ("greenwald-soccer", QUICK),
        ("grid-games", {"seeds": 12, "record.points": 0}),
        ("game-values", {}),
        ("tournament", {"agents": CONTENDERS, "world.games": ["pennies", "teaching", "shapley"]}),
    ],
)
def test_bundled_scenarios_pass(name, changes):
    assert [check for check in tatonne.run(name, set=changes).checks if check.verdict != "pass"] == []


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("teaching", {"agents.column.kind": "fixed", "agents.column.strategy": [1, 0], "steps": 100}),
        ("shapley-cycle", {"world.game": "pennies", "steps": 1000}),
        ("soccer", {"steps": 100} | QUICK),
        ("greenwald-soccer", {"steps": 100} | QUICK),
        ("grid-games", {"steps": 10, "seeds": 8, "record.points": 0}),
        ("game-values", {"world.game": "pennies"}),
        ("tournament", {"agents": CONTENDERS, "world.games": ["dilemma"], "steps": 1000}),
    ],
)
def test_bundled_checks_can_fail(name, changes):
    assert "fail" in [check.verdict for check in tatonne.run(name, set=changes).checks]


def test_soccer_has_littmans_pattern():
    result = tatonne.run("soccer", set=QUICK)
    assert result.samples("opening_value.a") == pytest.approx(0.218484, abs=5e-7)
    checks = result.checks
    on_average = checks[1]  # two seeds give a mean too wide an interval
    assert on_average.value > 0.1
    assert [check.verdict for check in checks if check is not on_average] == ["pass"] * 3


def test_solve_prints_exact_json(cli):
    expected = {"profile": [["0", "1"], ["1", "0"]], "payoffs": ["2", "1"]}
    assert cli("game", "solve", "teaching", "--json").json == {"equilibria": [expected], "complete": True}
    assert cli("game", "solve", "pennies", "--method", "zero-sum", "--json").json["value"] == "0"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("chicken", "Row gets 14/3 and plays Swerve with 2/3, Dare with 1/3"),
        ("pennies --method pure", "no pure equilibrium"),
        ("teaching --method safety", "Column can guarantee 2/3"),
        ("teaching --method stackelberg", "Row commits to Up with 1/3"),
        ("chicken --method coarse", "(Swerve, Swerve) with 1/2"),
        ("greenwald-soccer", "Player 1 gets -26.910299"),
    ],
)
def test_solve_in_words(cli, arguments, words):
    assert words in cli("game", "solve", *arguments.split()).stdout


def test_a_large_game_gets_one_equilibrium_unless_all_are_asked_for(cli):
    games.write_nfg(games.NormalForm(np.random.default_rng(0).random((2, 40, 40))), "large.nfg")
    assert cli("game", "solve", "large.nfg", "--method", "all").refused("40×40", "--method one")
    for options in ((), ("--method", "one")):
        answer = cli("game", "solve", "large.nfg", *options, "--json").json
        assert (len(answer["equilibria"]), answer["complete"]) == (1, False)


def test_mistakes_get_one_message(cli):
    assert cli("game", "solve", "chiken").refused("'chicken'")
    assert cli("game", "solve", "chicken", "--method", "zero-sum").refused("--method safety")
    assert cli("game", "learn", "chicken", "regret-maching").refused("'regret-matching'")
    assert cli("game", "learn", "chicken", "--require", "safty").refused("'safety'")


def test_solve_imports_no_compiler(tmp_path):
    code = "import sys, atexit; from tatonne.cli.app import main; atexit.register(lambda: print(*sys.modules)); main()"
    for options, unneeded in ((["--json"], {"scipy", "polars"}), ([], set())):
        command = [sys.executable, "-c", code, "game", "solve", "shapley", *options]
        printed = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert "1/3" in printed.stdout
        assert not ({"jax", "numba"} | unneeded) & set(printed.stdout.split())


def test_learn_draws_paths_regret_and_exploitability(cli, open_report):
    assert cli("game", "learn", "shapley", "--seeds", 2, "--require", "play", "--out", "run").returncode == 1
    text = open_report("run/report.html").inner_text("body")
    assert all(title in text for title in ("Path of fictitious-play-1", "Regret", "Exploitability", "play converges"))
    assert "do not reach a Nash equilibrium" in text and "The game's payoffs" in text
