"""A game's solution by a named method, as data for JSON. Exact numbers are strings such as "1/3"."""

from contextlib import suppress
from fractions import Fraction
from typing import Any, Literal, get_args

import numpy as np

from tatonne.core.errors import InputError, suggest
from tatonne.games.data import SolutionData
from tatonne.games.extensive_form import ExtensiveForm, simultaneous
from tatonne.games.forms import Game, tabular
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.commitment import stackelberg
from tatonne.games.solvers.correlated import Objective, correlated_equilibrium
from tatonne.games.solvers.nash import nash_equilibria, one_equilibrium
from tatonne.games.solvers.pure import pure_equilibria
from tatonne.games.solvers.regret import Equilibrium, TooLarge
from tatonne.games.solvers.zero_sum import saddle_point, safety
from tatonne.games.stochastic import StochasticGame
from tatonne.games.trees.answers import tree_answer
from tatonne.games.trees.solving import Effort

Method = Literal[
    "auto", "all", "one", "pure", "perfect", "zero-sum", "cfr", "safety", "correlated", "coarse", "stackelberg"
]
_TABLE_METHODS = ("safety", "correlated", "coarse", "stackelberg")
"""These need the normal form of a tree."""


def plain(value: object) -> Any:
    """A solver's answer as JSON data, with each `Fraction` as a string."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(plain, value))
    if isinstance(value, Fraction):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def solve(
    game: Game,
    method: Method = "auto",
    objective: Objective = "utilitarian",
    player: int = 0,
    *,
    tolerance: float | None = None,
    iterations: int | None = None,
) -> SolutionData:
    """Solve a game by a named method. This gives the object that `tatonne game solve --json` prints.

    Args:
        game: A table, a tree or a stochastic game, as from `load`.
        method: `auto` lists every equilibrium of a small game, and finds one of a larger. `docs/games.md` has the
            others.
        objective: What a correlated or coarse equilibrium maximises.
        player: The Stackelberg leader, or the one whom the libertarian objective favours, counted from 0.
        tolerance: The exploitability that CFR+ must reach, in units of payoff.
        iterations: The most that CFR+ may take.

    Returns:
        Plain data, in which exact numbers are strings such as "1/3".

    Raises:
        Unsolved: If the method finds nothing that passes verification.

    Example:
        >>> from tatonne import games
        >>> games.solve(games.load("dilemma"))["equilibria"]
        [{'profile': [['0', '1'], ['0', '1']], 'payoffs': ['1', '1']}]
    """
    if method not in get_args(Method):
        raise InputError(f"unknown method {method!r}. {suggest(method, get_args(Method))}")
    players = len(game.players if isinstance(game, ExtensiveForm) else game.shape)
    if not 0 <= player < players:
        raise InputError(f"the game has only {players} players")
    effort = Effort(tolerance, iterations)
    if isinstance(game, NormalForm) and method in ("perfect", "cfr"):
        game = simultaneous(game)
    if isinstance(game, ExtensiveForm) and method not in _TABLE_METHODS:
        return plain(tree_answer(game, method, effort))
    table = tabular(game)
    if isinstance(table, StochasticGame):
        return plain(_markov(table, method))
    if method == "safety":
        found = [safety(table, i) for i in range(len(table.shape))]
        return plain({"safety": [{"level": each.level, "strategy": each.strategy} for each in found]})
    if method in ("correlated", "coarse"):
        return plain(correlated_equilibrium(table, objective, player=player, coarse=method == "coarse")._asdict())
    if method == "stackelberg":
        return plain({"leader": player} | stackelberg(table, player)._asdict())
    equilibria, complete = _nash(table, method)
    listed = [each._asdict() for each in equilibria]
    answer = {"equilibria": listed, "complete": complete}
    return plain(answer | ({"value": equilibria[0].payoffs[0]} if method == "zero-sum" else {}))


def _nash(game: NormalForm, method: Method) -> tuple[list[Equilibrium], bool]:
    if method == "auto":
        with suppress(TooLarge):
            return nash_equilibria(game)
    if method == "all":
        return nash_equilibria(game)
    if method == "pure":
        return pure_equilibria(game), False
    return [saddle_point(game) if method == "zero-sum" else one_equilibrium(game)], False


def _markov(game: StochasticGame, method: Method) -> dict[str, object]:
    from tatonne.games.solvers.markov import markov_equilibria, shapley_iteration

    if method not in ("auto", "all", "one", "zero-sum"):
        raise InputError(
            f"method {method} needs a tree or one payoff table, and this is a stochastic game. Use all or one"
        )
    found = [shapley_iteration(game)] if method == "zero-sum" else markov_equilibria(game)
    state = int(game.start.argmax())
    listed = [
        {
            "profile": [policy[state, :count] for policy, count in zip(policies, game.choices[state], strict=True)],
            "payoffs": values[:, state],
            "policies": policies,
            "values": values,
        }
        for policies, values in found[: None if method in ("auto", "all") else 1]
    ]
    return {"equilibria": listed, "complete": False, "state": state, "states": len(game.start)}
