"""What the pricer is told, and when.

Each write adds a row to indexer-agent's history, or an event to a billing system. So once the best price has settled,
each proposal is held for several cycles, and the pricer is told of them as one long window.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tatonne.live.state.rows import Observed, Window

if TYPE_CHECKING:
    from tatonne.pricing.service.pricer import Pricer

_SETTLED = math.log(1.15)
"""The best price counts as settled while it stays within this of where it was."""
_PROPOSALS_TO_DOUBLE = 12
_WARM_UP = 150
"""Windows before any price counts as settled. A new pricer may rest a long time before it finds a far better one."""


@dataclass
class Observation:
    """The arguments of one call to `Pricer.observe`."""

    at: float
    seconds: float
    cost: float
    price: float | None
    queries: float | None = None
    fees: float | None = None
    holdout: float | None = None

    @classmethod
    def from_window(cls, window: Window, excused: float = 0.0) -> "Observation":
        """From a row of the journal.

        A refused receipt costs reputation as well as its fee, so sales are discounted by the share refused.
        """
        kept = 1 - excess_refusals(window, excused)
        queries, fees = (amount and amount * kept for amount in (window["queries"], window["fees"]))
        return cls(window["time"], window["seconds"], window["cost"], window["price"], queries, fees, window["holdout"])

    def stored(self) -> Observed:
        """As the journal keeps it."""
        return Observed(
            at=self.at,
            seconds=self.seconds,
            cost=self.cost,
            price=self.price,
            queries=self.queries,
            fees=self.fees,
            holdout=self.holdout,
        )

    def give_to(self, pricer: "Pricer") -> None:
        """The one way in which the daemon learns, live or on replay."""
        pricer.cost = self.cost
        pricer.observe(self.queries, self.seconds, at=self.at, holdout=self.holdout, fees=self.fees, price=self.price)

    def can_join(self, later: "Observation") -> bool:
        is_alike = (later.price, later.cost, later.holdout is None) == (self.price, self.cost, self.holdout is None)
        return is_alike and later.queries is not None

    def joined(self, later: "Observation") -> "Observation":
        queries = (self.queries or 0) + (later.queries or 0)
        has_fees = self.fees is not None or later.fees is not None
        fees = self._paid() + later._paid() if has_fees else None
        holdout = None if self.holdout is None else self.holdout + (later.holdout or 0)
        return Observation(self.at, self.seconds + later.seconds, self.cost, self.price, queries, fees, holdout)

    def _paid(self) -> float:
        return (self.queries or 0) * (self.price or 0) if self.fees is None else self.fees


def excess_refusals(window: Window, excused: float = 0.0) -> float:
    """The share of receipts refused, beyond those that another cause, or several root fields, accounts for."""
    refused = (window["refused"] or 0) - excused
    if refused <= 0:
        return 0.0
    return max(refused / ((window["queries"] or 0) + refused) - window["several_roots"], 0.0)


@dataclass
class Pace:
    """How long each proposal is held, and the window that is being gathered."""

    settled_at: float | None = None
    proposals: int = 0
    """Since the best price settled."""
    windows: int = 0
    """That the pricer has learnt from, in all."""
    gathered: Observation | None = None
    cycles: int = 0
    """In `gathered`."""

    def add(self, observation: Observation, longest_hold: int) -> list[Observation]:
        """Take in a cycle's observation, and return those that the pricer should now be told."""
        due = []
        if self.gathered and not self.gathered.can_join(observation):
            due.append(self.gathered)
            self.gathered, self.cycles, longest_hold = None, 0, 1
        self.gathered = self.gathered.joined(observation) if self.gathered else observation
        self.cycles += 1
        doublings = min(self.proposals // _PROPOSALS_TO_DOUBLE, longest_hold.bit_length())
        if self.windows < _WARM_UP or self.cycles >= min(2**doublings, longest_hold):
            due.append(self.gathered)
            self.gathered, self.cycles = None, 0
        return due

    def follow(self, best_price: float) -> None:
        """Call it when the pricer has learnt something."""
        self.windows += 1
        if self.settled_at and abs(math.log(best_price / self.settled_at)) < _SETTLED:
            self.proposals += 1
        else:
            self.settled_at, self.proposals = best_price, 0
