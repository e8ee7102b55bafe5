"""A baseline: the price test that a careful seller would run by hand."""

from typing import Annotated, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from pydantic import Field

from tatonne.core.contracts import Key, Role
from tatonne.core.params import LEAF
from tatonne.pricing.arrays import Index, Scalar
from tatonne.pricing.sellers.bounded import BoundedSeller
from tatonne.pricing.trade import SellerExperience, Window


class PriceTest(NamedTuple):
    """The progress of one test of two prices."""

    centre: Scalar
    """A log-price, from the starting price."""
    sign: Scalar
    """1 at the higher price, and −1 at the lower."""
    lead: Scalar
    """The higher price's profit in this test, less the lower's."""
    windows: Index
    seconds: Scalar


class Switchback(BoundedSeller[PriceTest]):
    """Alternates two prices in randomly ordered pairs of windows, and after each test moves towards the better.

    With the defaults, prices in any 24 hours differ by at most 20%, as the demand model's do.
    """

    learns: ClassVar[bool] = True

    spread: Annotated[float, Field(gt=0, le=2)] = 0.045
    """The two prices lie this far either side of the centre, in logs."""
    step: Annotated[float, Field(gt=0, le=2)] = 0.09
    """How far the centre moves after a test."""
    test_seconds: Annotated[float, Field(gt=0, le=1e10)] = 86_400.0
    """The least length of a test."""
    least_windows: Annotated[int, Field(ge=2, le=10**9), LEAF] = 8
    """A test lasts at least so many seconds and so many windows."""

    def init(self, key: Key, role: Role) -> PriceTest:
        zero = jnp.zeros(())
        return PriceTest(zero, jax.random.rademacher(key, (), float), zero, jnp.int32(0), zero)

    def act(self, key: Key, test: PriceTest, observation: Window) -> tuple[Scalar, tuple[()]]:
        price = self.start_price * jnp.exp(test.centre + self.spread * test.sign)
        return jnp.clip(price, *self.bounds(observation.cost)), ()

    def learn(self, key: Key, test: PriceTest, experience: SellerExperience) -> PriceTest:
        window = experience.next_observation
        profit = jnp.nan_to_num((experience.action - window.cost) * window.queries) / self.start_price
        lead, windows, seconds = test.lead + test.sign * profit, test.windows + 1, test.seconds + window.seconds
        ends_pair = windows % 2 == 0
        is_over = ends_pair & (windows >= self.least_windows) & (seconds >= self.test_seconds)
        low, high = (jnp.log(bound / self.start_price) for bound in self.bounds(window.cost))
        centre = jnp.clip(test.centre + is_over * self.step * jnp.sign(lead), low, high)
        sign = jnp.where(ends_pair, jax.random.rademacher(key, (), float), -test.sign)
        return PriceTest(centre, sign, ~is_over * lead, ~is_over * windows, ~is_over * seconds)

    def describe(self, test: PriceTest) -> dict[str, Scalar | float]:
        return {"policy_price": self.start_price * jnp.exp(test.centre), "policy_spread": self.spread}
