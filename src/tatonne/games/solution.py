"""A direct solution as an experiment, so that scenarios can check and sweep it."""

from fractions import Fraction
from typing import Annotated, Any

import polars as pl
from pydantic import Field

from tatonne.core.errors import InputError
from tatonne.core.panels import Metric, Text
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import Positive
from tatonne.games.answers import Method, solve
from tatonne.games.forms import Game
from tatonne.games.library import load
from tatonne.games.settings import GameSource
from tatonne.games.solution_panels import with_game
from tatonne.games.solvers.correlated import Objective
from tatonne.games.wording import in_words

_MEANINGS = {
    "equilibria": "How many equilibria were found",
    "exploitability": "The most that one player gains by deviating from a solution found",
    "best_payoff": "This player's largest payoff in the solutions found",
    "worst_payoff": "This player's smallest payoff in the solutions found",
}


class GameSolution(Experiment):
    """The settings are those of `tatonne game solve`. Players are numbered from 1."""

    game: GameSource
    """A bundled game's name, a file, or a table of payoffs."""
    method: Method = "auto"
    """`auto` lists all extreme Nash equilibria if the game is small, and otherwise finds one."""
    objective: Objective = "utilitarian"
    """What a correlated or coarse equilibrium maximises."""
    player: Annotated[int, Field(ge=1)] = 1
    """The Stackelberg leader, or the libertarian's player."""
    tolerance: Positive | None = None
    """The exploitability that CFR+ must reach, in units of payoff."""
    iterations: Annotated[int, Field(ge=1)] | None = None
    """The most that CFR+ may take."""

    def metric_names(self, plan: Plan) -> None:
        if plan.agents:
            raise InputError('a game-solution has no agents. Remove them, or use kind = "game-learning"')

    def run(self, plan: Plan) -> Result:
        game = load(self.game)
        stops: dict[str, Any] = {"tolerance": self.tolerance, "iterations": self.iterations}
        return reported(game, solve(game, self.method, self.objective, self.player - 1, **stops))


def reported(game: Game, answer: dict[str, Any]) -> Result:
    """An answer from `games.solve` as a result: its metrics, its words, and the tree or table."""
    metrics = _metrics(answer)
    result = Result(
        {"metrics": pl.DataFrame([metrics])},
        title=game.title,
        panels=(Text(title="Solution", code=in_words(game, answer), wide=True),),
        meanings={name: Metric(meaning=_MEANINGS[name.partition(".")[0]]) for name in metrics},
    )
    return with_game(result, game, answer)


def _metrics(answer: dict[str, Any]) -> dict[str, float]:
    found = answer.get("equilibria", [answer])
    rows = [each.get("payoffs") or [own["level"] for own in each["safety"]] for each in found]
    metrics = {"equilibria": float(len(found))} if "equilibria" in answer else {}
    if gains := [float(Fraction(each["exploitability"])) for each in found if "exploitability" in each]:
        metrics["exploitability"] = max(gains)
    for player, column in enumerate(zip(*rows, strict=True), 1):
        payoffs = [float(Fraction(payoff)) for payoff in column]
        metrics |= {f"best_payoff.{player}": max(payoffs), f"worst_payoff.{player}": min(payoffs)}
    return metrics
