"""How well a model that has seen only the earlier rows predicts the later ones."""

from typing import NamedTuple

import numpy as np

from tatonne.pricing.estimation.fitting.model import LARGEST_EXPONENT, Model
from tatonne.pricing.estimation.fitting.regression import fit_counts

HELD_OUT = 0.2
"""The share of the time that is predicted. It leaves most of the table to fit."""
_FEWEST_MOMENTS = 15
"""Three distinct times are then held out. An error over fewer would be mostly noise."""
_LARGEST_RISE = 5
"""In logs. No forecast goes further than this above the highest that was fitted."""


class Forecast(NamedTuple):
    """Sales in each later period, over all stores."""

    time: np.ndarray
    sold: np.ndarray
    predicted: np.ndarray
    average: np.ndarray
    """What the earlier periods' average predicts, knowing nothing of prices or the calendar."""


def forecast(model: Model) -> Forecast | None:
    """Refit without the last fifth of the time, and predict it from its prices and controls. The trend stands still."""
    sample = model.sample
    if not sample.is_dated or sample.moments < _FEWEST_MOMENTS:
        return None
    is_early = sample.moment < (1 - HELD_OUT) * sample.moments
    is_known = np.broadcast_to(sample.counts.totals(sample.units * is_early) > 0, len(sample))
    training, later = is_early & is_known, ~is_early & is_known
    if not sample.units[later].any():
        return None
    counts = sample[training].counts._replace(offset=sample.counts.offset[training])
    fit = fit_counts(counts, model.design[:, training], model.penalty, model.overdispersion, model.fit.mean[training])

    design = model.design.copy()
    last = np.argmax(sample.moment * training)
    for term in model.terms:
        if term.kind == "trend":
            design[model.place_of(term), later] = model.design[model.place_of(term), last, None]
    # A spline runs wild beyond the prices that it has seen, so there it goes on at its mean slope.
    count, seen = len(model.prices), np.flatnonzero(training)
    for end, side in ((seen[sample.price[seen].argmin()], -1), (seen[sample.price[seen].argmax()], 1)):
        is_beyond = side * (sample.price - sample.price[end]) > 0
        distance = sample.log_price[is_beyond] - sample.log_price[end]
        design[:count, is_beyond] = model.prices[:, end, None] + model.averaging[:, None] * distance
    log_shape = fit.coefficients @ design + sample.counts.offset
    log_shape = np.clip(log_shape - log_shape[training].max(), -LARGEST_EXPONENT, _LARGEST_RISE)
    moment = np.unique(sample.moment[later], return_inverse=True)[1]

    def predicted(shape: np.ndarray, level: np.ndarray) -> np.ndarray:
        scale = sample.counts.totals(level) / (sample.counts.totals(shape * training) + 1e-300)
        return np.bincount(moment, (shape * scale)[later])

    fitted = np.zeros(len(sample))
    fitted[training] = fit.mean
    return Forecast(
        time=np.unique(sample.time[later]),
        sold=np.bincount(moment, sample.units[later]),
        predicted=predicted(np.exp(log_shape), fitted),
        average=predicted(sample.seconds, sample.units * training),
    )
