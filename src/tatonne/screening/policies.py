"""Eva, and the simpler policies that it is measured against."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tatonne.core.errors import InputError
from tatonne.core.kinds import name_of
from tatonne.core.spec import NonNegative, Spec
from tatonne.screening.beliefs import FIGURES, Belief, Evidence, Sharing, empirical_bayes
from tatonne.screening.filling import by_rank, in_proportion
from tatonne.screening.kernels import FORMS, UCB, Form, one_at_a_time

_SHORT_NAMES: dict[str, dict[str, str]] = {
    "eva-textbook": {"kind": "eva", "index": "textbook"},
    **{figure: {"kind": "public", "figure": figure} for figure in FIGURES},
}


class Policy(Spec):
    """A way to allocate tests. It estimates each type's prevalence, and then spends each site's budget."""

    family: ClassVar[str] = "testing-policy"

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return _SHORT_NAMES.get(value, {"kind": value}) if isinstance(value, str) else value

    @property
    def label(self) -> str:
        """Its name in reports and in metrics."""
        return name_of(type(self))

    @abstractmethod
    def believe(self, evidence: Evidence) -> Belief:
        """Estimate today's prevalence.

        Args:
            evidence: All that is known today.

        Returns:
            A distribution for each type.
        """

    @abstractmethod
    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Spend the tests.

        Args:
            evidence: All that is known today.
            belief: From `believe`.
            budget: The tests that each site has.
            rng: For any random draws.

        Returns:
            Tests by type and site, within `evidence.arrivals` and `budget`.
        """


class Windowed(Policy):
    """A policy that estimates prevalence as Eva does, by empirical Bayes on a window of recent results."""

    window_days: Annotated[int, Field(ge=1, le=120)] = 14
    """The days of results that count."""
    prior: Sharing = "list"
    """Which types share a prior."""
    least_tests: Annotated[int, Field(ge=0)] = 50
    """Types with fewer tests do not shape the prior."""

    def believe(self, evidence: Evidence) -> Belief:
        return empirical_bayes(evidence, self.window_days, self.prior, self.least_tests)


class Eva(Windowed):
    """Greece's policy (Bastani et al., 2021): each test in turn goes to the type of highest Gittins index.

    Pending tests count throughout, and sites rank by the tests that they have left.
    """

    index: Form = "eva"
    """The optimistic Gittins index, as Eva's code has it or as the textbook does."""
    discount: Annotated[float, Field(ge=0, le=0.999)] = 0.9
    """How much the index values the next test's result, against this one's."""
    widening: NonNegative = 0.25
    """Added to both counts of the posterior, before the index is taken."""

    @property
    def label(self) -> str:
        return "eva" if self.index == "eva" else "eva-textbook"

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        weight, free = belief.a + belief.b + evidence.pending, np.zeros(len(budget))
        rule = FORMS[self.index]
        return one_at_a_time(rule, belief.mean, weight, self.discount, self.widening, evidence.arrivals, budget, free)


class Ucb(Windowed):
    """Gives each test in turn to the type with the highest upper confidence bound (UCB1) on its raw rate."""

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        positives, tests = evidence.window(self.window_days)
        rate, weight = positives / np.maximum(tests, 1), 1.0 + tests + evidence.pending
        spread = 2 * np.log(2 + tests.sum())
        return one_at_a_time(UCB, rate, weight, spread, 0.0, evidence.arrivals, budget, np.zeros(len(budget)))


class Greedy(Windowed):
    """Tests the types of highest estimated prevalence first, and never explores."""

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return by_rank(belief.mean, evidence.arrivals, budget)


class Thompson(Windowed):
    """Ranks types by one random draw from each one's posterior (Thompson sampling)."""

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return by_rank(rng.beta(belief.a, belief.b), evidence.arrivals, budget)


class Random(Windowed):
    """Gives everyone at a site the same chance of a test."""

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return in_proportion(np.ones(len(belief.a)), evidence.arrivals, budget, rng)


class PublicFigure(Windowed):
    """Tests in proportion to a published figure, or by its rank. A country with none is given the median."""

    figure: Literal["cases", "deaths", "positivity"] = "cases"
    """The figure to follow."""
    rank: bool = False
    """Whether to rank by it, and not test in proportion."""

    @property
    def label(self) -> str:
        return self.figure

    def latest(self, evidence: Evidence) -> np.ndarray:
        """Look up the figure as it stands today.

        Args:
            evidence: All that is known today.

        Returns:
            Each type's figure, or NaN where there is none.
        """
        return evidence.public[-1, :, FIGURES.index(self.figure)]

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        score = self.latest(evidence)
        score = np.nan_to_num(score, nan=1 if np.isnan(score).all() else np.nanmedian(score))
        arrivals = evidence.arrivals
        return by_rank(score, arrivals, budget) if self.rank else in_proportion(score, arrivals, budget, rng)


class Clairvoyant(Windowed):
    """Ranks types by their true prevalence, which no policy can beat. Its estimates still come from its tests."""

    def assign(self, evidence: Evidence, belief: Belief, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if evidence.truth is None:
            raise InputError("the clairvoyant needs the true prevalence, so runs only in a simulation. Choose another.")
        return by_rank(evidence.truth, evidence.arrivals, budget)
