"""Which prices have sold, and whether a silence has anything to do with the price.

A pricer takes every empty window as a verdict on its price. But traffic also stops at night, and receipts are also
refused for a denied sender or low escrow. So when a price that was selling stops, the pricer hears of the first few
windows only. After that the product is idle: it holds the price that sold, and looks lower at growing intervals.
"""

import math
from dataclasses import dataclass, field

_REMEMBERED = 16
"""How many of the latest prices that sold are kept."""
_SAME_PRICE = 1.02
"""Silence within this factor above the safe price is as surprising as silence at it."""
_SMOOTHING = 0.2
_SURE_TO_SELL = 6.0
"""Where so many sales are expected, chance gives none once in 400 times."""
_TRUSTED_SILENCES = 2
"""Empty windows that the pricer hears of, so that it can follow a budget that has moved a little."""
_FIRST_LOOK = 4
"""Idle windows before the first look. The wait then doubles."""
_LONGEST_WAIT = 720
"""A day of default cycles."""
_DEEPER = 4.0
"""Each look goes this many times lower than the last."""
_DEEPEST = 4096.0


@dataclass
class Idleness:
    """A silence that the price may not explain, and the looks at lower prices that test it."""

    wait: int = _FIRST_LOOK
    countdown: int = _FIRST_LOOK
    """Windows until the next look. At 0 a look is under way."""
    depth: float = _DEEPER
    """The look goes down to the safe price over this."""

    def end_look(self, may_go_deeper: bool) -> None:
        self.wait = self.countdown = min(2 * self.wait, _LONGEST_WAIT)
        self.depth = min(self.depth * _DEEPER, _DEEPEST) if may_go_deeper else self.depth


@dataclass
class Evidence:
    """What a product's measured windows have shown."""

    safe_price: float
    """Of the prices that have sold, the nearest to the best known; the starting price until one has."""
    sold: list[float] = field(default_factory=list)
    lowest_failure: float | None = None
    """The lowest price that has sold nothing since the last sale."""
    usual_sales: float = _SURE_TO_SELL / _TRUSTED_SILENCES
    """In a window at about the safe price."""
    silences: int = 0
    """Empty windows since the last sale, at prices no higher than the safe one."""
    idle: Idleness | None = None

    def is_above_safe(self, price: float) -> bool:
        return price > self.safe_price * _SAME_PRICE

    def note_sale(self, price: float, queries: float) -> None:
        """A sale shows that buyers are there, so the failures since the last one were about the price after all."""
        too_dear = self.lowest_failure if self.lowest_failure and self.lowest_failure > price else math.inf
        self.sold = [*(old for old in self.sold if old < too_dear and old != price), price][-_REMEMBERED:]
        if not self.is_above_safe(price):
            windows = 1 if self.idle else 1 + self.silences
            self.usual_sales += _SMOOTHING * (queries / windows - self.usual_sales)
        self.lowest_failure, self.silences, self.idle = None, 0, None

    def aim_at(self, best_price: float) -> None:
        self.safe_price = min(self.sold, key=lambda price: abs(math.log(price / best_price)))

    def note_silence(self, price: float, was_refused: bool, lowest_price: float) -> bool:
        """Record a window in which nothing sold, or most receipts were refused. Returns whether to learn from it."""
        self.lowest_failure = min(self.lowest_failure or price, price)
        if self.idle:
            self._go_on_waiting(self.idle, price, was_refused, lowest_price)
            return False
        if not self.is_above_safe(price):
            self.silences += 1
            if self.silences >= max(_TRUSTED_SILENCES, _SURE_TO_SELL / self.usual_sales):
                self.idle = Idleness()
        return True

    def _go_on_waiting(self, idle: Idleness, price: float, was_refused: bool, lowest_price: float) -> None:
        if idle.countdown:
            idle.countdown -= 1
        elif price <= max(self.safe_price / idle.depth, lowest_price) * _SAME_PRICE:
            # Receipts that are refused at a quarter of a price that sold are not refused for their value.
            idle.end_look(may_go_deeper=not (was_refused and self.sold))

    def is_a_slump(self, queries: float) -> bool:
        """Whether a window sold so much less than usual that the pricer should hear at once."""
        return self.idle is not None or (self.usual_sales >= _SURE_TO_SELL and queries < self.usual_sales / 2)
