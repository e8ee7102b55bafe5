"""Gather-Trade-Build as a world, for workers and planners that are not our own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from tatonne.core.contracts import Continuous, Discrete, Key, Outcome, Role, Totals
from tatonne.core.numbers import with_unit
from tatonne.core.panels import Lines
from tatonne.core.plan import Group, Plan, named
from tatonne.core.progress import progress, ticker
from tatonne.core.result import Result
from tatonne.core.types import RealLike, Tree
from tatonne.engine.groups import SeatedGroup
from tatonne.engine.seating import seated_group
from tatonne.learners.trained import Policy
from tatonne.tax import welfare
from tatonne.tax.evaluation import meanings_under, specialisation
from tatonne.tax.planners import Round
from tatonne.tax.training import Rule, Trainer
from tatonne.tax.workers import Workers
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy
from tatonne.tax.world.state import ACTIONS, NOTHING
from tatonne.training.levels import Levels, designed


class View(NamedTuple):
    """What workers see, and which of their actions are legal."""

    seen: np.ndarray
    mask: np.ndarray


@dataclass(frozen=True)
class TaxWorld:
    """Workers take primitive actions, and the planner sets each bracket's rate once a period."""

    economy: Economy
    steps: int = 1000

    def roles(self) -> list[Role]:
        rates = Continuous(0, 1, (len(self.economy.brackets),))
        return [Role("worker", self.economy.workers, Discrete(ACTIONS)), Role("planner", 1, rates, self.economy.period)]

    def init(self, key: Key) -> Episodes:
        return Episodes(self.economy, steps=self.steps, seed=key.tolist())

    def observe(self, episode: Episodes) -> Mapping[str, Tree]:
        seen, legal = episode.observe()
        return {"worker": View(seen[0], legal[0]), "planner": episode.observe_planner()[0]}

    def step(self, key: Key, episode: Episodes, actions: Mapping[str, np.ndarray]) -> tuple[Episodes, Outcome]:
        """The episode changes in place. An illegal action does nothing."""
        utility, welfare, moves = episode.utility[0], episode.welfare, actions["worker"]
        if episode.time % self.economy.period == 0:
            episode.set_rates(actions["planner"][0])
        is_legal = episode.observe()[1][0, np.arange(len(moves)), moves]
        episode.step((moves * is_legal)[None])
        return episode, Outcome({"worker": episode.utility[0] - utility, "planner": episode.welfare - welfare})


class Moment(NamedTuple):
    """A society between two steps."""

    episode: Episodes
    intentions: np.ndarray
    """The trained workers' latest choices, which hold until their next."""
    observations: Mapping[str, Tree]
    utility: np.ndarray
    welfare: np.ndarray


