"""The query market's metrics, and what each means."""

from dataclasses import replace

import numpy as np

from tatonne.core.contracts import Totals
from tatonne.core.panels import Metric
from tatonne.core.result import Result

_OPTIMUM = "what they would earn if all asked the best common price at every step"
_BUDGET = "the buyers' budget for all that they came to buy"


def _for_sellers(label: str, meaning: str, unit: str = "fraction") -> Metric:
    return Metric(label=label, meaning=meaning, unit=unit, better="higher", for_whom="sellers")


def _for_buyers(label: str, meaning: str, unit: str = "fraction") -> Metric:
    return Metric(label=label, meaning=meaning, unit=unit, better="higher", for_whom="buyers")


_METRICS = {
    "revenue_share": _for_sellers(
        "share of the best revenue", f"The revenue of the sellers who learn, over {_OPTIMUM}"
    ),
    "revenue_share_end": _for_sellers(
        "share of the best revenue at the end", f"The learners' revenue in the closing steps, over {_OPTIMUM}"
    ),
    "profit_share": _for_sellers("share of the best profit", f"The profit of the sellers who learn, over {_OPTIMUM}"),
    "take": _for_sellers("sellers' share of the budget", f"All sellers' revenue, over {_BUDGET}"),
    "take_end": _for_sellers(
        "sellers' share of the budget at the end", f"All sellers' revenue in the closing steps, over {_BUDGET}"
    ),
    "profit": _for_sellers("sellers' profit", "Fees less the costs of serving, over the run", "price units"),
    "lowest_profit": _for_sellers(
        "lowest profit of any seller", "The profit of the seller who made least", "price units"
    ),
    "fairness": _for_sellers(
        "evenness of revenue", "Jain's index: 1 when all earn alike, and 1/n when one of n sellers has it all", ""
    ),
    "buyer_surplus": _for_buyers(
        "buyers' surplus", "What purchases were worth to buyers, less what they paid, over the run", "price units"
    ),
    "buyer_share": _for_buyers("buyers' share of the budget", f"What buyers keep, as their surplus over {_BUDGET}"),
    "dropped": _for_buyers("share of queries unserved", "Queries that nobody served").replace(better="lower"),
    "refused": _for_sellers(
        "share of receipts refused",
        "Payments that sellers turned down as under their own price, for each query offered",
    ).replace(better="lower"),
    "ask_end": Metric(
        label="final price over the budget", meaning="The mean ask in the closing steps", unit="fraction"
    ),
    "final_spread": Metric(
        label="final spread of prices", meaning="The standard deviation of a policy's log-price after the last step"
    ),
    "steps_to_converge": _for_sellers(
        "time to converge", "Until revenue over 20 steps reaches 90% of the optimum, or the run ends", "steps"
    ).replace(better="lower"),
    "converged": _for_sellers("share of seeds that converged", "Seeds that reached 90% of the optimum").replace(
        yes_or_no=True
    ),
    "steps_to_recover": _for_sellers(
        "time to recover", "From a change in budget or traffic until revenue is back at 90% of the optimum", "steps"
    ).replace(better="lower"),
    "recovered": _for_sellers("share of seeds that recovered", "Seeds that came back to 90% of the optimum").replace(
        yes_or_no=True
    ),
}
_BUYERS_LOST = _METRICS["dropped"].replace(label="share of buyers lost", meaning="Would-be buyers who bought nothing")
_OF_A_GROUP = {
    "revenue_split": Metric(label="revenue share", meaning="This group's part of all revenue", unit="fraction"),
    "query_split": Metric(label="market share", meaning="This group's part of all that was sold", unit="fraction"),
    "profit": Metric(label="profit", meaning="This group's fees less its costs", unit="price units", better="higher"),
    "ask_end": _METRICS["ask_end"],
}


def summarise(totals: Totals, timed_recovery: bool) -> dict[str, np.ndarray]:
    """Each metric's value in every seed."""
    whole, end, final = totals.whole, totals.end, totals.final
    revenue, asks = whole["revenue"], end["ask"] / end["budget"][:, None]
    metrics = {
        "revenue_share": whole["learners_revenue"] / whole["best_revenue"],
        "revenue_share_end": end["learners_revenue"] / end["best_revenue"],
        "dropped": whole["dropped"] / whole["offered"],
        "take": revenue.sum(axis=1) / whole["spendable"],
        "take_end": end["revenue"].sum(axis=1) / end["spendable"],
        "profit_share": whole["learners_profit"] / whole["best_profit"],
        "profit": whole["profit"].sum(axis=1),
        "lowest_profit": whole["profit"].min(axis=1),
        "buyer_surplus": whole["buyer_surplus"],
        "buyer_share": whole["buyer_surplus"] / whole["spendable"],
        "refused": whole["refused"] / whole["offered"],
        "fairness": np.nan_to_num(revenue.mean(axis=1) ** 2 / (revenue**2).mean(axis=1), nan=1.0),
        "ask_end": asks.mean(axis=1),
        "steps_to_converge": final["converging"],
        "converged": final["converged"],
    }
    if timed_recovery:
        metrics |= {"steps_to_recover": final["recovering"], "recovered": final["recovered"]}
    if "policy_spread" in final:
        metrics["final_spread"] = np.nanmean(final["policy_spread"], axis=1)
    if len(totals.groups) == 1:
        return metrics
    for name, seats in totals.groups.items():
        metrics[f"revenue_split.{name}"] = revenue[:, seats].sum(axis=1) / revenue.sum(axis=1)
        metrics[f"query_split.{name}"] = whole["served"][:, seats].sum(axis=1) / whole["served"].sum(axis=1)
        metrics[f"profit.{name}"] = whole["profit"][:, seats].sum(axis=1)
        metrics[f"ask_end.{name}"] = asks[:, seats].mean(axis=1)
    return metrics


def explain(result: Result, sells_queries: bool) -> Result:
    """The result with each metric's label and meaning. `sells_queries` is false where the buyers are people."""

    def described(name: str) -> Metric:
        kind, _, group = name.partition(".")
        if group:
            return _OF_A_GROUP[kind].replace(label=f"{_OF_A_GROUP[kind].label} for {group}", for_whom=f"“{group}”")
        return _BUYERS_LOST if name == "dropped" and not sells_queries else _METRICS[name]

    return replace(result, meanings={name: described(name) for name in result.metric_names})
