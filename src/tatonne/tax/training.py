"""Two-level training: pre-train workers, design a schedule, then retrain workers under it, frozen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tatonne.core.progress import Tick
from tatonne.core.spec import Spec
from tatonne.learners import ppo
from tatonne.tax import resuming
from tatonne.tax.planners import Periods, Planner, RandomRates, Round
from tatonne.tax.workers import Decisions, Workers, Workforce
from tatonne.tax.world.batch import Episodes
from tatonne.tax.world.economy import Economy

Rounds = Annotated[int, Field(ge=1, le=10**6)]
Policy = Callable[[Episodes, Round], tuple[np.ndarray, Any]]
"""A period's rates, and a memo."""
_STAGES = ("pretraining", "design", "retraining", "deviation", "evaluation")
_UNTAXED_SHARE = 0.3


class Training(Spec):
    """The length of each stage, in rounds. A round plays a batch of episodes and then learns from it."""

    pretraining: Rounds = 120
    design: Rounds = 40
    """For each planner that learns."""
    retraining: Rounds = 30
    """Under each frozen policy, from the same pre-trained workers."""
    deviation: Rounds = 6
    """For one worker that learns alone against the others."""
    evaluation: Rounds = 2
    episodes: Annotated[int, Field(ge=1, le=4096)] | None = None
    """In a round. By default, enough for 256 workers with macro actions, or 16 with primitive ones."""


class Progress(NamedTuple):
    """All that a stage carries from round to round."""

    workforce: Workforce
    planner: Any
    welfare: np.ndarray
    """The mean of each round."""


