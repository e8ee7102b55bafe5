"""One thing on sale: what its seller knows and allows, apart from the learner that prices it."""

import math
from dataclasses import dataclass
from datetime import datetime
from numbers import Real

import numpy as np

from tatonne.core.errors import InputError, brief
from tatonne.pricing.service.price_list import ROUND_TO_NEAREST, PriceList
from tatonne.pricing.trade import UNLIMITED, Supply

_MOST = 1e18
"""The largest number that a user may give. Its square is within float32."""
_LATEST_TIME = 1e11
"""The year 5138. A larger Unix time is in milliseconds."""
_LIMIT_SLACK = 1e-4
"""A listed price this near to the limit on change counts as beyond it, since the learner keeps some slack."""
_FLOAT32_ERROR = 2e-6
"""How far a limit that the learner worked out may be from the true one. Its own slack is larger."""
SHORTEST_WINDOW, NOMINAL_WINDOW = 1e-6, 60.0
"""The fewest seconds that a window may last, and the length that is assumed before the first."""


def amount(name: str, value: object, least: float = 0) -> float:
    """A number that a user gave, or an error that names it."""
    if isinstance(value, bool) or not isinstance(value, float | int | Real) or not least <= float(value) <= _MOST:
        raise InputError(f"{name} = {brief(value)}: it should be a finite number from {least:g} up.")
    return float(value)


def checked_seed(seed: object) -> int:
    """The seed as an integer, or an error that says what a seed may be."""
    if isinstance(seed, bool) or not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise InputError(f"seed = {brief(seed)}: it should be a whole number from 0 to 2³² − 1.")
    return int(seed)


def draws(seed: int, window: int) -> tuple[float, float]:
    """Two uniform draws that depend on nothing else, so that a loaded pricer carries on exactly."""
    first, second = np.random.SeedSequence([seed, window]).generate_state(2)
    return int(first) / 2**32, int(second) / 2**32


@dataclass
class Timeline:
    """Where windows lie in time."""

    ended: float | None = None
    """The Unix time at which the last window ended, once one has been given."""
    elapsed: float = 0.0
    """Seconds from the start of the first window to the end of the last."""

    def gap_before(self, at: float | datetime | None, seconds: float) -> tuple[float, "Timeline"]:
        """The seconds between the last window and one that began `at`, and the timeline after that one.

        Time never runs backwards: a window that seems to end before the last one did is taken to end with it.
        """
        if at is None:
            return 0.0, Timeline(self.ended and self.ended + seconds, self.elapsed + seconds)
        began = amount("at", at.timestamp() if isinstance(at, datetime) else at)
        if began > _LATEST_TIME:
            raise InputError(f"at = {began:g}: it should be a Unix time in seconds, not in milliseconds.")
        gap = 0.0 if self.ended is None else max(began - self.ended, -seconds)
        return gap, Timeline(began + seconds, self.elapsed + gap + seconds)


@dataclass
class Product:
    """One thing on sale: its bounds, price list, cost and supply, as exact numbers and not in the learner's float32."""

    start_price: float
    floor: float
    ceiling: float
    price_list: PriceList
    cost: float
    capacity: float | None
    stock: float | None
    deadline: float | None

    @classmethod
    def of(cls, agent: object, price_list: PriceList, cost: float, **supply: float | None) -> "Product":
        """Check that the agent's settings and the seller's fit together."""
        start = getattr(agent, "start_price", math.nan)
        floor, ceiling = getattr(agent, "floor", 0.0), getattr(agent, "ceiling", None) or math.inf
        product = cls(start, floor, ceiling, price_list, cost, **supply)
        product.supply(0.0)
        amount("cost", cost)
        if not price_list.is_free:
            daily_factor = 1 + (getattr(agent, "max_daily_change", None) or math.inf)
            product._require_room(min(getattr(agent, "max_step", math.inf), daily_factor))
        return product

    def _require_room(self, largest_change: float) -> None:
        first = self.nearest(self.start_price, otherwise=math.nan)
        if math.isnan(first):
            raise InputError("no listed price lies between the floor, or the cost, and the ceiling. Widen them.")
        below, _ = self.price_list.around(first * (1 - 1e-9))
        _, above = self.price_list.around(first * (1 + 1e-9))
        nearest = min(first / below if below else math.inf, above / first)
        if largest_change * (1 - _LIMIT_SLACK) < nearest < math.inf:
            raise InputError(
                f"the listed price next to {first:g} is {nearest - 1:.0%} away, so it could never be reached. "
                "Raise max_daily_change, or list prices that are closer together."
            )

    def supply(self, elapsed: float) -> Supply[float] | None:
        """What there is to sell, this many seconds after the first window began."""
        if self.capacity is None and self.stock is None and self.deadline is None:
            return None
        if (self.stock is None) != (self.deadline is None):
            raise InputError("stock and deadline go together: give the units to sell, and the seconds to sell them in.")
        return Supply(
            UNLIMITED if self.capacity is None else min(amount("capacity", self.capacity, 1e-12), UNLIMITED),
            UNLIMITED if self.stock is None else min(amount("stock", self.stock), UNLIMITED),
            UNLIMITED if self.deadline is None else amount("deadline", self.deadline, 1e-6) - elapsed,
        )

    def sell(self, units: float) -> None:
        """Count sales against the stock, if there is one."""
        if self.stock is not None and not math.isnan(units):
            self.stock = max(self.stock - units, 0.0)

    def bounded(self, price: float) -> float:
        """The price held within the floor, the cost and the ceiling. The ceiling wins over the cost."""
        return min(max(price, self.floor, self.cost), self.ceiling)

    def within_bounds(self, price: float) -> float:
        """The price itself or, if the cost has passed it since it was chosen, the nearest that covers the cost."""
        return price if price == self.bounded(price) else self.nearest(price, otherwise=price)

    def nearest(self, wanted: float, otherwise: float) -> float:
        """The nearest price that may be shown, whatever the limits on change."""
        return self.listed(wanted, 0, math.inf, ROUND_TO_NEAREST, otherwise)

    def listed(self, wanted: float, lowest: float, highest: float, draw: float, otherwise: float) -> float:
        """A price that may be shown, near the one wanted and within a learner's range. See `PriceList.choose`."""
        if math.isnan(wanted):
            return wanted
        lowest, highest = self.bounded(lowest * (1 - _FLOAT32_ERROR)), self.bounded(highest * (1 + _FLOAT32_ERROR))
        chosen = self.price_list.choose(wanted, lowest, highest, draw, otherwise)
        if chosen == self.bounded(chosen) or math.isnan(chosen):
            return chosen
        # The bounds come before the limits on change, and the cost may have risen past the last price.
        return self.price_list.choose(chosen, self.bounded(0), self.ceiling, ROUND_TO_NEAREST, self.bounded(chosen))
