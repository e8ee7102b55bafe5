"""The query market's metrics, and what each means."""

from dataclasses import replace

import numpy as np

from tatonne.core.contracts import Totals
from tatonne.core.panels import Metric
from tatonne.core.result import Result

_MEANINGS = {
    "revenue_share": ("Learners' revenue over a clairvoyant's, who posts the best price for them all", "fraction"),
    "revenue_share_end": ("Learners' revenue over a clairvoyant's, in the closing steps", "fraction"),
    "dropped": ("Queries that nobody served", "fraction"),
    "take": ("All sellers' revenue over budget × traffic", "fraction"),
    "take_end": ("All sellers' revenue over budget × traffic, in the closing steps", "fraction"),
    "profit_share": ("Learners' profit over a clairvoyant's", "fraction"),
    "profit": ("Fees less serving costs, over the run", "price units"),
    "lowest_profit": ("The profit of the seller who made least", "price units"),
    "buyer_surplus": ("What served queries were worth to buyers, less their fees", "price units"),
    "refused": ("Receipts that sellers turned down because of their own price, for each query offered", "fraction"),
    "fairness": ("Jain's index of revenue: 1 when even, 1/n when one seller has it all", ""),
    "ask_end": ("Mean ask over the budget, in the closing steps", "fraction"),
    "final_spread": ("Standard deviation of the policy's log-price after the last step", ""),
    "steps_to_converge": ("Until a trailing 20-step mean reaches 90% of the optimum, or the run ends", "steps"),
    "converged": ("Seeds that reached 90% of the optimum", "fraction"),
    "steps_to_recover": ("From a change in budget or traffic until revenue is back at 90% of the optimum", "steps"),
    "recovered": ("Seeds that came back to 90% of the optimum", "fraction"),
    "revenue_split": ("This group's part of all revenue", "fraction"),
    "query_split": ("This group's part of the queries served", "fraction"),
}
_YES_OR_NO = ("converged", "recovered")


def summarise(totals: Totals, timed_recovery: bool) -> dict[str, np.ndarray]:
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
    for name, seats in totals.groups.items() if len(totals.groups) > 1 else ():
        metrics[f"revenue_split.{name}"] = revenue[:, seats].sum(axis=1) / revenue.sum(axis=1)
        metrics[f"query_split.{name}"] = whole["served"][:, seats].sum(axis=1) / whole["served"].sum(axis=1)
        metrics[f"profit.{name}"] = whole["profit"][:, seats].sum(axis=1)
        metrics[f"ask_end.{name}"] = asks[:, seats].mean(axis=1)
    return metrics


def explain(result: Result) -> Result:
    known = {name: _MEANINGS[name.partition(".")[0]] for name in result.metric_names}
    meanings = {
        name: Metric(meaning=text, unit=unit, yes_or_no=name in _YES_OR_NO) for name, (text, unit) in known.items()
    }
    return replace(result, meanings=meanings)
