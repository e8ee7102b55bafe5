"""The model of traffic: log-traffic is a level, a trend, daily and weekly cycles, a burst, and one window's own noise.

These are the first terms of a `Bank`; a pricer may add terms of its own after them. Everything drifts by the second,
so windows of any length share one model. How noisy and bursty the traffic is, is learnt as it goes.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.cycles import DAY, WEEK, harmonics
from tatonne.pricing.forecast.counts import ByTerm

LEVEL, TREND, BURST, NOISE, PROFILE = range(5)
_DAILY, _WEEKLY = 4, 3
"""Harmonics of each cycle."""
CYCLES = slice(PROFILE + 1, PROFILE + 1 + 2 * (_DAILY + _WEEKLY))
TERMS = CYCLES.stop
DAILY_COSINE, DAILY_SINE = CYCLES.start, CYCLES.start + _DAILY

_CYCLE_SPREAD = np.array([*[0.5, 0.25, 0.12, 0.08] * 2, *[0.12, 0.07, 0.04] * 2], np.float32)
"""The prior standard deviation of each harmonic: the daily ones, then the weekly."""
_CYCLE_LIFE = 400 * DAY
"""The time in which the cycles change their shape altogether."""
_TREND_LIFE = 60 * DAY
"""The time in which a trend fades by a factor of e."""
_TREND_PER_DRIFT = 0.11
"""The standard deviation of the trend a day, over that of the level's drift in a day."""
_BURST_LIFE, _BURST_WINDOWS = 2 * 3600.0, 4.5
"""A burst fades over so many seconds, plus so many windows."""
_SHOCK_IN_BURST = 0.5
"""The part of an outlier that is expected to last."""

_FIRST_NOISE, _FIRST_BURST = 0.03, 0.01
"""The variances of log-traffic that are assumed at first."""
_VARIANCE_RANGE = (1e-5, 4.0)
"""Each learnt variance stays within these, so that it can always recover."""
_NOISE_MEMORY = 500.0
"""Windows over which the two variances are averaged."""
_LARGEST_RESIDUAL = 3.0
"""In standard deviations. A larger error is an outlier, and must not inflate the variances."""

_SLOTS = 336
"""The half-hours in a week."""
_PROFILE_WEEKS = 6.0
"""The weeks over which the profile is averaged."""
_PROFILE_PRIOR = 0.3
"""The weeks' worth of belief that the harmonics miss nothing."""
_PROFILE_SPREAD = 0.7
"""The prior standard deviation of the profile's weight."""

_MILLISECONDS = 1000
_LARGEST_LOG_STEP = 0.5
"""The most that one window may change the log of a learnt variance."""
_NOISE_LIFE, _FOR_EVER = 1e-9, 1e15
"""Seconds so few that the noise is forgotten at once, and so many that every term has returned to its prior."""
_FIRST_LEVEL_VARIANCE = 1.0
"""The prior variance of the log-level about the first window's sales."""


class Clock(NamedTuple):
    """The time of the week, from the first window. It is a whole number, which float32 could not add to exactly."""

    milliseconds: Int[Array, ""]

    @classmethod
    def start(cls) -> "Clock":
        """The time of the first window."""
        return cls(jnp.int32(0))

    def after(self, seconds: Scalar) -> "Clock":
        """The clock so many seconds later."""
        step = jnp.round(seconds % WEEK * _MILLISECONDS).astype(jnp.int32)
        return Clock((self.milliseconds + step) % int(WEEK * _MILLISECONDS))

    @property
    def seconds(self) -> Scalar:
        """Seconds into the week."""
        return self.milliseconds / _MILLISECONDS


class WeeklyProfile(NamedTuple):
    """What the harmonics missed in each half-hour of the week, such as a late Saturday night.

    It enters the forecast as a feature, so the filter learns how far to trust it.
    """

    missed: Float[Array, " slots"]
    """The mean, over the weeks before."""
    weeks: Float[Array, " slots"]
    slot: Int[Array, ""]
    """The half-hour under way. It is entered only when it ends, or it would foretell itself."""
    total: Scalar
    windows: Scalar

    @classmethod
    def blank(cls) -> "WeeklyProfile":
        """Before any window."""
        return cls(jnp.zeros(_SLOTS), jnp.zeros(_SLOTS), jnp.int32(0), jnp.zeros(()), jnp.zeros(()))

    def move_to(self, time: Scalar) -> "WeeklyProfile":
        """Begin a window whose middle is at this time of the week."""
        slot = ((time + 1) % WEEK * (_SLOTS / WEEK)).astype(jnp.int32)
        stays = slot == self.slot
        has_ended = (np.arange(_SLOTS) == self.slot) & ~stays & (self.windows > 0)
        weeks = jnp.minimum(self.weeks + has_ended, _PROFILE_WEEKS)
        change = (self.total / jnp.maximum(self.windows, 1) - self.missed) / (weeks + _PROFILE_PRIOR)
        return WeeklyProfile(self.missed + has_ended * change, weeks, slot, stays * self.total, stays * self.windows)

    @property
    def now(self) -> Scalar:
        """What the harmonics have usually missed in the present half-hour."""
        return self.missed[self.slot]

    def record(self, terms: Float[Array, " terms"], is_known: Flag) -> "WeeklyProfile":
        """Note what the harmonics missed in a window, given the terms as estimated after it."""
        missed = terms[BURST] + terms[NOISE] + terms[PROFILE] * self.now
        return self._replace(total=self.total + is_known * missed, windows=self.windows + is_known)


