"""Train both levels on some fits of an ensemble, and judge them on the others."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError
from tatonne.core.plan import Experiment, Plan
from tatonne.core.progress import progress, ticker
from tatonne.core.result import Result
from tatonne.pandemic import outcomes, panels
from tatonne.pandemic.ensemble import Ensemble, Source
from tatonne.pandemic.model import LEVELS, Period
from tatonne.pandemic.policies import govern
from tatonne.pandemic.rollouts import call_in_float64, replay
from tatonne.pandemic.synthetic import Synthetic
from tatonne.pandemic.training import compile_scoring, train, updates_in_all
from tatonne.pandemic.world import MOST_DAYS, Pandemic

Priority = Annotated[float, Field(ge=1e-3, le=1e3)]


def _best_constant_level(worlds: Sequence[Pandemic]) -> int:
    """The stringency that gives the planner most welfare, if every region holds it throughout with no subsidy."""

    def welfare(level: int) -> float:
        return sum(replay(world, level, subsidies=0).welfare[-1] for world in worlds)

    return max(range(1, LEVELS + 1), key=welfare)


class PandemicStudy(Experiment):
    """Trains regions and a planner on some fits of an epidemic, and compares them with history on the others.

    `steps` are the days with decisions, and each seed is one held-out fit.
    """

    regions: Source = Synthetic()
    """The country, and the fits of its epidemic."""
    health_priority: Priority = 1.0
    """Multiplies every government's odds of health against output."""
    planner_priority: Priority = 1.0
    """Multiplies the planner's odds once more."""
    frontier: Annotated[tuple[Priority, ...], Field(max_length=16)] = ()
    """Other health priorities to train."""
    cooldown: Period | None = None
    """Days for which a region keeps a level; by default, the ensemble's."""
    aftermath: Annotated[int, Field(ge=0, le=365)] | None = None
    """Days that are scored after the last decision; by default, the ensemble's."""
    training_fits: Annotated[int, Field(ge=1)] = 4
    """How many fits to train on, up to half of them."""
    updates: Annotated[int, Field(ge=0, le=100_000)] = 300
    """Gradient steps in each stage."""
    training_seed: Annotated[int, Field(ge=0)] = 0
    """The seed of the random subsidies in pre-training."""

    def metric_names(self, plan: Plan) -> Sequence[str]:
        if plan.agents:
            raise InputError("agents: this world trains its own. Remove the [[agents]] blocks.")
        if plan.steps > MOST_DAYS:
            raise InputError(f"steps = {plan.steps:,}: a pandemic runs for at most {MOST_DAYS:,} days.")
        return list(outcomes.MEANINGS)

    def _worlds(self, ensemble: Ensemble, members: range, days: int, priority: float) -> list[Pandemic]:
        given = {"cooldown": self.cooldown, "aftermath": self.aftermath}
        changes = {name: value for name, value in given.items() if value is not None}
        values = ensemble.values.prioritised(priority, priority * self.planner_priority)
        ensemble = ensemble.replace(values=values, rules=ensemble.rules.replace(**changes))
        return [ensemble.world(member, days) for member in members]

    def stepped(self, steps: int) -> Pandemic:
        return self._worlds(self.regions.ensemble(), range(1), steps, self.health_priority)[0]

    def run(self, plan: Plan) -> Result:
        ensemble = self.regions.ensemble()
        members = range(len(ensemble.fits))
        # At least half of the fits are held out, unless there is only one.
        training = members[: max(min(self.training_fits, len(members) // 2), 1)]
        held_out = members[len(training) :] or members
        judging = held_out[plan.seed : plan.seed + plan.seeds]
        if not judging:
            raise InputError(f"seed = {plan.seed}: a seed is a held-out fit. Give 0 to {len(held_out) - 1}.")
        worlds = self._worlds(ensemble, judging, plan.steps, self.health_priority)
        priorities = list(dict.fromkeys((self.health_priority, *self.frontier)))
        training_worlds = [self._worlds(ensemble, training, plan.steps, priority) for priority in priorities]
        with (
            progress("training", len(priorities) * updates_in_all(self.updates)) as advance,
            ThreadPoolExecutor(1) as aside,
        ):
            # What follows training compiles beside it, on another core.
            aside.submit(compile_scoring, worlds[0])
            best_level = aside.submit(_best_constant_level, training_worlds[0])
            policies = on_threads(
                lambda fits, stop: train(fits, self.updates, self.training_seed, ticker(advance)), training_worlds
            )

        frontier = {
            priority: [call_in_float64(govern, world, policy) for world in worlds]
            for priority, policy in zip(priorities, policies, strict=True)
        }
        level = best_level.result()
        learnt = frontier[self.health_priority]
        history = [replay(world) for world in worlds]
        unpaid = [replay(world, subsidies=0) for world in worlds]
        constant = [replay(world, level, subsidies=0) for world in worlds]
        metrics = pl.DataFrame(list(map(outcomes.compared, worlds, learnt, history, unpaid, constant)))
        judged = "There is one fit, which the policies are both trained and judged on."
        if len(members) > 1:
            metrics = metrics.insert_column(0, pl.Series("seed", plan.seed + np.arange(len(judging))))
            judged = f"The policies are trained on {len(training)} fits and judged on {len(judging)} others."

        result = Result({"metrics": metrics}, title="Pandemic policy at two levels", meanings=outcomes.MEANINGS)
        result = result.answered(outcomes.answer(result, worlds[0].steps))
        result = panels.with_warning(result, ensemble.credit, judged)
        rivals = {"learnt": learnt, "history": history, f"level {level} throughout": constant}
        result = panels.with_history(result, worlds[0], rivals)
        if len(frontier) > 1:
            result = panels.with_frontier(result, worlds[0], frontier, history)
        return panels.with_policy(result, worlds[0], policies[0], learnt, history)
