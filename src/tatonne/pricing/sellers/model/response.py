"""How buyers respond to price: the terms that the demand model adds to the traffic's, and its hypotheses about them.

With x the log-price and h the log-price that buyers remember, both measured from a nearby anchor,

    log sales = traffic + slope·x + curvature·x²/2 + late_slope·h + late_curvature·h²/2 + x·(a daily cycle).

The long-run curve is the one on which h = x. A rival who follows the price, customers who leave, and a reference price
all look like such a memory. The curve is only trusted near the anchor, which follows the price.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.cycles import DAY
from tatonne.pricing.forecast import traffic
from tatonne.pricing.forecast.counts import ByMember, ByTerm

TERMS = traffic.TERMS + 9
SLOPE, CURVATURE, LATE_SLOPE, LATE_CURVATURE, SLOPE_COSINE, SLOPE_SINE, LOSS_AVERSION, RELATIVE, FROM_START = range(
    traffic.TERMS, TERMS
)
"""`LOSS_AVERSION` multiplies |x − h|, since a rise may lose more than a cut gains. `RELATIVE` multiplies the price
against the rest of a catalogue. `FROM_START` is the long-run effect of the move from the starting price to the anchor:
it is part of the level already, and only a holdout shows it apart."""

_MEMORIES = np.array([1e-9, 300, 1500, 7200, 8 * 3600, 1.3 * DAY, 5 * DAY, 20 * DAY], np.float32)
_MEMORY_WINDOWS = np.array([0, 0.5, 1.5, 4, 10, 25, 60, 150], np.float32)
"""Buyers close the gap to a new price by a factor of e in so many seconds plus so many windows. The first hypothesis
is that they have no memory."""
_NO_MEMORY = 0.2
"""The prior probability of that. It is low, because to mistake a late response for none is the dearer error."""
_LAST_USUAL, _RARER = 4, 0.35
"""After this place in the list, each memory is this many times as likely as the one before. The longest can hardly be
ruled out, and would hold the price back for ever."""
_DRIFTS = np.array([0.01, 0.04, 0.18], np.float32)
"""Standard deviations of the change of log-traffic in a day."""
MEMORY, DRIFT = (axis.ravel() for axis in np.meshgrid(_MEMORIES, _DRIFTS))
"""The bank has a member for each pair."""
HAS_MEMORY = _MEMORIES[0] < MEMORY

# The priors, for a seller with no costs. A spread is a standard deviation.
_STEEPEST = 3.0
"""A thin margin suggests a steep curve, but no more than this many times as steep."""
_SLOPE_SPREAD = 1.4
"""The spread of the elasticity at the starting price."""
_CURVATURE, _CURVATURE_SPREAD = -1.3, 1.8
"""The mean and spread of the curvature. At the best price it is −1 for exponential demand, and −2 for linear."""
_INHERITED = 0.28
"""In a market with memory, the part of any news of the immediate response that is expected in the long run too."""
_LATE_SPREAD = 1.0
"""The spread of the long-run response in such a market, given the immediate one."""
_BOLD = 0.6
"""A seller who sets no daily limit has chosen speed, so only this part of the late response is expected."""
_LATE_PER_ERROR = 3.0
"""Where past sales gave the elasticity, the late slope is in doubt by at most this many times its error."""
_CYCLE_SPREAD = 0.11
"""The spread of the swing in elasticity over a day."""
_LOSS_AVERSION_SPREAD = 0.32
"""The spread of the difference between the slopes for a rise and for a cut, halved."""
_RELATIVE_SPREAD = 1.0
"""The spread of the effect of a product's price against the rest of its catalogue."""
_HOLDOUT_IMBALANCE = 0.03
"""The spread of the log of a holdout's true size over its stated one."""
_LEAST_SLOPE_DRIFT, _SLOPE_DRIFT = 0.01, 0.1
"""In a day the slope drifts by the first, plus the second times the level's drift: a market whose size is restless is
restless in its tastes too."""
_LATE_DRIFT, _CYCLE_DRIFT = 0.5, 0.25
"""The drift of the late slope and of the daily swing, over that of the slope."""
_RESHAPING = 2.3
"""The spread of the change in the curvature, when the log-price moves by 1."""


