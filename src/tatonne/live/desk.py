"""One desk for each thing on sale: its pricer, and the rules that keep its price safe."""

import secrets
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tatonne.agora.costs import load_costs
from tatonne.core.errors import InputError
from tatonne.engine.teams import is_compiled
from tatonne.live import autoagora
from tatonne.live.journal import teach
from tatonne.live.logs import log
from tatonne.live.settings import Settings
from tatonne.live.store import Row
from tatonne.live.venue import Listing
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.service.pricer import Pricer
from tatonne.scenario.reading import read

_START_PRICE = 2.5e-6
_SAVE_EVERY = 32


@dataclass
class Desk:
    name: str
    pricer: Pricer
    start_price: float
    several_roots: float
    manual: float | None
    touched: bool = False
    """Whether the daemon has written a price, or is about to. `original` then says what was there before."""
    original: str | None = None
    base_cycle: int = -1
    """-1 while the saved pricer that replay starts from is missing or outdated."""
    last: Row | None = None
    fees: float = 0.0
    """Since the daemon started; ask × queries where receipts are not read."""
    problem: str = ""

    def change(self, cycle: int, keep: int, force: bool) -> Row | None:
        """Its row, if one is due. Between saves the journal carries the pricer, so a cycle writes little."""
        is_base = self.base_cycle < 0 or cycle - self.base_cycle >= keep
        if not (force or is_base or (cycle + zlib.crc32(self.name.encode())) % min(_SAVE_EVERY, keep) == 0):
            return None
        saved = self.pricer.to_bytes()
        row = {key: getattr(self, key) for key in ("name", "touched", "original", "start_price", "base_cycle")}
        return (
            row | {"latest": saved, "latest_cycle": cycle} | ({"base": saved, "base_cycle": cycle} if is_base else {})
        )


class Rules:
    """The operator's choices, as they apply to each desk."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._seed = secrets.randbits(32) if settings.seed is None else settings.seed
        self._costs = load_costs(settings.costs) if settings.costs else {}
        self._agent = _agent_of(settings.pricer) if settings.pricer else DemandTracker()
        entries = autoagora.manual_entries(settings.manual_entry_path) if settings.manual_entry_path else {}
        self._manual = {name: self.within_bounds(price) for name, price in entries.items()} | settings.manual_prices
        self.excluded = set(map(settings.name_of, settings.exclude))
        self.inherited: Mapping[str, float] = {}
        """AutoAgora's saved prices."""

    def within_bounds(self, price: float) -> float:
        low, high = self._settings.bounds
        return min(max(price, low), high)

    def next_price(self, desk: Desk, in_force: float | None) -> float:
        """The pricer's proposal, no further than the largest step. The bounds come before all else."""
        if desk.manual is not None:
            return desk.manual
        price, step = desk.pricer.propose(), self._settings.max_step
        now = in_force or (desk.last and desk.last["price"]) or desk.start_price
        return self.within_bounds(min(max(price, now / step), now * step) if price >= 0 else now)

    def resting_price(self, desk: Desk) -> float:
        best = desk.pricer.best_price
        return self.within_bounds(best if best >= 0 else desk.start_price) if desk.manual is None else desk.manual

    def open_desk(self, name: str, listing: Listing, saved: Row | None, journal: Sequence[Row]) -> Desk:
        """Carry on from what is saved, or else start from the price already set."""
        known = self._costs.get(name)
        cost = (known and known.cost_per_query) or self._settings.cost
        choices = (
            listing.price if listing.own else None,
            self.inherited.get(name),
            listing.price,
            self._settings.start_price,
        )
        start, pricer, base_cycle = self.within_bounds(next(filter(None, choices), _START_PRICE)), None, -1
        if saved and saved["latest"]:
            try:
                pricer = Pricer.from_bytes(saved["latest"], self._agent_from(saved["start_price"]))
                start = saved["start_price"]
                # Replay from an older base would miss a change of settings.
                base_cycle = saved["base_cycle"] if pricer.to_bytes() == saved["latest"] else -1
                for row in journal:
                    teach(pricer, row)
            except InputError as error:
                log.warning("%s starts afresh: %s", name, error)
        if pricer is None:
            pricer = Pricer(agent=self._agent_from(start), seed=zlib.crc32(name.encode(), self._seed), cost=cost)
        desk = Desk(name, pricer, start, known.several_roots if known else 0.0, self._manual.get(name))
        desk.pricer.cost, desk.base_cycle = cost, base_cycle
        if saved:
            desk.touched, desk.original = saved["touched"], saved["original"]
        return desk

    def _agent_from(self, start_price: float) -> Any:
        low, high = self._settings.bounds
        wanted = {"start_price": start_price, "floor": low, "ceiling": high, "max_step": self._settings.max_step}
        return self._agent.model_copy(update={k: v for k, v in wanted.items() if k in type(self._agent).model_fields})


def _agent_of(scenario: str) -> Any:
    groups = read(scenario).cases[0].plan.agents
    if not groups or not is_compiled(groups[0].agent):
        raise InputError(f"--pricer {scenario}: its first [[agents]] block must be a seller written for JAX.")
    return groups[0].agent
