import numpy as np
import pytest
from pytest import approx

from tatonne import InputError, games
from tatonne.games.open import END, markov


def walk(rewards, successors):
    """Certain moves, with no discount."""
    return games.mdp(rewards, np.eye(len(successors))[successors], discount=1)


@pytest.mark.parametrize("solve", [games.policy_iteration, games.value_iteration])
def test_a_corridor_with_a_wall_to_walk_into(solve):
    corridor = walk([[-1, -1]] * 3 + [[0, 0]], [[0, 1], [0, 2], [1, 3], [3, 3]])
    values, actions = solve(corridor)
    assert values == approx([-3, -2, -1, 0]) and actions[:3].tolist() == [1, 1, 1]
    assert games.solve(corridor)["equilibria"][0]["payoffs"] == approx([-3])
    assert games.policy_regrets(corridor, [corridor.uniform(0)])[0] == approx([9, 8, 5, 0])
    with pytest.raises(InputError, match="from state 0 this policy never ends"):
        games.evaluate(corridor, np.eye(2)[[0, 0, 0, 0]])


def test_the_gambler_plays_boldly_although_waiting_is_free():
    def outcomes(capital, moves):
        for chance, after in ((0.4, capital + int(moves[0])), (0.6, capital - int(moves[0]))):
            yield chance, after if 0 < after < 8 else None, [after == 8]

    def stakes(capital):
        return [list(map(str, range(min(capital, 8 - capital) + 1)))]

    gambler = games.StochasticGame.from_rules({2: 1}, stakes, outcomes, discount=1)
    assert games.policy_iteration(gambler).values[0] == approx(0.4**2)


def test_totals_are_the_limit_of_discounted_values():
    random = np.random.default_rng(0)
    rewards, transitions = random.normal(size=(8, 3)), random.dirichlet(np.ones(8), (8, 3))
    rewards[-1], transitions[-1] = 0, np.eye(8)[-1]
    total, nearly = (games.policy_iteration(games.mdp(rewards, transitions, each)).values for each in (1, 1 - 1e-8))
    assert total == approx(nearly, abs=1e-4)


@pytest.mark.parametrize(
    ("rewards", "successors", "cause"),
    [
        ([[0, 0], [-1, -1], [0, 0]], [[1, 2], [1, 1], [2, 2]], "state 1 the MDP never ends"),
        ([[0, 0], [1, 5], [0, 0]], [[2, 2], [1, 2], [2, 2]], "state 1 .* gains for ever"),
        ([[0, 0], [0, -5], [0, 0]], [[2, 2], [1, 2], [2, 2]], "state 1 .* loops for free"),
    ],
)
def test_one_that_never_ends_is_refused_with_the_state(rewards, successors, cause):
    with pytest.raises(InputError, match=cause):
        games.solve(walk(rewards, successors))


def test_an_open_game_that_is_sure_to_end_needs_no_discount():
    def search(g, state, hope):
        g.pay("seeker", -1)
        if state == "start":
            return "looking"
        if g.decide("move", player="seeker", actions=["look", "buy"]) == "look":
            return g.chance("luck", {END: hope, "looking": 1 - hope})
        g.pay("seeker", -9)
        return END

    model = markov(lambda g, state: search(g, state, 0.25), start="start")
    assert model.check(model.solve()).payoffs["seeker"] == approx(-5)
    with pytest.raises(InputError, match="from state 'start' play can go on for ever"):
        markov(lambda g, state: search(g, state, 0), start="start").solve()


def test_games_of_several_players_still_discount():
    with pytest.raises(InputError, match="only for an MDP that ends"):
        games.repeated(games.load("dilemma"), discount=1)
