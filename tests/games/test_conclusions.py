"""What the reports of finite games open with, and that they show the payoffs."""

import numpy as np
import pytest

import tatonne
from tatonne import games

ALONE = {"payoffs": [[1, 5, 2]]}


@pytest.mark.parametrize(
    ("game", "method", "words", "table"),
    [
        ("teaching", "auto", "one equilibrium, in which Row gets 2 and Column gets 1. Row plays Down", "payoffs"),
        ("chicken", "all", "3 extreme equilibria. Across them, Row gets from 2 to 7", "payoffs"),
        ("chicken", "one", "There may be others.", "payoffs"),
        ("pennies", "pure", "no pure equilibrium", "payoffs"),
        ("pennies", "zero-sum", "Under optimal play, Row gets 0", "payoffs"),
        ("chicken", "correlated", "Row gets 21/4 and Column gets 21/4", "payoffs"),
        ("teaching", "stackelberg", "If Row commits first to its best strategy, Row gets 11/3", "payoffs"),
        ("kuhn", "safety", "Player 1 can guarantee -1/18", "payoffs"),
        ("kuhn", "pure", "no pure equilibrium", "payoffs"),
        ("kuhn", "cfr", "In an approximate equilibrium, Player 1 gets -0.05", "behaviour"),
        ("greenwald-soccer", "auto", "Under optimal play, Player 1 gets -26.9103", "rewards"),
        (ALONE, "auto", "Player 1 gets 5. Player 1 plays 2.", "payoffs"),
    ],
)
def test_a_solution(game, method, words, table):
    result = tatonne.run(games.GameSolution(game=game, method=method))
    assert words in result.answer
    assert table in [getattr(panel, "table", None) for panel in result.panels]


def test_a_large_table_shows_its_corner():
    payoffs = np.arange(3 * 7 * 6 * 20).reshape(3, 7, 6, 20)
    result = tatonne.run(games.GameSolution(game=games.NormalForm(payoffs), method="pure"))
    assert result.tables["payoffs"].shape == (30, 13) and "corner of a 7×6×20 table" in result.panels[-1].note
    assert result.tables["payoffs"].row(7)[3] == ", ".join(map(str, payoffs[:, 1, 1, 2]))


def test_learning():
    def learn(game, learner):
        return tatonne.run(games.GameLearning(game=game), [learner] * 2, steps=1000, seeds=1)

    dilemma = learn("dilemma", games.FictitiousPlay())
    assert "In 1,000 rounds the players reach a Nash equilibrium" in dilemma.answer
    assert "pays 1 to fictitious-play-1 and 1 to fictitious-play-2" in dilemma.answer
    assert dilemma.tables["payoffs"].rows() == [("1. Cooperate", "3, 3", "0, 5"), ("2. Defect", "5, 0", "1, 1")]
    poker = learn("kuhn", games.CFRPlus())
    assert "worth -0.0556 to cfr-plus-1" in poker.answer and "payoffs" in poker.panels[0].title
    soccer = learn("greenwald-soccer", games.QLearning())
    assert f"could gain {soccer.quote('exploitability')} by deviating" in soccer.answer
    assert sorted(soccer.tables["rewards"].to_series()) == [-100, 0, 100]


def test_a_tournament():
    learners = [games.RegretMatching(), games.Fixed()]
    result = tatonne.run(games.Tournament(games=["dilemma"]), learners, steps=1000, seeds=2)
    assert result.answer == "In 1 game, regret-matching meets 5 of the 5 criteria, and no other learner meets as many."
    assert result.tables["payoffs_1"].row(0)[1] == "3, 3"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": "ultimatum", "profile": "greedy"}, "is a Nash equilibrium, and it is subgame perfect"),
        ({"model": "ultimatum", "profile": "fair"}, 'At "accept", having seen 4, playing True earns 4 more'),
        ({"model": "repeated-dilemma", "arguments": {"discount": 0.4}}, "not a Nash equilibrium: A gains 0.667"),
        ({"model": "repeated-dilemma", "arguments": {"discount": 0.4}, "epsilon": 1}, "equilibrium to within 1"),
    ],
)
def test_an_open_game(settings, words):
    assert words in tatonne.run(games.open.GameCheck(**settings)).answer
