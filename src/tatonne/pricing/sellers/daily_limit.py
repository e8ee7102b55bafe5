"""The limit on how far prices may differ within any 24 hours."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from tatonne.pricing.arrays import Scalar
from tatonne.pricing.cycles import DAY, WEEK
from tatonne.pricing.forecast.traffic import Clock
from tatonne.pricing.trade import Window

_DAY_MILLISECONDS, _WEEK_MILLISECONDS = int(DAY * 1000), int(WEEK * 1000)
_SLOTS = 56
_SLOT_MILLISECONDS = 1_800_000
"""Prices are kept by half-hour, for 28 hours: a whole number of such rounds makes a week."""
_NONE = 1e9
"""Marks an empty slot: a lowest log-price that any real one replaces."""
_SLACK = 1e-5
"""Kept in hand, so that rounding cannot carry a price past the limit."""


class RecentPrices(NamedTuple):
    """The lowest and highest log-price in force in each half-hour of the last day."""

    low: Float[Array, " slots"]
    high: Float[Array, " slots"]
    ended: Int[Array, " slots"]
    """When the latest of them was last in force, by the clock."""
    latest: Scalar

    @classmethod
    def none(cls) -> "RecentPrices":
        """Before any price."""
        return cls(jnp.full(_SLOTS, _NONE), jnp.full(_SLOTS, -_NONE), jnp.zeros(_SLOTS, jnp.int32), jnp.zeros(()))

    def after(self, log_price: Scalar, clock: Clock, window: Window) -> "RecentPrices":
        """Note a window's price, given the clock at the end of the window before."""
        noted = self
        if window.gap is not None:
            # The price before may have stayed in force throughout the gap.
            gap = jnp.maximum(window.gap, 0)
            noted = self._record(self.latest, clock.after(gap), gap)
        return noted._record(log_price, clock.after(window.elapsed()), window.seconds)

    def _record(self, log_price: Scalar, now: Clock, elapsed: Scalar) -> "RecentPrices":
        age = (now.milliseconds - self.ended) % _WEEK_MILLISECONDS
        is_old = (age >= _DAY_MILLISECONDS) | (elapsed >= DAY)
        low, high = jnp.where(is_old, _NONE, self.low), jnp.where(is_old, -_NONE, self.high)
        is_now = np.arange(_SLOTS) == now.milliseconds // _SLOT_MILLISECONDS % _SLOTS
        return RecentPrices(
            jnp.where(is_now, jnp.minimum(low, log_price), low),
            jnp.where(is_now, jnp.maximum(high, log_price), high),
            jnp.where(is_now, now.milliseconds, self.ended),
            log_price,
        )

    def allowed(self, max_daily_change: float, window: Window) -> tuple[Scalar, Scalar]:
        """The lowest and highest log-price that may come next.

        The latest is always allowed, even if someone else set it and broke the limit. Where a control may come at any
        time, the starting price must stay within reach too.
        """
        width = jnp.log1p(max_daily_change) - _SLACK
        kept = self.latest if window.is_control is None else 0.0
        low, high = jnp.maximum(self.high.max(), kept) - width, jnp.minimum(self.low.min(), kept) + width
        return jnp.minimum(low, self.latest), jnp.maximum(high, self.latest)
