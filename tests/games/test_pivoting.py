import numpy as np
import pytest

from tatonne import games
from tatonne.games.solvers import bimatrix, pivoting, zero_sum


def answers(payoffs):
    """Straight from floating point, with no exact method or HiGHS to fall back on."""
    game = games.NormalForm(payoffs.astype(float))
    safety = zero_sum._by_pivoting(game, 0, game.payoffs[0])
    return np.concatenate([*bimatrix._floating_path(game, 0).profile, safety.strategy, safety.punishment])


def test_games_full_of_ties_get_the_same_verified_answers_compiled_or_not(monkeypatch):
    random = np.random.default_rng(0)
    tables = [random.integers(random.integers(1, 5), size=(2, *random.integers(1, 20, 2))) for _ in range(60)]
    found = []
    for seconds in (np.inf, 0):
        monkeypatch.setattr(pivoting, "_SECONDS_BEFORE_COMPILING", seconds)
        found.append(np.concatenate(list(map(answers, tables))))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("label", range(7))
def test_a_path_ends_where_the_exact_one_does(label):
    payoffs = np.random.default_rng(4).integers(1000, size=(2, 3, 4))
    exact, floats = (games.lemke_howson(games.NormalForm(table), label) for table in (payoffs, payoffs / 1))
    assert np.concatenate(floats.profile) == pytest.approx(np.concatenate(exact.profile).astype(float))


def test_a_kernel_is_compiled_only_for_a_large_table_or_after_long_use(monkeypatch):
    monkeypatch.setattr(pivoting, "kernel", lambda function: lambda table: "compiled")
    solve = pivoting.when_worth_it(lambda table: "plain")
    assert [solve(np.empty((side, side))) for side in (95, 400, 95)] == ["plain", "compiled", "plain"]
    monkeypatch.setattr(pivoting, "_SECONDS_BEFORE_COMPILING", 0)
    assert solve(np.empty((2, 2))) == "compiled"
