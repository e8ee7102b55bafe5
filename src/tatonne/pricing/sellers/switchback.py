"""A baseline: the price test that a careful seller would run by hand."""

from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from pydantic import Field

from tatonne.core.contracts import Experience, Key, Role
from tatonne.core.params import LEAF
from tatonne.pricing.sellers.bounded import BoundedSeller
from tatonne.pricing.trade import Window


class Test(NamedTuple):
    centre: Any
    """A log-price, from the starting price."""
    sign: Any
    """1 at the higher price, and −1 at the lower."""
    lead: Any
    """The higher price's profit in this test, less the lower's."""
    windows: Any
    seconds: Any


class Switchback(BoundedSeller):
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

    def init(self, key: Key, role: Role) -> Test:
        zero = jnp.zeros(())
        return Test(zero, jax.random.rademacher(key, (), float), zero, jnp.int32(0), zero)

    def act(self, key: Key, test: Test, observation: Window) -> tuple[Any, Any]:
        price = self.start_price * jnp.exp(test.centre + self.spread * test.sign)
        return jnp.clip(price, *self.bounds(observation.cost)), ()

    def learn(self, key: Key, test: Test, experience: Experience) -> Test:
        window = experience.next_observation
        profit = jnp.nan_to_num((experience.action - window.cost) * window.queries) / self.start_price
        lead, windows, seconds = test.lead + test.sign * profit, test.windows + 1, test.seconds + window.seconds
        ends_pair = windows % 2 == 0
        is_over = ends_pair & (windows >= self.least_windows) & (seconds >= self.test_seconds)
        low, high = (jnp.log(bound / self.start_price) for bound in self.bounds(window.cost))
        centre = jnp.clip(test.centre + is_over * self.step * jnp.sign(lead), low, high)
        sign = jnp.where(ends_pair, jax.random.rademacher(key, (), float), -test.sign)
        return Test(centre, sign, ~is_over * lead, ~is_over * windows, ~is_over * seconds)

    def describe(self, test: Test) -> dict[str, Any]:
        return {"policy_price": self.start_price * jnp.exp(test.centre), "policy_spread": self.spread}
