"""The three forms that a finite game can take."""

from tatonne.games.extensive_form import ExtensiveForm
from tatonne.games.normal_form import NormalForm
from tatonne.games.stochastic import StochasticGame

Game = NormalForm | ExtensiveForm | StochasticGame


def tabular(game: Game) -> NormalForm | StochasticGame:
    """The game, with a tree replaced by its reduced normal form."""
    return game.normal_form if isinstance(game, ExtensiveForm) else game
