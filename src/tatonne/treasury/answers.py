"""The sentences that open the treasury's reports."""

from collections.abc import Mapping, Sequence

import polars as pl

from tatonne.core.numbers import FRACTION, listed, spoken
from tatonne.core.result import Result
from tatonne.core.statistics import estimate
from tatonne.treasury.measures import Wording

_DUST = 1e-6
"""A premium below this share of the treasury's unit of money is the solver's rounding."""


def of_run(result: Result, wording: Wording, steps: int, suffix: str = "") -> str:
    """How well one controller holds the price, and whether its reserves last. Its metrics end in `suffix`."""
    exhausted = result.samples(f"exhausted{suffix}")
    if len(exhausted) == 1:
        lasting = "a reserve runs out" if exhausted.any() else "neither reserve runs out"
    elif exhausted.any():
        lasting = f"a reserve runs out on {result.quote(f'exhausted{suffix}')} of {len(exhausted):,} paths"
    else:
        lasting = f"neither reserve runs out on any of {len(exhausted):,} paths"
    miss = result.quote(f"price_error{suffix}")
    return f"the price typically misses its target by {miss}, and within {wording.span(steps)} {lasting}."


def of_study(result: Result, ranked: Sequence[str], wording: Wording, steps: int, *, by_cost: bool) -> str:
    """Which controller does best, how it does, and what holders can take from it. `ranked` has the best first."""
    best, *others = ranked
    sentences = [_ranking(result, best, others, by_cost)] if others else []
    sentences.append(f"Under {best}, {of_run(result, wording, steps, f'_{best}')}")
    if (gain := f"extraction_{best}") in result.metric_names:
        if extracted := result.samples(gain).mean():
            sentences.append(f"Holders who trade against it can gain at least {wording.money(extracted)}.")
        else:
            sentences.append("A search found no way for holders to gain by trading against it.")
    return " ".join(sentences)


def _ranking(result: Result, best: str, others: Sequence[str], by_cost: bool) -> str:
    rivals = listed([f"{result.quote(f'cost_{name}')} for {name}" for name in others])
    costs = f"its cost of misses and effort is {result.quote(f'cost_{best}')}, against {rivals}"
    if not by_cost:
        return f"The best controller is {best}, once the closing reserves are counted: {costs}."
    leads = result.samples(f"cost_{others[0]}") - result.samples(f"cost_{best}")
    is_clear = estimate(leads, "every" if result.exact else "mean").low > 0
    doubt = "" if is_clear else f" This run cannot tell it apart from {others[0]}."
    return f"The best controller is {best}: {costs}.{doubt}"


def of_sizing(sizes: pl.DataFrame, wording: Wording, steps: int, odds: float | None) -> str:
    """The reserves that each controller needs, the cheapest first. `odds` is None where there are no shocks."""
    needs = [
        f"{wording.money(row['dollars'])} and {wording.amount(row['tokens'])} under {row['controller']}"
        f" (together worth {wording.money(row['worth'])})"
        for row in sizes.sort("worth", maintain_order=True).iter_rows(named=True)
    ]
    span = wording.span(steps)
    if odds is None:
        return f"To last {span} on the forecast, with no shocks, the treasury needs {', or '.join(needs)}."
    limit = spoken(odds, FRACTION)
    return f"To keep the odds of running out within {span} below {limit}, the treasury needs {', or '.join(needs)}."


def of_game(totals: Mapping[str, float], selling: int, wording: Wording, steps: int, money_unit: float) -> str:
    """What strategic holders cost the treasury. They sell at `selling` of the steps."""
    paid, span = totals["premium_paid"], wording.span(steps)
    premium = f"collect {wording.money(paid)} in premiums" if paid > _DUST * money_unit else "collect no premium"
    cost, naive = spoken(totals["cost"]), spoken(totals["cost_naive"])
    if cost == naive:
        effect = f"The treasury's cost of misses and effort is {cost}, about what it would be if they sold on demand."
    else:
        effect = f"The treasury's cost of misses and effort is {cost}, against {naive} if they sold on demand."
    return f"Holders who sell only when it pays do so in {selling:,} of {span}, and {premium}. {effect}"
