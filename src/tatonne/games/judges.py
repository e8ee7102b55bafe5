"""Measuring a match against exact solutions."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Event
from typing import Any

import numpy as np

from tatonne.games.match import Lineup, Match
from tatonne.games.measures import Measures
from tatonne.games.normal_form import NormalForm, marginals
from tatonne.games.solvers.decisions import best_policy, evaluate, joint_policy, policy_regrets
from tatonne.games.solvers.markov import shapley_iteration
from tatonne.games.solvers.nash import nash_equilibria
from tatonne.games.solvers.pure import stable_cells
from tatonne.games.solvers.regret import payoffs_and_regrets, swap_gains
from tatonne.games.solvers.zero_sum import safety
from tatonne.games.stochastic import StochasticGame

_LATE_SAMPLES = 24
_MOST_CELLS_TO_ENUMERATE = 100
_MOST_CELLS_TO_SEARCH = 16
"""For mixed equilibria, with two players and with more. A larger game is judged by its pure ones."""


class RepeatedJudge:
    """Regret and the five criteria, in a repeated game."""

    most_points = 1000

    def __init__(self, stage: NormalForm) -> None:
        self.stage, self.players = stage, range(len(stage.shape))
        self.safety = np.array([float(safety(stage, player).level) for player in self.players])
        if stage.payoffs[0].size <= (_MOST_CELLS_TO_ENUMERATE if len(stage.shape) == 2 else _MOST_CELLS_TO_SEARCH):
            self.nash_payoffs = np.array([each.payoffs for each in nash_equilibria(stage).equilibria], float)
        else:
            self.nash_payoffs = stage.payoffs[:, stable_cells(stage)].T

    def samples(self, steps: int) -> list[int]:
        """When to look at play: half way, at the end, and unevenly between so as not to fall in with a cycle."""
        shares = (np.arange(1, _LATE_SAMPLES) * (5**0.5 - 1) / 2) % 1
        return sorted({steps // 2, steps, *map(int, steps // 2 + shares * (steps - steps // 2))})

    def sample(self, match: Match) -> tuple[np.ndarray, float]:
        return match.counts, (self._regrets(match.strategies()) / self.stage.ranges).max()

    def _regrets(self, profile: Sequence[np.ndarray]) -> np.ndarray:
        _, regrets = payoffs_and_regrets(self.stage, profile)
        return np.array(regrets)

    def _of_counts(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        joint = counts / max(counts.sum(), 1)
        gains = [swap_gains(self.stage, joint, player) for player in self.players]
        return {
            "payoff": self.stage.payoffs.reshape(len(gains), -1) @ joint.ravel(),
            "regret": np.array([gain.sum(axis=0).max() for gain in gains]),
            "swap_regret": np.array([gain.max() for gain in gains]),
            "exploitability": np.asarray(self._regrets(marginals(joint)).max()),
        }

    def point(self, match: Match) -> Measures:
        return {**self._of_counts(match.counts)}

    def verdict(self, match: Match, samples: Sequence[tuple[np.ndarray, float]]) -> Measures:
        early_counts, _ = samples[0]
        return self.of_play(match.counts, early_counts) | {"play_gap": float(np.mean([gap for _, gap in samples]))}

    def of_play(self, counts: np.ndarray, early_counts: np.ndarray) -> Measures:
        """The measures that need only how often each joint action was played: in all, and in the first half."""
        late_counts, ranges = counts - early_counts, self.stage.ranges
        whole, late = self._of_counts(counts), self._of_counts(late_counts)
        # Late frequencies stand in for equilibria that are not listed, such as those inside a continuum.
        payoffs, gains = payoffs_and_regrets(self.stage, marginals(late_counts / max(late_counts.sum(), 1)))
        distances = np.vstack([abs(self.nash_payoffs - late["payoff"]), abs(payoffs - late["payoff"]) + gains])
        return {
            **whole,
            "payoff_end": late["payoff"],
            "payoff_gap": (distances / ranges).max(axis=1).min(),
            "response_gap": np.maximum(late["regret"], 0) / ranges,
            "safety_gap": np.maximum(self.safety - whole["payoff"], 0) / ranges,
            "consistency_gap": np.maximum(whole["regret"], 0) / ranges,
        }


class StochasticJudge:
    """Exact values of the learnt policies. Nothing is sampled, so testing adds no noise."""

    most_points = 12

    def __init__(self, game: StochasticGame) -> None:
        self.game = game
        self.value = shapley_iteration(game).values[:, game.start.argmax()] if game.is_zero_sum else None

    def samples(self, steps: int) -> list[int]:
        return [steps]

    def sample(self, match: Match) -> np.ndarray:
        return match.policy()

    def point(self, match: Match) -> Measures:
        game, joint = self.game, match.policy()
        return {
            "value": evaluate(game, joint.reshape(len(joint), -1)) @ game.start,
            "estimate": match.estimates(),
            "exploitability": (policy_regrets(game, marginals(joint, 1)) @ game.start).max(),
        }

    def verdict(self, match: Match, samples: Sequence[np.ndarray]) -> Measures:
        measures = self.point(match) | {"payoff": match.arena.earned / max(match.steps, 1)}
        if self.value is None:
            return measures
        policies = marginals(samples[-1], 1)
        worst, random, challenged = zip(*(self._tested(policies, player) for player in (0, 1)), strict=True)
        tested = {"worst_case": worst, "wins_vs_random": random, "wins_vs_challenger": challenged}
        return {**measures, "opening_value": self.value, **tested}

    def _tested(self, policies: list[np.ndarray], player: int) -> tuple[float, float, float]:
        """Littman's test, in which each step ends the episode in a draw with probability 1 − discount."""
        game, rival = self.game, 1 - player
        values, actions = best_policy(game, policies, rival)
        scoring = np.array([(game.probabilities * (game.rewards[..., i] > 0)).sum(axis=-1) for i in (player, rival)])
        shares = []
        for policy in (game.uniform(rival), np.eye(game.shape[rival])[actions]):
            joint = joint_policy([policy if i == rival else policies[i] for i in (0, 1)])
            won, lost = np.maximum(evaluate(game, joint, scoring) @ game.start, 0)
            shares.append(won / (won + lost) if won > 1e-12 else 0.0)
        return -values @ game.start, shares[0], shares[1]


Judge = RepeatedJudge | StochasticJudge


@lru_cache(16)
def judge_of(game: StochasticGame) -> Judge:
    """The judge for a game. Making one solves the game, so it is kept."""
    return RepeatedJudge(game.stage) if game.stage else StochasticJudge(game)


def judged(
    lineup: Lineup, seed: int, steps: int, points: Sequence[int], stop: Event, advance: Callable[[float], None]
) -> tuple[Measures, dict[int, Measures]]:
    """Play one seed. Give its final measures, and those at each point."""
    judge: Any = judge_of(lineup.game)
    match, moments = Match(lineup, seed), judge.samples(steps)
    samples, series = [], {}
    for moment in match.pausing([*moments, *points], stop, advance):
        if moment in moments:
            samples.append(judge.sample(match))
        if moment in points and not stop.is_set():
            series[moment] = judge.point(match)
    return judge.verdict(match, samples) | {"unsolved": match.arena.unsolved.sum()}, series
