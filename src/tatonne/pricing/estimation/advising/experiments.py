"""The experiment that would settle what a table cannot."""

from math import ceil

import numpy as np

from tatonne.pricing.cycles import DAY, WEEK
from tatonne.pricing.estimation.advising.precision import Precision
from tatonne.pricing.estimation.fitting.product import Product
from tatonne.pricing.estimation.sales.names import HOUR, YEAR

_STEP = 1.2
"""The ratio between neighbours among the three prices to try."""
_WANTED_ERROR = 0.2
"""The standard error that the experiment should leave in the elasticity."""
_FEWEST_TURNS = 12
"""Each price is asked at least four times."""
_LONGEST = YEAR
"""The longest experiment, unless the table itself is longer."""
_MEMORIES_A_TURN = 4
"""A turn lasts this many of the buyers' memories, so that they have settled for its second half."""
_USUAL_NOISE = 0.2
"""The standard deviation of one row's log sales beyond Poisson's, where no fit has measured it."""
UNITS_OF_TIME = {
    "year": YEAR,
    "month": YEAR / 12,
    "week": WEEK,
    "day": DAY,
    "hour": HOUR,
    "minute": 60.0,
    "second": 1.0,
}
_NEARLY_WHOLE = 0.1


def propose(product: Product, current: float, cost: float, precision: Precision, memory: float, has_clock: bool) -> str:
    """Which prices to try, and for how long, to learn the elasticity to within ±0.4.

    Random order cuts every tie between price and demand. Slow buyers get turns four times as long as their memory.
    """
    middle = max(current, cost * _STEP**2)
    wanted = middle * _STEP ** np.array([-1.0, 0.0, 1.0])
    prices = precision.nearest(wanted)
    if len(np.unique(prices)) < 3 or prices[0] <= cost:
        prices = Precision().nearest(wanted)
    evidence = product.evidence
    noise = evidence.noise if evidence else np.sqrt(_USUAL_NOISE**2 + product.rows / max(product.sold, 1))
    rows_needed = noise**2 / (_WANTED_ERROR**2 * np.log(prices).var()) / product.stores
    rows_a_turn = max(ceil(_MEMORIES_A_TURN * memory / product.period), 1)
    # The first half of a long turn only lets buyers settle.
    turns_needed = rows_needed / ceil(rows_a_turn / 2)
    rows_in_reach = max(_LONGEST / product.period if has_clock else 0, product.rows / product.stores)
    turns_wanted = max(min(turns_needed, rows_in_reach / rows_a_turn - 1), _FEWEST_TURNS)
    turns = len(prices) * ceil(turns_wanted / len(prices))  # as many for each price
    each, whole = (
        _in_words(rows * product.period) if has_clock else f"{rows:,} period{'s' * (rows > 1)}"
        for rows in (rows_a_turn, turns * rows_a_turn)
    )
    low, usual, high = map(precision.show, prices)
    plan = f"To settle it, ask {low}, {usual} and {high} in random order, {each} at a time, for {whole}."
    if turns >= turns_needed:
        return plan
    margin = 2 * _WANTED_ERROR * np.sqrt(turns_needed / turns)
    return f"{plan} That gives the elasticity only to within {margin:.1f}; prices further apart would do better."


def _in_words(seconds: float) -> str:
    """In the largest unit that it is a whole number of, or at least three of."""
    for unit, length in UNITS_OF_TIME.items():
        count = seconds / length
        whole = max(round(count), 1)
        if count >= 3 or abs(count - whole) < _NEARLY_WHOLE or length == 1:
            return f"{whole:,} {unit}{'s' * (whole > 1)}"
    raise AssertionError("the last unit always fits")
