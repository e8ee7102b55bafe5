"""What is known on a day, Eva's empirical Bayes estimate from it, and watch-list advice."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import betainc, betaincinv

from tatonne.core.spec import Spec

LISTS = ("white", "grey", "black")
WHITE, GREY, BLACK = range(3)
FIGURES = ("cases", "deaths", "positivity")
Sharing = Literal["list", "country"]
Chance = Annotated[float, Field(gt=0, lt=1)]

# Eva's first two moments of prevalence on each list, for when the data give none.
_FIXED_MOMENTS = ((0.00612, 5.93e-5), (0.00487, 4.19e-5), (0.00678, 1e-4))


@dataclass(frozen=True)
class Evidence:
    """All that a policy sees. Periods run from the oldest to the newest whose results are in."""

    tests: np.ndarray
    """By period and type; so too `positives`."""
    positives: np.ndarray
    pending: np.ndarray
    """Tests with no result yet, by type."""
    lists: np.ndarray
    """Each type's place in `LISTS`."""
    country: np.ndarray
    """A number for each type's country."""
    traits: np.ndarray
    """By type and trait: 1 where the type has a trait that cuts across countries, such as an age band."""
    public: np.ndarray
    """By period, type and figure, running on to today. NaN is unknown."""
    arrivals: np.ndarray
    """Today's, by type and site."""
    period_days: int = 1
    truth: np.ndarray | None = None
    """Today's prevalence, for the clairvoyant alone."""

    def window(self, days: int) -> tuple[np.ndarray, np.ndarray]:
        """Positives and tests by type, over the newest days with results."""
        periods = max(days // self.period_days, 1)
        return self.positives[-periods:].sum(0), self.tests[-periods:].sum(0)


@dataclass(frozen=True)
class Belief:
    """A Beta(a, b) distribution of each type's prevalence."""

    a: np.ndarray
    b: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.a / (self.a + self.b)

    def quantile(self, share: float) -> np.ndarray:
        return betaincinv(self.a, self.b, share)

    def interval(self) -> dict[str, np.ndarray]:
        """The middle 90%."""
        return {"low": self.quantile(0.05), "high": self.quantile(0.95)}

    def chance_above(self, prevalence: float | np.ndarray) -> np.ndarray:
        return 1 - betainc(self.a, self.b, prevalence)


class Watch(Spec):
    """Advise watching a type when its prevalence is `above` a level with this `confidence`."""

    above: Chance = 0.008
    """A prevalence."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.7
    """The least probability that it is exceeded."""

    def alerts(self, belief: Belief) -> np.ndarray:
        return belief.chance_above(self.above) >= self.confidence

    def advice(self, belief: Belief) -> np.ndarray:
        is_clear = belief.chance_above(self.above) <= 1 - self.confidence
        return np.where(self.alerts(belief), "watch", np.where(is_clear, "clear", "unsure"))


def _beta_with(first: float, second: float) -> tuple[float, float]:
    strength = first * (1 - first) / (second - first**2) - 1
    return first * strength, (1 - first) * strength


def fit_prior(positives: np.ndarray, tests: np.ndarray, least_tests: int = 50) -> tuple[float, float] | None:
    """The Beta whose moments are mean(x/n) and mean(x(x-1) / n(n-1)), or None if there is no such Beta."""
    enough = tests >= max(least_tests, 1)
    x, n = positives[enough].astype(float), tests[enough].astype(float)
    if not (n > 1).any():
        return None
    first, second = float(np.mean(x / n)), float(np.mean((x * (x - 1))[n > 1] / (n * (n - 1))[n > 1]))
    return _beta_with(first, second) if first**2 * (1 + 1e-9) < second < first else None


def empirical_bayes(evidence: Evidence, window_days: int, sharing: Sharing, least_tests: int) -> Belief:
    """A country whose types give no prior of their own takes its list's."""
    positives, tests = evidence.window(window_days)
    prior = np.empty((len(tests), 2))
    for colour, moments in enumerate(_FIXED_MOMENTS):
        peers = evidence.lists == colour
        prior[peers] = fit_prior(positives[peers], tests[peers], least_tests) or _beta_with(*moments)
    if sharing == "country":
        for country in np.flatnonzero(np.bincount(evidence.country) > 1):
            peers = evidence.country == country
            prior[peers] = fit_prior(positives[peers], tests[peers], least_tests) or prior[peers]
    return Belief(prior[:, 0] + positives, prior[:, 1] + tests - positives)
