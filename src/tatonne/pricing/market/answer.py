"""What a run of the query market came to, in the sentences that open its report."""

import math

from tatonne.core.numbers import DUST, listed
from tatonne.core.result import Result
from tatonne.pricing.market.clairvoyant import Clairvoyant

_EVEN = 0.95
"""Above this value of Jain's index, sellers are said to earn about alike."""


def answer(result: Result, clairvoyant: Clairvoyant, sells_queries: bool) -> str:
    """How the sellers did, and what was left for buyers.

    Args:
        result: One case, with its metrics explained.
        clairvoyant: The run's benchmark, which knows the sellers that it stands in for.
        sells_queries: False where the buyers are people.
    """
    means = {name: found.value for name, found in result.metrics.items() if math.isfinite(found.value)}
    if "take" not in means:
        return "No buyers came, so nothing was sold."
    groups = [name.removeprefix("revenue_split.") for name in result.metric_names if name.startswith("revenue_split.")]
    has_one_subject = clairvoyant.is_subject.sum() == 1
    # A best common price is a cartel's, so rivals are judged first by what they take from buyers.
    if has_one_subject or not sells_queries:
        sentences = [_against_the_best(result, means, clairvoyant, groups), _division(result, means, sells_queries)]
    else:
        sentences = [_division(result, means, sells_queries), _among_sellers(result, means, groups)]
    return " ".join(filter(None, [*sentences, _unserved(result, means, sells_queries)]))


def _against_the_best(result: Result, means: dict[str, float], clairvoyant: Clairvoyant, groups: list[str]) -> str:
    has_costs = clairvoyant.objectives > 1
    earnings = "profit" if has_costs else "revenue"
    if f"{earnings}_share" not in means:
        return f"No price could have earned any {earnings}."
    who = "The seller" if clairvoyant.is_subject.sum() == 1 else "The sellers"
    if groups:
        subjects = [name for name, is_subject in zip(groups, clairvoyant.is_subject_group, strict=True) if is_subject]
        who += " " + listed([f"“{name}”" for name in subjects])
    share = result.quote(f"{earnings}_share", interval=True)
    sentence = f"{who} earned {share} of the {earnings} that the best price would have brought"
    if has_costs or "revenue_share_end" not in means:
        return f"{sentence}."
    return f"{sentence}, and {result.quote('revenue_share_end')} by the end of the run."


def _division(result: Result, means: dict[str, float], sells_queries: bool) -> str:
    if not sells_queries:
        # People's values differ, so there is no one budget for them to divide with the sellers.
        return f"Profit over the run was {result.quote('profit')}."
    at_end = f" ({result.quote('take_end')} by the end)" if "take_end" in means else ""
    fees = f"Fees came to {result.quote('take')} of the buyers' budget over the run{at_end}"
    if means["buyer_share"] < 0:
        return f"{fees}, so buyers paid more than their queries were worth."
    return f"{fees}, and left buyers a surplus of {result.quote('buyer_share')}."


def _among_sellers(result: Result, means: dict[str, float], groups: list[str]) -> str:
    if means["take"] == 0:
        return ""
    if means["fairness"] > _EVEN:
        return "The sellers earned about alike."
    shares = {name: means[f"revenue_split.{name}"] for name in groups if f"revenue_split.{name}" in means}
    if not shares:
        return "The sellers earned unevenly."
    leader = max(shares, key=shares.__getitem__)
    return f"The largest part of the revenue, {result.quote(f'revenue_split.{leader}')}, went to “{leader}”."


def _unserved(result: Result, means: dict[str, float], sells_queries: bool) -> str:
    if not sells_queries:
        return f"Of the would-be buyers, {result.quote('dropped')} bought nothing."
    if means["dropped"] < DUST:
        return "Every query was served."
    return f"Of the queries, {result.quote('dropped')} went unserved."
