import numpy as np
import pytest

from tatonne import InputError, games

HEAD = 'NFG 1 R "t" { "a" "b" }\n'
TREE = 'EFG 2 R "t" { "a" "b" }\n'


def test_the_first_player_varies_fastest_and_numbers_are_exact():
    by_payoff = games.parse_nfg(HEAD + "{ 2 1 }\n0.1 1/3, -2 1e2")
    by_outcome = games.parse_nfg(HEAD + '{ { "x" "y" } { "z" } } "" { { "" -2, 100 } { "" 1/10 1/3 } } 2 1')
    assert by_payoff.exact.astype(str).tolist() == [[["1/10"], ["-2"]], [["1/3"], ["100"]]]
    assert (by_payoff.exact == by_outcome.exact).all()


def test_what_is_written_reads_back(tmp_path):
    names = [['say "hi"', "back\\"], ["a b", "{", "é"], ["only"]]
    game = games.NormalForm(np.random.default_rng(0).normal(size=(3, 2, 3, 1)), ["p", "q", "r"], names, "two\nlines")
    games.write_nfg(game, tmp_path / "game.nfg")
    back = games.load(tmp_path / "game.nfg")
    assert (back.title, back.players, back.actions) == (game.title, game.players, game.actions)
    assert (back.payoffs == game.payoffs).all()
    with pytest.raises(InputError, match="exists already"):
        games.write_nfg(game, tmp_path / "game.nfg")


def test_inner_outcomes_add_and_repeats_may_be_left_out():
    nodes = 'c "" 1 "" { "h" 1/4 "t" 3/4 } 1 "" { 1 0 }\np "" 1 1 "" { "l" "r" } 0\nt "" 1\nt "" 0\np "" 1 1 0\n'
    tree = games.parse_efg(TREE + nodes + 't "" 0\nt "" 2 "" { 4 4 }')
    assert tree.normal_form.payoffs.tolist() == [[[1.25], [4]], [[0], [3]]]
    assert games.solve(tree)["equilibria"][0]["behaviour"] == [[{"l": "0", "r": "1"}], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected the header"),
        (HEAD + "{ 2 1 }\n1 2\n3 x", "line 4: expected a payoff.*'x'"),
        (HEAD + "{ 2 1 }\n1 2\n3 1/0", "line 4: expected a payoff"),
        (HEAD + "{ 2 1 }\n1 2\n3", "line 4: the file ends after 3 of the game's 4 payoffs"),
        (HEAD + "{ 1 1 }\n1 2\n3", "line 4: expected the file to end"),
        (HEAD + "{ 2 }\n1 2", "line 2: .*each of 2 players"),
        (HEAD + "{ 99999 99999 }", "line 2: .*the limit"),
        (HEAD + '{ 1 1 } {\n{ "" 1 } } 1', "line 3: this outcome has 1 payoffs for 2 players"),
        (HEAD + '{ 1 1 } { { "" 1 2 } }\n2', "line 3: expected an outcome.*0 to 1"),
        (HEAD + '{ { "x }\n{ "y" } } 1 2', "line 2: a string has no closing quote"),
        (TREE + 'p "" 3 1 "" { "l" } 0', "line 2: expected a player"),
        (TREE + 'p "" 1 1 "" { "l" "r" } 0\nt "" 0', "line 3: expected a node.*the file ends"),
        (TREE + 'c "" 1 "" { "l" 0.5 "r" 0.4 } 0', "line 2: .*add up to 9/10"),
        (TREE + 'p "" 1 1 "" { "l" } 0\np "" 1 1 "" { "r" } 0', "line 3: .*different actions"),
        (TREE + 'p "" 1 1 "" { "l" } 1 "" { 1 1 }\nt "" 1 "" { 1 2 }', "line 3: .*different payoffs"),
        (TREE + 't "" 7', "line 2: outcome 7 is new"),
        (TREE + 'p "" 1 1 "" { "l" "r" } 0\nt "" 0\np "" 1 1 0\nt "" 0\nt "" 0', "perfect recall"),
    ],
)
def test_a_malformed_file_gets_its_line_and_cause(cli, tmp_path, text, message):
    (tmp_path / "game.nfg").write_text(text)
    with pytest.raises(InputError, match=message):
        games.solve(games.load("game.nfg"))
    assert cli("game", "solve", "game.nfg").refused("game.nfg")


def test_unclosed_quotes_are_refused_in_one_pass(cli, tmp_path):
    (tmp_path / "g.nfg").write_text('NFG 1 R "t" { "a" "b" } { 2 2 }\n' + '\\"' * 300_000)
    assert cli("game", "solve", "g.nfg").refused("line 2", "no closing quote")


def test_a_long_list_of_payoffs_is_exact_and_its_faults_are_placed():
    text = HEAD + "{ 100 100 }\n" + "0.1, -1/3\n" * 9999
    game = games.parse_nfg(text + "1e2 0.10000000000000000001")
    assert list(map(str, game.exact[:, 0, 0])) == ["1/10", "-1/3"] and game.payoffs[:, 0, 0].tolist() == [0.1, -1 / 3]
    assert list(map(str, game.exact[:, -1, -1])) == ["100", f"{10**19 + 1}/{10**20}"]
    with pytest.raises(InputError, match=r"line 10002: expected a payoff.*'1-2'"):
        games.parse_nfg(text + "1-2")


def test_a_tree_with_too_many_plans_is_refused_before_they_are_listed():
    bids = " ".join(['"bid"'] * 500)
    nodes = "".join(f'p "" 1 {seen} "" {{ {bids} }} 0\n' + 't "" 0\n' * 500 for seen in (1, 2, 3))
    with pytest.raises(InputError, match="limit of 250,000"):
        games.solve(games.parse_efg(TREE + 'c "" 1 "" { "a" 1/3 "b" 1/3 "c" 1/3 } 0\n' + nodes), "all")
