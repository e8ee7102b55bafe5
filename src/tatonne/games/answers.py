"""A game's solution by a named method, as data for JSON. Exact numbers are strings such as "1/3"."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Literal, get_args

import numpy as np

from tatonne.core.errors import InputError, suggest
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.library import Game, tabular
from tatonne.games.normal_form import NormalForm
from tatonne.games.solvers.commitment import stackelberg
from tatonne.games.solvers.correlated import Objective, correlated_equilibrium
from tatonne.games.solvers.nash import nash_equilibria, one_equilibrium
from tatonne.games.solvers.pure import pure_equilibria
from tatonne.games.solvers.regret import Equilibrium
from tatonne.games.solvers.zero_sum import saddle_point, safety
from tatonne.games.stochastic import StochasticGame

Method = Literal["all", "one", "pure", "zero-sum", "safety", "correlated", "coarse", "stackelberg"]


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(plain, value))
    if isinstance(value, Fraction):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def solve(game: Game, method: Method = "all", objective: Objective = "utilitarian", player: int = 0) -> dict[str, Any]:
    """`player`, from 0, is the Stackelberg leader or the one whom the libertarian objective favours."""
    if method not in get_args(Method):
        raise InputError(f"unknown method {method!r}. {suggest(method, get_args(Method))}")
    table = tabular(game)
    if not 0 <= player < len(table.shape):
        raise InputError(f"the game has only {len(table.shape)} players")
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
    if isinstance(game, ExtensiveForm):
        listed = [entry | {"behaviour": _behaviour(game, entry["profile"])} for entry in listed]
    answer = {"equilibria": listed, "complete": complete}
    return plain(answer | ({"value": equilibria[0].payoffs[0]} if method == "zero-sum" else {}))


def _nash(game: NormalForm, method: Method) -> tuple[list[Equilibrium], bool]:
    if method == "all":
        return nash_equilibria(game)
    if method == "pure":
        return pure_equilibria(game), False
    return [saddle_point(game) if method == "zero-sum" else one_equilibrium(game)], False


def _behaviour(tree: ExtensiveForm, profile: Sequence[np.ndarray]) -> list[list[dict[str, Any]]]:
    return [
        [_by_name(at.actions, moves) for at, moves in zip(tree.information_sets(player), own, strict=True)]
        for player, own in enumerate(tree.behaviour(profile))
    ]


def _by_name(names: Sequence[str], probabilities: np.ndarray) -> dict[str, Any]:
    labels = [name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names)]
    return dict(zip(labels, probabilities, strict=True))


def _markov(game: StochasticGame, method: Method) -> dict[str, Any]:
    from tatonne.games.solvers.markov import markov_equilibria, shapley_iteration

    if method not in ("all", "one", "zero-sum"):
        raise InputError(f"method {method} needs one payoff table, and this is a stochastic game. Use all or one")
    found = [shapley_iteration(game)] if method == "zero-sum" else markov_equilibria(game)
    state = int(game.start.argmax())
    listed = [
        {
            "profile": [policy[state, :count] for policy, count in zip(policies, game.choices[state], strict=True)],
            "payoffs": values[:, state],
            "policies": policies,
            "values": values,
        }
        for policies, values in found[: None if method == "all" else 1]
    ]
    return {"equilibria": listed, "complete": False, "state": state, "states": len(game.start)}
