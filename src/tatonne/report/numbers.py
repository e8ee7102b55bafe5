"""Numbers as people read them, in reports and in the terminal."""

import re
from decimal import Decimal
from math import isfinite

from tatonne.core.checks import Verdict
from tatonne.core.panels import Metric

DUST = 5e-7
"""A smaller fraction is rounding error."""
FRACTION = Metric(meaning="", unit="fraction")
_BOUND = re.compile(r"-?\d[\d.]*(?:e[-+]\d+)?")


def show(value: float, metric: Metric | None = None) -> str:
    """A value to about four figures; fractions as percentages."""
    if not isfinite(value):
        return "n/a"
    if metric is not None and metric.unit == "fraction":
        gap = min(abs(value), abs(1 - value))
        return f"{value:.1%}" if gap < DUST or gap >= 1e-3 else f"{value:.4%}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.5g}" if abs(value) >= 100 else f"{value:.4g}"


def show_interval(low: float, high: float, metric: Metric | None = None) -> str:
    """An interval, or nothing when it has no width to speak of."""
    if not (isfinite(low) and isfinite(high)):
        return "too few seeds for an interval"
    ends = show(low, metric), show(high, metric)
    return "" if ends[0] == ends[1] else " to ".join(ends)


def show_finding(check: Verdict, metric: Metric | None = None) -> tuple[str, str]:
    """A check's claim and what was found, in one unit, and with as many figures as the claim has."""
    subject, is_, limits = check.claim.rpartition(" is ")
    figures = max((len(Decimal(bound).normalize().as_tuple().digits) for bound in _BOUND.findall(limits)), default=0)
    scale, sign = (100, "%") if metric is not None and metric.unit == "fraction" else (1, "")
    if sign:
        limits = _BOUND.sub(lambda bound: f"{scale * float(bound[0]):.10g}%", limits)
    is_fine = figures > 4 and isfinite(check.value)
    found = f"{scale * check.value:.{figures}g}{sign}" if is_fine else show(check.value, metric)
    if interval := show_interval(check.low, check.high, metric):
        found += f" ({interval})"
    return subject + is_ + limits, found + (f" in {check.case}" if check.case else "") + _what_would_settle(check)


def _what_would_settle(check: Verdict) -> str:
    if check.verdict != "inconclusive":
        return ""
    if not isfinite(check.value):
        return ", because the metric is undefined"
    if check.seeds_needed is None:
        return ""
    has_interval = isfinite(check.high - check.low) and check.low < check.high
    return (
        f"; about {check.seeds_needed:,} seeds would settle it"
        if has_interval
        else f"; it takes at least {check.seeds_needed} seeds"
    )
