"""The experiment in which learners meet in a game and exact solvers judge them."""

from dataclasses import replace
from functools import cached_property
from threading import Event
from time import perf_counter
from typing import Annotated, Any

import polars as pl
from pydantic import Field

from tatonne.core.cores import spread
from tatonne.core.errors import InputError
from tatonne.core.plan import Experiment, Plan, members, named
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.games.judges import judge_of, judged
from tatonne.games.learners.contract import OBSERVABLES, Observable
from tatonne.games.library import load, tabular
from tatonne.games.match import Lineup
from tatonne.games.measures import MEANINGS, Measures, flattened
from tatonne.games.moments import log_spaced
from tatonne.games.panels import present_repeated, present_stochastic
from tatonne.games.settings import GameSource
from tatonne.games.stochastic import StochasticGame, repeated


class GameLearning(Experiment):
    """The agents take the players' seats in order."""

    agent_family = "learner"
    game: GameSource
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
        if self.memory:
            raise InputError(f"memory = {self.memory}, but a stochastic game has its own states. Remove it")
        return game if self.discount is None else replace(game, discount=self.discount)

    def stepped(self, steps: int) -> Any:
        from tatonne.games.stepping import GameWorld

        return GameWorld(self._played)

    def _lineup(self, plan: Plan) -> Lineup:
        return Lineup(self._played, [group.agent for group in plan.agents for _ in range(group.count)], self.observed)

    def metric_names(self, plan: Plan) -> list[str]:
        measures, _ = judged(self._lineup(plan), plan.seed, 2, (), Event(), lambda _: None)
        return list(flattened(measures, members(named(plan.agents))))

    def run(self, plan: Plan) -> Result:
        lineup, names = self._lineup(plan), members(named(plan.agents))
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

            runs = dict(zip(seeds, spread(one, seeds), strict=True))
        metrics = pl.DataFrame([{"seed": seed} | flattened(final, names) for seed, (final, _) in runs.items()])
        rows = [
            {"seed": seed, "step": step} | flattened(measures, names)
            for seed, (_, series) in runs.items()
            for step, measures in series.items()
        ]
        result = Result(
            {"metrics": metrics} | ({"series": pl.DataFrame(rows)} if rows else {}),
            title=f"{' against '.join(names)} in {lineup.game.title or 'a game'}",
            meanings={name: MEANINGS[name.partition(".")[0]] for name in metrics.columns[1:]},
            seconds=seconds,
        )
        return present_repeated(result, lineup, names, plan) if lineup.game.stage else present_stochastic(result)
