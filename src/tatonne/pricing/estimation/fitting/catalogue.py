"""Fitting every product in a table, with what they share: period effects, each other's prices, and a prior."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tatonne.pricing.estimation.fitting.model import Slope, fit_model
from tatonne.pricing.estimation.fitting.panel import fit_panel
from tatonne.pricing.estimation.fitting.product import Product, study_product
from tatonne.pricing.estimation.fitting.regression import least_squares
from tatonne.pricing.estimation.fitting.sample import Sample
from tatonne.pricing.estimation.sales.reading import Sales

_MOST_IN_DEPTH = 30
"""Staircases and forecasts double a product's time, so only those with most revenue get them."""
_MOST_RIVALS = 12
"""Pairs grow as the square of a group's size, and so do the effects that chance suggests."""
_MOST_POOLED_ROWS = 100_000
"""One common slope is known well enough from this many."""
_LEAST_FREE_SHARE = 0.3
"""Where the controls leave less than this of a lone product's variation in price, its curve gives the elasticity."""
_FEWEST_TO_SHRINK = 3
"""Two products cannot show both a common mean and the spread about it."""
_SPREADS = np.linspace(0.05, 4, 80)
"""Values tried for the standard deviation of products' true elasticities. Its prior is half-normal, of scale 1."""
_Z_95 = 1.96
_PERIODS_A_STORE = 2**40
"""More than any table has, so that a store and a period make one number that sorts by both."""


@dataclass(frozen=True)
class Fits:
    """Every product that sold anything, and the elasticity of them all."""

    products: list[Product]
    elasticity: Slope | None
    least_squares_elasticity: float | None
    has_period_effects: bool


def fit_catalogue(sales: Sales, focus: int | None = None, *, with_calendar: bool = True) -> Fits:
    """Fit all products. `focus`, and those with most revenue, are studied in depth."""
    whole = replace(Sample.of(sales), with_calendar=with_calendar)
    if not len(whole):
        return Fits([], None, None, False)
    panel = fit_panel(whole) if with_calendar else None
    shared = replace(whole, known=whole.known + panel.known, in_panel=True) if panel else whole
    starts = np.flatnonzero(np.diff(whole.product.astype(int), prepend=-1))
    ends = np.append(starts[1:], len(whole))
    samples = {int(whole.product[start]): shared[start:end] for start, end in zip(starts, ends, strict=True)}
    revenue = np.add.reduceat(whole.units * whole.price, starts)
    by_revenue = whole.product[starts][np.argsort(-revenue)]
    in_depth = {*by_revenue[:_MOST_IN_DEPTH].tolist(), focus}
    groups = _groups(sales, list(samples))
    products = []
    for number, sample in samples.items():
        rivals = {rival: _prices_of(samples[rival], sample) for rival in groups.get(number, ()) if rival != number}
        rivals = {rival: prices for rival, prices in rivals.items() if np.ptp(prices) > 0}
        products.append(study_product(replace(sample, rivals=rivals), in_depth=number in in_depth))
    if panel and not whole.instruments:
        return Fits(products, panel.elasticity, None, True)
    if not any(product.evidence for product in products):
        return Fits(products, None, None, bool(panel))
    elasticity, by_least_squares = _pooled(shared.thinned(_MOST_POOLED_ROWS))
    alone = products[0].evidence if len(products) == 1 else None
    # Beside a straight line, a trend that moves with the price would take up the curve's bend and tilt the line.
    if alone and alone.free_share < _LEAST_FREE_SHARE and not whole.instruments:
        return Fits(products, alone.likelihood.elasticity, None, False)
    return Fits(products, elasticity, by_least_squares, bool(panel))


def _pooled(sample: Sample) -> tuple[Slope, float | None]:
    """One constant elasticity: by Poisson regression, and by least squares on log sales if none is 0."""
    log_price = sample.log_price - sample.log_price.mean()
    model = fit_model(sample, log_price[None], np.zeros(1), is_poisson=True)
    return model.elasticity, float(least_squares(sample.counts, model.design)[0]) if sample.units.all() else None


def _groups(sales: Sales, numbers: list[int]) -> dict[int, list[int]]:
    """For each product, those that may take sales from it: all of a small catalogue, or of a small category."""
    if not sales.is_dated:
        return {}
    groups = [numbers]
    if len(numbers) > _MOST_RIVALS and "category" in sales.roles:
        members = sales.rows.filter(pl.col("product").is_in(numbers)).group_by("product").agg(pl.col("category").last())
        groups = members.sort("product").group_by("category").agg("product")["product"].to_list()
    return {number: group for group in groups if len(group) <= _MOST_RIVALS for number in group}


def _prices_of(rival: Sample, own: Sample) -> np.ndarray:
    """The rival's log price, less its mean, at the store and time of each of our rows; 0 where it has no row."""
    origin, length = min(own.time.min(), rival.time.min()), own.period
    theirs, ours = (
        each.store.astype(int) * _PERIODS_A_STORE + np.rint((each.time - origin) / length) for each in (rival, own)
    )
    place = np.minimum(np.searchsorted(theirs, ours), len(theirs) - 1)
    return np.where(theirs[place] == ours, rival.log_price[place] - rival.log_price.mean(), 0.0)


def common_prior(slopes: list[Slope]) -> Slope | None:
    """The distribution that products' true elasticities seem to come from, with its own uncertainty (empirical Bayes).

    Each estimate is taken as normal about its truth, and the truths as normal about a common mean.
    """
    if len(slopes) < _FEWEST_TO_SHRINK:
        return None
    values = np.array([slope.value for slope in slopes])
    # Errors that rest on few rows are themselves uncertain, and their margins allow for that.
    errors = np.array([slope.margin / _Z_95 for slope in slopes])
    weights = 1 / (errors**2 + _SPREADS[:, None] ** 2)
    totals = weights.sum(axis=1)
    means = weights @ values / totals
    misfit = (weights * (values - means[:, None]) ** 2).sum(axis=1)
    log_chances = (np.log(weights).sum(axis=1) - np.log(totals) - misfit - _SPREADS**2) / 2
    chances = np.exp(log_chances - log_chances.max())
    chances /= chances.sum()
    mean = float(chances @ means)
    return Slope(mean, float(np.sqrt(chances @ (_SPREADS**2 + 1 / totals + (means - mean) ** 2))))
