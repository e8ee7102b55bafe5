"""Gather-Trade-Build's course through the stages of two-level learning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, NamedTuple

import jax
import numpy as np
from pydantic import Field

from tatonne.core.cores import on_threads
from tatonne.core.progress import Tick
from tatonne.core.spec import Spec
from tatonne.core.types import Tree
from tatonne.engine import rollout
from tatonne.engine.schedule import System
from tatonne.learners.ppo import TrainState
from tatonne.learners.rounds import Learning, Rounds, key_of, play_round
from tatonne.learners.trainees import Trainee, trainees_in, with_trainees
from tatonne.tax.planners import Periods, Planner, RandomRates, Round
from tatonne.tax.workers import ROLE, Economies, Workers, Workforce
from tatonne.tax.world.batch import Episodes, IdleEpisodes
from tatonne.tax.world.economy import Economy
from tatonne.training import resuming
from tatonne.training.deviating import Deviated, deviant_role
from tatonne.training.levels import Levels

Count = Annotated[int, Field(ge=1, le=10**6)]
_STAGES = ("pretraining", "design", "retraining", "deviation", "evaluation")
# Where each stage begins and ends in the workers' schedules, whose end would stop their learning altogether.
_SPANS = {"pretraining": (0, 0.9), "design": (0, 0.45), "retraining": (0, 0.9), "deviation": (0.45, 0.9)}
_UNTAXED_SHARE = 0.3  # of pre-training, in which the cost of labour is phased in
_PHASING = 5 / _UNTAXED_SHARE  # so that 99% of that cost is felt by then
_OUTLOOK_MEMORY = 0.8  # a round
_FIRST_CAP, _CAP_PACE = 0.1, 4  # the cap on rates starts at 10%, and reaches 100% in under a quarter of a stage
_SEATS_IN_A_ROUND = {"macro": 256, "primitive": 16}
_FEWEST_EPISODES = 4
_LIGHTLY_OPTIMISED = {"xla_backend_optimization_level": 1}  # it runs as fast, and compiles in two thirds of the time


def _show_nothing() -> None:
    """Let a round end without showing any progress."""


class Training(Spec):
    """The length of each stage, in rounds. A round plays a batch of episodes and then learns from it."""

    pretraining: Count = 120
    """Rounds in which workers learn alone: first untaxed, and then under random schedules."""
    design: Count = 40
    """Rounds in which each planner that learns does so beside the workers."""
    retraining: Count = 30
    """Rounds in which the same pre-trained workers learn under each frozen planner."""
    deviation: Count = 6
    """Rounds in which one worker learns alone against the others."""
    evaluation: Count = 2
    """Rounds of episodes that no one has trained on, which give the metrics."""
    episodes: Annotated[int, Field(ge=1, le=4096)] | None = None
    """Episodes in a round. By default, enough for 256 workers with macro actions, or 16 with primitive ones."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _WorkersInTraining(Trainee):
    """A trainee whose programs are called from Python, and so can have options of their own."""

    act = jax.jit(Trainee.act, compiler_options=_LIGHTLY_OPTIMISED)
    updated = jax.jit(Trainee.updated, compiler_options=_LIGHTLY_OPTIMISED)


class Rule(NamedTuple):
    """A planner, and what it has learnt."""

    planner: Planner
    state: Tree = ()


class Progress(NamedTuple):
    """All that a stage carries from round to round."""

    workforce: Workforce
    planner: Tree
    welfare: np.ndarray
    """The mean of each round."""


