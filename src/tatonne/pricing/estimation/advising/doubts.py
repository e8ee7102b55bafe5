"""When a table cannot tell the best price, and what can be corrected instead."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tatonne.pricing.estimation.fitting.curves import shrunk
from tatonne.pricing.estimation.fitting.diagnostics import Diagnostics
from tatonne.pricing.estimation.fitting.model import Slope
from tatonne.pricing.estimation.fitting.product import FEWEST_ROWS, FEWEST_SALES, LEAST_PRICE_RANGE, Evidence, Product

Cause = Literal[
    "too little price variation",
    "too few sales",
    "too few rows",
    "prices unknown between orders",
    "prices differ by order",
    "weak instrument",
    "prices move with something else",
    "prices follow demand",
    "slow buyers",
    "sales rise with price",
    "too noisy",
    "no price covers the cost",
]

CLEAR = 3.0
"""Standard errors beyond which a fault is taken as shown. They are counted on the normal scale."""
SUSPECT = 2.0
"""Beyond this it is only suspected, and the interval widens to allow for it."""
_RISING = 2.7
"""Standard errors by which an elasticity must be above 0. Demand that is merely flat passes 299 times in 300."""
_MOST_GUESSED = 0.25
"""The largest share of the periods whose price no order shows."""
_MOST_PERSONAL = 0.2
"""The largest share of the variance of price that lies between orders at one time. It flattens the slope by as much."""
_WEAK_INSTRUMENT = 10.0
"""Staiger and Stock's rule for the first stage's F statistic."""
_LEAST_FREE_SHARE = 0.005
_LITTLE_FREE_SHARE = 0.2
"""Below the least, only rounding tells price from controls. Below a little, they are why an estimate is vague."""
_WIDEST_MARGIN = 1.5
"""An elasticity that is not known to within this, nor to within half of itself, says nothing of the best price."""
_BIAS_OVER_LEAD = 2.0
"""Today's price follows today's demand more closely than tomorrow's does, so the test sees only part of the bias."""
_USUAL_MEMORY_SHIFT = Slope(0.0, 1.0)
"""A prior. A long memory is measured so poorly that chance alone can suggest a shift of 5."""
_BIAS_THAT_MATTERS = 0.15
"""A bias matters above this share of the elasticity, or of `_FLAT` if that is more."""
_FLAT = 0.7
_FEWEST_TO_POOL = 5
"""With fewer products, the spread of their tests is too rough to give the pooled one an error."""
_WIDEST_IF_RISING = _WIDEST_MARGIN / 3
"""An estimate above 0 is taken as flat demand only if it is known to within this."""
_PART_IF_SUSPECTED = 1 / 3
"""The part of a memory's effect that is corrected for, where the memory is only suspected."""


class Doubt(NamedTuple):
    """Why no price is given."""

    cause: Cause
    explanation: str
    memory: float = 0.0
    """The seconds that buyers take to react, where that is the cause."""


def pooled(each: Sequence[Diagnostics]) -> Diagnostics:
    """One seller sets all the prices, so a fault too faint to see in one product may be plain in many."""
    return Diagnostics(
        _mean_of([found.lead_effect for found in each if found.lead_effect]),
        _mean_of([found.memory_shift for found in each if found.memory_shift]),
        float(np.median([found.memory for found in each] or [0])),
    )


def _mean_of(slopes: list[Slope]) -> Slope | None:
    if len(slopes) < _FEWEST_TO_POOL:
        return None
    values, errors, _ = np.array(slopes).T
    weights = 1 / (errors**2 + np.median(errors) ** 2)
    weights /= weights.sum()
    mean = float(weights @ values)
    variance = max(weights**2 @ errors**2, weights**2 @ (values - mean) ** 2)
    return Slope(mean, float(np.sqrt(variance)), len(slopes) - 1)


def doubt_in_record(product: Product) -> Doubt | None:
    """What is wrong before any fit is looked at."""
    if product.price_range < LEAST_PRICE_RANGE:
        where = " within any one store" if product.highest_price / product.lowest_price >= LEAST_PRICE_RANGE else ""
        why = f"There is too little price variation: prices differ by {product.price_range - 1:.1%}{where}"
        return Doubt("too little price variation", f"{why}, and at least {LEAST_PRICE_RANGE - 1:.0%} is needed.")
    if product.has_few_sales:
        return Doubt("too few sales", f"There are {product.sold:g} sales, and at least {FEWEST_SALES} are needed.")
    if product.evidence is None:
        return Doubt("too few rows", f"There are {product.rows} rows, and at least {FEWEST_ROWS} are needed.")
    if product.personal_share > _MOST_PERSONAL:
        return Doubt(
            "prices differ by order",
            "Prices differ between orders in one period about as much as between periods, as they do with bulk "
            "discounts or coupons. Who paid which price says nothing of what a change in price would do.",
        )
    if product.guessed_share > _MOST_GUESSED:
        return Doubt(
            "prices unknown between orders",
            f"In {product.guessed_share:.0%} of periods nothing sold and the price was changing, so orders do not show "
            "which prices put buyers off. Give a row for each period, with its price, including those with no sales.",
        )
    return None


