"""What the two live pricers share: limits on how fast the price moves, and an account of what each price did."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
import numpy as np
from pydantic import Field

from tatonne.pricing.forecast.counts import Scalar
from tatonne.pricing.sellers.bounded import RANGE, BoundedSeller
from tatonne.pricing.sellers.daily_limit import RecentPrices
from tatonne.pricing.trade import Window

DailyChange = Annotated[float, Field(ge=0.001, le=1e12)]
_SLACK = 1e-5
"""The part of the largest step that is kept in hand, so that rounding cannot exceed it."""


class GuardedSeller(BoundedSeller):
    """A learner whose state has `recent_prices`, and `own_price`: the last log-price that was not a control's."""

    learns: ClassVar[bool] = True

    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 10.0
    """The largest factor between one price and the next."""
    max_daily_change: DailyChange | None = None
    """The highest price in any 24 hours over the lowest, less 1."""

    def log_price(self, price: Scalar) -> Scalar:
        """The log of a price over the starting price. A price of 0 counts as one far below any bound."""
        return jnp.log(jnp.maximum(price / self.start_price, 1e-3 / RANGE))

    def log_bounds(self, window: Window) -> tuple[Scalar, Scalar]:
        low, high = self.bounds(window.cost)
        return jnp.log(low / self.start_price), jnp.log(high / self.start_price)

    def allowed(self, state: Any, window: Window) -> tuple[Scalar, Scalar]:
        """The lowest and highest log-price that may come next. The bounds come before the limits on change."""
        step = jnp.log(self.max_step) * (1 - _SLACK)
        reach = jnp.stack([state.own_price - step, state.own_price + step])
        if self.max_daily_change is not None:
            reach = jnp.clip(reach, *state.recent_prices.allowed(self.max_daily_change, window))
        low, high = jnp.clip(reach, *self.log_bounds(window))
        return low, high

    def noted(self, state: Any, log_price: Scalar, window: Window) -> Any:
        """The state with a window's price entered."""
        recent: RecentPrices = state.recent_prices
        if self.max_daily_change is not None:
            recent = recent.after(log_price, state.clock, window)
        is_own = True if window.is_control is None else window.is_control == 0
        return state._replace(recent_prices=recent, own_price=jnp.where(is_own, log_price, state.own_price))

    @abstractmethod
    def effect(self, state: Any, window: Window) -> tuple[Scalar, Scalar]:
        """The log of the last window's sales over what the starting price would have sold, had it never changed.

        The second number is how far that may be out, if the window was itself at the starting price: it then measures
        what earlier prices carried over.
        """

    @abstractmethod
    def demand_curve(self, state: Any, prices: np.ndarray, window: Window) -> np.ndarray:
        """Sales a second at each price: rows for the belief's 10%, 50% and 90% points."""