@dataclass(frozen=True)
class Society:
    """One planner's frozen rule, and the workers who were trained under it, as a world that others can join.

    A macro worker's controller and a planner's rule both read the live episode. So the world itself works out what they
    would do, and adds it to each seat's observation as `advice`, which an `Advised` agent takes.

    Attributes:
        policy: The workers', for one seed. Without it they are advised to do nothing.
        rule: Without it, the advice is no tax.
        announces: Whether workers see the rule's rates before a period's first step, as they did in training. Turn it
            off if someone else may set other rates.
    """

    economy: Economy
    steps: int
    workers: Workers
    policy: Policy | None = None
    rule: Rule | None = None
    announces: bool = True

    takes_any_action = True  # an illegal one does nothing, as in training
    double = False  # the policy's precision. The economy's own records are float64.

    def roles(self) -> list[Role]:
        return TaxWorld(self.economy).roles()

    @cached_property
    def _group(self) -> tuple[SeatedGroup, Tree] | None:
        """The policy as a group, and its state."""
        if self.policy is None:
            return None
        role = Role("worker", self.economy.workers, self.policy.actions)
        group = jax.device_put(seated_group(self.policy, role, 0, role.count))
        return group, group.init(np.zeros((role.count, 2), np.uint32))

    def init(self, key: Key) -> Moment:
        return self._moment(key, Episodes(self.economy, steps=self.steps, seed=key.tolist()), np.zeros(0))

    def observe(self, moment: Moment) -> Mapping[str, Tree]:
        return moment.observations

    def step(self, key: Key, moment: Moment, actions: Mapping[str, np.ndarray]) -> tuple[Moment, Outcome]:
        """The episode changes in place."""
        episode = moment.episode
        if episode.time % self.economy.period == 0:
            episode.set_rates(actions["planner"][0])
        episode.step(actions["worker"][None])
        following = self._moment(key, episode, moment.intentions)
        return following, Outcome(
            {"worker": following.utility - moment.utility, "planner": following.welfare - moment.welfare}
        )

    def _moment(self, key: Key, episode: Episodes, intentions: np.ndarray) -> Moment:
        rates = episode.rates.copy()
        if self.rule and episode.time % self.economy.period == 0 and episode.time < self.steps:
            now = Round(number=0, progress=1.0, cap=1.0, random=np.random.default_rng(np.asarray(key)))
            rates[:] = self.rule.planner.rates(self.rule.state, episode, now)
            if self.announces:
                episode.set_rates(rates)
        advice = np.full(self.economy.workers, NOTHING)
        if self._group:
            if episode.time % self.workers.interval == 0:
                group, state = self._group
                own = {name: rows[0] for name, rows in self.workers.observe(episode).items()}
                intentions = np.asarray(group.act(key[None], state, own)[0])
            advice = episode.directed(intentions[None])[0] if self.workers.actions == "macro" else intentions
        seen, legal = episode.observe()
        observations = {
            "worker": {"seen": seen[0], "mask": legal[0], "advice": advice},
            "planner": {"seen": episode.observe_planner()[0], "advice": rates},
        }
        return Moment(episode, intentions, observations, episode.utility[0], episode.welfare)

    def describe(self, moment: Moment) -> dict[str, RealLike]:
        episode, coin = moment.episode, moment.episode.coin[0]
        houses = episode.by_rank(episode.workers["houses"])[0]
        return {
            "welfare": moment.welfare[0],
            "productivity": coin.sum(),
            "equality": welfare.equality(coin),
            "weighted_utility": welfare.weighted_utility(moment.utility, coin),
            "specialisation": specialisation(houses),
            "coin": coin,
        }

    def summarise(self, totals: Totals) -> dict[str, np.ndarray]:
        return {name: values for name, values in totals.final.items() if name in meanings_under(self.economy)}

    def present(self, result: Result) -> Result:
        meanings = meanings_under(self.economy)
        result = replace(result, meanings={name: meanings[name] for name in result.metric_names})
        result = result.answered(
            f"At the end, the workers held {result.quote('productivity')} in all, with an equality of "
            f"{result.quote('equality')}."
        )
        over_time = partial(Lines, table="series", x="step", x_label="step")
        drawn = [name for name in ("productivity", "equality") if name in result.tables.get("series", ())]
        return result.with_panels(
            *(
                over_time(
                    title=name.capitalize(),
                    y={name: name},
                    y_label=with_unit(name, meanings[name]),
                    percent=name == "equality",
                )
                for name in drawn
            )
        )


class Advised:
    """Does what a `Society` advises."""

    def act(self, key: Key, state: Tree, observation: Mapping[str, np.ndarray]) -> tuple[np.ndarray, None]:
        return observation["advice"], None


def society_of(plan: Plan, steps: int, checkpoints: Path | None) -> Plan:
    """A tax study of one planner, as a plan that the engine can step.

    Args:
        steps: To be played. If they are fewer than the plan's own, on which workers train, they open such an episode.
        checkpoints: Where training is saved and resumed from, unless the study has a folder of its own. With None,
            nothing is trained.
    """
    study, (planner,) = plan.world, named(plan.agents)
    society = Society(study.economy, max(steps, plan.steps), study.workers)
    if checkpoints:
        training = study.training
        rounds = training.pretraining + planner.agent.learns * training.design + training.retraining
        with progress(f"training under {planner.name}", rounds) as advance:
            settings = (study.economy, study.workers, training, plan.steps, plan.seed, study.checkpoints or checkpoints)
            trainer = Trainer(*settings, after_round=ticker(advance))
            workforce, rule = designed(trainer, Levels(trainer.pretrain(), Rule(planner.agent)))
        society = replace(society, policy=study.workers.policy(study.economy, [workforce], plan.seed), rule=rule)
    workers = Group(Advised(), study.economy.workers, "workers", "worker")
    return replace(plan, world=society, agents=(workers, Group(Advised(), 1, planner.name, "planner")), steps=steps)
