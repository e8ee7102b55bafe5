"""A check states a property of a metric. Its verdict comes from an interval across seeds."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from tatonne.core.errors import InputError, suggest
from tatonne.core.spec import Spec
from tatonne.core.statistics import Estimate, Statistic, estimate, proportion

if TYPE_CHECKING:
    from tatonne.core.result import Result

Outcome = Literal["pass", "inconclusive", "fail"]
VERDICTS: tuple[Outcome, ...] = ("fail", "inconclusive", "pass")
"""Worst first."""
_FEWEST_SEEDS = {"mean": 2, "every": 2, "median": 6}
"""That give an interval at all."""
_MOST_SEEDS = 10**9


@dataclass(frozen=True)
class Verdict:
    """How a check came out, in the case where it fared worst."""

    name: str
    verdict: Outcome
    metric: str
    claim: str
    """In words, such as "mean take is at least 0.9"."""
    value: float
    """What was found. `low` and `high` are its 95% interval."""
    low: float
    high: float
    worst_seed: int | None
    """The seed that came nearest to breaking it, or broke it most. An exact result has none."""
    case: str
    seeds_needed: int | None = None
    """To settle an inconclusive check, if more seeds are like these. None if no number of them would."""
    flaw: bool = False
    """Whether the claim is bad news if it holds."""


class Check(Spec):
    """A property that should hold: a metric, and the bounds that it must keep.

    It passes if the metric's whole 95% interval is within the bounds, fails if none of it is, and is otherwise
    inconclusive.

    Example:
        >>> import polars as pl
        >>> from tatonne import Check, Result
        >>> result = Result({"metrics": pl.DataFrame({"seed": [0, 1, 2], "dropped": [0.30, 0.31, 0.32]})})
        >>> Check(name="queries are served", metric="dropped", at_most=0.1).judge(result).verdict
        'fail'
    """

    name: str
    """The property in words, such as "sellers stay in profit"."""
    metric: str
    """The metric that the property is about."""
    at_least: float | None = None
    """The lower bound."""
    at_most: float | None = None
    """The upper bound."""
    statistic: Statistic = "mean"
    """With "every", one seed out of bounds fails the check."""
    case: str = "*"
    """The cases in which it must hold; `*` is a wildcard."""
    minus: str | None = None
    """A metric to subtract, seed by seed."""
    minus_case: str | None = None
    """A case whose value to subtract, seed by seed."""
    flaw: bool = False
    """Set this if the claim is bad news, such as a race to the bottom. A pass is then shown as a flaw found."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise InputError("a check needs at_least, at_most or both")
        if self._bounds[0] > self._bounds[1]:
            raise InputError(f"at_least = {self.at_least} is above at_most = {self.at_most}. Swap them")
        return self

    @property
    def _bounds(self) -> tuple[float, float]:
        return (-np.inf if self.at_least is None else self.at_least, np.inf if self.at_most is None else self.at_most)

    def cases_among(self, cases: Collection[str]) -> list[str]:
        """Find the cases that this check covers.

        Args:
            cases: The names of all of a scenario's cases.

        Returns:
            Those that match `case`, other than the one that is subtracted.

        Raises:
            InputError: If there are none.
        """
        if self.minus_case is not None and self.minus_case not in cases:
            raise InputError(f"check {self.name!r}: no case {self.minus_case!r}. {suggest(self.minus_case, cases)}")
        matching = [case for case in cases if case == self.case or fnmatchcase(case, self.case)]
        covered = [case for case in matching if self.minus or case != self.minus_case]
        if not covered:
            raise InputError(f"check {self.name!r}: no case {self.case!r}. {suggest(self.case, cases)}")
        return covered

    def require_metrics(self, metrics: Collection[str]) -> None:
        """Refuse a metric that the world does not give.

        Args:
            metrics: The names of those that it does.
        """
        for metric in filter(None, (self.metric, self.minus)):
            if metric not in metrics:
                raise InputError(f"check {self.name!r}: unknown metric {metric!r}. {suggest(metric, metrics)}")

    def judge(self, result: "Result") -> Verdict:
        """Judge a result.

        Args:
            result: One that has this check's metric.

        Returns:
            The verdict, in the case where it is worst.
        """
        self.require_metrics(result.metric_names)
        verdicts = [self._judge_case(result, case) for case in self.cases_among(result.cases)]

        def safety(verdict: Verdict) -> tuple[int, float]:
            return VERDICTS.index(verdict.verdict), float(self.margin(np.array(verdict.value)))

        return min(verdicts, key=safety)

    def margin(self, values: np.ndarray) -> np.ndarray:
        """How far values lie inside the bounds.

        Args:
            values: Values of the metric.

        Returns:
            Each one's distance from the nearer bound: negative if it is outside, and minus infinity if it is undefined.
        """
        low, high = self._bounds
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(np.minimum(values - low, high - values), nan=-np.inf)

    def _judge_case(self, result: "Result", case: str) -> Verdict:
        samples = result.samples(self.metric, case)
        if self.minus or self.minus_case:
            samples = samples - result.samples(self.minus or self.metric, self.minus_case or case)
        interval_with, count = self._intervals(result, case, samples), len(samples)
        found = interval_with(count)
        verdict, needed = self._outcome(found), None
        if not result.exact and verdict == "pass" and count < _FEWEST_SEEDS[self.statistic]:
            verdict = "inconclusive"
        if not result.exact and verdict == "inconclusive" and np.isfinite(found.value):
            needed = self._seeds_needed(interval_with, count)
        worst = None if result.exact else int(result.samples("seed", case)[self.margin(samples).argmin()])
        is_difference = self.minus or self.minus_case
        possible = found if is_difference else result.within_reach(self.metric, case, found)
        shown = possible if self._outcome(possible) == self._outcome(found) else found
        return Verdict(
            name=self.name,
            verdict=verdict,
            metric=self.metric,
            claim=self._claim(result.exact),
            value=shown.value,
            low=shown.low,
            high=shown.high,
            worst_seed=worst,
            case=case,
            seeds_needed=needed,
            flaw=self.flaw,
        )

    def _intervals(self, result: "Result", case: str, samples: np.ndarray) -> Callable[[int], Estimate]:
        """The interval that any number of seeds would give, if they were like these."""
        is_difference = bool(self.minus or self.minus_case)
        sides = [(self.metric, case), (self.minus or self.metric, self.minus_case or case)]
        if self.statistic == "mean" and all(result.is_yes_or_no(*side) for side in sides):
            if not is_difference:
                return lambda count: proportion(samples.mean(), count)
            if not samples.any():  # the two never differed, but they still might
                return lambda count: Estimate(0.0, -proportion(0, count).high, proportion(0, count).high)
        found = estimate(samples, "every" if result.exact else self.statistic)

        def narrowed(count: int) -> Estimate:
            if count == len(samples):
                return found
            low, high = (
                found.value + (end - found.value) * (len(samples) / count) ** 0.5 for end in (found.low, found.high)
            )
            return Estimate(found.value, low, high)

        return narrowed

    def _outcome(self, found: Estimate) -> Outcome:
        low, high = self._bounds
        if not np.isfinite(found.value):
            return "inconclusive"
        if low <= found.low and found.high <= high:
            return "pass"
        is_wholly_outside = found.high < low or found.low > high
        return "fail" if is_wholly_outside or self.statistic == "every" else "inconclusive"

    def _seeds_needed(self, interval_with: Callable[[int], Estimate], count: int) -> int | None:
        if count < _FEWEST_SEEDS[self.statistic]:
            return _FEWEST_SEEDS[self.statistic]
        more = range(count + 1, _MOST_SEEDS)
        first = bisect_left(more, True, key=lambda seeds: self._outcome(interval_with(seeds)) != "inconclusive")
        return more[first] if first < len(more) else None

    def _claim(self, exact: bool) -> str:
        subject = self.metric
        if self.minus or self.minus_case:
            subject += f" minus {self.minus or 'that'}" + (f" of {self.minus_case}" if self.minus_case else "")
        if not exact:
            subject = f"{subject} in every seed" if self.statistic == "every" else f"{self.statistic} {subject}"
        if self.at_least is None:
            return f"{subject} is at most {self.at_most:.10g}"
        if self.at_most is None:
            return f"{subject} is at least {self.at_least:.10g}"
        return f"{subject} is between {self.at_least:.10g} and {self.at_most:.10g}"
