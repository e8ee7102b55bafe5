"""Tests of what a regression on past prices assumes: that they did not follow demand, and took effect at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs

from tatonne.pricing.cycles import remember
from tatonne.pricing.estimation.fitting.model import Model, Slope
from tatonne.pricing.estimation.fitting.sample import Sample

_FEWEST_MOMENTS = 10
"""With fewer distinct times, past and coming prices cannot be told from the trend."""
_SHORTEST_MEMORY = 0.4
"""The shortest memory that is tried, in rows. It is little more than the price of the row before."""
_MEMORY_RATIO = 3.0
"""The ratio between the memories that are tried. Closer ones would fit almost alike."""
_MEMORIES_A_TABLE = 8
"""A table must be this many memories long to show one."""
_HORIZONS = 2
"""How many of the shortest memories are also turned round, to look ahead. The nearest prices show most."""
_FEWEST_DEGREES = 5
"""The degrees of freedom that a fit must have left for the tests to have an error to go by."""
_MOST_FROM_BEHIND = 0.5
"""Past prices count for at most this many standard errors more than coming ones, since memory alone explains them."""
_HARMLESS_PERSISTENCE = 0.2
"""Below this correlation between neighbouring residuals, prices that answer to past sales bias nothing much."""


class Diagnostics(NamedTuple):
    """The tests of timing. Each slope is None where the table is too short, has no dates, or has an instrument."""

    lead_effect: Slope | None = None
    """The slope of sales on the coming prices, which cannot have caused them."""
    memory_shift: Slope | None = None
    """The long-run elasticity, less the one that ignores memory."""
    memory: float = 0.0
    """The likeliest memory, in seconds."""

    @property
    def following(self) -> float:
        """How plainly prices follow demand, in standard errors.

        Demand that lasts ties sales to past prices just as to coming ones, so a like sign of memory adds to the case.
        """
        if self.lead_effect is None or self.memory_shift is None:
            return self.lead_effect.significance if self.lead_effect else 0.0
        ahead, behind = self.lead_effect.significance, self.memory_shift.significance
        is_alike = self.lead_effect.value > 0 and self.memory_shift.value > 0
        return max(ahead, (ahead + min(behind, ahead + _MOST_FROM_BEHIND)) / np.sqrt(2) * is_alike)


def diagnose(model: Model) -> Diagnostics:
    """Add remembered and coming prices to a model, and see whether they explain its residuals.

    A trend that follows every wave of traffic also hides the slow movements that these faults leave, so the tests are
    made with a stiff trend too.
    """
    sample = model.sample
    # With an instrument, prices are known to follow demand. Past ones do too, so they would fail these tests.
    is_too_short = sample.moments < _FEWEST_MOMENTS or model.fit.degrees_of_freedom < _FEWEST_DEGREES
    if sample.instruments or not sample.is_dated or is_too_short:
        return Diagnostics()
    longest = max(np.ptp(sample.time) / sample.period / _MEMORIES_A_TABLE, 1)
    count = np.log(longest / _SHORTEST_MEMORY) // np.log(_MEMORY_RATIO) + 1
    memories = sample.period * _SHORTEST_MEMORY * _MEMORY_RATIO ** np.arange(count)
    past = np.array([_remembered(sample, memory) for memory in memories]) - sample.log_price
    coming = (
        np.array([_remembered(sample, memory, backwards=True) for memory in memories[:_HORIZONS]]) - sample.log_price
    )

    found = [_tested(each, past, coming, memories) for each in (model, model.stiffened()) if each]
    lead_effect = max((each.lead_effect for each in found if each.lead_effect), key=_size, default=None)
    return max(found, key=lambda each: _size(each.memory_shift))._replace(lead_effect=lead_effect)


def _size(slope: Slope | None) -> float:
    return abs(slope.t) if slope else 0.0


def _tested(model: Model, past: np.ndarray, coming: np.ndarray, memories: np.ndarray) -> Diagnostics:
    fit = model.fit
    new_past, new_coming = np.split(fit.unexplained(np.vstack([past, coming])), [len(past)])

    def slope_on(column: np.ndarray) -> Slope:
        # Counts that are steadier than Poisson's would make any trifle significant.
        return model.slope_on(column, fit.residuals, least_dispersion=float(model.sample.are_counts))

    slopes = list(map(slope_on, new_past))
    explained = np.array([slope.value**2 for slope in slopes]) * (new_past**2 @ fit.weights)
    likeliest = int(explained.argmax())
    free, slope = fit.weights * model.free_price, slopes[likeliest]
    passed_on = -float(free @ past[likeliest]) / max(float(free @ model.free_price), 1e-300)
    # The memory that fits best gives the size of the effect. A shorter one often shows more surely that there is one.
    shift = slope._replace(value=slope.value * passed_on)
    shift = shift._replace(error=abs(shift.value) / max(*map(_size, slopes), 1e-9) + 1e-300)

    remembered = new_past[likeliest]
    overlap = new_coming @ (fit.weights * remembered) / max(fit.weights @ remembered**2, 1e-300)
    lead_effect = max(map(slope_on, new_coming - overlap[:, None] * remembered), key=_size)
    # A pricer that learns answers to past sales too. That is harmless while their noise does not last.
    most_persistence = model.persistence + 2 / np.sqrt(len(free))  # two standard errors above its estimate
    is_only_learning = abs(slope.value) < abs(lead_effect.value) / 2 and most_persistence < _HARMLESS_PERSISTENCE
    return Diagnostics(None if is_only_learning else lead_effect, shift, float(memories[likeliest]))


def _remembered(sample: Sample, memory: float, *, backwards: bool = False) -> np.ndarray:
    """The log price that buyers have in mind as each row begins. Each series starts with its own first price."""
    order = slice(None, None, -1 if backwards else 1)
    log_price, is_first = sample.log_price[order], np.diff(sample.series[order], prepend=-1) != 0
    kept, _ = remember(1.0, 0.0, sample.seconds[order], memory)  # the part of a gap that each row leaves
    # Remembering is linear, so the whole recursion is one bidiagonal system.
    bands = np.ones((2, len(sample)), order="F")
    bands[1, :-1] = -kept[:-1] * ~is_first[1:]
    learnt = log_price.copy()
    learnt[1:] = np.where(is_first[1:], log_price[1:], ((1 - kept) * log_price)[:-1])
    return dtbtrs(bands, learnt, uplo="L")[0][order]
