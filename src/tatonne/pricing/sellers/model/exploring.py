"""The small changes of price from which the demand model learns.

Quick changes, up and down in random pairs, show the immediate response whatever the traffic does. A slow wave, whose
period lengthens as time goes by, shows responses that take hours or weeks. Each shrinks with the doubt that it settles.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from tatonne.core.contracts import Key
from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.cycles import DAY
from tatonne.pricing.sellers.model.belief import Curve
from tatonne.pricing.sellers.model.response import LOSS_AVERSION

_QUICK, _SLOW, _POWER = 0.08, 0.17, 0.8
"""The size of each, in log-margin, at a standard error of 1 in the elasticity; and the power of it that they follow."""
_LEAST_QUICK, _LARGEST = 0.008, 0.3
"""In log-margin. Quick changes never stop, so that a change in the market is noticed, and neither kind grows wild."""
_FADING_WINDOWS = 300.0
"""A doubt about the long run that outlasts this many windows is hard to settle, so the slow wave then fades."""
_LOSS_AVERSION_DAMPING = 3.0
"""How strongly quick changes shrink where a rise loses more than a cut gains."""
_QUICK_SHARE, _SLOW_SHARE = 0.26, 0.1
"""Quick changes take at most the first part of the daily limit, either way, and leave the rest for getting somewhere.
The slow wave takes at most the second part, for each day of its period."""
_MANY_WINDOWS = 4.0
"""With more windows than this in a day, it is the daily limit that sets the pace."""
_PERIOD_PER_AGE = 0.42
"""The slow wave's period is this part of the time since the first window, within limits."""
_LEAST_PERIOD, _LONGEST_PERIOD = 13.0, 55.0
"""Those limits, in windows."""
_LONGEST_DAYS = 5.5
"""The period may grow to this too. It is no multiple of a week, which would hide the wave in the weekly cycle."""
_SURE = 1.4
"""Standard errors from the best price, beyond which the way is clear and quick changes would only slow the journey."""
_FADING_POWER = 0.25
"""The slow wave then shrinks as this power of the pricer's age."""


class Amplitudes(NamedTuple):
    """The sizes of the quick changes and of the slow wave."""

    quick: Scalar
    slow: Scalar


class Dither(NamedTuple):
    """The state of the small changes that are added to the price, so that its effect can be measured."""

    sign: Scalar
    is_second: Flag
    """Whether this is the second of a pair of quick changes."""
    phase: Scalar
    """The phase of the slow wave, in turns."""
    age: Scalar
    """The days since the first window."""

    @classmethod
    def start(cls, key: Key) -> "Dither":
        """Before any window. The slow wave starts upwards or downwards at random."""
        zero = jnp.zeros(())
        return cls(zero, jnp.asarray(True), jax.random.bernoulli(key) / 2, zero)

    def advance(self, key: Key, elapsed: Scalar) -> "Dither":
        """The changes for the next window, which comes so many seconds later."""
        sign = jnp.where(self.is_second, jax.random.rademacher(key, (), float), -self.sign)
        days = _in_days(elapsed)
        return Dither(sign, ~self.is_second, (self.phase + days / self._period(days)) % 1, self.age + days)

    def _period(self, window_days: Scalar) -> Scalar:
        """The period of the slow wave, in days."""
        longest = jnp.maximum(_LONGEST_DAYS, _LONGEST_PERIOD * window_days)
        return jnp.clip(_PERIOD_PER_AGE * self.age, _LEAST_PERIOD * window_days, longest)

    def sizes(self, curve: Curve, margin: Scalar, elapsed: Scalar, max_daily_change: float | None) -> Amplitudes:
        """The size of the quick and of the slow changes, in log-margin, for windows that come this far apart."""
        days = _in_days(elapsed)
        loss_aversion = jnp.maximum(-curve.terms[LOSS_AVERSION], 0) * margin
        quick = (_LEAST_QUICK + _QUICK * (curve.immediate_error * margin) ** _POWER) / (
            1 + _LOSS_AVERSION_DAMPING * loss_aversion
        )
        fading = (1 + self.age / days / _FADING_WINDOWS) ** _FADING_POWER
        slow = _SLOW * (curve.error * margin) ** _POWER / fading
        quick, slow = jnp.minimum(quick, _LARGEST), jnp.minimum(slow, _LARGEST)
        if max_daily_change is None:
            return Amplitudes(quick, slow)

        width = jnp.log1p(max_daily_change) / margin
        is_held_back = (days < 1 / _MANY_WINDOWS) & (width < 1)
        distance = abs(curve.elasticity + 1 / margin) / (_SURE * curve.immediate_error + 1e-9)
        quick = jnp.minimum(quick, _QUICK_SHARE * width) / jnp.maximum(is_held_back * distance, 1)
        return Amplitudes(quick, jnp.minimum(slow, _SLOW_SHARE * width * self._period(days)))

    def around(self, aim: Scalar, sizes: Amplitudes, low: Scalar, high: Scalar) -> Scalar:
        """The log-price to ask. The quick change keeps its full size when the aim lies against a limit."""
        quick = jnp.minimum(sizes.quick, (high - low) / 2)
        wave = sizes.slow * jnp.sin(2 * jnp.pi * self.phase)
        return jnp.clip(aim + wave, low + quick, high - quick) + quick * self.sign


def _in_days(seconds: Scalar) -> Scalar:
    return jnp.maximum(seconds, 1e-3) / DAY
