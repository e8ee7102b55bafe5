"""What the two live pricers share: limits on how fast the price moves, and an account of what each price did."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Protocol, Self, TypeVar

import jax.numpy as jnp
import numpy as np
from pydantic import Field

from tatonne.pricing.arrays import Scalar
from tatonne.pricing.forecast.traffic import Clock
from tatonne.pricing.sellers.bounded import RANGE, BoundedSeller
from tatonne.pricing.sellers.daily_limit import RecentPrices
from tatonne.pricing.trade import Window

DailyChange = Annotated[float, Field(ge=0.001, le=1e12)]
_SLACK = 1e-5
"""The part of the largest step that is kept in hand, so that rounding cannot exceed it."""
_ZERO_PRICE = 1e-3 / RANGE
"""What a price of 0 counts as, over the starting price."""


class HasPriceRecord(Protocol):
    """What the limits on change need of a learner's state."""

    @property
    def recent_prices(self) -> RecentPrices:
        """The prices of the last day."""

    @property
    def own_price(self) -> Scalar:
        """The last log-price that was not a control's."""

    @property
    def clock(self) -> Clock:
        """The time at the end of the last window."""

    def _replace(self, *, recent_prices: RecentPrices, own_price: Scalar) -> Self: ...


GuardedState = TypeVar("GuardedState", bound=HasPriceRecord)


class GuardedSeller(BoundedSeller[GuardedState]):
    """A learner that is safe to run live: it keeps to its bounds, and to limits on how fast its price may change."""

    learns: ClassVar[bool] = True
    runs_alone: ClassVar[bool] = True  # It learns one seed at a time, so a batch of seeds gains nothing.

    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 10.0
    """The largest factor between one price and the next."""
    max_daily_change: DailyChange | None = None
    """The highest price in any 24 hours over the lowest, less 1."""

    def log_price(self, price: Scalar) -> Scalar:
        """The log of a price over the starting price.

        Args:
            price: Any price. One of 0 counts as far below any bound.

        Returns:
            The log-price, in which the learner works.
        """
        return jnp.log(jnp.maximum(price / self.start_price, _ZERO_PRICE))

    def log_bounds(self, window: Window) -> tuple[Scalar, Scalar]:
        """The floor and the ceiling, as log-prices.

        Args:
            window: The last window, whose cost may raise the floor.

        Returns:
            The lowest and the highest log-price.
        """
        low, high = self.bounds(window.cost)
        return jnp.log(low / self.start_price), jnp.log(high / self.start_price)

    def allowed(self, state: GuardedState, window: Window) -> tuple[Scalar, Scalar]:
        """The range in which the next price may lie. The bounds come before the limits on change.

        Args:
            state: The learner's state.
            window: The last window.

        Returns:
            The lowest and the highest log-price.
        """
        step = jnp.log(self.max_step) * (1 - _SLACK)
        reach = jnp.stack([state.own_price - step, state.own_price + step])
        if self.max_daily_change is not None:
            reach = jnp.clip(reach, *state.recent_prices.allowed(self.max_daily_change, window))
        low, high = jnp.clip(reach, *self.log_bounds(window))
        return low, high

    def noted(self, state: GuardedState, log_price: Scalar, window: Window) -> GuardedState:
        """Enter a window's price in the record that the limits on change are worked out from.

        Args:
            state: The learner's state before the window.
            log_price: The price that was in force.
            window: The window.

        Returns:
            The state with that record updated.
        """
        recent = state.recent_prices
        if self.max_daily_change is not None:
            recent = recent.after(log_price, state.clock, window)
        is_own = True if window.is_control is None else window.is_control == 0
        return state._replace(recent_prices=recent, own_price=jnp.where(is_own, log_price, state.own_price))

    @abstractmethod
    def effect(self, state: GuardedState, window: Window) -> tuple[Scalar, Scalar]:
        """What the last price did to sales, as the learner's model has it.

        Args:
            state: The learner's state after the window.
            window: The last window.

        Returns:
            The log of its sales over what the starting price would have sold, had it never changed. Then how far that
            may be out if the window was itself at the starting price, when it measures what earlier prices carried
            over.
        """

    @abstractmethod
    def demand_curve(self, state: GuardedState, prices: np.ndarray, window: Window[float]) -> np.ndarray:
        """Sales a second at each price, as the learner believes them to be.

        Args:
            state: The learner's state.
            prices: Where to read the curve.
            window: The last window.

        Returns:
            A row each for the belief's 10%, 50% and 90% points, with a column for each price.
        """
