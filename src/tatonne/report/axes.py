"""Ticks that can be read, chosen from the numbers that an axis shows."""

from collections.abc import Sequence
from math import ceil, isfinite, log10

from tatonne.core.numbers import DUST

PERCENT = ".4~p"
_MOST_DECADE_TICKS = 5


def ticks(axis: dict[str, object], values: Sequence[object]) -> dict[str, object]:
    """Plotly settings for an axis that shows these values. Its own settings win."""
    is_log = axis.get("type") == "log"
    numbers = [x for x in values if isinstance(x, int | float) and isfinite(x) and (x > 0 or not is_log)]
    if not numbers or axis.get("type") == "category":
        return axis
    low, high = min(numbers), max(numbers)
    size = max(-low, high)
    # 300k and 35B read well, but 30µ does not.
    chosen: dict[str, object] = {"exponentformat": "B" if size >= 1e-3 else "e"}
    if is_log:
        decades = log10(high) - log10(low)
        chosen["tickformat"] = ",~r" if low >= 1e-3 and high < 1e7 else "~e"  # or 2e−6 is labelled "2"
        if decades < 0.75:
            chosen["nticks"] = 4  # evenly spaced values, which crowd together at the top
        else:
            chosen["dtick"] = ceil(decades / _MOST_DECADE_TICKS) if decades >= 1.6 else "D2"
    elif size == 0 or (size < DUST and axis.get("tickformat") == PERCENT):
        chosen["range"] = [-0.03, 1]  # nothing but zero, or rounding error
    elif high - low < 1e-4 * size:
        chosen["range"] = sorted([-0.03 * high, 1.25 * high])  # a constant, give or take rounding
    elif high - low <= 6 and all(isinstance(x, int) for x in numbers):
        chosen["dtick"] = 1
    return chosen | axis
