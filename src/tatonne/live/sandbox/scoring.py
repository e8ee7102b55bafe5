"""A trial's report: what the daemon earned, against the old prices and against the best fixed price."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.agora.flat import WEI_PER_GRT
from tatonne.core.checks import Check
from tatonne.core.numbers import FRACTION, counted, spoken
from tatonne.core.panels import Lines, Metric, Panel, Table
from tatonne.core.result import Result
from tatonne.live.sandbox.stack import Stack
from tatonne.live.state.rows import Window
from tatonne.live.watch.figures import Figures
from tatonne.live.watch.wording import gain_in_brief

USUAL_CYCLES = 300
_CYCLES_TO_LEARN = 150
"""In a shorter trial the pricer is often still searching, so a poor score says little about it."""
_ENOUGH = 0.9
"""The share of the best fixed price's fees that the prices left at the end must earn."""
_ASKS = np.array([0, *np.arange(0.05, 1, 0.025), 0.999])
"""The fixed prices among which the best is sought, as shares of the gateway's budget."""
_HOUR = 3600
_SHORT_NAME = 8
"""Characters of a deployment's id that a legend shows."""

_share = partial(Metric, unit="fraction", better="higher", for_whom="indexers")
_MEANINGS = {
    "gain": _share(
        label="gain over the old prices",
        meaning="Fees in the whole trial, divided by what the old prices would have earned, less 1.",
    ),
    "while_learning": _share(
        label="share of the best fees while running",
        meaning="Fees in the second half of the trial, as a share of what the best fixed price would have earned.",
    ),
    "after_stopping": _share(
        label="share of the best fees after stopping",
        meaning="Fees in an hour after the daemon has stopped, as a share of what the best fixed price would earn.",
    ),
}


class Takings(NamedTuple):
    """The GRT that each deployment had been paid by a moment of simulated time."""

    time: float
    fees: np.ndarray

    def rate_since(self, earlier: "Takings") -> np.ndarray:
        """Each deployment's GRT a second between the two moments."""
        return (self.fees - earlier.fees) / (self.time - earlier.time)


class FeeRates(NamedTuple):
    """Each deployment's GRT a second, in the three stretches that are scored."""

    whole_trial: np.ndarray
    second_half: np.ndarray
    after_stopping: np.ndarray


def scored(
    stack: Stack, rates: FeeRates, products: Sequence[Figures], windows: Sequence[Window], cycles: int, seconds: float
) -> Result:
    """The result of a trial that lasted so many cycles and simulated seconds. `products` is as the daemon saw them."""
    budget = stack.budget / WEI_PER_GRT
    products = sorted(products, key=lambda figures: stack.names.index(figures["deployment"]))
    old_prices = np.array([figures["old_price"] for figures in products])
    at_old_prices = stack.gateway.steady_fees(old_prices / budget) * budget
    at_fixed_asks = np.array([stack.gateway.steady_fees(ask) for ask in _ASKS]) * budget
    best = at_fixed_asks.max(axis=0)
    prices = {
        "old price": old_prices,
        "best fixed ask": _ASKS[at_fixed_asks.argmax(axis=0)] * budget,
        "price left": [figures["price_now"] for figures in products],
    }
    shares = {
        "gain": rates.whole_trial / at_old_prices - 1,
        "while learning": rates.second_half / best,
        "after stopping": rates.after_stopping / best,
        "asking nothing": at_fixed_asks[0] / best,
    }
    measured = {"gain as the daemon saw it": [gain_in_brief(figures["gain"]) for figures in products]}
    metrics = {
        "gain": rates.whole_trial.sum() / at_old_prices.sum() - 1,
        "while_learning": rates.second_half.sum() / best.sum(),
        "after_stopping": rates.after_stopping.sum() / best.sum(),
    }
    rows = [{column: value for column, value in window.items() if column != "observations"} for window in windows]
    tables = {
        "metrics": pl.DataFrame([metrics]),
        "scores": pl.DataFrame({"deployment": stack.names, **shares, **prices, **measured}),
        "journal": pl.DataFrame(rows, infer_schema_length=None).with_columns(
            pl.col("deployment").str.head(_SHORT_NAME)
        ),
    }
    result = Result(
        tables,
        "The daemon against the sandbox",
        "The daemon priced against a simulated gateway, indexer-agent and indexer-service. Nothing touched a real "
        "network.",
        _panels(dict.fromkeys(prices, "GRT") | dict.fromkeys(shares, "fraction")),
        _MEANINGS,
    )
    check = Check(name="its prices hold once writes stop", metric="after_stopping", at_least=_ENOUGH)
    return result.checked([check]).answered(answer(cycles, seconds, **metrics))


def answer(cycles: int, seconds: float, gain: float, while_learning: float, after_stopping: float) -> str:
    """The sentences that open a trial's report, from its length and its three metrics."""
    percent = partial(spoken, metric=FRACTION)
    sentences = [
        f"In {counted(cycles, 'cycle')}, or {spoken(seconds / _HOUR)} hours of simulated time, the daemon earned "
        f"{percent(abs(gain))} {'less' if gain < 0 else 'more'} than the old prices would have.",
        f"In the second half it earned {percent(while_learning)} of what the best fixed price would have, and the "
        f"prices that it left at the end earn {percent(after_stopping)}.",
    ]
    is_poor = min(while_learning, after_stopping) < _ENOUGH
    if is_poor and cycles < _CYCLES_TO_LEARN:
        sentences.append(f"This trial was too short for it to learn: run the usual {USUAL_CYCLES} cycles.")
    elif after_stopping < _ENOUGH:
        sentences.append(f"That is short of the {percent(_ENOUGH)} that they should earn.")
    return " ".join(sentences)


def _panels(units: dict[str, str]) -> tuple[Panel, ...]:
    by_cycle = partial(Lines, table="journal", x="cycle", x_label="cycle", by="deployment")
    note = (
        "The gain is over the old price. The next three columns are shares of what the best fixed price earns: in "
        "the second half of the trial, after the daemon has stopped, and with a price of 0, for which the gateway "
        "still pays its own minimum. Prices are for one query."
    )
    probes = "Brief moves are probes, which try another price, and controls, which return to the old one."
    refusals = "indexer-service refuses a query whose receipt pays less than the price."
    return (
        Table(title="Each deployment", note=note, units=units, table="scores", wide=True),
        by_cycle(title="Price", note=probes, y={"price": "price"}, y_label="GRT a query", log_y=True),
        by_cycle(title="Queries served", y={"queries": "queries"}, y_label="queries a window"),
        by_cycle(title="Receipts refused", note=refusals, y={"refused": "refused"}, y_label="receipts a window"),
    )
