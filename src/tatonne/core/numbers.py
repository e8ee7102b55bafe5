"""Numbers as people read and say them, in reports and in the terminal."""

from collections.abc import Sequence
from math import isfinite

from tatonne.core.panels import Metric, name_in_words

DUST = 5e-7
"""A smaller fraction is rounding error."""
FRACTION = Metric(meaning="", unit="fraction")
"""Pass this as the metric to have any share shown as a percentage."""

_FINEST_PLAIN_PERCENTAGE = 1e-3  # one decimal would show anything nearer to 0% or 100% as exactly that
SPOKEN_FIGURES = 3
"""The significant figures of a number in a sentence."""
_SCALES = {"trillion": 1e12, "billion": 1e9, "million": 1e6}
_LARGEST_NAMED = 1e15


def is_fraction(metric: Metric | None) -> bool:
    """Whether a metric's values are shown as percentages."""
    return metric is not None and metric.unit == "fraction"


def with_unit(column: str, metric: Metric | None) -> str:
    """A column's name in words, with its unit. A fraction needs none, since its numbers are percentages."""
    has_unit = metric is not None and metric.unit and not is_fraction(metric)
    return name_in_words(column, metric) + (f" ({metric.unit})" if metric and has_unit else "")


def show(value: float, metric: Metric | None = None) -> str:
    """A value for a table: to about four figures, with no unit, and a fraction as a percentage."""
    if not isfinite(value):
        return "n/a"
    if is_fraction(metric):
        from_an_end = min(abs(value), abs(1 - value))
        return f"{value:.4%}" if DUST <= from_an_end < _FINEST_PLAIN_PERCENTAGE else f"{value:z.1%}"
    if 1e4 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.5g}" if abs(value) >= 100 else f"{value:.4g}"


def show_interval(low: float, high: float, metric: Metric | None = None) -> str:
    """An interval for a table, or nothing when it has no width to speak of."""
    if not (isfinite(low) and isfinite(high)):
        return "too few seeds for an interval"
    ends = show(low, metric), show(high, metric)
    return "" if ends[0] == ends[1] else " to ".join(ends)


def spoken(value: float, metric: Metric | None = None, *, unit: bool = True) -> str:
    """A value as it would be said in a sentence: to three figures, with its unit.

    Args:
        value: The number.
        metric: What it is a value of. This gives the unit.
        unit: Whether to name the unit. A percentage always has its sign.

    Returns:
        The words, or "undefined" for a value that is not finite.

    Example:
        >>> from tatonne.core.numbers import spoken
        >>> from tatonne.panels import Metric
        >>> spoken(27_520_000, Metric(meaning="The reserve", unit="dollars"))
        '27.5 million dollars'
    """
    if not isfinite(value):
        return "undefined"
    if is_fraction(metric):
        return show(value, metric).replace(".0%", "%")
    number = _in_words(value)
    return f"{number} {metric.unit}" if unit and metric is not None and metric.unit else number


def _in_words(value: float) -> str:
    rounded = float(f"{value:.{SPOKEN_FIGURES}g}")
    if abs(rounded) >= _LARGEST_NAMED or abs(rounded) < 1000:
        return f"{rounded:zg}"
    for word, scale in _SCALES.items():
        if abs(rounded) >= scale:
            return f"{rounded / scale:g} {word}"
    is_count = value == round(value)  # which would be wrong if it were rounded
    return f"{value if is_count else rounded:,.0f}"


def listed(words: Sequence[str]) -> str:
    """Words as a sentence lists them: "a", "a and b", or "a, b and c"."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 seed", or "1,000 seeds"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(words: str) -> str:
    """Words with their first letter in upper case, and the others as they are."""
    return words[:1].upper() + words[1:]
