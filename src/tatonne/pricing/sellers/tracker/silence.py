"""What the tracker does when nothing sells: either the budget has fallen below its price, or no one is buying.

Only a much lower price can tell the two apart. So it searches downwards for a few windows, and if that sells nothing
either, it goes back to the price that used to sell and waits. Each search goes deeper, and each wait is longer. It
remembers the hours of a silence that ended by itself, and does not search in those hours again.
"""

from typing import NamedTuple

import jax.numpy as jnp

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.cycles import DAY
from tatonne.pricing.forecast.traffic import Clock

_ORDINARY, _GRACE = 3.0, 4.0
"""Empty windows that a late price can explain, and those for which the filter alone chooses the price."""
_DESCENT = 0.15
"""After those, the log-price falls by at least this times the square of the further windows."""
_FIRST_DEPTH, _DEPTH_UNSOLD, _DEEPER = 3.0, 7.0, 2.0
"""How far below the last sale the first search goes, in log-price; how far below a starting price that has never
sold; and how much further each later search goes."""
_NEAR_BOTTOM, _SAME_PRICE = 0.1, 1e-3
"""How near in log-price a search must come to its lowest price to end, and two prices must be to count as one."""
_FIRST_WAIT, _LONGEST_WAIT = 20.0, 300.0
"""Windows between searches. The wait doubles each time."""
_CERTAIN_SALES = 2.0
"""An empty window counts in full if at least this many sales were usual, and otherwise in proportion."""
_FIRST_SALES, _SALES_RATE = 3.0, 0.1
"""The running mean of a window's sales starts here, and moves by this part of each difference."""
_SHORTEST_NIGHT, _LONGEST_NIGHT = 3600.0, 20 * 3600.0
"""A silence that lasted between these numbers of seconds, and ended by itself, is expected again the next day."""
_NIGHT_SLACK = 0.1
"""A night may begin earlier, or end later, by this part of its length."""
_NIGHT_EDGE = 1 / 3
"""A sale disproves the night only if it comes more than this part of the night from either end."""


class Silence(NamedTuple):
    """The record of a run of windows that sold nothing."""

    last_sale: Scalar
    """The log-price thought best when queries last came, or the highest that had sold if that is lower."""
    drought: Scalar
    """Empty windows in this search, each counted in part if it might well have been empty anyway."""
    sales: Scalar
    """A running mean of the queries in a window."""
    has_sold: Flag
    searches: Scalar
    """How many searches have found nothing since the last sale."""
    wait: Scalar
    """Windows until the next search."""
    seconds: Scalar
    """From the last sale to the end of the last empty window."""
    dusk: Scalar
    night: Scalar
    """The time of day at which the last night began, and its length; 0 if there was none."""

    @classmethod
    def start(cls) -> "Silence":
        """Before any window."""
        fields = dict.fromkeys(cls._fields, jnp.zeros(()))
        return cls(**fields)._replace(sales=jnp.asarray(_FIRST_SALES), has_sold=jnp.asarray(False))

    def is_long(self) -> Flag:
        """Whether the silence has outlasted the ordinary run of empty windows."""
        return (self.drought >= _ORDINARY) | (self.searches > 0)

    def limits(self) -> tuple[Scalar, Scalar]:
        """The lowest log-price worth trying, and the highest that may be asked."""
        first_depth = jnp.where(self.has_sold, _FIRST_DEPTH, _DEPTH_UNSOLD)
        bottom = self.last_sale - first_depth - _DEEPER * self.searches
        descent = jnp.maximum(self.last_sale - _DESCENT * (self.drought - _GRACE) ** 2, bottom)
        return bottom, jnp.where(self.drought > _GRACE, descent, jnp.inf)

    def _into_night(self, clock: Clock, slack: Scalar) -> Flag:
        return (self.night > 0) & ((clock.seconds - self.dusk + slack) % DAY <= self.night + 2 * slack)

    def is_expected(self, log_price: Scalar, clock: Clock, seconds: Scalar) -> Flag:
        """Whether an empty window at this price, which ends now, is no news."""
        is_night = self._into_night(clock, _NIGHT_SLACK * self.night + seconds)
        return (self.wait > 0) | (is_night & (log_price <= self.last_sale + _SAME_PRICE))

    def is_waiting(self, clock: Clock, seconds: Scalar) -> Flag:
        """Whether to hold the last price that sold, until traffic comes back."""
        return (self.seconds > 0) & self.is_expected(self.last_sale, clock, seconds)

    def after_sale(self, log_price: Scalar, sales: Scalar, clock: Clock, seconds: Scalar) -> "Silence":
        """The record after a window that sold and ends now."""
        was_night = (self.searches > 0) & (self.seconds >= _SHORTEST_NIGHT) & (self.seconds <= _LONGEST_NIGHT)
        has_no_night = self._into_night(clock, -_NIGHT_EDGE * self.night)
        return Silence.start()._replace(
            last_sale=log_price,
            sales=self.sales + _SALES_RATE * (sales - self.sales),
            has_sold=jnp.asarray(True),
            dusk=jnp.where(was_night, (clock.seconds - seconds - self.seconds) % DAY, self.dusk),
            night=jnp.where(was_night, self.seconds, self.night * ~has_no_night),
        )

    def after_nothing(self, log_price: Scalar, lowest: Scalar | float, is_news: Flag, elapsed: Scalar) -> "Silence":
        """The record after an empty window at this log-price. `lowest` is the least that may be asked."""
        drought = self.drought + is_news * jnp.minimum(self.sales / _CERTAIN_SALES, 1)
        has_given_up = (self.drought > _GRACE) & (log_price < lowest + _NEAR_BOTTOM)
        wait = jnp.minimum(_FIRST_WAIT * 2**self.searches, _LONGEST_WAIT)
        is_first_empty = is_news & (self.drought == 0) & (self.searches == 0)
        return self._replace(
            drought=jnp.where(has_given_up, 0, drought),
            sales=self.sales * (1 - _SALES_RATE * is_first_empty),
            seconds=self.seconds + elapsed,
            searches=self.searches + has_given_up,
            wait=jnp.where(has_given_up, wait, jnp.maximum(self.wait - 1, 0)),
        )
