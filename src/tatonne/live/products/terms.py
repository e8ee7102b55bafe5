"""The operator's choices, as they apply to each product."""

import math
from dataclasses import dataclass

from tatonne.agora.costs import load_costs
from tatonne.live.settings import Settings
from tatonne.live.venues import autoagora

_ROUNDING = 1e-9
"""In ticks: 0.3 / 0.1 is a little under 3 in floats."""


@dataclass(frozen=True)
class Terms:
    """One product's settings, with every default that does not depend on its past filled in."""

    start_price: float | None
    """One given for it alone."""
    floor: float
    ceiling: float
    cost: float
    several_roots: float
    """The share of its queries that have several root fields, and are expected to be refused."""
    tick: float | None
    buyers: str | None
    max_step: float
    max_daily_change: float | None
    capacity: float | None
    manual: float | None
    may_take: bool
    """Whether to price it even though its old price could not be put back."""

    def bounded(self, price: float) -> float:
        return min(max(price, self.floor), self.ceiling)

    def allowed(self, price: float, low: float = 0.0, high: float = math.inf) -> float:
        """The nearest price from `low` to `high` that is on a tick. The floor and the ceiling come before all else."""
        low, high = self.bounded(low), self.bounded(high)
        if self.tick is None:
            return min(max(price, low), high)
        ticks = round(price / self.tick)
        for least, most in ((low, high), (self.floor, self.ceiling)):
            ticks = max(ticks, math.ceil(least / self.tick - _ROUNDING), 1)
            ticks = min(ticks, math.floor(most / self.tick + _ROUNDING))
        return float(f"{ticks * self.tick:.12g}")


class Rules:
    """Which products the daemon looks after, and on what terms."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._costs = load_costs(settings.costs) if settings.costs else {}
        entries = autoagora.manual_entries(settings.manual_entry_path) if settings.manual_entry_path else {}
        self._entries, self._manual = entries, settings.manual_prices
        self._excluded = set(map(settings.name_of, settings.exclude))
        self.only = set(map(settings.name_of, settings.only))
        self._takes_all = "all" in settings.take
        self._taken = {settings.name_of(name) for name in settings.take if name != "all"}

    def includes(self, name: str) -> bool:
        return name not in self._excluded and (not self.only or name in self.only)

    def terms_of(self, name: str) -> Terms:
        chosen, measured = self._settings.of_product(name), self._costs.get(name)
        floor, ceiling = self._settings.bounds(chosen)
        entry = min(max(self._entries[name], floor), ceiling) if name in self._entries else None
        has_measured_cost = measured and measured.cost_per_query and not self._settings.sets_cost_of(name)
        return Terms(
            start_price=chosen.start_price,
            floor=floor,
            ceiling=ceiling,
            cost=measured.cost_per_query if measured and has_measured_cost else chosen.cost,
            several_roots=measured.several_roots if measured else 0.0,
            tick=chosen.tick,
            buyers=chosen.buyers,
            max_step=chosen.max_step,
            max_daily_change=chosen.max_daily_change,
            capacity=chosen.capacity,
            manual=self._manual.get(name, entry),
            may_take=self._takes_all or name in self._taken,
        )
