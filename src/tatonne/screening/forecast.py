"""The default policy: forecast today's prevalence from all that is known, and explore where it costs least.

    prevalence = level(day) × exp(covariates · slopes) × country effect × type effect × recent effect × trend

Positives are Poisson and each effect has a prior mean of 1, so an effect's estimate is close to
(strength + positives) / (strength + expected positives), with older days counting for less.
"""

import numpy as np
from scipy.special import gammaln, softmax

from tatonne.core.spec import Fraction, NonNegative, Positive
from tatonne.screening.beliefs import BLACK, FIGURES, GREY, Belief, Chance, Evidence
from tatonne.screening.filling import by_rank
from tatonne.screening.kernels import BONUS, one_at_a_time
from tatonne.screening.policies import Policy

MEMORY_DAYS = 120
_OPENING_PREVALENCE = 0.004  # before any result
_LEVEL_DAYS = 7  # the half-life of evidence on the level that all types share
_TYPE_STRENGTH = 4.0  # of the prior on a type's lasting effect within its country
_SURPRISE_STRENGTH = 0.7  # of the loose prior, under which an effect may be far from 1
_DRIFT_VARIANCE = 0.03  # relative: how far prevalence may have moved since the last result
_NEWTON_STEPS, _LONGEST_STEP = 4, 0.5
_TREND_BOUNDS = (0.5, 2)  # a recent effect is carried forward only this far
_MOST_LOG_FIGURE, _MOST_LOG_GROWTH = 3, 1  # public figures count as no further than this from the usual
_FLAG_SIZE = 2.0  # the covariate of a list or a trait, whose effect may so be twice a public figure's


