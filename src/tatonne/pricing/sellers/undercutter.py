"""A baseline that reacts to rivals."""

from typing import Annotated

import jax
import jax.numpy as jnp
from pydantic import Field

from tatonne.core.contracts import Key, Role
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.sellers.bounded import BoundedSeller
from tatonne.pricing.trade import SellerExperience, Window


class Undercutter(BoundedSeller[Scalar]):
    """Asks just under the cheapest rival that it can see. Seeing none, it raises after a sale and cuts after none."""

    cut: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The mean cut, as a part of the price. Each is drawn at random, so that copies do not move in step."""
    rise: Annotated[float, Field(ge=0, le=1)] = 0.01
    """The rise after a sale with no rival in sight, as a part of the price."""

    def init(self, key: Key, role: Role) -> Scalar:
        return jnp.asarray(self.start_price)

    def act(self, key: Key, last_price: Scalar, observation: Window) -> tuple[Scalar, tuple[()]]:
        cut = (1 - self.cut) ** (2 * jax.random.uniform(key))
        # A window that was not measured is neither a sale nor none, and leaves the price as it is.
        without_sale = jnp.where(observation.queries == 0, cut, 1)
        price = last_price * jnp.where(observation.queries > 0, 1 + self.rise, without_sale)
        if observation.rivals is not None:
            cheapest = jnp.nanmin(observation.rivals)
            price = jnp.where(jnp.isnan(cheapest), price, cheapest * cut)
        return jnp.clip(price, *self.bounds(observation.cost)), ()

    def learn(self, key: Key, last_price: Scalar, experience: SellerExperience) -> Scalar:
        return experience.action