@dataclass(frozen=True)
class Trainer:
    """The stages of one seed. Draws depend on seed, stage and round alone, so planners meet the same episodes."""

    economy: Economy
    workers: Workers
    training: Training
    steps: int = 1000
    seed: int = 0
    checkpoints: Path | None = None
    after_round: Tick = lambda: None

    @property
    def lanes(self) -> int:
        """Episodes in a round."""
        seats = 256 if self.workers.actions == "macro" else 16
        return self.training.episodes or max(4, seats // self.economy.workers)

    def begin(self, stage: str, number: int) -> tuple[Episodes, Round]:
        stream = [self.seed, _STAGES.index(stage), number]
        now = Round(number, number / getattr(self.training, stage), 1.0, np.random.default_rng([*stream, 1]))
        return Episodes(self.economy, self.lanes, self.steps, [*stream, 2]), now

    def play(
        self,
        episodes: Episodes,
        now: Round,
        policy: Policy,
        workforce: Workforce,
        deviants: Workforce | None = None,
        watch: Callable[[Episodes], None] = lambda episodes: None,
    ) -> tuple[Decisions, Periods]:
        """Play the episodes to their end. `deviants` take the seats of `deviant_seats`."""
        decisions, periods, memos = [], [], []
        act, seats = partial(ppo.act, actions=self.workers.choices), episodes.workers
        keys = iter(now.random.integers(2**32, size=(self.steps, 2), dtype=np.uint32))

        def decide(seen: np.ndarray, legal: np.ndarray) -> list[np.ndarray]:
            """Actions, log-probabilities and values. Deviants share the others' draws."""
            key = next(keys)
            chosen = [np.asarray(x) for x in act(key, workforce.learner.policy, observation=seen, mask=legal)]
            if deviants:
                is_deviant = deviant_seats(episodes, now)
                deviating = act(key, deviants.learner.policy, observation=seen, mask=legal)
                # Transposing puts episode and worker last, where `is_deviant` broadcasts.
                pairs = zip(deviating, chosen, strict=True)
                return [np.where(is_deviant.T, np.asarray(own).T, usual.T).T for own, usual in pairs]
            return chosen

        for _ in range(self.steps // self.economy.period):
            rates, memo = policy(episodes, now)
            episodes.set_rates(np.minimum(rates, now.cap))
            for _ in range(self.economy.period // self.workers.interval):
                seen, legal = self.workers.observe(episodes)
                action, *estimates = decide(seen, legal)
                self.workers.step(episodes, action)
                decisions.append((seen, legal, action, *estimates, seats["prospect"].copy(), seats["labour"].copy()))
                watch(episodes)
            settled = seats["last_income"].copy(), seats["last_rate"].copy()
            periods.append((episodes.rates.copy(), *settled, episodes.welfare))
            memos.append(memo)
        rates, incomes, marginal_rates, welfare = _stacked(periods)
        return Decisions(*_stacked(decisions)), Periods(rates, incomes, marginal_rates, welfare, memos)

    def pretrain(self) -> Progress:
        """First untaxed, while the cost of labour is phased in; then under random schedules with a rising cap."""

        def one_round(state: Progress, episodes: Episodes, now: Round) -> Progress:
            untaxed = now.progress / _UNTAXED_SHARE
            now = now._replace(cap=0.0 if untaxed < 1 else _rising_cap(now.progress - _UNTAXED_SHARE))
            decisions, _ = self.play(episodes, now, partial(RandomRates().explore, ()), state.workforce)
            labour_share = 1 - np.exp(-5 * untaxed)
            learnt = self.workers.learn(state.workforce, episodes, decisions, now.random, now.progress, labour_share)
            return state._replace(workforce=learnt)

        workforce = self.workers.start(self.economy, np.random.default_rng(self.seed))
        return self._stage("pretraining", None, workforce, (), one_round)

    def design(self, planner: Planner, workforce: Workforce) -> Progress:
        """Planner and workers learn together, while the cap on rates rises from 10%."""

        def one_round(state: Progress, episodes: Episodes, now: Round) -> Progress:
            now = now._replace(cap=_rising_cap(now.progress))
            decisions, periods = self.play(episodes, now, partial(planner.explore, state.planner), state.workforce)
            return state._replace(
                workforce=self.workers.learn(state.workforce, episodes, decisions, now.random, now.progress / 2),
                planner=planner.learn(state.planner, self.economy, periods, now),
            )

        start = planner.start(self.economy, self.lanes, np.random.default_rng([self.seed, 1]))
        if not planner.learns:
            return Progress(workforce, start, np.zeros(0))
        return self._stage("design", planner, workforce, start, one_round)

    def retrain(self, planner: Planner, designed: Any, workforce: Workforce) -> Progress:
        def one_round(state: Progress, episodes: Episodes, now: Round) -> Progress:
            decisions, _ = self.play(episodes, now, frozen(planner, designed), state.workforce)
            learnt = self.workers.learn(state.workforce, episodes, decisions, now.random, now.progress)
            return state._replace(workforce=learnt)

        return self._stage("retraining", planner, workforce, (), one_round)

    def deviate(self, planner: Planner, designed: Any, workforce: Workforce) -> Progress:
        """One worker in each episode learns a best response, while the others keep their policy."""

        def one_round(state: Progress, episodes: Episodes, now: Round) -> Progress:
            decisions, _ = self.play(episodes, now, frozen(planner, designed), workforce, state.workforce)
            late, seats = (1 + now.progress) / 2, deviant_seats(episodes, now)
            learnt = self.workers.learn(state.workforce, episodes, decisions, now.random, late, learning=seats)
            return state._replace(workforce=learnt)

        return self._stage("deviation", planner, workforce, (), one_round)

    def _stage(
        self,
        stage: str,
        planner: Planner | None,
        workforce: Workforce,
        planner_state: Any,
        one_round: Callable[[Progress, Episodes, Round], Progress],
    ) -> Progress:
        rounds = getattr(self.training, stage)
        # A checkpoint is named for all that its stage depends on, so other runs reuse it exactly when they may.
        earlier = {name: getattr(self.training, name) for name in _STAGES[: _STAGES.index(stage) + 1]}
        settings = [self.economy, self.economy.map.terrain(), self.workers, self.steps, self.lanes, earlier, planner]
        path = resuming.path_for(self.checkpoints, f"seed-{self.seed}-{stage}", settings)
        state, done = resuming.resume(path, Progress(workforce, planner_state, np.zeros(rounds)), rounds)
        for number in range(rounds):
            if number >= done:
                episodes, now = self.begin(stage, number)
                state = one_round(state, episodes, now)
                state.welfare[number] = episodes.welfare.mean()
                resuming.save_if_due(path, state, number + 1, rounds)
            self.after_round()
        return state


def frozen(planner: Planner, state: Any) -> Policy:
    return lambda episodes, now: (planner.rates(state, episodes, now), None)


def deviant_seats(episodes: Episodes, now: Round) -> np.ndarray:
    """One worker in each episode. The skill ranks take turns."""
    turns = now.number * episodes.count + np.arange(episodes.count)
    return episodes.workers["rank"] == turns[:, None] % episodes.economy.workers


def _rising_cap(progress: float) -> float:
    return min(1.0, 0.1 + 4 * progress)


def _stacked(rows: list[Any]) -> list[np.ndarray]:
    return [np.array(column) for column in zip(*rows, strict=True)]