class Forecast(Policy):
    """The default, which forecasts prevalence from all that is known, and explores where that costs least.

    A strength is the number of positives that an effect's prior is worth.
    """

    lasting_days: Positive = 21.0
    """The half-life of evidence on a lasting effect."""
    lasting_strength: Positive = 6.0
    """The strength of a lasting effect's prior."""
    recent_days: Positive = 3.0
    """The half-life of evidence on a recent effect."""
    recent_strength: Positive = 7.0
    """The strength of a recent effect's prior."""
    surprise: Chance = 0.1
    """The prior chance that an effect is far from 1. It lets a few clear results overrule the strengths."""
    trend: Fraction = 0.2
    """How much of the recent effect is carried forward once more."""
    public_slope: float = 0.1
    """The prior elasticity of prevalence to each public figure."""
    slope_spread: Positive = 0.08
    """The prior standard deviation of that elasticity."""
    bonus: NonNegative = 0.35
    """Standard deviations added to the forecast, to explore."""

    def believe(self, evidence: Evidence) -> Belief:
        known = len(evidence.tests)
        kept = slice(max(known - MEMORY_DAYS // evidence.period_days, 0), known)
        tests, positives = evidence.tests[kept], evidence.positives[kept]
        covariates = _covariates(evidence)
        age = np.arange(len(tests))[::-1] * evidence.period_days
        lasting, recent = 0.5 ** (age / self.lasting_days), 0.5 ** (age / self.recent_days)
        slopes, level = self._regress(tests, positives, covariates[kept], evidence.country, age)
        expected = tests * level[:-1, None] * np.exp(covariates[kept] @ slopes)
        mean, variance = level[-1] * np.exp(covariates[-1] @ slopes), np.zeros(tests.shape[1])

        country, own = evidence.country, np.arange(tests.shape[1])
        is_split = np.bincount(country)[country] > 1
        for groups, weights, strength, applies, trend in (
            (country, lasting, self.lasting_strength, True, 0),
            (own, lasting, _TYPE_STRENGTH, is_split, 0),
            (own, recent, self.recent_strength, True, self.trend),
        ):
            seen, due = (np.bincount(groups, weights @ counts)[groups] for counts in (positives, expected))
            effect, own_variance = self._effect(seen, due, strength)
            effect = np.where(applies, effect, 1)
            # The more a type's own results say, the less the doubt in the effects above it matters.
            variance = np.where(applies, variance * (strength / (strength + due)) ** 2 + own_variance, variance)
            expected, mean = expected * effect, mean * effect * effect.clip(*_TREND_BOUNDS) ** trend
        mean, variance = np.clip(mean, 1e-9, 0.999), variance + _DRIFT_VARIANCE
        return Belief(1 / variance, (1 / mean - 1) / variance)

    def _effect(self, seen: np.ndarray, due: np.ndarray, strength: float) -> tuple[np.ndarray, np.ndarray]:
        """An effect's posterior mean and relative variance, under a mixture of a firm Gamma prior and a loose one."""
        prior = np.array([[strength], [_SURPRISE_STRENGTH]])
        shape, rate = prior + seen, prior + due
        fit = gammaln(shape) - gammaln(prior) + prior * np.log(prior) - shape * np.log(rate)
        share = softmax(fit + np.log([[1 - self.surprise], [self.surprise]]), axis=0)
        mean = (share * shape / rate).sum(0)
        return mean, (share * shape * (shape + 1) / rate**2).sum(0) / mean**2 - 1

    def _regress(
        self, tests: np.ndarray, positives: np.ndarray, covariates: np.ndarray, country: np.ndarray, age: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Slopes, and the level in each period and then today, by Newton steps with country effects profiled out."""
        count = covariates.shape[-1]
        prior = np.where(np.arange(count) < len(FIGURES), self.public_slope, 0.0)
        slopes, effect, precision = prior, np.ones(len(country)), self.slope_spread**-2
        weights = 0.5 ** (age / self.lasting_days)[:, None]
        nearness = 0.5 ** (np.abs(np.append(age, 0)[:, None] - age) / _LEVEL_DAYS)
        seen = self.lasting_strength + np.bincount(country, (weights * positives).sum(0))
        flat = covariates.reshape(-1, count)
        for round_ in range(_NEWTON_STEPS + 1):
            exposure = tests * np.exp(covariates @ slopes)
            level = (nearness @ positives.sum(1) + 1) / (nearness @ (exposure @ effect) + 1 / _OPENING_PREVALENCE)
            if round_ == _NEWTON_STEPS:
                break
            expected = weights * exposure * level[:-1, None]
            effect = (seen / (self.lasting_strength + np.bincount(country, expected.sum(0))))[country]
            expected *= effect
            pull = np.zeros((len(seen), count))
            np.add.at(pull, country, np.einsum("tk,tkf->kf", expected, covariates))
            centre = expected.ravel() @ flat / max(expected.sum(), 1e-9)
            pull -= np.bincount(country, expected.sum(0))[:, None] * centre
            centred = flat - centre
            curvature = (centred.T * expected.ravel()) @ centred - (pull.T / seen) @ pull + precision * np.eye(count)
            gradient = (weights * positives - expected).ravel() @ centred - precision * (slopes - prior)
            slopes = slopes + np.clip(np.linalg.solve(curvature, gradient), -_LONGEST_STEP, _LONGEST_STEP)
        return slopes, level

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, arrivals = belief.mean, evidence.arrivals
        # A test spent on exploring displaces the least promising traveller whom that site would have tested.
        displaced = np.where(by_rank(mean, arrivals, budget) > 0, mean[:, None], 1).min(0)
        weight = belief.a + belief.b + evidence.pending
        return one_at_a_time(BONUS, mean, weight, self.bonus, 0.0, arrivals, budget, displaced)


def _covariates(evidence: Evidence) -> np.ndarray:
    """By period, type and covariate: log public figures against the day's mean, cases' growth, lists and traits."""
    logs = np.log(evidence.public)
    is_known = ~np.isnan(logs)
    usual = np.nansum(logs, 1, keepdims=True) / np.maximum(is_known.sum(1, keepdims=True), 1)
    figures = np.where(is_known, logs - usual, 0).clip(-_MOST_LOG_FIGURE, _MOST_LOG_FIGURE)
    week_before = np.maximum(np.arange(len(logs)) - max(7 // evidence.period_days, 1), 0)
    growth = np.nan_to_num(logs[:, :, :1] - logs[week_before, :, :1]).clip(-_MOST_LOG_GROWTH, _MOST_LOG_GROWTH)
    fixed = _FLAG_SIZE * np.column_stack([evidence.lists == GREY, evidence.lists == BLACK, evidence.traits])
    return np.concatenate([figures, growth, np.broadcast_to(fixed, (len(logs), *fixed.shape))], axis=2)
