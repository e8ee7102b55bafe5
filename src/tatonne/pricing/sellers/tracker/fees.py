"""Learning the least that a buyer pays, where a gateway pays more than is asked."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Scalar

_SURELY_NEWEST = 0.9
"""The part of a window at the newest price above which the older ones can be ignored."""
_ABOVE_ASK = 1.03
"""A fee this many times the ask is more than rounding."""
_RISE = 0.01
"""The estimate rises by this part of its gap to a higher fee, in each window."""


def least_fee(estimate: Scalar, recent: Float[Array, "3"], lag_parts: Float[Array, "3"], fee: Scalar) -> Scalar:
    """The estimate after a window whose mean fee was `fee`; NaN if that is not known.

    A fee above the ask shows that the buyer pays a minimum. That minimum can be higher at higher asks, where a gateway
    splits its budget between fewer sellers. So the estimate falls at once but rises slowly.
    """
    asked = jnp.exp(jnp.where(lag_parts[0] > _SURELY_NEWEST, recent[0], recent.max()))
    raised = jnp.where(estimate > 0, estimate + _RISE * (fee - estimate), fee)
    revised = jnp.minimum(jnp.where(fee > _ABOVE_ASK * asked, raised, estimate), fee)
    return jnp.where(jnp.isfinite(fee), revised, estimate)
