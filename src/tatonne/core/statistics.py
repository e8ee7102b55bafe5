"""Intervals across seeds."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import bdtr, betaincinv, stdtrit

CONFIDENCE = 0.95
Statistic = Literal["mean", "median", "every"]
_TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. A bound is infinite when there are too few seeds to give one."""

    value: float
    low: float
    high: float


def estimate(samples: np.ndarray, statistic: Statistic = "mean") -> Estimate:
    """Student's interval for a mean, the order-statistic one for a median, or the range of every seed."""
    count = len(samples)
    if not np.isfinite(samples).all():
        return Estimate(np.nan, -np.inf, np.inf)
    if statistic == "every":
        return Estimate(float(samples.mean()), float(samples.min()), float(samples.max()))
    if statistic == "median":
        ordered = np.concatenate([[-np.inf], np.sort(samples), [np.inf]])
        rank = int((bdtr(np.arange(count), count, 0.5) <= _TAIL).sum())
        return Estimate(float(np.median(samples)), float(ordered[rank]), float(ordered[-1 - rank]))
    if count > 1 and (samples == samples[0]).all():
        return Estimate(*[float(samples[0])] * 3)
    mean = float(samples.mean())
    half = stdtrit(count - 1, 1 - _TAIL) * samples.std(ddof=1) / count**0.5 if count > 1 else np.inf
    return Estimate(mean, float(mean - half), float(mean + half))


def of_amount(found: Estimate, samples: np.ndarray) -> Estimate:
    """The interval of a count or an amount, cut off at 0 if no sample lies below that."""
    return replace(found, low=max(found.low, 0.0)) if np.isfinite(found.low) and (samples >= 0).all() else found


def of_share(found: Estimate, samples: np.ndarray) -> Estimate:
    """The interval of a share, cut to between 0 and 1 if every sample lies there. With few seeds it overshoots."""
    if not (np.isfinite(found.high - found.low) and ((samples >= 0) & (samples <= 1)).all()):
        return found
    return Estimate(found.value, max(found.low, 0.0), min(found.high, 1.0))


def proportion(share: float, count: int) -> Estimate:
    """The exact binomial interval (Clopper and Pearson, 1934) for odds, when this share of so many trials said yes."""
    yes, no = share * count, (1 - share) * count
    low = betaincinv(yes, no + 1, _TAIL) if yes else 0.0
    high = betaincinv(yes + 1, no, 1 - _TAIL) if no else 1.0
    return Estimate(float(share), float(low), float(high))
