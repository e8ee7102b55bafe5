"""The report of a solution: the tree or table, and its equilibria."""

from fractions import Fraction

import numpy as np
import polars as pl

from tatonne.core.panels import Table
from tatonne.core.result import Result
from tatonne.games.data import SolutionData
from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.forms import Game
from tatonne.games.normal_form import NormalForm
from tatonne.games.payoff_panels import with_payoffs, with_rewards
from tatonne.games.trees.picture import tree_picture
from tatonne.games.wording import distinct_paths, players_of

_MOST_PICTURES = 4
_MOST_TABULATED_EQUILIBRIA = 100
_DECIMALS = 10  # clears the rounding that an iteration leaves


def with_game(result: Result, game: Game, answer: SolutionData) -> Result:
    """Add the game's payoffs: a table, a tree with its behaviour, or a stochastic game's rewards and first state."""
    if isinstance(game, NormalForm):
        return with_payoffs(result, game)
    if isinstance(game, ExtensiveForm):
        is_drawn = "information_sets" in answer and answer["equilibria"]
        return _with_tree(result, game, answer) if is_drawn else with_payoffs(result, game.normal_form)
    values = np.array(answer["equilibria"][0]["values"])
    note = "A step's rewards plus the discounted value of what follows, in the first equilibrium."
    opening = game.stage_game(answer["state"], values.round(_DECIMALS))
    result = with_rewards(result, game, players_of(game))
    return with_payoffs(result, opening, "What the first state's actions are worth", "opening", note)


def _with_tree(result: Result, tree: ExtensiveForm, answer: SolutionData) -> Result:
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
