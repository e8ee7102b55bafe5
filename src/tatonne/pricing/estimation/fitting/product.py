"""All that one product's rows show. It is small, so that a catalogue's can be kept side by side."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tatonne.pricing.estimation.fitting.curves import Curve, Likelihood, Spline
from tatonne.pricing.estimation.fitting.diagnostics import Diagnostics, diagnose
from tatonne.pricing.estimation.fitting.model import Model, Slope, fit_model
from tatonne.pricing.estimation.fitting.sample import Sample
from tatonne.pricing.estimation.fitting.staircases import staircase
from tatonne.pricing.estimation.fitting.validation import Forecast, forecast

LEAST_PRICE_RANGE = 1.05
"""The highest price over the lowest. A smaller change moves sales by less than everyday noise does."""
FEWEST_SALES = 30
"""With fewer, chance alone leaves even the level of demand in doubt by over a third."""
FEWEST_ROWS = 6
"""A level, a slope and a curvature then leave three rows to measure the noise."""
_MOST_ROWS = 100_000
"""The most rows of one product that are fitted. More would cost time and memory, and hardly narrow the interval."""
_PRICE_BINS = 160
"""Bins for summing the rows by price. They are finer than the curve's own prices, so little is lost."""
_CLEAR_RIVAL = 3.3
"""A cross-price effect is borne out beyond this many standard errors. Many pairs are tried."""


class SalesByPrice(NamedTuple):
    """The rows, summed by price."""

    prices: np.ndarray
    sold: np.ndarray
    traffic: np.ndarray
    """Proportional to what would have sold in those rows, had they all had one price."""


@dataclass(frozen=True)
class Evidence:
    """What the regression found."""

    likelihood: Likelihood
    staircase: Curve | None
    tried: SalesByPrice
    diagnostics: Diagnostics
    terms: dict[str, str]
    """What was controlled for, each with its kind."""
    free_share: float
    instrument_strength: float | None
    cross_elasticities: dict[int, Slope]
    """The elasticities of this product's sales, in the prices of others."""
    noise: float
    """The standard deviation of one row's log sales."""
    overdispersion: float
    forecast: Forecast | None


@dataclass(frozen=True)
class Product:
    """One product's record, and its evidence if the record is enough to fit."""

    number: int
    rows: int
    sold: float
    revenue: float
    sold_rate: float
    """Mean sales a second, over all stores."""
    period: float
    stores: int
    lowest_price: float
    highest_price: float
    price_range: float
    """The highest price over the lowest, in the series where that is most."""
    guessed_share: float
    personal_share: float
    """The share of the variance of log price that comes from orders paying different prices at the same time."""
    has_few_sales: bool
    evidence: Evidence | None


def study_product(whole: Sample, *, in_depth: bool) -> Product:
    """Fit one product. `in_depth` adds staircases and a forecast, which take as long again."""
    # Choosing rows by their price would bias an instrument's first stage.
    sample = whole if whole.instruments else whole.without_rare_prices() or whole
    starts = sample.counts.starts
    price_range = (np.maximum.reduceat(sample.price, starts) / np.minimum.reduceat(sample.price, starts)).max()
    has_few_sales = sample.are_counts and sample.units.sum() < FEWEST_SALES
    is_enough = price_range >= LEAST_PRICE_RANGE and len(sample) - len(starts) >= FEWEST_ROWS - 1 and not has_few_sales
    duration = (np.bincount(sample.moment, sample.seconds) / np.bincount(sample.moment)).sum()
    movements = sample.counts.within(sample.log_price, np.ones(len(sample)))
    return Product(
        number=int(sample.product[0]),
        rows=len(whole),
        sold=float(whole.units.sum()),
        revenue=float(whole.units @ whole.price),
        sold_rate=float(sample.units.sum() / duration),
        period=sample.period,
        stores=len(starts),
        lowest_price=float(sample.price.min()),
        highest_price=float(sample.price.max()),
        price_range=float(price_range),
        guessed_share=float(sample.guessed.mean()),
        personal_share=float(sample.price_variance.mean() / max(movements.var(), 1e-12)),
        has_few_sales=has_few_sales,
        evidence=_evidence(sample.thinned(_MOST_ROWS), in_depth) if is_enough else None,
    )


def _evidence(sample: Sample, in_depth: bool) -> Evidence:
    spline = Spline.through(sample)
    model = fit_model(sample, spline.columns(sample.log_price), spline.weak_prior(len(sample)))
    rivals = {term.rival: model.coefficient_of(term) for term in model.terms if term.kind == "rival"}
    return Evidence(
        likelihood=Likelihood.of(model, spline),
        staircase=staircase(model) if in_depth and not sample.instruments else None,
        tried=_tried(model),
        diagnostics=diagnose(model),
        terms={term.name: term.kind for term in model.terms},
        free_share=model.free_share,
        instrument_strength=model.instrument_strength,
        cross_elasticities={rival: slope for rival, slope in rivals.items() if slope.significance > _CLEAR_RIVAL},
        noise=float(np.sqrt(model.dispersion / model.fit.weights.mean())),
        overdispersion=model.overdispersion,
        forecast=forecast(model) if in_depth else None,
    )


def _tried(model: Model) -> SalesByPrice:
    sample = model.sample
    place = np.rint((sample.log_price - sample.log_price.min()) / np.ptp(sample.log_price) * _PRICE_BINS).astype(int)
    traffic, sold, spent = (
        np.bincount(place, each) for each in (model.traffic, sample.units, model.traffic * sample.price)
    )
    is_tried = traffic > 0
    return SalesByPrice(spent[is_tried] / traffic[is_tried], sold[is_tried], traffic[is_tried])
