"""A direct solution as an experiment, so that scenarios can check and sweep it."""

from fractions import Fraction
from typing import Annotated

import polars as pl
from pydantic import Field

from tatonne.core.errors import InputError
from tatonne.core.panels import Metric, Text
from tatonne.core.plan import Experiment, Plan
from tatonne.core.result import Result
from tatonne.core.spec import Positive
from tatonne.games.answers import Method, solve
from tatonne.games.conclusions import of_solution
from tatonne.games.data import SolutionData
from tatonne.games.forms import Game
from tatonne.games.library import load
from tatonne.games.settings import GameSource
from tatonne.games.solution_panels import with_game
from tatonne.games.solvers.correlated import Objective
from tatonne.games.wording import in_words

_MEANINGS = {
    "equilibria": Metric(label="equilibria found", meaning="There may be others, unless the solution says not"),
    "exploitability": Metric(
        label="exploitability", meaning="The most that one player gains by deviating from a solution found"
    ),
    "best_payoff": Metric(label="best payoff", meaning="This player's largest payoff in the solutions found"),
    "worst_payoff": Metric(label="worst payoff", meaning="This player's smallest payoff in the solutions found"),
}


class GameSolution(Experiment):
    """Solves a game directly. The settings are those of `tatonne game solve`, and players are numbered from 1."""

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
        found = solve(
            game, self.method, self.objective, self.player - 1, tolerance=self.tolerance, iterations=self.iterations
        )
        return reported(game, found)


def reported(game: Game, answer: SolutionData) -> Result:
    """An answer from `games.solve` as a result: its metrics, its words, and the tree or table."""
    metrics = _metrics(answer)
    result = Result(
        {"metrics": pl.DataFrame([metrics])},
        title=game.title,
        panels=(Text(title="Solution", code=in_words(game, answer), wide=True),),
        meanings={name: _meaning(name) for name in metrics},
        answer=of_solution(game, answer),
    )
    return with_game(result, game, answer)


def _meaning(metric: str) -> Metric:
    """Players go by number, since compared games may name them differently."""
    measure, _, player = metric.partition(".")
    meaning = _MEANINGS[measure]
    return meaning.replace(label=f"{meaning.label} for player {player}") if player else meaning


def _metrics(answer: SolutionData) -> dict[str, float]:
    metrics = {}
    if "equilibria" in answer:
        found = answer["equilibria"]
        rows, metrics["equilibria"] = [each["payoffs"] for each in found], float(len(found))
        if gains := [float(Fraction(each["exploitability"])) for each in found if "exploitability" in each]:
            metrics["exploitability"] = max(gains)
    else:
        rows = [answer.get("payoffs") or [own["level"] for own in answer["safety"]]]
    for player, column in enumerate(zip(*rows, strict=True), 1):
        payoffs = [float(Fraction(payoff)) for payoff in column]
        metrics |= {f"best_payoff.{player}": max(payoffs), f"worst_payoff.{player}": min(payoffs)}
    return metrics
