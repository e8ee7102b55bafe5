"""The experiment in which learners meet in a game and exact solvers judge them."""

from dataclasses import replace
from functools import cached_property
from threading import Event
from time import perf_counter
from typing import Annotated

import polars as pl
from pydantic import Field

from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.plan import Experiment, Plan, members, named
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.games.extensive_form import ExtensiveForm, simultaneous
from tatonne.games.forms import tabular
from tatonne.games.judges import judge_of, judged
from tatonne.games.learners.cfr import CFR
from tatonne.games.learners.contract import OBSERVABLES, Learner, Observable
from tatonne.games.library import load
from tatonne.games.match import Lineup
from tatonne.games.measures import Measures, flattened, meanings_of
from tatonne.games.moments import log_spaced
from tatonne.games.panels import present_repeated, present_stochastic
from tatonne.games.settings import GameSource
from tatonne.games.stochastic import StochasticGame, repeated
from tatonne.games.trees.cfr import RegretMinimiser
from tatonne.games.trees.learning import learn_tree, measured, minimiser_for


def _learners(plan: Plan) -> list[Learner]:
    return [group.agent for group in plan.agents for _ in range(group.count)]


def _title(names: list[str], game: str) -> str:
    return f"{' against '.join(names)} in {game or 'a game'}"


class GameLearning(Experiment):
    """Learners play a game against each other, and exact solvers judge them. The agents take the seats in order."""

    agent_family = "learner"
    game: GameSource
    """A bundled game's name, a file, or a table of payoffs."""
    observed: tuple[Observable, ...] = tuple(OBSERVABLES)
    """What players can see. A learner that needs more is refused."""
    discount: Annotated[float, Field(ge=0, lt=1)] | None = None
    """By default the game's own, or 0.9 in a repeated game."""
    memory: Annotated[int, Field(ge=0, le=20)] = 0
    """In a repeated game, how many past rounds make up the state that Q-learners see."""

    @cached_property
    def _played(self) -> StochasticGame:
        game = tabular(load(self.game))
        if not isinstance(game, StochasticGame):
            return repeated(game, 0.9 if self.discount is None else self.discount, self.memory)
        if game.discount == 1 and self.discount is None:
            raise InputError("the game's discount is 1, but a learner's policy may never end. Set a discount below 1")
        if self.memory:
            raise InputError(f"memory = {self.memory}, but a stochastic game has its own states. Remove it")
        return game if self.discount is None else replace(game, discount=self.discount)

    def stepped(self, steps: int) -> object:
        from tatonne.games.stepping import GameWorld

        return GameWorld(self._played)

    def _lineup(self, plan: Plan) -> Lineup:
        return Lineup(self._played, _learners(plan), self.observed)

    @cached_property
    def _tree(self) -> ExtensiveForm:
        game = load(self.game)
        if isinstance(game, StochasticGame):
            raise InputError("CFR needs a tree or one payoff table, and this is a stochastic game. Use a Q-learner")
        return game if isinstance(game, ExtensiveForm) else simultaneous(game)

    def _minimiser(self, plan: Plan) -> RegretMinimiser | None:
        """CFR, if the agents ask for it in place of sampled rounds."""
        if not any(isinstance(group.agent, CFR) for group in plan.agents):
            return None
        if hidden := [need for need in CFR.needs if need not in self.observed]:
            raise InputError(f"CFR needs {OBSERVABLES[hidden[0]]}. Add {hidden[0]!r} to observed")
        return minimiser_for(self._tree, _learners(plan))

    def metric_names(self, plan: Plan) -> list[str]:
        if minimiser := self._minimiser(plan):
            return list(measured(minimiser, members(named(plan.agents))))
        measures, _ = judged(self._lineup(plan), plan.seed, 2, (), Event(), lambda _: None)
        return list(flattened(measures, members(named(plan.agents))))

    def run(self, plan: Plan) -> Result:
        names = members(named(plan.agents))
        if minimiser := self._minimiser(plan):
            return learn_tree(self._tree, minimiser, _title(names, self._tree.title), names, plan)
        lineup = self._lineup(plan)
        began = perf_counter()
        count = min(plan.record.points, judge_of(lineup.game).most_points)
        lineup.compile()
        seconds = {"compile": perf_counter() - began}
        first = 1 if lineup.game.stage else max(plan.steps // 1000, 1)
        points = log_spaced(first, plan.steps, count)
        seeds = range(plan.seed, plan.seed + plan.seeds)
        with progress("Learning", plan.steps * plan.seeds) as advance:

            def one(seed: int, stop: Event) -> tuple[Measures, dict[int, Measures]]:
                kept = points if seed - plan.seed < plan.record.seeds else ()
                return judged(lineup, seed, plan.steps, kept, stop, advance)

            runs = dict(zip(seeds, on_threads(one, seeds), strict=True))
        metrics = pl.DataFrame([{"seed": seed} | flattened(final, names) for seed, (final, _) in runs.items()])
        rows = [
            {"seed": seed, "step": step} | flattened(measures, names)
            for seed, (_, series) in runs.items()
            for step, measures in series.items()
        ]
        result = Result(
            {"metrics": metrics} | ({"series": pl.DataFrame(rows)} if rows else {}),
            title=_title(names, lineup.game.title),
            meanings=meanings_of(metrics.columns[1:]),
            seconds=seconds,
        )
        return (present_repeated if lineup.game.stage else present_stochastic)(result, lineup, names, plan)
