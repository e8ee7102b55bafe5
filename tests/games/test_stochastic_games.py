import numpy as np
import pytest

from tatonne import InputError, games
from tatonne.games.solvers.markov import verified_policies


def test_littmans_soccer():
    game = games.load("soccer")
    solution = games.shapley_iteration(game)
    assert len(game.start) == 760
    assert solution.values[0, :2] == pytest.approx([0.218484, -0.218484], abs=1e-6)
    q = game.q_values(solution.values)[0].reshape(-1, 5, 5)
    assert (q.max(axis=1).min(axis=1) > q.min(axis=2).max(axis=1) + 1e-9).sum() == 56


def test_greenwalds_soccer():
    game = games.load("greenwald-soccer")
    values = games.shapley_iteration(game).values
    assert (len(game.start), values[0, 0]) == (56, pytest.approx(-26.910299, abs=1e-6))
    assert game.stage_game(0, values).payoffs[0, 1, 4] == pytest.approx(-29.6013, abs=1e-4)


def test_grid_games():
    crossing = games.load("grid-1")
    q = crossing.stage_game(0, games.markov_equilibria(crossing)[0].values).payoffs
    assert q[0] == pytest.approx(np.array([[97.0299, 97.0299], [97.0299, 95.0596]]), abs=1e-4)
    found = sorted(games.markov_equilibria(games.load("grid-2")), key=lambda each: each.values[0, 0])
    expected = np.array([[49.005, 98.01], [49.369043, 49.369043], [98.01, 49.005]])
    assert np.array([each.values[:, 0] for each in found]) == pytest.approx(expected, abs=1e-6)
    assert found[1].policies[0][0, 1] == pytest.approx(0.970206, abs=1e-6)


@pytest.mark.parametrize("states", [1, 30, 1100])
def test_value_and_policy_iteration_solve_bellmans_equation(states):
    random = np.random.default_rng(states)
    rewards, transitions = random.normal(size=(states, 2)), np.zeros((states, 2, states))
    np.put_along_axis(transitions, random.integers(states, size=(states, 2, 4)), 1, axis=-1)
    transitions /= transitions.sum(axis=-1, keepdims=True)
    for solve in (games.value_iteration, games.policy_iteration):
        values, actions = solve(games.mdp(rewards, transitions, 0.95))
        q = rewards + 0.95 * transitions @ values
        assert values == pytest.approx(q.max(axis=1), abs=1e-7)
        assert (actions == q.argmax(axis=1)).all()


@pytest.mark.parametrize(("discount", "gain"), [(0.6, 0), (0.4, 2 / 3)])
def test_grim_trigger_holds_only_for_the_patient(discount, gain):
    game = games.repeated(games.load("dilemma"), discount, memory=1)
    grim = np.eye(2)[[0, 0, 1, 1, 1]]
    assert games.policy_regrets(game, [grim, grim])[:, 0] == pytest.approx([gain] * 2, abs=1e-9)


def test_longer_memory_forgets_the_oldest_round():
    successors = games.repeated(games.load("dilemma"), memory=2).successors[..., 0]
    after = lambda *joints: successors[after(*joints[:-1]), joints[-1]] if joints else 0  # noqa: E731
    assert after(3, 1, 2) == after(1, 2) != after(2, 1)


def test_probabilities_that_do_not_add_up_are_named():
    with pytest.raises(InputError, match=r"state 1.*\(0,\) add up to 0.9"):
        games.mdp([[0], [0]], [[[1, 0]], [[0.5, 0.4]]], 0.9)


def test_a_short_game_with_almost_no_discount_is_still_verified():
    def outcomes(state, moves):
        return [(1, None, [5 * (moves[0] == "D"), 5 * (moves[1] == "D")])]

    game = games.StochasticGame.from_rules({"once": 1}, lambda state: ["CD", "CD"], outcomes, 1 - 1e-9)
    cooperate, defect = np.eye(2)[:, None]
    assert verified_policies(game, [defect, defect]) and not verified_policies(game, [cooperate, defect])
