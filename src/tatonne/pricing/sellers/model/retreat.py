"""What the demand model does when sales stop altogether, which no smooth curve explains.

It goes back to the last price that sold, and waits there: a night or a weekend is no reason for a cut. If the retreat
brings sales back at once, the price was to blame, and it keeps below that wall for a while. Only a long silence lowers
the price.
"""

from typing import NamedTuple

import jax.numpy as jnp

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.cycles import DAY

_NO_WALL = 1e3
"""A log-price so high that it limits nothing."""
_FIRST_WAIT, _LONGEST_WAIT = 4.0, 1000.0
"""Windows for which a wall is respected. The wait doubles each time that it is met again."""
_PATIENCE, _PATIENCE_UNSOLD = 4 * DAY, 0.75 * DAY
"""The silence that is borne without a cut: longer than a long weekend or, if nothing ever sold, than a night."""
_MISSED_SALES = 8.0
"""A slow seller's silence must also be long enough for this many sales."""
_DESCENT = 1.0
"""After that, the price falls as this power of the silence's length."""
_RATE_MEMORY = 30 * DAY
"""The time over which the usual pace of sales is averaged."""
_SAME_PRICE, _PAST_WALL = 1e-3, 0.05
"""Log-prices within the first count as one. A sale more than the second above a wall shows that it has gone."""


class Retreat(NamedTuple):
    """The record of where sales last stopped, which caps the price."""

    sold_at: Scalar
    """The last log-price that sold."""
    failed_at: Scalar
    """The lowest log-price since then that sold nothing, when many sales were due."""
    silence: Scalar
    """Seconds measured since the last sale."""
    wall: Scalar
    """The log-price above which sales are thought to stop dead."""
    wait: Scalar
    """Windows for which the wall still holds."""
    next_wait: Scalar
    """Windows for which the next wall will hold."""
    sales: Scalar
    seconds: Scalar
    """Fading sums, whose ratio is the usual pace of sales."""

    @classmethod
    def start(cls) -> "Retreat":
        """Before any window."""
        return cls(*jnp.array([0, _NO_WALL, 0, _NO_WALL, 0, _FIRST_WAIT, 0, 0]))

    def observe(self, log_price: Scalar, sales: Scalar, seconds: Scalar, is_closed: Flag) -> "Retreat":
        """The record after a window. `is_closed` says that it was empty when many sales were due."""
        has_sold, is_empty = sales > 0, sales == 0
        has_met_wall = has_sold & (log_price < self.failed_at - _SAME_PRICE) & (self.failed_at < _NO_WALL)
        has_passed_wall = has_sold & (log_price > self.wall + _PAST_WALL)
        failed_at = jnp.where(is_closed & is_empty, jnp.minimum(self.failed_at, log_price), self.failed_at)
        next_wait = jnp.where(has_met_wall, jnp.minimum(2 * self.next_wait, _LONGEST_WAIT), self.next_wait)
        span = self.silence + seconds
        kept = jnp.exp(-span / _RATE_MEMORY)
        return Retreat(
            sold_at=jnp.where(has_sold, log_price, self.sold_at),
            failed_at=jnp.where(has_sold, _NO_WALL, failed_at),
            silence=jnp.where(has_sold, 0, jnp.where(is_empty, span, self.silence)),
            wall=jnp.where(has_met_wall, (log_price + self.failed_at) / 2, self.wall),
            wait=jnp.where(has_met_wall, self.next_wait, jnp.maximum(self.wait - has_sold, 0)),
            next_wait=jnp.where(has_passed_wall, _FIRST_WAIT, next_wait),
            sales=jnp.where(has_sold, kept * self.sales + sales, self.sales),
            seconds=jnp.where(has_sold, kept * self.seconds + span, self.seconds),
        )

    def highest(self) -> Scalar:
        """The highest log-price that is safe to ask."""
        usual_wait = self.seconds / jnp.maximum(self.sales, 1e-9)
        patience = jnp.where(self.sales > 0, jnp.maximum(_PATIENCE, _MISSED_SALES * usual_wait), _PATIENCE_UNSOLD)
        cut = _DESCENT * jnp.log(jnp.maximum(self.silence / patience, 1))
        in_silence = jnp.where((self.failed_at < _NO_WALL) | (cut > 0), self.sold_at - cut, _NO_WALL)
        return jnp.minimum(in_silence, jnp.where(self.wait > 0, self.wall, _NO_WALL))
