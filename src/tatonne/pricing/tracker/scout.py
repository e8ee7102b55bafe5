"""Looking for a better peak far from the present one, without assuming a shape.

Demand never rises with price. So if a price sells q, no higher price can beat the present profit until its
margin is profit / q. A sweep starts low and leaps to each such price in turn, which takes two windows on a
plain cliff and four or five on a smooth curve.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tatonne.core.contracts import Key
from tatonne.pricing.tracker.choice import Terms

_LOWEST, _HIGHEST = -1.7, 3.0
"""The range of a sweep, in log-margin from the present price."""
_NEAR = (-0.12, 0.25)
"""The filter's own ground."""
_WORTH = 1.15
_PAUSE = 4
_FIRST_REST, _LONGEST_REST = 25.0, 1000.0


class Scout(NamedTuple):
    wait: Any
    """Windows until the next look."""
    reach: Any
    """Where it will be, in log-margin from the present price."""
    rest: Any
    """Windows between sweeps. It grows while they find nothing."""

    @classmethod
    def ready(cls) -> "Scout":
        return cls(*jnp.array([_FIRST_REST, _LOWEST, _FIRST_REST]))

    def target(self, home: Any, terms: Terms) -> Any:
        """The log-price to look at."""
        fee = terms.cost + jnp.maximum(terms.margin(home), 0.05 * terms.cost) * jnp.exp(self.reach)
        return jnp.clip(jnp.log(fee), terms.low, terms.high)

    def after_look(self, key: Key, sales_ratio: Any, noise: Any, at_limit: Any) -> "Scout":
        """Plan the next look, given what this one sold relative to the present price."""
        reach = jnp.maximum(jnp.log((_WORTH + jnp.minimum(noise, 0.3)) / (sales_ratio + 1e-6)), self.reach + 0.3)
        reach = jnp.where((_NEAR[0] < reach) & (reach < _NEAR[1]), _NEAR[1], reach)
        # A sweep through noise proves less, so the next comes sooner.
        rest = jnp.minimum(self.rest * jnp.clip(3 / noise, 8, 25), _LONGEST_REST)
        # Rivals who run the same rule must not sweep in step.
        resting = Scout(rest * jax.random.uniform(key, minval=0.7, maxval=1.3), _LOWEST, rest)
        is_done = (reach > _HIGHEST) | at_limit
        return jax.tree.map(lambda a, b: jnp.where(is_done, a, b), resting, Scout(float(_PAUSE), reach, self.rest))
