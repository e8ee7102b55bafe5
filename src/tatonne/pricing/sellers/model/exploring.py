"""The small changes of price from which the demand model learns.

Quick changes, up and down in random pairs, show the immediate response whatever the traffic does. A slow wave, whose
period lengthens as time goes by, shows responses that take hours or weeks. Each shrinks with the doubt that it settles.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from tatonne.core.contracts import Key
from tatonne.pricing.cycles import DAY
from tatonne.pricing.forecast.counts import Flag, Scalar
from tatonne.pricing.sellers.model.belief import Curve

_QUICK, _SLOW = 0.055, 0.055
"""The size of each, in log-margin, at a standard error of 1 in the elasticity. It follows the error's square root."""
_LARGEST = 0.2
_PERIOD_PER_AGE = 0.42
"""The slow wave's period is this part of the time since the first window, within limits."""
_LEAST_PERIOD, _LONGEST_PERIOD = 13.0, 55.0
"""In windows."""
_LONGEST_DAYS = 9.0
"""The period may grow to this too. It is no multiple of a week, which would hide the wave in the weekly cycle."""
_SURE = 1.4
"""Standard errors from the best price, beyond which the way is clear and quick changes would only slow the journey."""


class Sizes(NamedTuple):
    quick: Scalar
    slow: Scalar


class Dither(NamedTuple):
    sign: Scalar
    is_second: Flag
    """Of a pair of quick changes."""
    phase: Scalar
    """Of the slow wave, in turns."""
    age: Scalar
    """In days."""

    @classmethod
    def start(cls, key: Key) -> "Dither":
        zero = jnp.zeros(())
        return cls(zero, jnp.asarray(True), jax.random.bernoulli(key) / 2, zero)

    def advance(self, key: Key, elapsed: Scalar) -> "Dither":
        sign = jnp.where(self.is_second, jax.random.rademacher(key, (), float), -self.sign)
        days = jnp.maximum(elapsed, 1e-3) / DAY
        longest = jnp.maximum(_LONGEST_DAYS, _LONGEST_PERIOD * days)
        period = jnp.clip(_PERIOD_PER_AGE * self.age, _LEAST_PERIOD * days, longest)
        return Dither(sign, ~self.is_second, (self.phase + days / period) % 1, self.age + days)

    def around(self, aim: Scalar, sizes: Sizes, low: Scalar, high: Scalar) -> Scalar:
        """The log-price to ask. The quick change keeps its full size when the aim lies against a limit."""
        quick = jnp.minimum(sizes.quick, (high - low) / 2)
        wave = sizes.slow * jnp.sin(2 * jnp.pi * self.phase)
        return jnp.clip(aim + wave, low + quick, high - quick) + quick * self.sign


def sizes(curve: Curve, margin: Scalar) -> Sizes:
    """The size of the quick and of the slow changes, in log-margin."""
    quick, slow = _QUICK * jnp.sqrt(curve.immediate_error * margin), _SLOW * jnp.sqrt(curve.error * margin)
    distance = abs(curve.elasticity + 1 / margin) / (_SURE * curve.immediate_error + 1e-9)
    return Sizes(jnp.minimum(quick, _LARGEST) / jnp.maximum(distance, 1), jnp.minimum(slow, _LARGEST))
