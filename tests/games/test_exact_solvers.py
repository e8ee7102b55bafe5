import json
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tatonne import InputError, games
from tatonne.games.answers import plain
from tatonne.games.normal_form import fractions
from tatonne.games.solvers.linear import best_mixture
from tatonne.games.solvers.regret import require_equilibrium, swap_gains
from tatonne.games.solvers.stage import maximin

OBJECTIVES = ["utilitarian", "egalitarian", "republican", "libertarian"]


@st.composite
def degenerate_games(draw, most=4):
    rows, columns = draw(st.integers(1, most)), draw(st.integers(1, most))
    return games.NormalForm(np.random.default_rng(draw(st.integers(0, 10**6))).integers(-1, 2, (2, rows, columns)))


def as_set(equilibria):
    return {json.dumps([each["profile"], each["payoffs"]]) for each in equilibria}


def solved(rows):
    """Gauss-Jordan in fractions; None if singular."""
    rows = [list(map(Fraction, row)) for row in rows]
    for i in range(len(rows)):
        rows[i:] = sorted(rows[i:], key=lambda row: row[i] == 0)
        if not rows[i][i]:
            return None
        lead = [entry / rows[i][i] for entry in rows[i]]
        rows = [lead if k == i else [a - r[i] * b for a, b in zip(r, lead, strict=True)] for k, r in enumerate(rows)]
    return [row[-1] for row in rows]


def oracle(game):
    """Vertices by trying every set of tight constraints, paired by the definition of an equilibrium."""

    def vertices(table):
        count = table.shape[1]
        limits = [[*row, -1, 0] for row in table.tolist()] + [
            [*row, 0, 0] for row in (-np.eye(count, dtype=int)).tolist()
        ]
        points = (solved([*tight, [1] * count + [0, 1]]) for tight in combinations(limits, count))
        return {tuple(p[:-1]) for p in points if p and all(np.dot(row[:-1], p) <= 0 for row in limits)}

    pairs = product(vertices(game.exact[1].T), vertices(game.exact[0]))
    return {pair for pair in pairs if games.exploitability(game, pair) == 0}


@given(degenerate_games())
def test_degenerate_games_match_a_brute_force_oracle(game):
    found = [tuple(map(tuple, each.profile)) for each in games.extreme_equilibria(game)]
    assert sorted(found) == sorted(oracle(game))
    for label in range(sum(game.shape)):
        assert tuple(map(tuple, games.lemke_howson(game, label).profile)) in found


def test_gambits_games(shared_data):
    for name, expected in json.loads((shared_data / "gambit/expected.json").read_text())["games"].items():
        game = games.load(shared_data / "gambit" / name)
        table = getattr(game, "normal_form", game)
        assert game.title == expected["title"]
        assert list(table.shape) == expected.get("shape", expected.get("reduced_normal_form_shape")), name
        assert len(games.pure_equilibria(table)) == expected.get(
            "pure_count", expected.get("pure_nash_count_reduced_form")
        )
        answer = games.solve(game)
        assert answer["complete"] == (expected["players"] == 2)
        if "extreme_equilibria" in expected:
            assert as_set(answer["equilibria"]) == as_set(expected["extreme_equilibria"]), name
        if "extreme_equilibrium_payoffs" in expected:
            payoffs = {tuple(each["payoffs"]) for each in answer["equilibria"]}
            assert payoffs == set(map(tuple, expected["extreme_equilibrium_payoffs"])), name
        if "equilibria" in expected:
            assert_same_points(table, expected["equilibria"])


def assert_same_points(game, expected):
    found = [np.concatenate(each.profile).astype(float) for each in games.nash_equilibria(game).equilibria]
    assert len(found) == len(expected)
    for each in expected:
        assert abs(np.array(found) - np.concatenate(each["profile"])).max(axis=1).min() < 1e-5


def test_hard_games(shared_data):
    for case in json.loads((shared_data / "hard-games.json").read_text())["cases"]:
        game = games.NormalForm([case["A"], case["B"]]) if "A" in case else None
        if case["kind"] == "bimatrix":
            known = as_set(case["extreme_equilibria"])
            assert as_set(games.solve(game)["equilibria"]) == known
            assert as_set(plain(games.lemke_howson(game, k)._asdict()) for k in range(sum(game.shape))) <= known
        elif case["kind"] == "efg":
            answer = games.solve(games.parse_efg(case["efg"]))
            assert as_set(answer["equilibria"]) == as_set(case["reduced_form_extreme_equilibria"])
        elif case["kind"] == "normal_form":
            assert_same_points(games.NormalForm(case["payoffs"]), case["equilibria"])
        elif case["kind"] == "stackelberg":
            strategy, response, payoffs = plain(games.stackelberg(game))
            assert [strategy, response] == [case["leader_strategy"], case["follower_action"]]
            assert payoffs[0] == str(case["leader_value"])
        else:  # x = 10·p, with a third weight for what is left over
            goal = np.array([[*case["maximise"], 0]])
            limits = 10 * np.pad(case["A_ub"], ((0, 0), (0, 1))) - np.array(case["b_ub"])[:, None]
            compiled = np.zeros(3)
            maximin(np.vstack([goal, limits]).astype(float), 1, compiled)
            for weights in (
                best_mixture(fractions(goal), fractions(limits)),
                best_mixture(goal, limits / 30),
                compiled,
            ):
                assert 10 * weights[:2].astype(float) == pytest.approx(case["x"], abs=1e-7)


