from pathlib import Path

import pytest
from pytest import approx

import tatonne
from tatonne import InputError, games
from tatonne.games.open import game, uniform

ENTRY = """EFG 2 R "Entry" { "Entrant" "Incumbent" }
p "" 1 1 "<b>door" { "In" "Out" } 0
p "" 2 1 "" { "Share" "Fight" } 0
t "" 1 "" { 3, 2 }
t "" 2 "" { -1, 0 }
t "" 3 "" { 0, 5 }
"""


@game
def poker(g, cards):
    mine = g.chance("first card", uniform(range(cards)))
    yours = g.chance("second card", uniform([card for card in range(cards) if card != mine]))
    won = 1 if mine > yours else -1
    if g.decide("open", player="A", actions=["check", "bet"], sees=mine) == "bet":
        won = 2 * won if g.decide("answer", player="B", actions=["fold", "call"], sees=yours) == "call" else 1
    elif g.decide("second", player="B", actions=["check", "bet"], sees=yours) == "bet":
        won = 2 * won if g.decide("last", player="A", actions=["fold", "call"], sees=mine) == "call" else -1
    g.pay("A", won)
    g.pay("B", -won)


def test_kuhn_needs_no_options(cli):
    answer = cli("game", "solve", "kuhn", "--json").json
    (found,) = answer["equilibria"]
    assert (found["payoffs"], found["exploitability"], answer["complete"]) == (["-1/18", "1/18"], "0", False)
    by_name = dict(zip(answer["information_sets"][1], found["behaviour"][1], strict=True))
    assert by_name["2 bet"] == {"fold": "2/3", "call": "1/3"}  # the second player's optimum is unique
    assert not Path("runs").exists()


def test_a_small_tree_is_listed_with_concepts_and_drawn(cli, tmp_path, open_report):
    (tmp_path / "entry.efg").write_text(ENTRY)
    printed = cli("game", "solve", "entry.efg", "--out", "run").stdout
    assert "1: subgame perfect" in printed and "2: Nash, but not subgame perfect" in printed
    assert "Equilibrium 3" not in printed and "1 more with the same path" in printed
    assert "at <b>door: In" in printed and "at set 1 (as after In): Share" in printed and "no other extreme" in printed
    text = open_report("run/report.html").inner_text("body")
    assert all(words in text for words in ("Behaviour", "<b>door", "never played", "3, 2"))
    (perfect,) = cli("game", "solve", "entry.efg", "--method", "perfect", "--json").json["equilibria"]
    assert perfect["payoffs"] == ["3", "2"]


def test_a_table_is_reported_with_its_payoffs(cli):
    report = cli("game", "solve", "chicken").stdout.rpartition("Report: ")[2].strip()
    assert "2, 7" in Path(report).read_text()


def test_a_tree_past_a_methods_limit_is_told_the_remedy(cli):
    assert cli("game", "solve", "leduc", "--method", "all").refused("250,000", "no options")
    assert cli("game", "learn", "leduc", "fictitious-play").refused("cfr-plus")
    assert cli("game", "solve", "kuhn-3", "--method", "perfect", "--iterations", 9).refused("--method one")
    assert cli("game", "solve", "kuhn", "--method", "cfr", "--tolerance", 0).refused("tolerance = 0")
    wide = games.NormalForm([[[0] * 20_001], [[0] * 20_001]])
    with pytest.raises(InputError, match=r"20,000\. Use --method cfr"):
        games.tree_saddle_point(games.extensive_form.simultaneous(wide))


def test_too_many_nodes_are_refused_before_they_are_read(cli, tmp_path):
    (tmp_path / "huge.efg").write_text('EFG 2 R "" { "a" }\n' + 't "" 0\n' * 2_500_001)
    assert cli("game", "solve", "huge.efg").refused("huge.efg", "2,500,001 nodes", "each subgame")


def test_cfr_learns_with_an_exploitability_curve(cli, open_report):
    assert cli("game", "learn", "kuhn-3", "--steps", 500, "--out", "run").returncode == 0
    text = open_report("run/report.html").inner_text("body")
    assert "Exploitability" in text and "cfr-plus-3" in text
    assert cli("game", "learn", "kuhn", "cfr", "q-learning").refused("only each other")
    assert cli("game", "learn", "soccer", "cfr").refused("stochastic game")
    assert cli("game", "learn", "kuhn", "cfr", "--require", "play").refused("--require")
    with pytest.raises(InputError, match="no sampled rounds"):
        games.Match(games.Lineup(games.load("pennies"), [games.CFR()] * 2))


def test_cfr_plus_outruns_cfr_and_both_take_tables():
    def learnt(name, kind):
        scenario = {"world": {"kind": "game-learning", "game": name}, "agents": [{"kind": kind}] * 2, "steps": 2000}
        return tatonne.run(scenario).metrics

    plain, plus = learnt("kuhn", "cfr"), learnt("kuhn", "cfr-plus")
    assert 3 * plus["exploitability"].value < plain["exploitability"].value < 2e-3
    assert plus["value.cfr-plus-1"].value == approx(-1 / 18, abs=1e-4)
    assert learnt("teaching", "cfr-plus")["value.cfr-plus-1"].value == approx(2, abs=1e-3)


def test_an_open_game_too_large_for_its_normal_form():
    model = poker(6)
    assert not model.finite().has_normal_form
    report = model.check(model.solve())
    assert report.perfect and report.payoffs["A"] == approx(-11 / 180)
    learnt = model.learn(rounds=1000, learners=[games.CFRPlus()] * 2)
    assert learnt.exploitability[1000] < 1e-3 < learnt.exploitability[0]
    assert "open, seeing 0" in games.solve(model.finite())["information_sets"][0]
