"""Looking for a better peak far from the present one, without assuming a shape.

Demand never rises with price. So if a price sells q, no higher price can beat the present profit until its
margin is profit / q. A sweep starts low and leaps to each such price in turn, which takes two looks on a
plain cliff and five or so on a smooth curve.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tatonne.core.contracts import Key
from tatonne.pricing.sellers.tracker.choice import Terms

_LOWEST, _HIGHEST = -2.4, 3.0
"""The range of a sweep, in log-margin from the present price."""
_NEAR = (-0.12, 0.25)
"""The filter's own ground."""
_WORTH = 1.25
_SURE = 1.5
"""Standard errors by which a look must win."""
_MOST_TRIES = 4
_PAUSE = 3.0
_FIRST_REST, _LONGEST_REST = 25.0, 1000.0


def either(condition: Any, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


class Scout(NamedTuple):
    wait: Any
    """Windows until the next look."""
    reach: Any
    """Where it will be, in log-margin from the present price."""
    rest: Any
    """Windows between sweeps. It grows while they find nothing."""
    tries: Any
    sales: Any
    """Summed over the tries at this reach, relative to the present price's."""

    @classmethod
    def ready(cls, key: Key, rest: Any = _FIRST_REST) -> "Scout":
        # Rivals who run the same rule must not sweep in step.
        wait = rest * jax.random.uniform(key, minval=0.7, maxval=1.3)
        return cls(*jnp.array([wait, _LOWEST, rest, 0, 0]))

    def target(self, home: Any, terms: Terms) -> Any:
        """The log-price to look at."""
        fee = terms.cost + jnp.maximum(terms.margin(home), 0.05 * terms.cost) * jnp.exp(self.reach)
        return jnp.clip(jnp.log(fee), terms.low, terms.high)

    def after_look(self, key: Key, sales: Any, most: Any, margin: Any, noise: Any, is_last: Any) -> tuple["Scout", Any]:
        """The next plan, and whether this look has won. Sales, the most that they may have been, and the margin are
        relative to the present price's.
        """
        tries = self.tries + 1
        mean, error = (self.sales + sales) / tries, noise / jnp.sqrt(tries)
        has_won = mean * margin > 1.03 + _SURE * error
        # A close call is tried again, which costs little just because it is close.
        # Far from home it hints at a second peak, so the next sweep also comes sooner.
        rest = jnp.where(abs(self.reach) > 0.6, jnp.minimum(self.rest, 6), self.rest)
        again = Scout(_PAUSE, self.reach, rest, tries, self.sales + sales)
        is_close = (mean * margin > 1.03 - 0.3 * error) & (tries < _MOST_TRIES) & (abs(margin - 1) > 0.1)

        reach = jnp.maximum(
            jnp.log(_WORTH / (jnp.maximum(mean, most) * (1 + jnp.minimum(error, 0.3) / 2) + 1e-6)),
            self.reach + 0.3 + jnp.minimum(error, 0.3) / 2,
        )
        reach = jnp.where((_NEAR[0] < reach) & (reach < _NEAR[1]), _NEAR[1], reach)
        resting = Scout.ready(key, jnp.minimum(self.rest * 25, _LONGEST_REST))
        onward = either(is_last | (reach > _HIGHEST), resting, Scout(_PAUSE, reach, self.rest, 0.0, 0.0))
        return either(has_won, Scout.ready(key), either(is_close, again, onward)), has_won
