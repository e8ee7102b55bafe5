"""A season of arrivals with a known truth, and a policy's run through it."""

from dataclasses import dataclass
from threading import Event

import numpy as np

from tatonne.screening.beliefs import Belief, Evidence
from tatonne.screening.policies import Policy


@dataclass(frozen=True)
class Season:
    """A season of arrivals whose true prevalence is known. Each country is one type.

    Attributes:
        budget: Tests, by period and site.
        prevalence: The truth, by period and type.
        lists: Each type's place in `LISTS`, by period.
        public: Public figures, by period, type and figure.
        period_days: The length of a period.
        pending_periods: How long a result takes.
    """

    arrivals: np.ndarray
    """By period, type and site."""
    budget: np.ndarray
    prevalence: np.ndarray
    lists: np.ndarray
    public: np.ndarray
    period_days: int
    pending_periods: int

    @property
    def days(self) -> int:
        """The season's length."""
        return len(self.budget) * self.period_days

    def found_at_random(self) -> np.ndarray:
        """The positives that random testing expects in each period."""
        share = np.minimum(self.budget / np.maximum(self.arrivals.sum(1), 1), 1)
        return np.einsum("tks,ts,tk->t", self.arrivals, share, self.prevalence)


@dataclass(frozen=True)
class Played:
    """What a policy did and believed, by period and type."""

    tests: np.ndarray
    positives: np.ndarray
    beliefs: Belief


def play(season: Season, policy: Policy, seed: int, stop: Event | None = None) -> Played:
    """Run a policy through a season. Test results and the policy's own draws have separate random streams."""
    periods, types = season.prevalence.shape
    tests, positives = np.zeros((2, periods, types), np.int64)
    a, b = np.ones((2, periods, types))
    laboratory, rng = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
    for now in range(periods):
        if stop and stop.is_set():
            break
        known = max(now - season.pending_periods, 0)
        evidence = Evidence(
            tests=tests[:known],
            positives=positives[:known],
            pending=tests[known:now].sum(0),
            lists=season.lists[now],
            country=np.arange(types),
            traits=np.zeros((types, 0)),
            public=season.public[: now + 1],
            arrivals=season.arrivals[now],
            period_days=season.period_days,
            truth=season.prevalence[now],
        )
        belief = policy.believe(evidence)
        a[now], b[now] = belief.a, belief.b
        tests[now] = policy.assign(evidence, belief, season.budget[now], rng).sum(1)
        positives[now] = laboratory.binomial(tests[now], season.prevalence[now])
    return Played(tests, positives, Belief(a, b))
