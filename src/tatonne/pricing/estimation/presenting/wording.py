"""The advice in sentences."""

from collections import Counter

from tatonne.core.statistics import Estimate
from tatonne.pricing.estimation.advising.advice import Advice
from tatonne.pricing.estimation.advising.choice import FARTHEST, gain

_NO_COST = ["No cost was given, so profit here is revenue: give --cost if there is one."]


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
        sentences.append(f"It should earn {_more(over_current)} than the current price of {show(current)}.")
    else:
        sentences.append(f"The current price of {show(current)} makes no profit.")
    if over_past := gain(choice.profit, choice.past_profit):
        sentences.append(f"Over the prices in the table, the gain is {_percent(over_past.value)}.")
    if advice.experiment:
        sentences.append(f"The table rules out none of the prices tried. {advice.experiment}")
    elif side := choice.open_end:
        sentences.append(f"It is at the end of the range tried, so the best price may be {side}: try {side} ones.")
    return " ".join(sentences + _NO_COST * (advice.terms.cost == 0))


def interval(advice: Advice) -> str:
    """Of the best price. Where nothing in the table bounds it, the number that stands for that is not shown."""
    assert advice.choice is not None
    found, show = advice.choice.price, advice.choice.precision.show
    if found.high >= 0.99 * FARTHEST * advice.product.highest_price:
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
        sentences += [f"The products advised should earn {_more(over_current)} than now."] if over_current else []
        sentences += [f"Most is at stake in {names[first.product.number]}: ask {new} in place of {old}."]
    if at_end := sum(choice.open_end is not None for _, choice in advised):
        sentences.append(f"For {at_end:,}, the advice is at the end of the range tried, and the best may lie beyond.")
    if causes:
        sentences.append(f"For {causes.total():,}, the table cannot tell: {reasons}.")
    return " ".join(sentences + _NO_COST * all(advice.terms.cost == 0 for advice in ranked))


def _more(found: Estimate) -> str:
    return f"{_percent(found.value)} more ({_percent(found.low)} to {_percent(found.high)})"


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}" if abs(fraction) < 0.1 else f"{fraction:,.0%}"
