"""The advice in sentences."""

from collections import Counter

from tatonne.core.statistics import Estimate
from tatonne.pricing.estimation.advising.advice import Advice
from tatonne.pricing.estimation.advising.choice import FARTHEST, gain

_NO_COST = ["No cost was given, so profit here is revenue: give --cost if there is one."]
_NEARLY = 0.99
"""An interval that ends this near to the farthest price considered, after rounding, has no real end."""
_WIDENED = "The intervals are wider than usual, because buyers may be slow to react or prices may follow demand."


def for_product(advice: Advice) -> str:
    """The price and its gain; or why there is none, and how to find out."""
    if advice.choice is None:
        assert advice.doubt is not None
        return f"This table cannot tell the best price. {advice.doubt.explanation} {advice.experiment}"
    choice, current = advice.choice, advice.terms.current_price
    show = choice.precision.show
    sentences = [f"Ask {show(choice.price.value)} (95% interval {interval(advice)})."]
    if choice.price.value == current:
        sentences.append("That is the current price.")
    elif over_current := gain(choice.profit, choice.current_profit):
        sentences.append(_earns_more("It", over_current, f"the current price of {show(current)}"))
    else:
        sentences.append(f"The current price of {show(current)} makes no profit.")
    if over_past := gain(choice.profit, choice.past_profit):
        sentences.append(f"Against the mix of prices in the table, the gain is {_percent(over_past.value)}.")
    if advice.is_widened:
        sentences.append(_WIDENED)
    if advice.experiment:
        sentences.append(f"The table rules out none of the prices tried. {advice.experiment}")
    elif side := choice.open_end:
        sentences.append(f"It is at the end of the range tried, so the best price may be {side}: try {side} ones.")
    return " ".join(sentences + _NO_COST * (advice.terms.cost == 0))


def interval(advice: Advice) -> str:
    """The best price's interval, in words. It is left open where nothing in the table bounds it."""
    assert advice.choice is not None
    found, show = advice.choice.price, advice.choice.precision.show
    if found.high >= _NEARLY * FARTHEST * advice.product.highest_price:
        return f"{show(found.low)} upwards"
    return f"{show(found.low)} to {show(found.high)}"


def for_catalogue(ranked: list[Advice], names: list[str], over_current: Estimate | None) -> str:
    """What to change first, and what stands in the way of the rest. `ranked` has the most at stake first."""
    advised = [(advice, advice.choice) for advice in ranked if advice.choice]
    causes = Counter(advice.doubt.cause for advice in ranked if advice.doubt)
    reasons = ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common())
    if not advised:
        first = ranked[0]
        assert first.doubt is not None
        return (
            f"This table cannot tell the best price of any of its {len(ranked):,} products: {reasons}. "
            f"Take {names[first.product.number]}, which has most revenue. {first.doubt.explanation} {first.experiment}"
        )
    changes = [(advice, choice) for advice, choice in advised if choice.price.value != advice.terms.current_price]
    sentences = ["Keep the current prices."]
    if changes:
        first, choice = changes[0]
        old, new = map(choice.precision.show, (first.terms.current_price, choice.price.value))
        sentences = [f"Change {len(changes):,} of {len(ranked):,} prices."]
        sentences += [_earns_more("The products advised", over_current, "now")] if over_current else []
        sentences += [f"Most is at stake in {names[first.product.number]}: ask {new} in place of {old}."]
    if at_end := sum(choice.open_end is not None for _, choice in advised):
        sentences.append(f"For {at_end:,}, the advice is at the end of the range tried, and the best may lie beyond.")
    if causes:
        sentences.append(f"For {causes.total():,}, the table cannot tell: {reasons}.")
    return " ".join(sentences + _NO_COST * all(advice.terms.cost == 0 for advice in ranked))


def _earns_more(subject: str, found: Estimate, baseline: str) -> str:
    span = f"95% interval {_percent(found.low)} to {_percent(found.high)}"
    return f"{subject} should earn {_percent(found.value)} more profit than {baseline} ({span})."


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}" if abs(fraction) < 0.1 else f"{fraction:,.0%}"
