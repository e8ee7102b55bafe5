"""Numbers as people read them, in reports and in the terminal."""

from math import isfinite

from tatonne.core.panels import Metric


def show(value: float, metric: Metric | None = None) -> str:
    """A value to about four figures; fractions as percentages."""
    if not isfinite(value):
        return "n/a"
    if metric is not None and metric.unit == "fraction":
        gap = min(abs(value), abs(1 - value))
        return f"{value:.1%}" if gap < 1e-7 or gap >= 1e-3 else f"{value:.4%}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.5g}" if abs(value) >= 100 else f"{value:.4g}"


def show_interval(low: float, high: float, metric: Metric | None = None) -> str:
    """An interval, or nothing when it has no width to speak of."""
    if not (isfinite(low) and isfinite(high)):
        return "too few seeds for an interval"
    ends = show(low, metric), show(high, metric)
    return "" if ends[0] == ends[1] else " to ".join(ends)