class Prior(NamedTuple):
    """What is believed of the elasticity at the starting price, before any window."""

    elasticity: Scalar
    error: Scalar
    steepness: Scalar
    """The scale of every slope. It is 1 for a seller with no costs, and more where margins are thin."""
    caution: Scalar
    """The part of the usual late response that is expected."""

    @classmethod
    def of(cls, margin: Scalar, elasticity: float | None, error: float | None, is_bold: Flag | bool = False) -> "Prior":
        """What the seller gave. For None or NaN: that it starts near its best price, where that is −1 / margin."""
        steepness = jnp.minimum(1 / margin, _STEEPEST)
        given = jnp.array([jnp.nan if value is None else value for value in (elasticity, error)])
        elasticity_now, error_now = jnp.where(jnp.isnan(given), jnp.array([-1, _SLOPE_SPREAD]) * steepness, given)
        return cls(elasticity_now, error_now, steepness, jnp.where(is_bold & jnp.isnan(given[0]), _BOLD, 1))


def memories(seconds: Scalar) -> ByMember:
    """The length of each member's memory, in seconds, when windows are this long."""
    return seconds * np.tile(_MEMORY_WINDOWS, len(_DRIFTS)) + MEMORY


def log_prior_weights() -> ByMember:
    """The log of the prior probability of each member of the bank."""
    of_lengths = _RARER ** np.maximum(np.arange(1, len(_MEMORIES)) - _LAST_USUAL, 0)
    of_memories = jnp.append(_NO_MEMORY, (1 - _NO_MEMORY) * of_lengths / of_lengths.sum())
    return jnp.log(jnp.tile(of_memories, len(_DRIFTS)) / len(_DRIFTS))


def _by_term(values: Mapping[int, Scalar | ByMember | float]) -> ByTerm:
    """Rows for the terms after the traffic's. Those not given are 0."""
    return jnp.stack([values.get(term, 0.0) * jnp.ones(len(MEMORY)) for term in range(traffic.TERMS, TERMS)])


def features(now: Scalar, remembered: ByMember, daily: tuple[Scalar, Scalar], relative: Scalar) -> ByTerm:
    """The multipliers of the price's terms, given log-prices from the anchor and the first daily harmonic.

    The late terms hold only what the immediate ones do not foretell, so that their priors are independent.
    """
    late, echo = remembered * HAS_MEMORY, 1 - _INHERITED
    return _by_term(
        {
            SLOPE: now - echo * late,
            CURVATURE: (now**2 - echo * late**2) / 2,
            LATE_SLOPE: late,
            LATE_CURVATURE: late**2 / 2,
            SLOPE_COSINE: now * daily[0],
            SLOPE_SINE: now * daily[1],
            LOSS_AVERSION: abs(now - late) * HAS_MEMORY,
            RELATIVE: relative,
        }
    )


def long_run(immediate: ByMember | float, late: ByMember | float) -> ByMember:
    """The long-run slope or curvature, from its two terms."""
    return jnp.where(HAS_MEMORY, _INHERITED * immediate + late, immediate)


def long_run_features(slope: Scalar | float, curvature: Scalar) -> ByTerm:
    """The multipliers whose sum with the price's terms is a weighted sum of the long-run slope and curvature."""
    late = HAS_MEMORY.astype(np.float32)
    immediate = long_run(1.0, 0.0)
    return _by_term(
        {
            SLOPE: immediate * slope,
            CURVATURE: immediate * curvature,
            LATE_SLOPE: late * slope,
            LATE_CURVATURE: late * curvature,
        }
    )