def doubt_in_fit(evidence: Evidence, faults: Sequence[Diagnostics], prior: Slope | None) -> Doubt | None:
    """The first reason not to trust a fit. `faults` are the catalogue's, and the product's own."""
    strength, elasticity = evidence.instrument_strength, shrunk(evidence.likelihood.elasticity, prior)
    is_vague = elasticity.margin > max(_WIDEST_MARGIN, -elasticity.value / 2) and not evidence.staircase
    if strength is not None and strength < _WEAK_INSTRUMENT:
        why = f"The instrument hardly moves the price: its F statistic is {strength:.1f}"
        return Doubt("weak instrument", f"{why}, and {_WEAK_INSTRUMENT:g} is the least that can be trusted.")
    is_swallowed = evidence.free_share < (_LITTLE_FREE_SHARE if is_vague else _LEAST_FREE_SHARE)
    if is_swallowed and strength is None:
        others = " and ".join(name or "other prices" for name in evidence.terms)
        return Doubt(
            "prices move with something else",
            f"Prices move with {others or 'the period'}: only {evidence.free_share:.1%} of their variation is their "
            "own, which is too little to tell the effects apart.",
        )
    for diagnostics in faults:
        if doubt := _doubt_in_timing(diagnostics, elasticity):
            return doubt
    if elasticity.value > 0 and elasticity.significance > _RISING:
        return Doubt(
            "sales rise with price",
            f"Sales rise with price, at an elasticity of {elasticity.value:+.2f}. Something that the table does not "
            "show raises both. Give it as --control, or give an --instrument.",
        )
    if is_vague or (elasticity.value > 0 and elasticity.margin > _WIDEST_IF_RISING):
        low, high = elasticity.value - elasticity.margin, elasticity.value + elasticity.margin
        why = f"the elasticity could be anything from {low:.1f} to {high:.1f}"
        return Doubt("too noisy", f"Sales are too noisy for so few changes of price: {why}.")
    return None


def _doubt_in_timing(diagnostics: Diagnostics, elasticity: Slope) -> Doubt | None:
    lead_effect, shift, memory = diagnostics
    if lead_effect and diagnostics.following > CLEAR and _matters(_BIAS_OVER_LEAD * lead_effect.value, elasticity):
        return Doubt(
            "prices follow demand",
            "Prices follow demand, as in surge pricing: sales foretell the next price, so they cannot show what a "
            "price does. If a column moves prices but not demand, such as a cost, give it as --instrument.",
        )
    if shift and shift.significance > CLEAR and _matters(shift.value, elasticity):
        how = "Buyers are slow to react" if shift.value < 0 else "Buyers stock up, or remember what they paid"
        why = f"sales depend on past prices, and a lasting change would do {'more' if shift.value < 0 else 'less'}"
        return Doubt("slow buyers", f"{how}: {why} than the table shows.", memory)
    return None


def _matters(bias: float, elasticity: Slope) -> bool:
    """A large table shows faults that are too small to change the advice. Those are corrected for."""
    return abs(bias) > _BIAS_THAT_MATTERS * max(abs(elasticity.value), _FLAT)


def correction(faults: Sequence[Diagnostics]) -> Slope:
    """What to add to an elasticity for faults that are small or only suspected, and the doubt that they add to it."""
    change = variance = 0.0
    for found in faults:
        shift = found.memory_shift
        if shift and shift.significance > SUSPECT:
            likely = shrunk(shift, _USUAL_MEMORY_SHIFT)
            is_shown = shift.significance > CLEAR
            change = change or likely.value * (1 if is_shown else _PART_IF_SUSPECTED)
            # The less plain a memory is, the more its length is in doubt, and a longer one would shift more.
            variance = max(variance, (likely.value * CLEAR / shift.significance) ** 2 + likely.error**2)
        if found.lead_effect and found.following > SUSPECT:
            variance = max(variance, (_BIAS_OVER_LEAD * found.lead_effect.value) ** 2)
    return Slope(change, float(np.sqrt(variance)))
