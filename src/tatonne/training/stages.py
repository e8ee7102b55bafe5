"""Training a plan's learners: in one stage, or in three where a slow role leads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from math import ceil
from typing import Any, get_args

import jax
import numpy as np
import polars as pl

from tatonne.core.contracts import Agent
from tatonne.core.cores import core_count
from tatonne.core.plan import Plan
from tatonne.core.progress import progress
from tatonne.engine.baselines import RandomAgent
from tatonne.engine.copies import Copies, copied, copied_group
from tatonne.engine.groups import SeatedGroup, is_compiled, is_double
from tatonne.engine.schedule import System
from tatonne.engine.seating import all_compiled, host_system, seat, system_of
from tatonne.learners.contract import Learner, Survey
from tatonne.learners.rounds import Rounds, key_of
from tatonne.learners.trained import Policy
from tatonne.learners.trainees import Trainee, trainees_in, with_trainees
from tatonne.training import surveying
from tatonne.training.curriculum import eased
from tatonne.training.fitting import Fitted, fit, on_all_cores
from tatonne.training.levels import Levels, Stage, two_levels
from tatonne.training.sizing import sized

Policies = dict[str, Policy]
"""By group."""
_OPENINGS = {"design": 0.5, "retraining": 0.5}  # followers go on from the middle of their schedules
_FEW_COPIES = 4  # with no more than these, seeds train abreast
_FULL_VECTOR = 32  # seeds times copies, that keep a core busy


def with_agents(plan: Plan, agents: Mapping[str, object]) -> Plan:
    """The plan with other agents in some of its named groups."""
    return replace(plan, agents=tuple(replace(g, agent=agents.get(g.name, g.agent)) for g in plan.agents))


def single_system(seated: Plan) -> System:
    """The system of which copies are made."""
    return system_of(seated) if is_compiled(seated.world) else host_system(seated)


def system_of_copies(system: System, layout: Copies, seed: int) -> System:
    """Copies in which each learner is a trainee, and each trained agent is the one of this seed."""
    groups = [group.of_seed(seed) for group in system.groups]
    many = copied(System(system.world, ()), layout).world
    return System(many, tuple(in_copies(group, layout) for group in groups))


def in_copies(group: SeatedGroup, layout: Copies) -> Any:
    """A group that plays in every copy: a trainee if its agent is a learner, and otherwise as it is."""
    return Trainee.of(group, layout.count) if isinstance(group.agent, Learner) else copied_group(group, layout)


def differs_by_seed(seated: Plan) -> bool:
    """Whether any agent brings something of its own to each seed."""
    return any(group.of_seed(0).agent is not group.agent for group in system_of(seated).groups)


def leaders_in(seated: Plan) -> list[str]:
    """The learners in the slowest role, if there are learners in a faster one."""
    periods = {role.name: role.every for role in seated.world.roles()}
    own = {group.name: periods[group.role] for group in seated.agents if isinstance(group.agent, Learner)}
    return [name for name, every in own.items() if every == max(own.values()) > min(own.values())]


@dataclass
class PlanTrainer:
    """The training of one plan, whose groups are named."""

    plan: Plan
    workers: int | None = None
    curves: list[pl.DataFrame] = field(default_factory=list)
    """What each stage earned as it went."""

    def __post_init__(self) -> None:
        self.seated = seat(self.plan)
        groups = [group for group in self.seated.agents if isinstance(group.agent, Learner)]
        eased(self.plan.world, self.plan.training.curriculum, 0.0)
        layout = surveying.layout_for(self.plan.steps, len(groups), sum(group.count for group in self.seated.agents))
        with jax.enable_x64(is_double(self.plan.world)):
            found = surveying.surveys(
                system_of_copies(single_system(self.seated), layout, self.plan.seed), self.plan.steps
            )
        self.surveys: dict[str, Survey] = {group.name: survey for group, survey in zip(groups, found, strict=True)}
        self._learners: dict[str, Learner] = {g.name: g.agent.informed(self.surveys[g.name]) for g in groups}
        self._leaders = leaders_in(self.seated)

    def policies(self) -> Policies:
        """Every learner's, after all the stages."""
        if not self._leaders:
            return self._stage("training", self._learners)
        found = two_levels(self, Levels[Policies, Policies]({}, {}))
        return found.followers | found.leader

    def train(self, stage: Stage, levels: Levels[Policies, Policies]) -> Levels[Policies, Policies]:
        agents: dict[str, Agent] = {}
        for name, learner in self._learners.items():
            if name not in self._leaders:
                agents[name] = learner.model_copy(update={"start": levels.followers.get(name, learner.start)})
            elif stage == "retraining":
                agents[name] = levels.leader[name]
            else:
                agents[name] = learner if stage == "design" else RandomAgent()
        found = self._stage(stage, agents)
        leader = {name: found.pop(name) for name in self._leaders if name in found}
        return Levels(found, leader or levels.leader)

    def _stage(self, stage: str, agents: Mapping[str, Agent]) -> Policies:
        plan, settings = with_agents(self.plan, agents), self.plan.training
        settings = settings.replace(rounds=getattr(settings, stage, None) or settings.rounds)
        seated = seat(plan)
        names = [group.name for group in seated.agents if isinstance(group.agent, Learner)]
        trainees = trainees_in(system_of_copies(single_system(seated), Copies(1), plan.seed))
        rounds, layout = sized(
            trainees, [self.surveys[name] for name in names], settings, plan.steps, all_compiled(plan)
        )
        openings = tuple(0.0 if name in self._leaders else _OPENINGS.get(stage, 0.0) for name in names)

        seeds = range(plan.seed, plan.seed + plan.seeds)
        goes_abreast = layout.count <= _FEW_COPIES and all_compiled(plan) and not differs_by_seed(seated)
        to_a_core = ceil(len(seeds) / (self.workers or core_count()))
        width = min(_FULL_VECTOR // layout.count, to_a_core) if goes_abreast else 1
        jobs = [seeds[first : first + width] for first in range(0, len(seeds), width)]
        work = partial(_fit_seeds, plan, stage, rounds, layout, openings, width)
        with progress(stage, len(seeds)) as advance:
            parts = on_all_cores(work, jobs, all_compiled(plan), lambda job: advance(len(job)), self.workers)

        weights = jax.tree.map(lambda *lanes: np.concatenate(lanes)[: len(seeds)], *(part.weights for part in parts))
        rewards = np.concatenate([part.rewards for part in parts])[: len(seeds)]
        self.curves.append(_curves(seated, stage, parts[0]._replace(rewards=rewards), rounds.steps * layout.count))
        return {name: self._learners[name].policy_of(own, plan.seed) for name, own in zip(names, weights, strict=True)}


def _fit_seeds(
    plan: Plan, stage: str, rounds: Rounds, layout: Copies, openings: tuple[float, ...], width: int, seeds: range
) -> Fitted:
    curriculum = plan.training.curriculum if stage in ("training", "pretraining") else {}

    @lru_cache(maxsize=1)
    def system_at(share: float) -> System:
        seated = seat(replace(plan, world=eased(plan.world, curriculum, share)))
        system = system_of_copies(single_system(seated), layout, seeds[0])
        opened = [
            replace(group, progress=opening) for group, opening in zip(trainees_in(system), openings, strict=True)
        ]
        return with_trainees(system, opened)

    purpose = ("training", *get_args(Stage)).index(stage)
    keys = np.array([key_of(seeds[0] + lane, purpose) for lane in range(width)])
    at: Callable[[float], System] = system_at if curriculum else lambda share: system_at(1.0)
    return fit(at, rounds, keys)


def _curves(seated: Plan, stage: str, fitted: Fitted, steps_to_a_round: int) -> pl.DataFrame:
    seeds, steps = np.meshgrid(
        seated.seed + np.arange(seated.seeds), fitted.rounds.astype(int) * steps_to_a_round, indexing="ij"
    )
    by_group = np.split(fitted.rewards, np.cumsum([group.count for group in seated.agents])[:-1], axis=-1)
    column = "return" if fitted.by_episode else "reward"
    return pl.concat(
        pl.DataFrame(
            {
                "stage": stage,
                "group": group.name,
                "seed": seeds.ravel(),
                "step": steps.ravel(),
                column: own.mean(axis=-1).ravel(),
            }
        )
        for group, own in zip(seated.agents, by_group, strict=True)
        if isinstance(group.agent, Learner)
    ).fill_nan(None)