def prior_mean(prior: Prior) -> ByTerm:
    """The mean of each of the price's terms before any window."""
    curvature = _CURVATURE * (prior.steepness + prior.steepness**2) / 2
    late = (1 - _INHERITED) * prior.caution
    return _by_term(
        {
            SLOPE: prior.elasticity,
            CURVATURE: curvature,
            LATE_SLOPE: late * prior.elasticity,
            LATE_CURVATURE: late * curvature,
        }
    )


def prior_elasticity(prior: Prior, log_price: Scalar) -> Scalar:
    """The long-run elasticity that would be believed at a log-price, if no window had taught anything."""
    return (jnp.exp(log_prior_weights()) * long_run_features(1.0, log_price) * prior_mean(prior)).sum()


def added_variance(prior: Prior, elapsed: Scalar, is_first: Flag) -> ByTerm:
    """The variance that each of the price's terms gains between windows; at the first, its prior variance."""
    steepness = prior.steepness
    curvature = _CURVATURE_SPREAD * (steepness + steepness**2) / 2
    at_first: dict[int, Scalar | float] = {
        SLOPE: prior.error,
        CURVATURE: curvature,
        # A seller who knows the elasticity from past sales knows much of the long run too.
        LATE_SLOPE: _LATE_SPREAD * jnp.minimum(steepness, _LATE_PER_ERROR * prior.error),
        LATE_CURVATURE: _LATE_SPREAD * curvature,
        SLOPE_COSINE: _CYCLE_SPREAD * steepness,
        SLOPE_SINE: _CYCLE_SPREAD * steepness,
        LOSS_AVERSION: _LOSS_AVERSION_SPREAD * steepness,
        RELATIVE: _RELATIVE_SPREAD * steepness,
        FROM_START: _HOLDOUT_IMBALANCE,
    }
    daily = (_LEAST_SLOPE_DRIFT + _SLOPE_DRIFT * DRIFT) * steepness
    swing = _CYCLE_DRIFT * daily
    in_a_day = {SLOPE: daily, CURVATURE: daily, LATE_SLOPE: _LATE_DRIFT * daily, SLOPE_COSINE: swing, SLOPE_SINE: swing}
    return jnp.where(is_first, _by_term(at_first) ** 2, _by_term(in_a_day) ** 2 * elapsed / DAY)


def shift_matrix(shift: Scalar, trend_days: Scalar) -> Float[Array, "terms terms members"]:
    """The change of terms that moves the anchor by `shift`, and folds the trend into the level. No forecast changes."""
    effect = long_run_features(shift, shift**2 / 2)
    entries = {
        (row, column): effect[column - traffic.TERMS]
        for row in (traffic.LEVEL, FROM_START)
        for column in (SLOPE, CURVATURE, LATE_SLOPE, LATE_CURVATURE)
    }
    entries |= {
        (traffic.LEVEL, traffic.TREND): trend_days,
        (SLOPE, CURVATURE): shift,
        (LATE_SLOPE, LATE_CURVATURE): shift,
        (traffic.DAILY_COSINE, SLOPE_COSINE): shift,
        (traffic.DAILY_SINE, SLOPE_SINE): shift,
    }
    identity = np.eye(TERMS, dtype=np.float32)
    changes = (np.outer(identity[row], identity[column])[..., None] * value for (row, column), value in entries.items())
    return sum(changes, jnp.asarray(identity[..., None]))


def reshaping_variance(shift: Scalar, prior: Prior) -> ByTerm:
    """The variance that the price's terms gain when the anchor moves: the curve need not bend there as it did."""
    curvature = _RESHAPING**2 * abs(shift) * prior.steepness**3
    slope = curvature * shift**2 / 3  # the variance of a random walk's integral
    return _by_term({SLOPE: slope, CURVATURE: curvature, LATE_SLOPE: slope / 2, LATE_CURVATURE: curvature / 2})
