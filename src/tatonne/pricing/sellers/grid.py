"""Baselines: bandits over a grid of prices, with discounting so that they can follow change."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import Field

from tatonne.core.contracts import Key, Role
from tatonne.core.spec import NonNegative
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.sellers.bounded import BoundedSeller
from tatonne.pricing.trade import SellerExperience, Window


class Arms(NamedTuple):
    """What has been seen of each price in the grid."""

    pulls: Float[Array, " arms"]
    profit: Float[Array, " arms"]
    """Both are discounted sums."""

    @property
    def means(self) -> Float[Array, " arms"]:
        """Each arm's mean profit; 0 for one that was never pulled."""
        return self.profit / (self.pulls + 1e-30)


class GridSeller(BoundedSeller[Arms]):
    """A multi-armed bandit whose arms are prices."""

    learns: ClassVar[bool] = True

    arms: Annotated[int, Field(ge=2, le=10_000)] = 48
    """Prices in the grid."""
    span: Annotated[float, Field(gt=1, le=1e6)] = 120.0
    """The grid is even in logs, from the starting price over this to the starting price times this."""
    discount: Annotated[float, Field(gt=0, le=1)] = 0.998
    """The weight that past rewards keep at each step."""
    exploration: NonNegative = 0.02
    """The assumed spread of one reward, relative to the best arm's mean."""

    @abstractmethod
    def optimism(self, key: Key, state: Arms) -> Array:
        """How many standard errors to add to each arm's mean.

        Args:
            key: A random key.
            state: What has been seen of each arm.

        Returns:
            One number for all arms, or one for each.
        """

    def _prices(self, cost: Scalar | float) -> Float[Array, " arms"]:
        low, high = self.bounds(cost)
        ends = jnp.clip(self.start_price * jnp.stack([1 / self.span, self.span]), low, high)
        return jnp.geomspace(ends[0], ends[1], self.arms).clip(low, high)

    def init(self, key: Key, role: Role) -> Arms:
        return Arms(jnp.zeros(self.arms), jnp.zeros(self.arms))

    def act(self, key: Key, state: Arms, observation: Window) -> tuple[Scalar, tuple[()]]:
        means, prices = state.means, self._prices(observation.cost)
        index = means / (means.max() + 1e-30) + self.exploration * self.optimism(key, state) / state.pulls**0.5
        return prices[jnp.where(state.pulls > 0, index, jnp.inf).argmax()], ()

    def learn(self, key: Key, state: Arms, experience: SellerExperience) -> Arms:
        window, price = experience.next_observation, experience.action
        fees = jnp.where(jnp.isnan(window.fees), price * window.queries, window.fees)
        profit = (fees - window.cost * window.queries) / (window.seconds * self.start_price)
        arm = abs(self._prices(experience.observation.cost) - price).argmin()
        pulled = (jnp.arange(self.arms) == arm) & jnp.isfinite(profit)
        return Arms(self.discount * state.pulls + pulled, self.discount * state.profit + jnp.where(pulled, profit, 0))

    def describe(self, state: Arms) -> dict[str, Scalar]:
        return {"policy_price": self._prices(0.0)[state.means.argmax()]}


class DiscountedUCB(GridSeller):
    """Garivier and Moulines (2011): the arm with the highest upper confidence bound."""

    def optimism(self, key: Key, state: Arms) -> Array:
        return jnp.sqrt(2 * jnp.log1p(state.pulls.sum()))


class Thompson(GridSeller):
    """The arm with the highest draw from a Gaussian belief about its mean."""

    def optimism(self, key: Key, state: Arms) -> Array:
        return jax.random.normal(key, (self.arms,))
