"""One thing on sale: what it sold, and what its pricer made of that."""

import math
import zlib
from dataclasses import dataclass

from tatonne.live.logs import explain, log
from tatonne.live.products.gain import finite, gain_of
from tatonne.live.products.ledger import Ledger, Purpose
from tatonne.live.products.observations import Observation, excess_refusals
from tatonne.live.products.terms import Terms
from tatonne.live.state.rows import SavedProduct, Timing, Window
from tatonne.live.venues.venue import Author, Listing, Sales
from tatonne.pricing.service.pricer import Pricer

_SAVE_EVERY = 32
"""Cycles between saves of a pricer. The journal carries it between them, so a cycle writes little."""
_MOSTLY = 0.5
"""With this share of its receipts refused, a window counts as one that did not sell."""
_FAR_PROBE = math.log(1.3)
"""A probe further than this from the best price is costly and soon judged, so it is never held on."""
_PRICERS_OWN = (Purpose.BEST, Purpose.PROBE, Purpose.CONTROL)


def is_same_price(price: float | None, other: float | None) -> bool:
    """Whether two prices are known and equal but for rounding: to whole wei, or to a pricer's seven figures."""
    return price is not None and other is not None and math.isclose(price, other, rel_tol=1e-6, abs_tol=2e-18)


@dataclass
class Product:
    """One thing on sale, with its settings, its pricer and what the daemon remembers of it."""

    name: str
    terms: Terms
    ledger: Ledger
    listing: Listing
    pricer: Pricer | None
    """None while it is only measured."""
    is_for_machines: bool = True
    daily_limit: float | None = None
    is_paid_as_asked: bool = True
    """False on The Graph, whose gateway pays at least a minimum of its own."""
    has_receipts: bool = False
    touched: bool = False
    """Whether the daemon has written a price, or is about to. `original` then says what was there before."""
    original: str | None = None
    base_cycle: int = -1
    """-1 while the saved pricer that replay starts from is missing or outdated."""

    last: Window | None = None
    """Its latest window."""
    has_fresh_evidence: bool = False
    chosen: float | None = None
    """The price that the daemon wants in force."""
    write_problem: str = ""
    """It stays until a write succeeds."""
    window_problem: str = ""

    @property
    def is_ours(self) -> bool:
        """Whether the price in force is one that the daemon posted."""
        author = self.listing.author
        return self.touched and (author is Author.US or (author is Author.UNMARKED and not self.ledger.has_signed))

    @property
    def was_repriced(self) -> bool:
        """Whether it started from the price in force, and someone else has since set another."""
        price, follows_listing = self.listing.price, self.pricer and not (self.touched or self.terms.start_price)
        return bool(follows_listing and price and not is_same_price(self.terms.bounded(price), self.start_price))

    @property
    def start_price(self) -> float | None:
        return self.ledger.old_price and self.terms.bounded(self.ledger.old_price)

    @property
    def safe_price(self) -> float:
        """What to ask without fresh evidence, and to leave at a stop."""
        assert self.ledger.evidence is not None
        return self.terms.bounded(self.ledger.evidence.safe_price)

    def see(self, listing: Listing, time: float) -> None:
        """Take note of the price in force."""
        self.listing, self.ledger.price = listing, listing.price
        self.ledger.has_signed |= listing.author is Author.US
        if self.ledger.proposal and is_same_price(self.ledger.proposal.price, listing.price):
            self.ledger.proposal = None
        if self.daily_limit and listing.price:
            self.ledger.daily.note(listing.price, time, self.daily_limit)

    def add_revenue(self, takings: Sales, price: float | None) -> None:
        """Where fees are not known, the sales since the last reading are taken to be at this price."""
        price = self.chosen if price is None else price
        self.ledger.total_revenue += takings.queries * (price or 0) if takings.fees is None else takings.fees
        self.ledger.total_revenue += (takings.holdout or 0) * (self.terms.start_price or 0)

    def learn(
        self, timing: Timing, price: float | None, sales: Sales | None, is_sound: bool, longest_hold: int
    ) -> Window:
        """Take in one cycle, and return its row of the journal.

        Args:
            timing: When the window was.
            price: The price in force, or None if it changed or is not known.
            sales: What was measured, if anything.
            is_sound: Whether the meters can be trusted for this window.
            longest_hold: The most cycles that may be gathered into one window for the pricer.
        """
        row = Window(
            **timing,
            price=price,
            queries=sales.queries if sales else None,
            refused=sales.refused if sales else None,
            fees=sales.fees if sales else None,
            holdout=sales.holdout if sales else None,
            deployment=self.name,
            purpose=self.ledger.purpose.value,
            observations=[],
            cost=self.terms.cost,
            several_roots=self.terms.several_roots,
            best_price=None,
            spread=None,
        )
        self.has_fresh_evidence = is_sound and sales is not None and row["price"] is not None
        if self.pricer:
            try:
                row["observations"] = [told.stored() for told in self._observe(self.pricer, row, sales, longest_hold)]
            except Exception as error:  # a user's own pricer may raise anything
                self.window_problem, self.has_fresh_evidence = f"its pricer failed: {explain(error)}", False
                log.error("%s: %s", self.name, self.window_problem)
        row["best_price"], row["spread"] = self.ledger.best_price, self.ledger.spread
        self.last = row
        return row

    def _observe(self, pricer: Pricer, row: Window, sales: Sales | None, longest_hold: int) -> list[Observation]:
        evidence, pace = self.ledger.evidence, self.ledger.pace
        assert evidence is not None
        # With no model the price is 0, which says nothing about any price that the pricer could ask.
        price = self.safe_price if row["price"] is None else row["price"] or self.start_price
        observation = Observation(row["time"], row["seconds"], row["cost"], price)
        has_sold = may_gather = False
        if sales and self.has_fresh_evidence:
            has_sold, is_telling = self.weigh(row, sales.excused)
            if is_telling and row["price"]:
                observation = Observation.from_window(row, sales.excused)
                may_gather = self._may_hold_on(row)

        due = pace.add(observation, longest_hold if may_gather else 1)
        for observation in due:
            observation.give_to(pricer)
        if due:
            self.read_pricer()
        best = self.ledger.best_price or evidence.safe_price
        if any(observation.queries is not None for observation in due):
            pace.follow(best)
        if has_sold:
            evidence.aim_at(best)
        return due

    def weigh(self, row: Window, excused: float = 0.0) -> tuple[bool, bool]:
        """Add a measured window to the evidence. Returns whether it sold, and whether the pricer should hear of it."""
        evidence, lowest = self.ledger.evidence, self.terms.allowed(self.terms.cost)
        assert evidence is not None
        price, refusals = row["price"] or lowest or evidence.safe_price, excess_refusals(row, excused)
        if row["queries"] and refusals < _MOSTLY:
            evidence.note_sale(price, row["queries"])
            return True, True
        # People are slow, and the daily limit already keeps a silence from doing harm.
        is_telling = not self.is_for_machines or evidence.note_silence(price, refusals > 0, lowest)
        return False, is_telling

    def _may_hold_on(self, row: Window) -> bool:
        """Whether its window may run on. A control's does while it sells at all, or the gain would be biased."""
        evidence, purpose = self.ledger.evidence, self.ledger.purpose
        assert evidence is not None
        price, queries = row["price"], row["queries"] or 0.0
        if purpose not in _PRICERS_OWN or not price or not is_same_price(price, self.chosen):
            return False
        if purpose is Purpose.CONTROL:
            return queries > 0
        is_near_best = abs(math.log(price / (self.ledger.best_price or price))) < _FAR_PROBE
        return is_near_best and not evidence.is_a_slump(queries)

    def is_refusing(self, others_sell: bool) -> bool:
        """Whether most receipts were refused, other than at a probe that was simply too dear."""
        row, evidence = self.last, self.ledger.evidence
        if not (row and row["refused"] and excess_refusals(row) >= _MOSTLY):
            return False
        return not (others_sell and evidence and evidence.is_above_safe(row["price"] or 0))

    def read_pricer(self) -> None:
        """Copy what the pricer believes into the ledger."""
        if self.pricer is None:
            return
        best = float(self.pricer.best_price)
        self.ledger.best_price = self.terms.bounded(best) if best > 0 else None
        self.ledger.spread = finite(self.pricer.describe().get("policy_spread", math.nan))
        self.ledger.gain = gain_of(self.pricer, self.is_paid_as_asked, self.has_receipts) if self.touched else None

    def resume(self, cycle: int | None) -> None:
        """After a proved loss the pricer stays at the old price, until an order to resume that is new to it."""
        if cycle != self.ledger.resumed and self.pricer and self.pricer.has_lost:
            self.pricer.resume()
            self.base_cycle = -1
            self.read_pricer()
        self.ledger.resumed = cycle

    def is_due(self, cycle: int, keep: int) -> bool:
        """Whether to save its pricer. Products take turns, so that no cycle saves them all."""
        is_its_turn = (cycle + zlib.crc32(self.name.encode())) % min(_SAVE_EVERY, keep) == 0
        return is_its_turn or self._needs_base(cycle, keep)

    def _needs_base(self, cycle: int, keep: int) -> bool:
        return self.base_cycle < 0 or cycle - self.base_cycle >= keep

    def saved_row(self, cycle: int, keep: int) -> SavedProduct:
        """Its row of the table of deployments."""
        assert self.pricer is not None
        saved = self.pricer.to_bytes()
        row = SavedProduct(
            name=self.name,
            touched=self.touched,
            original=self.original,
            start_price=self.ledger.old_price,
            latest=saved,
            latest_cycle=cycle,
            base_cycle=self.base_cycle,
        )
        if self._needs_base(cycle, keep):
            row["base"], row["base_cycle"] = saved, cycle
        return row
