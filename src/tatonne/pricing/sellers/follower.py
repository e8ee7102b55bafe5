"""A rival who answers the prices that it sees."""

from typing import Annotated

import jax.numpy as jnp
from pydantic import Field

from tatonne.core.contracts import Key, Role
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.cycles import remember
from tatonne.pricing.sellers.bounded import BoundedSeller
from tatonne.pricing.trade import SellerExperience, Window


class Follower(BoundedSeller[Scalar]):
    """Moves towards a multiple of the cheapest rival's ask: it matches at a `ratio` of 1, and undercuts below."""

    ratio: Annotated[float, Field(ge=0.01, le=100)] = 1.0
    """Its target, over the cheapest rival's ask."""
    reaction_seconds: Annotated[float, Field(ge=1e-3, le=1e10)] = 3600.0
    """The time in which it closes the gap to its target by a factor of e."""

    def init(self, key: Key, role: Role) -> Scalar:
        return jnp.asarray(self.start_price)

    def act(self, key: Key, price: Scalar, observation: Window) -> tuple[Scalar, tuple[()]]:
        return jnp.clip(price, *self.bounds(observation.cost)), ()

    def learn(self, key: Key, price: Scalar, experience: SellerExperience) -> Scalar:
        window = experience.next_observation
        if window.rivals is None:
            return price
        wanted = self.ratio * jnp.nanmin(window.rivals)
        moved, _ = remember(experience.action, wanted, window.seconds, self.reaction_seconds, jnp)
        return jnp.where(jnp.isnan(wanted), price, moved)