class Volatility(NamedTuple):
    """Two variances of log-traffic, learnt by Fisher scoring on the forecasts' errors."""

    noise: Scalar
    """The variance of what lasts only one window."""
    burst: Scalar
    """The variance of each window's addition to the burst."""
    information: Float[Array, "2"]
    run: Scalar
    """Recent residuals, faded as the filter forgets them. Errors that keep their sign mean bursts."""

    @classmethod
    def unknown(cls) -> "Volatility":
        """Before any window."""
        return cls(jnp.asarray(_FIRST_NOISE), jnp.asarray(_FIRST_BURST), jnp.ones(2), jnp.zeros(()))

    def learn(self, residual: Scalar, variance: Scalar, is_known: Flag) -> "Volatility":
        """Take one step, given a forecast's standardised error and its variance. The scores are a local level's."""
        residual = jnp.clip(residual, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
        noise_share = is_known * jnp.minimum(self.noise / variance, 1)
        gain = is_known * jnp.sqrt(jnp.minimum(self.burst / variance, 1))
        size, persistence = residual**2 - 1, residual * self.run
        score = jnp.stack([noise_share * (size - gain * persistence), gain * (size / 2 + persistence)]) / (2 - gain)
        # The Fisher information that one window holds about the log of each variance.
        information = self.information + jnp.stack([noise_share**2 / 2, gain / 8])
        information += is_known * (1 - information) / _NOISE_MEMORY
        scaled = jnp.stack([self.noise, self.burst]) * jnp.exp(
            jnp.clip(score / information, -_LARGEST_LOG_STEP, _LARGEST_LOG_STEP)
        )
        noise, burst = jnp.clip(scaled, *_VARIANCE_RANGE)
        return Volatility(noise, burst, information, is_known * (1 - gain) * (self.run + residual))

    def unforeseen(self, seconds: Scalar) -> Scalar:
        """The variance of the noise and the burst together, a long way ahead."""
        return self.noise + self.burst / -jnp.expm1(-2 * seconds / burst_life(seconds))


def burst_life(seconds: Scalar) -> Scalar:
    """The seconds in which a burst fades by a factor of e, when windows are this long."""
    return _BURST_LIFE + _BURST_WINDOWS * seconds


def cycles_at(time: Float[Array, "..."], seconds: Scalar) -> Float[Array, "... cycles"]:
    """The features of the daily and weekly cycles, for windows whose middles are at `time`."""
    parts = [harmonics(time, period, count, seconds, jnp) for period, count in ((DAY, _DAILY), (WEEK, _WEEKLY))]
    return jnp.concatenate(parts, axis=-1)


def shock(terms: int) -> Float[Array, " terms"]:
    """How an outlier is shared between the terms of a bank."""
    index = np.arange(terms)
    return _SHOCK_IN_BURST * (index == BURST) + (1 - _SHOCK_IN_BURST) * (index == NOISE)


def drift(
    volatility: Volatility, daily_drift: np.ndarray, elapsed: Scalar, seconds: Scalar, is_first: Flag
) -> tuple[ByTerm, ByTerm]:
    """What each term keeps of its value, and the variance that it gains, between one window and the next.

    Args:
        volatility: The variances of the fast terms.
        daily_drift: Each member's standard deviation of the level's change in a day.
        elapsed: Seconds since the last window.
        seconds: This window's length.
        is_first: Whether nothing has been seen yet. The variance gained is then the prior's.
    """
    lives = jnp.stack([jnp.inf, _TREND_LIFE, burst_life(seconds), _NOISE_LIFE, *[_CYCLE_LIFE] * (TERMS - PROFILE)])
    age = jnp.where(is_first, _FOR_EVER, jnp.maximum(elapsed, 1 / _MILLISECONDS)) / lives[:, None]
    ones = jnp.ones_like(daily_drift)
    bursts = volatility.unforeseen(seconds) - volatility.noise
    fast = jnp.stack([0 * ones, (_TREND_PER_DRIFT * daily_drift) ** 2, bursts * ones, volatility.noise * ones])
    in_the_long_run = jnp.concatenate([fast, np.append(_PROFILE_SPREAD, _CYCLE_SPREAD)[:, None] ** 2 * ones])
    wandering = jnp.where(is_first, _FIRST_LEVEL_VARIANCE, daily_drift**2 * elapsed / DAY)
    is_level = np.arange(TERMS)[:, None] == LEVEL
    return jnp.exp(-age) * ones, jnp.where(is_level, wandering, in_the_long_run * -jnp.expm1(-2 * age))
