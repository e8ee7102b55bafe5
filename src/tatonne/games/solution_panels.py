"""The report of a solution: the tree or table, and its equilibria."""

from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.panels import Table
from tatonne.core.result import Result
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.forms import Game
from tatonne.games.normal_form import NormalForm
from tatonne.games.trees.picture import tree_picture
from tatonne.games.wording import distinct_paths

_MOST_PICTURES = 4
_MOST_TABULATED_EQUILIBRIA = 100
_MOST_SHOWN_CELLS = 300
_MOST_SHOWN_COLUMNS = 12


def with_game(result: Result, game: Game, answer: dict[str, Any]) -> Result:
    """The result, with a tree and its behaviour or with a small game's payoffs."""
    if isinstance(game, ExtensiveForm):
        return _with_tree(result, game, answer) if "information_sets" in answer else result
    if isinstance(game, NormalForm) and game.payoffs[0].size <= _MOST_SHOWN_CELLS:
        note = f"Each cell has the payoffs of {', '.join(game.players)}, in that order."
        return result.with_panels(
            Table(title="The game", note=note, table="payoffs", wide=True), payoffs=_payoffs(game)
        )
    return result


def _payoffs(game: NormalForm) -> pl.DataFrame:
    """The last player's actions are columns, if they fit. Numbers keep equal names apart."""
    names = [[f"{number}. {name}" for number, name in enumerate(actions, 1)] for actions in game.actions]
    paid = [", ".join(map(str, game.payoffs_at(cell))) for cell in np.ndindex(game.shape)]
    across = names.pop() if len(names) > 1 and game.shape[-1] <= _MOST_SHOWN_COLUMNS else ["payoffs"]
    down = [", ".join(own[i] for own, i in zip(names, cell, strict=True)) for cell in np.ndindex(*map(len, names))]
    return pl.DataFrame({"actions": down} | {name: paid[column :: len(across)] for column, name in enumerate(across)})


def _with_tree(result: Result, tree: ExtensiveForm, answer: dict[str, Any]) -> Result:
    rows = []
    for number, (equilibrium, _) in enumerate(distinct_paths(answer)[:_MOST_TABULATED_EQUILIBRIA], 1):
        behaviour = {}
        for player, (names, own) in enumerate(zip(answer["information_sets"], equilibrium["behaviour"], strict=True)):
            for decision, name, moves in zip(tree.information_sets(player), names, own, strict=True):
                behaviour[decision] = [Fraction(each) if isinstance(each, str) else each for each in moves.values()]
                shares = zip(moves, map(float, behaviour[decision]), strict=True)
                rows += [(number, tree.players[player], name, move, share) for move, share in shares]
        if number <= _MOST_PICTURES:
            result = result.with_panels(
                tree_picture(f"Equilibrium {number}: {equilibrium['concept']}", tree, behaviour)
            )
    if not rows:
        return result
    table = pl.DataFrame(rows, ["equilibrium", "player", "information_set", "move", "probability"], orient="row")
    return result.with_panels(Table(title="Behaviour", table="behaviour", wide=True), behaviour=table)
