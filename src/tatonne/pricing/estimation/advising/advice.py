"""Each product's advice: a price, or a doubt and an experiment."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tatonne.pricing.estimation.advising.choice import Choice, Market, Spillover, choose
from tatonne.pricing.estimation.advising.doubts import Doubt, correction, doubt_in_fit, doubt_in_record, pooled
from tatonne.pricing.estimation.advising.experiments import propose
from tatonne.pricing.estimation.advising.precision import Precision
from tatonne.pricing.estimation.fitting.catalogue import common_prior
from tatonne.pricing.estimation.fitting.curves import shrunk
from tatonne.pricing.estimation.fitting.model import Slope
from tatonne.pricing.estimation.fitting.product import Product
from tatonne.pricing.estimation.sales.reading import Sales

_PRICES_SAMPLED = 200
"""A product's precision, such as whole cents, is judged from this many of its latest prices."""


class CurrentOffer(NamedTuple):
    """What a product sells for now, and what it costs."""

    current_price: float
    cost: float
    precision: Precision


@dataclass(frozen=True)
class Advice:
    """One product's `choice` of price, or its `doubt`. An `experiment` is proposed where no price is ruled out."""

    product: Product
    terms: CurrentOffer
    elasticity: Slope | None
    """Over the prices tried, after shrinking."""
    local_elasticity: Slope | None = None
    """At the current price."""
    choice: Choice | None = None
    doubt: Doubt | None = None
    experiment: str = ""
    is_widened: bool = False
    """Whether the intervals allow for a fault that the tests of timing suspect."""


class Adviser:
    """Turns the fits of a table's products into advice. Each is advised with the others at their current prices."""

    def __init__(self, sales: Sales, products: list[Product], cost: float | None) -> None:
        self._has_clock = sales.has_clock
        self._products = {product.number: product for product in products}
        self._terms = _offers_of(sales, cost)
        fitted = [product.evidence for product in products if product.evidence and not doubt_in_record(product)]
        self.common_faults = pooled([evidence.diagnostics for evidence in fitted])
        self._prior = common_prior([evidence.likelihood.elasticity for evidence in fitted])
        self._spillovers: dict[int, list[Spillover]] = {}
        for product in products:
            terms = self._terms[product.number]
            profit_rate = (terms.current_price - terms.cost) * product.sold_rate
            cross_elasticities = product.evidence.cross_elasticities if product.evidence else {}
            for rival, slope in cross_elasticities.items():
                self._spillovers.setdefault(rival, []).append(Spillover(profit_rate, slope))

    def advise(self, number: int) -> Advice:
        """The advice for the product with this number."""
        product, terms = self._products[number], self._terms[number]
        evidence = product.evidence
        advice = Advice(product, terms, shrunk(evidence.likelihood.elasticity, self._prior) if evidence else None)
        doubt = doubt_in_record(product)
        if evidence and not doubt:
            doubt = doubt_in_fit(evidence, [self.common_faults, evidence.diagnostics], self._prior)
        if evidence and not doubt:
            market = self.market(number)
            if choice := choose(market, terms.precision):
                advice = replace(advice, choice=choice, local_elasticity=market.elasticity_at(terms.current_price))
                widening = correction([self.common_faults, evidence.diagnostics]).error
                advice = replace(advice, is_widened=widening > 0 and not market.curve.is_staircase)
                is_open = choice.price.low < product.lowest_price and choice.price.high > product.highest_price
                return replace(advice, experiment=propose(product, *terms, 0.0, self._has_clock)) if is_open else advice
            doubt = Doubt(
                "no price covers the cost", f"No price tried sells at a profit over the cost of {terms.cost:g}."
            )
        assert doubt is not None  # A product with no evidence has a doubt in its record.
        return replace(advice, doubt=doubt, experiment=propose(product, *terms, doubt.memory, self._has_clock))

    def market(self, number: int) -> Market:
        """A fitted product's demand. It is large, so it is made again when wanted."""
        product, terms = self._products[number], self._terms[number]
        evidence = product.evidence
        assert evidence is not None
        change = correction([self.common_faults, evidence.diagnostics])
        # The current price may be one of the rare ones that the fit left out.
        low, high = min(product.lowest_price, terms.current_price), max(product.highest_price, terms.current_price)
        curve = evidence.staircase or evidence.likelihood.curve(low, high, self._prior, change)
        spillovers = self._spillovers.get(number, ())
        return Market(curve, evidence.tried, product.sold_rate, terms.cost, terms.current_price, spillovers)


def _offers_of(sales: Sales, cost: float | None) -> dict[int, CurrentOffer]:
    """The current price is the latest outside a promotion, or with no dates the median. Of stores', the median."""
    rows, price = sales.rows, pl.col("price")
    promotions = [pl.col(name) != 0 for name in sales.columns("promotion").values() if rows[name].dtype.is_float()]
    regular = price.filter(~pl.any_horizontal(promotions)) if promotions else price
    latest = rows.group_by("product", "series").agg(
        price=pl.coalesce(regular.last() if sales.is_dated else regular.quantile(0.5, "lower"), price.last()),
        cost=pl.col("cost").drop_nulls().last() if "cost" in rows.columns and cost is None else pl.lit(cost or 0.0),
        time=pl.col("time").last(),
    )
    # A store that stopped selling the product long ago has no current price.
    is_open = pl.col("time") >= pl.col("time").median().over("product")
    by_product = latest.filter(is_open).group_by("product").agg(price.quantile(0.5, "lower"), pl.col("cost").mean())
    seen = rows.group_by("product").agg(seen=price.unique(maintain_order=True).tail(_PRICES_SAMPLED))
    return {
        number: CurrentOffer(current, max(unit_cost or 0.0, 0.0), Precision.like(np.array(prices)))
        for number, current, unit_cost, prices in by_product.join(seen, on="product").iter_rows()
    }
