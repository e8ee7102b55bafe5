"""The experiment: several planners, each designed and judged on the same seeds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from tatonne.core.compiling import dispatch_inline, use_disk_cache
from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError, located
from tatonne.core.panels import Metric
from tatonne.core.plan import Experiment, Plan, named
from tatonne.core.progress import progress, ticker
from tatonne.core.result import Result
from tatonne.learners.trained import TABLE as WEIGHTS
from tatonne.tax import evaluation, panels
from tatonne.tax.planners import Planner
from tatonne.tax.training import Trainer, Training
from tatonne.tax.workers import Workers, Workforce
from tatonne.tax.world.economy import Economy

if TYPE_CHECKING:
    from tatonne.tax.stepping import TaxWorld

_MOST_ROUND_BYTES = 250e6
_OTHER_DECISION_BYTES = 80  # besides its float32 observation
_CELL_BYTES = 24


class TaxStudy(Experiment):
    """Compares tax planners in Gather-Trade-Build, with workers who learn under each.

    Each `[[agents]]` block is a planner, and `steps` is an episode's length. Metrics end in a planner's name.
    """

    agent_family: ClassVar[str] = "tax-planner"

    economy: Economy = Economy()
    """The map, the workers' traits and the planner's objective."""
    workers: Workers = Workers()
    """How the workers act and learn."""
    training: Training = Training()
    """The length of each stage."""
    checkpoints: Path | None = None
    """A folder in which to save training as it goes, and from which to resume it."""

    def metric_names(self, plan: Plan) -> Sequence[str]:
        return list(_meanings(self.economy, list(self._planners(plan))))

    def stepped(self, steps: int) -> "TaxWorld":
        from tatonne.tax.stepping import TaxWorld

        return TaxWorld(self.economy, steps)

    def _planners(self, plan: Plan) -> dict[str, Planner]:
        """The plan's planners by name, if the plan can work."""
        economy, interval, trainer = self.economy, self.workers.interval, self._trainer(plan)
        if plan.steps % economy.period:
            raise InputError(
                f"steps = {plan.steps} must be a whole number of tax periods of {economy.period}. "
                "Give a multiple of that, or shorten world.economy.period."
            )
        if economy.period % interval:
            raise InputError(f"period = {economy.period}: macro actions need a multiple of {interval}.")
        decisions = trainer.batch_size * economy.workers * plan.steps // interval
        cells = trainer.batch_size * economy.map.terrain().size
        size = decisions * (4 * self.workers.inputs(economy) + _OTHER_DECISION_BYTES) + cells * _CELL_BYTES
        if size > _MOST_ROUND_BYTES:
            raise InputError(
                f"a round would hold {size / 1e6:,.0f} MB; the limit is {_MOST_ROUND_BYTES / 1e6:.0f}. "
                "Lower training.episodes, steps or the number of workers."
            )
        if not plan.agents:
            raise InputError('agents: there are no planners. Add an [[agents]] block, such as kind = "us-federal".')
        groups = named(plan.agents)
        for group in groups:
            with located(group.name):
                if group.count != 1 or not isinstance(group.agent, Planner):
                    raise InputError("each [[agents]] block must be one planner. Workers are world.economy.workers.")
                group.agent.check(economy, trainer.batch_size)
        return {group.name: group.agent for group in groups}

    def _trainer(self, plan: Plan) -> Trainer:
        return Trainer(self.economy, self.workers, self.training, plan.steps, plan.seed, self.checkpoints)

    def run(self, plan: Plan) -> Result:
        use_disk_cache()
        dispatch_inline()
        planners, training = self._planners(plan), self.training
        seeds = range(plan.seed, plan.seed + plan.seeds)
        each = training.retraining + training.deviation + 2 * training.evaluation
        rounds = training.pretraining + sum(each + p.learns * training.design for p in planners.values())
        jobs = [(seed, name) for seed in seeds for name in planners]

        with progress("training", rounds * plan.seeds) as advance:

            def trainer(seed: int) -> Trainer:
                return replace(self._trainer(plan), seed=seed, after_round=ticker(advance))

            def judge(job: tuple[int, str], stop: Event) -> tuple[evaluation.Tables, Workforce]:
                seed, name = job
                workers = pretrained[seed - plan.seed]
                found, retrained = evaluation.judge(trainer(seed), planners[name], workers, seed == plan.seed)
                labels = pl.lit(seed).alias("seed"), pl.lit(name).alias("planner")
                return {title: table.select(*labels, pl.all()) for title, table in found.items()}, retrained

            first = list(map(trainer, seeds))
            first[0].compile()
            pretrained = on_threads(lambda own, stop: own.pretrain(), first)
            judged, workforces = zip(*on_threads(judge, jobs), strict=True)

        tables = {
            title: pl.concat([part[title] for part in judged if title in part], how="diagonal_relaxed")
            for title in judged[0]
        }
        curves = (evaluation.learning_curve(own.curves["pretraining"]).with_columns(seed=own.seed) for own in first)
        tables["pretraining"] = pl.concat(curves)
        policies = (
            self.workers.policy(self.economy, workforces[i :: len(planners)], plan.seed) for i in range(len(planners))
        )
        tables[WEIGHTS] = pl.concat(policy.as_table(name) for name, policy in zip(planners, policies, strict=True))
        tables["metrics"] = _metrics(tables["scores"], list(planners))
        steps = rounds * self._trainer(plan).batch_size * plan.steps
        return panels.present(Result(tables, meanings=_meanings(self.economy, list(planners))), self.economy, steps)


def _meanings(economy: Economy, names: list[str]) -> dict[str, Metric]:
    return {
        f"{metric}_{name}": meaning.replace(label=f"{meaning.label} under {name}")
        for metric, meaning in evaluation.meanings_under(economy).items()
        for name in names
    }


def _metrics(scores: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    rows = {name: scores.filter(planner=name) for name in names}
    columns = {f"{metric}_{name}": rows[name][metric] for metric in evaluation.MEANINGS for name in names}
    return pl.DataFrame({"seed": rows[names[0]]["seed"], **columns})
