"""Several controllers, fitted to one treasury and compared on the same paths."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.cores import on_threads
from tatonne.core.errors import InputError, suggest
from tatonne.core.panels import Metric
from tatonne.core.plan import Experiment, Group, Plan
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.engine.groups import is_compiled
from tatonne.engine.simulate import simulate
from tatonne.treasury import answers, measures, panels, publishing
from tatonne.treasury.controllers import Controller
from tatonne.treasury.fitting import named_controllers, ready_plan
from tatonne.treasury.holders import Attack, extraction
from tatonne.treasury.measures import Wording
from tatonne.treasury.world import Treasury

_COMPARED = ("cost", "price_error", "exhausted", "value")
_RECORDED = ("price", "target", "dollars", "tokens")
_GAMED = ("extraction", "round_trip")


def _meanings(wording: Wording, steps: int) -> dict[str, Metric]:
    gain = partial(Metric, unit=wording.dollars, better="lower")
    return measures.meanings(wording, steps) | {
        "extraction": gain(
            label="holders' gain", meaning="What strategic holders can gain by trading against its reactions."
        ),
        "round_trip": gain(
            label="holders' gain on a round trip",
            meaning="What holders can gain and still end with the tokens that they began with.",
        ),
    }


class _Trial(NamedTuple):
    agent: object
    """Fitted or trained."""
    run: Result
    attack: Attack | None
    response: pl.DataFrame | None
    """Its first action at several prices, if it can be published."""


class TreasuryStudy(Experiment):
    """Fits several controllers to one treasury, and compares them on the same paths.

    Each `[[agents]]` block is a controller. Metrics end in its name, as in `cost_mpc`.
    """

    agent_family: ClassVar[str] = "controller"
    takes_any_agent: ClassVar[bool] = True

    treasury: Treasury = Treasury()
    """The one that the controllers run."""
    stake: Annotated[float, Field(ge=0, lt=0.5)] = 0.05
    """The share of the opening supply that strategic holders can trade. 0 leaves them out."""
    chosen: str | None = None
    """The controller to show in full and to publish. By default, the one that does best."""
    training_seed: Annotated[int, Field(ge=0, le=2 * 10**9)] = 0
    """Of the paths that the controllers are fitted to."""

    def stepped(self, steps: int) -> Treasury:
        return self.treasury

    def metric_names(self, plan: Plan) -> Sequence[str]:
        groups = named_controllers(plan)
        names = [group.name for group in groups]
        if self.chosen is not None and self.chosen not in names:
            raise InputError(f"world.chosen = {self.chosen!r} is not a controller. {suggest(self.chosen, names)}")
        probed = [group.name for group in groups if self._probes(group.agent)]
        compared = [f"{metric}_{name}" for metric in _COMPARED for name in names]
        return compared + [f"{metric}_{name}" for metric in _GAMED for name in probed]

    def _probes(self, agent: object) -> bool:
        return self.stake > 0 and is_compiled(agent)

    def run(self, plan: Plan) -> Result:
        world = self.treasury
        is_exact = world.shocks is None and all(isinstance(group.agent, Controller) for group in plan.agents)
        seeds = 1 if is_exact else plan.seeds
        record = plan.record.replace(signals=_RECORDED, points=max(plan.record.points, 1))
        trials = self._examine_all(replace(plan, seeds=seeds, record=record))
        runs = {name: trial.run for name, trial in trials.items()}
        attacks = {name: trial.attack for name, trial in trials.items() if trial.attack}
        controllers = {name: trial.agent for name, trial in trials.items() if isinstance(trial.agent, Controller)}
        responses = {name: trial.response for name, trial in trials.items() if trial.response is not None}

        columns = {} if is_exact else {"seed": plan.seed + np.arange(seeds)}
        columns |= {f"{metric}_{name}": run.samples(metric) for metric in _COMPARED for name, run in runs.items()}
        columns |= {f"extraction_{name}": np.full(seeds, attack.gain) for name, attack in attacks.items()}
        columns |= {f"round_trip_{name}": np.full(seeds, attack.round_trip) for name, attack in attacks.items()}
        result = Result(
            {"metrics": pl.DataFrame(columns)},
            meanings=measures.by_controller(_meanings(world.report_wording, plan.steps), runs),
            seconds={"compile": sum(run.seconds["compile"] for run in runs.values())},
        )
        ranking = self._ranking(runs, attacks)
        chosen = self.chosen or ranking["controller"][0]
        answer = answers.of_study(
            result,
            ranking["controller"].to_list(),
            world.report_wording,
            plan.steps,
            by_cost=not world.weights.wealth,
        )
        result = panels.with_comparison(result.answered(answer), runs, ranking, chosen, world.report_wording)
        if attacks:
            result = panels.with_attacks(result, attacks, world.report_wording)
        return panels.with_policies(result, world, controllers, responses, chosen) if controllers else result

    def _examine(self, plan: Plan, group: Group) -> _Trial:
        """Fit one controller, play it on every path, and probe it."""
        world, own = self.treasury, ready_plan(self.treasury, plan, group, self.training_seed)
        agent = own.agents[0].agent
        attack = extraction(world, agent, plan.steps, self.stake * world.supply) if self._probes(agent) else None
        response = publishing.response(world, agent) if isinstance(agent, Controller) else None
        return _Trial(agent, simulate(own), attack, response)

    def _examine_all(self, plan: Plan) -> dict[str, _Trial]:
        """Controllers go through every stage side by side, so that one compiles while another is traced.

        Other agents follow in turn, since plain Python runs in processes of its own.
        """
        groups = named_controllers(plan)
        controllers = [group for group in groups if isinstance(group.agent, Controller) and is_compiled(group.agent)]
        with progress("comparing controllers", len(groups)) as advance:

            def examine(group: Group, _: object = None) -> tuple[str, _Trial]:
                trial = self._examine(plan, group)
                advance(1)
                return group.name, trial

            done = dict(on_threads(examine, controllers))
            done |= dict(examine(group) for group in groups if group.name not in done)
        return {group.name: done[group.name] for group in groups}

    def _ranking(self, runs: dict[str, Result], attacks: dict[str, Attack]) -> pl.DataFrame:
        rows = []
        for name, run in runs.items():
            row: dict[str, str | float | None] = {"controller": name}
            row |= {metric.replace("_", " "): run.samples(metric).mean() for metric in (*_COMPARED, "premium_paid")}
            row["certainty equivalent"] = float(self.treasury.preference.certainty_equivalent(run.samples("value")))
            attack = attacks.get(name)
            row["extraction"] = attack.gain if attack else None
            row["round trip"] = attack.round_trip if attack else None
            rows.append(row)
        return pl.DataFrame(rows).sort(pl.col("cost") - self.treasury.weights.wealth * pl.col("certainty equivalent"))
