"""All that the daemon remembers of a product, beside its pricer and its original price. It is saved every cycle."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import TypeAdapter

from tatonne.live.products.evidence import Evidence
from tatonne.live.products.observations import Pace

_HALF_HOUR, _DAY = 1800, 86_400
_ROUNDING = 1e-6


class Purpose(StrEnum):
    """Why a product has the price that it has."""

    BEST = "best known"
    PROBE = "probe"
    CONTROL = "control"
    HELD = "held"
    IDLE = "idle"
    PINNED = "pinned"
    PAUSED = "paused"
    LEFT_ALONE = "left alone"


@dataclass
class Gain:
    """Profit so far over what the old price would have earned, less 1. What is not finite is None."""

    value: float | None
    low: float | None
    high: float | None
    basis: str
    """`controls` or `holdout`, which can prove it; `model` or `asks`, which cannot."""
    proved: bool
    sentence: str


@dataclass
class Proposal:
    """A change that waits for a person's approval."""

    price: float
    purpose: Purpose
    cycle: int
    time: float


@dataclass
class DailyRange:
    """The prices of the last day. The pricer keeps the daily limit itself, but knows nothing of crashes or delays."""

    slots: list[tuple[float, float, float]] = field(default_factory=list)
    """For each half-hour, when a price was last noted in it, and its lowest and highest."""

    def note(self, price: float, time: float, limit: float) -> None:
        """Record a price that is or may be in force. One that a person put outside the range starts a new range."""
        self.slots = [slot for slot in self.slots if time - slot[0] < _DAY]
        low, high = self.room(limit + _ROUNDING)
        if not low <= price <= high:
            self.slots = []
        is_same_slot = self.slots and self.slots[-1][0] // _HALF_HOUR == time // _HALF_HOUR
        low, high = self.slots.pop()[1:] if is_same_slot else (price, price)
        self.slots.append((time, min(low, price), max(high, price)))

    def room(self, limit: float) -> tuple[float, float]:
        """The lowest and the highest price that may be posted now."""
        highest = max((high for _, _, high in self.slots), default=0.0)
        lowest = min((low for _, low, _ in self.slots), default=math.inf)
        return highest / (1 + limit), lowest * (1 + limit)


@dataclass
class Ledger:
    """What is saved of a product in every cycle. The first fields are those that an operator is shown."""

    since: float
    """When the daemon first saw it, in Unix time."""
    price: float | None = None
    purpose: Purpose = Purpose.HELD
    old_price: float | None = None
    """The pricer's starting price, against which the gain is measured."""
    found_price: float | None = None
    """The one that was in force, where that was another: 0 for no cost model, or one outside the bounds."""
    best_price: float | None = None
    spread: float | None = None
    floor: float | None = None
    ceiling: float | None = None
    total_revenue: float = 0.0
    gain: Gain | None = None
    proposal: Proposal | None = None
    note: str = ""
    problem: str = ""

    evidence: Evidence | None = None
    pace: Pace = field(default_factory=Pace)
    daily: DailyRange = field(default_factory=DailyRange)
    resumed: int | None = None
    """The cycle of the last order to resume that was obeyed."""
    has_signed: bool = False
    """Whether a price of ours has been seen with its mark. From then on, an unmarked one is someone else's."""

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self).decode()

    @staticmethod
    def from_json(text: str) -> "Ledger":
        return _ADAPTER.validate_json(text)


_ADAPTER = TypeAdapter(Ledger)
