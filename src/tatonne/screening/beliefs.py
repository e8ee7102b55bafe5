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
    """All that a policy sees. Periods run from the oldest to the newest whose results are in.

    A type is a group of travellers who are treated alike: a country, or a part of one.
    """

    tests: np.ndarray
    """Tests whose results are in, by period and type."""
    positives: np.ndarray
    """How many of those were positive."""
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
    """Today's travellers, by type and site."""
    period_days: int = 1
    """The length of a period."""
    truth: np.ndarray | None = None
    """Today's prevalence, for the clairvoyant alone."""

    def window(self, days: int) -> tuple[np.ndarray, np.ndarray]:
        """Add up the newest results.

        Args:
            days: How many days of them.

        Returns:
            Positives and tests, by type.
        """
        periods = max(days // self.period_days, 1)
        return self.positives[-periods:].sum(0), self.tests[-periods:].sum(0)


@dataclass(frozen=True)
class Belief:
    """A Beta(a, b) distribution of each type's prevalence.

    Attributes:
        a: By type: the prior's count of positives, plus those found.
        b: The same for negatives.

    Example:
        >>> import numpy as np
        >>> from tatonne import screening
        >>> screening.Belief(a=np.array([2.0]), b=np.array([198.0])).mean
        array([0.01])
    """

    a: np.ndarray
    b: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        """Each type's expected prevalence."""
        return self.a / (self.a + self.b)

    def quantile(self, share: float) -> np.ndarray:
        """Find a quantile of each type's prevalence.

        Args:
            share: The probability that the prevalence is lower.

        Returns:
            That prevalence, by type.
        """
        return betaincinv(self.a, self.b, share)

    def interval(self) -> dict[str, np.ndarray]:
        """The ends of each type's 90% interval, as `low` and `high`."""
        return {"low": self.quantile(0.05), "high": self.quantile(0.95)}

    def chance_above(self, prevalence: float | np.ndarray) -> np.ndarray:
        """Find the probability that each type's prevalence exceeds a level.

        Args:
            prevalence: One level, or one for each type.

        Returns:
            The probability, by type.
        """
        return 1 - betainc(self.a, self.b, prevalence)


class Watch(Spec):
    """The rule for advice: watch a type when its prevalence is `above` a level with this `confidence`."""

    above: Chance = 0.008
    """The watch level: a prevalence, as a share."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.7
    """The least probability that the level is exceeded."""

    def alerts(self, belief: Belief) -> np.ndarray:
        """Find the types to watch.

        Args:
            belief: Each type's prevalence.

        Returns:
            True for each that is surely enough above the level.
        """
        return belief.chance_above(self.above) >= self.confidence

    def advice(self, belief: Belief) -> np.ndarray:
        """Give advice on every type.

        Args:
            belief: Each type's prevalence.

        Returns:
            "watch" where it is surely enough above the level, "clear" where it is as surely under, and otherwise
            "unsure".
        """
        is_clear = belief.chance_above(self.above) <= 1 - self.confidence
        return np.select([self.alerts(belief), is_clear], ["watch", "clear"], "unsure")


def _beta_with(first: float, second: float) -> tuple[float, float]:
    strength = first * (1 - first) / (second - first**2) - 1
    return first * strength, (1 - first) * strength


def fit_prior(positives: np.ndarray, tests: np.ndarray, least_tests: int = 50) -> tuple[float, float] | None:
    """Fit a Beta prior to several types' results by the method of moments, as Eva does.

    With x positives in n tests, the two moments are mean(x / n) and mean(x (x - 1) / (n (n - 1))).

    Args:
        positives: By type.
        tests: By type.
        least_tests: Types with fewer tests are left out.

    Returns:
        The prior's a and b; or None, if no Beta distribution has those moments.

    Example:
        >>> import numpy as np
        >>> from tatonne import screening
        >>> a, b = screening.fit_prior(np.array([2, 18]), np.array([1000, 1000]))
        >>> round(a / (a + b), 3)
        0.01
    """
    enough = tests >= max(least_tests, 1)
    x, n = positives[enough].astype(float), tests[enough].astype(float)
    if not (n > 1).any():
        return None
    first = float(np.mean(x / n))
    x, n = x[n > 1], n[n > 1]
    second = float(np.mean(x * (x - 1) / (n * (n - 1))))
    return _beta_with(first, second) if first**2 * (1 + 1e-9) < second < first else None


def empirical_bayes(evidence: Evidence, window_days: int, sharing: Sharing, least_tests: int) -> Belief:
    """Eva's estimate: each type's recent results, added to a prior that is fitted to its peers.

    A country whose types give no prior of their own takes its list's.
    """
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