def test_textbook_answers():
    chicken, teaching = games.load("chicken"), games.load("teaching")
    assert games.solve(chicken, "correlated") == {
        "distribution": [["1/2", "1/4"], ["1/4", "0"]],
        "payoffs": ["21/4"] * 2,
    }
    assert games.solve(chicken, "correlated", "libertarian", 1)["payoffs"] == ["2", "7"]
    assert max(games.correlated_equilibrium(chicken, "republican").payoffs) == 7
    assert games.solve(teaching, "stackelberg")["payoffs"] == ["11/3", "2/3"]
    assert games.solve(teaching, "stackelberg", player=1)["payoffs"] == ["2", "1"]
    assert [games.safety(teaching, player).level for player in (0, 1)] == [2, Fraction(2, 3)]
    assert games.best_response(teaching, [[1, 0], [0.5, 0.5]], 1) == (1, 2)
    assert games.regrets(teaching, [["1/2", "1/2"], [0, 1]]) == [Fraction(1, 2), 0]


def test_a_coarse_equilibrium_can_pay_more():
    gaps = []
    for game in (games.NormalForm(np.random.default_rng(s).integers(0, 9, (2, 3, 3))) for s in range(30)):
        gaps.append(
            sum(games.correlated_equilibrium(game, coarse=True).payoffs)
            - sum(games.correlated_equilibrium(game).payoffs)
        )
    assert min(gaps) == 0 < max(gaps)


@given(degenerate_games(3), st.sampled_from(OBJECTIVES), st.sampled_from([1e-9, 1.0, 1e9]))
def test_floating_point_agrees_with_fractions_at_any_scale(game, objective, scale):
    floats = games.NormalForm(game.payoffs * scale)
    score = {"utilitarian": sum, "egalitarian": min, "republican": max, "libertarian": lambda p: p[0]}[objective]
    exact = games.correlated_equilibrium(game, objective)
    assert all(swap_gains(game, exact.distribution, player).max() == 0 for player in (0, 1))
    for found, expected in (
        (score(games.correlated_equilibrium(floats, objective).payoffs), score(exact.payoffs)),
        (games.stackelberg(floats).payoffs[0], games.stackelberg(game).payoffs[0]),
        (games.safety(floats, 1).level, games.safety(game, 1).level),
    ):
        assert found / scale == pytest.approx(float(expected), abs=1e-7)
    assert games.exploitability(floats, games.lemke_howson(floats).profile) <= 1e-7 * scale


def test_large_games():
    table = np.random.default_rng(0).random((200, 200))
    assert games.saddle_point(games.NormalForm([table, -table])).payoffs[0] == pytest.approx(0.50001389, abs=1e-8)
    for payoffs in (np.random.default_rng(1).random((2, 80, 60)), np.random.default_rng(1).integers(0, 3, (2, 60, 60))):
        game = games.NormalForm(payoffs)
        assert games.exploitability(game, games.one_equilibrium(game).profile) < 1e-7
        with pytest.raises(games.TooLarge, match="--method one"):
            games.extreme_equilibria(game)


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 2, 4), (3, 3, 3, 3), (7, 7, 7), (2,) * 6])
def test_more_players_always_get_an_equilibrium(shape):
    random = np.random.default_rng(len(shape))
    for payoffs in (random.random((len(shape), *shape)), random.integers(0, 3, (len(shape), *shape))):
        game = games.NormalForm(payoffs)
        assert games.exploitability(game, games.traced_equilibrium(game).profile) < 1e-7


def test_a_wrong_answer_is_never_returned():
    with pytest.raises(games.Unsolved):
        require_equilibrium(games.load("dilemma"), [np.array([1.0, 0.0])] * 2)


@pytest.mark.parametrize("payoffs", [[[1, 2], [3, 4]], [[[1]], [[1, 2]]], [[[np.nan]], [[1]]], [[["x"]], [["1"]]], []])
def test_bad_payoffs_are_refused(payoffs):
    with pytest.raises(InputError, match="payoffs"):
        games.NormalForm(payoffs)


def test_whole_numbers_beyond_64_bits_stay_exact():
    game = games.NormalForm([[10**19, 10**19 + 1, -1]])
    assert games.solve(game, "pure")["equilibria"] == [{"profile": [["0", "1", "0"]], "payoffs": [str(10**19 + 1)]}]


def test_a_constant_sum_far_from_zero_is_seen_through_rounding():
    shares = np.random.default_rng(0).random((3, 3))
    assert games.NormalForm([1e6 + shares / 3, 2e6 - shares / 3]).is_constant_sum
    assert not games.NormalForm([1e6 + shares / 3, 2e6 - shares / 4]).is_constant_sum


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda game: games.solve(game, "corelated"), "Did you mean 'correlated'"),
        (lambda game: games.correlated_equilibrium(game, "libertarian", player=2), "no player 2"),
        (lambda game: games.best_response(game, [[1, 0], [1, 0]], player=-1), "no player -1"),
    ],
)
def test_an_unknown_method_or_player_is_refused(ask, words):
    with pytest.raises(InputError, match=words):
        ask(games.load("chicken"))


def test_a_game_of_ties_gives_one_equilibrium_without_listing_all():
    game = games.NormalForm(np.zeros((3, 60, 60, 60), int))
    with pytest.raises(games.TooLarge):
        games.pure_equilibria(game)
    assert games.one_equilibrium(game).payoffs == (0, 0, 0)