@dataclass(frozen=True)
class Trainer:
    """Takes the workers and a planner of one seed through the stages of training.

    Its draws depend on the seed, the stage and the round alone, so every planner meets the same episodes.

    Attributes:
        economy: The rules.
        workers: How workers act and learn.
        training: The length of each stage.
        steps: The length of an episode.
        seed: For every draw.
        checkpoints: A folder in which stages are saved, and from which they resume.
        after_round: Called after each round, to show progress.
    """

    economy: Economy
    workers: Workers
    training: Training
    steps: int = 1000
    seed: int = 0
    checkpoints: Path | None = None
    after_round: Tick = _show_nothing
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    """The mean welfare in each round of each stage so far."""

    @property
    def batch_size(self) -> int:
        """How many episodes a round plays."""
        seats = _SEATS_IN_A_ROUND[self.workers.actions]
        return self.training.episodes or max(_FEWEST_EPISODES, seats // self.economy.workers)

    def begin(self, stage: str, number: int) -> tuple[Episodes, Round]:
        """Set up a round. While a schedule is being learnt, the cap on its rates rises from 10%.

        Args:
            stage: The name of one of `Training`'s stages.
            number: The round's, from 0.

        Returns:
            Its episodes before their first step, and where training stands.
        """
        stream, done = [self.seed, _STAGES.index(stage), number], number / getattr(self.training, stage)
        taxed_for = {"pretraining": done - _UNTAXED_SHARE, "design": done}.get(stage, 1)
        cap = 0.0 if taxed_for < 0 else min(1.0, _FIRST_CAP + _CAP_PACE * taxed_for)
        now = Round(number, done, cap, np.random.default_rng([*stream, 1]))
        return Episodes(self.economy, self.batch_size, self.steps, [*stream, 2]), now

    def _system(self, world: Economies, now: Round, workforce: Workforce, deviants: Workforce | None) -> System:
        learner, copies = self.workers.learner(self.economy), world.episodes.count
        state = learner.state_of(workforce.learner)
        usual = _WorkersInTraining(learner, learner.own_role, 0, self.economy.workers, copies, state)
        if deviants is None:
            return System(world, (usual,))
        deviant = replace(usual, role=deviant_role(usual.role), count=1, state=learner.state_of(deviants.learner))
        seats = deviant_seats(world.episodes, now).argmax(axis=1)
        return System(Deviated(world, ROLE, seats), (replace(usual, learns=False), deviant))

    def _learnt(self, system: System, stage: str, now: Round) -> TrainState:
        """The networks of the system's trainee, after one round."""
        (trainee,) = trainees_in(system)
        system = with_trainees(system, [replace(trainee, progress=np.interp(now.progress, (0, 1), _SPANS[stage]))])
        whole_episodes = Rounds(1, self.steps // self.workers.interval, ends_run=True)
        key = key_of(self.seed, _STAGES.index(stage), now.number)
        learning, _ = play_round(system, whole_episodes, Learning((trainee.state,)), key, 0)
        (state,) = learning.states
        return jax.tree.map(lambda members: np.asarray(members)[0], state.networks)

    def play(
        self,
        number: int,
        rule: Rule,
        workforce: Workforce,
        deviants: Workforce,
        watch: Callable[[Episodes], None] = lambda _: None,
    ) -> tuple[Episodes, Round, Periods]:
        """Play one round of evaluation, in which nobody learns.

        Args:
            number: The round's, from 0.
            rule: The frozen planner.
            workforce: The workers.
            deviants: The workers who take the seats of `deviant_seats`. For no deviation, pass `workforce` again.
            watch: Called with the episodes after each of the workers' decisions.

        Returns:
            The finished episodes, the round, and its tax periods.
        """
        episodes, now = self.begin("evaluation", number)
        world = Economies(episodes, self.workers, workforce.outlook, _rates(rule, episodes, now), watch=watch)
        system = self._system(world, now, workforce, deviants)
        rollout.rollout(
            system, rollout.begin(system, key_of(self.seed, number)[0]), 0, self.steps // self.workers.interval
        )
        return episodes, now, Periods.of(world.periods)

    def compile(self) -> None:
        """Compile the economy's kernels and the workers' two updates side by side, and not as each is first needed.

        JAX compiles without the interpreter's lock, so it can work while Numba does. No result depends on this.
        """

        def kernels() -> None:
            episodes = Episodes(self.economy, 1, self.steps)
            legal = self.workers.observe(episodes)["mask"]
            self.workers.step(episodes, np.zeros(legal.shape[:-1], int))

        def update(stage: str, untrained: Workforce) -> None:
            _, now = self.begin(stage, 0)
            episodes = IdleEpisodes(self.economy, self.batch_size, self.steps)
            world = Economies(episodes, self.workers, untrained.outlook, lambda: (episodes.rates, None))
            self._learnt(self._system(world, now, untrained, untrained if stage == "deviation" else None), stage, now)

        def updates() -> None:
            untrained = self.workers.start(self.economy, key_of(self.seed))
            on_threads(lambda stage, stop: update(stage, untrained), ["deviation", "pretraining"])

        on_threads(lambda job, stop: job(), [updates, kernels])

    def pretrain(self) -> Workforce:
        """Train workers under random schedules, so that they can answer any."""
        untrained = self.workers.start(self.economy, key_of(self.seed))
        return self.train("pretraining", Levels(untrained, Rule(RandomRates()))).followers

    def train(self, stage: str, levels: Levels[Workforce, Rule]) -> Levels[Workforce, Rule]:
        """Go through one stage, resuming from its checkpoint if there is one.

        Args:
            stage: "pretraining", "design", "retraining" or "deviation". In the last, one worker of each episode
                learns alone.
            levels: The workers and the planner, as the stage begins.

        Returns:
            Both after it. After a deviation, the workers are those who deviated.
        """
        rule, rounds, designs = levels.leader, getattr(self.training, stage), stage == "design"
        if designs:
            random = np.random.default_rng([self.seed, 1])
            rule = rule._replace(state=rule.planner.start(self.economy, self.batch_size, random))
            if not rule.planner.learns:
                return Levels(levels.followers, rule)

        def one_round(state: Progress, number: int) -> Progress:
            episodes, now = self.begin(stage, number)
            rates = _rates(Rule(rule.planner, state.planner) if designs else rule, episodes, now, explores=designs)
            labour_share = 1 - np.exp(-_PHASING * now.progress) if stage == "pretraining" else 1.0
            world = Economies(episodes, self.workers, state.workforce.outlook, rates, labour_share)
            if stage == "deviation":
                system = self._system(world, now, levels.followers, deviants=state.workforce)
            else:
                system = self._system(world, now, state.workforce, deviants=None)
            learner = self._learnt(system, stage, now)

            state.welfare[number] = episodes.welfare.mean()
            coin = episodes.by_rank(episodes.coin).mean(axis=0)
            outlook = _OUTLOOK_MEMORY * state.workforce.outlook + (1 - _OUTLOOK_MEMORY) * coin
            planner = rule.planner.learn(state.planner, self.economy, Periods.of(world.periods), now) if designs else ()
            return Progress(Workforce(learner, outlook), planner, state.welfare)

        # A checkpoint is named for all that its stage depends on, so other runs reuse it exactly when they may.
        earlier = {name: getattr(self.training, name) for name in _STAGES[: _STAGES.index(stage) + 1]}
        planner = None if stage == "pretraining" else rule.planner
        settings = [
            self.economy,
            self.economy.map.terrain(),
            self.workers,
            self.steps,
            self.batch_size,
            earlier,
            planner,
        ]
        path = resuming.path_for(self.checkpoints, f"seed-{self.seed}-{stage}", settings)
        first = Progress(levels.followers, rule.state if designs else (), np.zeros(rounds))
        last = resuming.resumable(path, first, one_round, rounds, self.after_round)
        self.curves[stage] = last.welfare
        return Levels(last.workforce, Rule(rule.planner, last.planner) if designs else rule)


def _rates(rule: Rule, episodes: Episodes, now: Round, explores: bool = False) -> Callable[[], tuple[np.ndarray, Tree]]:
    def of_period() -> tuple[np.ndarray, Tree]:
        planner, state = rule
        rates, memo = planner.explore(state, episodes, now) if explores else (planner.rates(state, episodes, now), None)
        return np.minimum(rates, now.cap), memo

    return of_period


def deviant_seats(episodes: Episodes, now: Round) -> np.ndarray:
    """One worker in each episode. The skill ranks take turns."""
    turns = now.number * episodes.count + np.arange(episodes.count)
    return episodes.workers["rank"] == turns[:, None] % episodes.economy.workers
