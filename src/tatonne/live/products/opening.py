"""Taking on a product: carrying on from what is saved, or else starting from the price already set."""

import secrets
import zlib
from collections.abc import Mapping
from typing import Any

from tatonne.core.contracts import Agent
from tatonne.core.errors import InputError
from tatonne.engine.groups import is_compiled
from tatonne.live.journal import observations_in
from tatonne.live.logs import log
from tatonne.live.products.evidence import Evidence
from tatonne.live.products.ledger import DailyRange, Ledger
from tatonne.live.products.observations import Pace
from tatonne.live.products.product import Product, is_same_price
from tatonne.live.products.terms import Rules, Terms
from tatonne.live.settings import Settings
from tatonne.live.state.store import Saved
from tatonne.live.venues.venue import Listing
from tatonne.pricing.sellers.model.agent import DemandModel
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.service.pricer import Pricer
from tatonne.scenario.reading import read

_START_PRICE = 2.5e-6
"""GRT, for a deployment with no price: AutoAgora's start. The gateway ranks it as it ranks 0."""
_AGENTS: dict[str, Agent] = {"people": DemandModel(), "machines": DemandTracker()}


class Opener:
    """Makes each product's pricer. `inherited` holds AutoAgora's saved prices."""

    def __init__(self, settings: Settings, rules: Rules, inherited: Mapping[str, float]) -> None:
        self._settings, self._rules, self._inherited = settings, rules, inherited
        self._seed = secrets.randbits(32) if settings.seed is None else settings.seed
        self._agent = _agent_of(settings.pricer) if settings.pricer else None

    def open(self, name: str, listing: Listing, saved: Saved, time: float) -> Product:
        """The product as it was saved, if it was, on the terms that apply now."""
        terms = self._rules.terms_of(name)
        ledger = Ledger.from_json(saved.ledger) if saved.ledger else Ledger(since=time)
        product = Product(name, terms, ledger, listing, pricer=None)
        product.is_paid_as_asked = self._settings.counter is not None
        product.has_receipts = self._settings.indexer_database is not None
        if saved.row:
            product.touched, product.original = saved.row["touched"], saved.row["original"]
        if self._settings.counter:
            if terms.start_price is None:
                return product
            product.original = listing.own

        ledger.floor, ledger.ceiling = terms.floor, terms.ceiling
        # Until the daemon writes, and again after `restore`, the old price is whatever is in force.
        earlier = saved.row["start_price"] if saved.row and (product.touched or not listing.price) else None
        found = listing.price or self._inherited.get(name) or self._settings.start_price or _START_PRICE
        start = terms.bounded(terms.start_price or earlier or found)
        if not self._carry_on(product, saved, start):
            self._start_afresh(product, start)
        assert product.pricer is not None
        product.is_for_machines = (terms.buyers or product.pricer.buyers) != "people"
        product.daily_limit = getattr(product.pricer.agent, "max_daily_change", terms.max_daily_change)
        product.read_pricer()
        return product

    def _start_afresh(self, product: Product, start: float) -> None:
        buyers = product.terms.buyers or ("people" if self._settings.counter else "machines")
        seed = zlib.crc32(product.name.encode(), self._seed)
        product.pricer = Pricer(seed=seed, **self._keywords(product.terms, buyers, start))
        ledger = product.ledger
        if not (ledger.evidence and is_same_price(ledger.old_price, start)):
            ledger.evidence, ledger.daily = Evidence(safe_price=start), DailyRange()
        ledger.old_price, ledger.pace = start, Pace()
        if not product.touched:
            ledger.found_price = None if is_same_price(product.listing.price, start) else product.listing.price

    def _carry_on(self, product: Product, saved: Saved, start: float) -> bool:
        """Load its pricer, and give it the windows since it was saved. A saved kind of buyer stays, unless told."""
        if not (saved.row and (latest := saved.row["latest"])):
            return False
        # What it has learnt is relative to its start, so that stays, even outside new bounds.
        terms, saved_start = product.terms, saved.row["start_price"] or start
        try:
            if not is_same_price(terms.bounded(saved_start), start):
                raise InputError("its starting price has changed")
            pricer = Pricer.from_bytes(latest, self._agent)
            for row in saved.windows:
                for observation in observations_in(row) if row["cycle"] > saved.row["latest_cycle"] else ():
                    observation.give_to(pricer)
            if not self._agent and (pricer.buyers is None or terms.buyers not in (None, pricer.buyers)):
                raise InputError("its kind of pricer has changed")
            as_it_was = pricer.to_bytes()
            keywords = self._keywords(terms, pricer.buyers or "machines", saved_start)
            if self._settings.dry_run:  # turning controls off would throw away their evidence
                del keywords["controls"], keywords["holdout_share"]
            pricer = Pricer.from_bytes(as_it_was, **keywords)
        except InputError as error:
            log.warning("%s starts afresh: %s", product.name, error)
            return False
        product.pricer, product.ledger.old_price = pricer, saved_start
        # Replay from an older base would miss a change of settings.
        is_unchanged = pricer.to_bytes() == as_it_was and self._agent is None
        product.base_cycle = saved.row["base_cycle"] if is_unchanged else -1
        if product.ledger.evidence is None:
            _recover_evidence(product, saved, pricer.best_price)
        return True

    def _keywords(self, terms: Terms, buyers: str, start: float) -> dict[str, Any]:
        """A seller from a scenario takes those of the limits that it has. The daemon keeps the others for it."""
        settings, agent = self._settings, self._agent or _AGENTS[buyers]
        limits: dict[str, object] = {"start_price": start, "floor": terms.floor, "ceiling": terms.ceiling}
        limits["max_step"] = terms.max_step
        limits |= {"max_daily_change": terms.max_daily_change} if terms.max_daily_change else {}
        limits["prompt"] = True  # each window begins only once its price has settled
        agent = agent.model_copy(update={key: limits[key] for key in limits.keys() & type(agent).model_fields})

        has_start = "start_price" in type(agent).model_fields
        holdout_share = settings.holdout_share if has_start else 0.0
        # A control is a jump at a random moment. People would notice it, and it cannot wait for approval.
        has_daily_limit = getattr(agent, "max_daily_change", terms.max_daily_change) is not None
        may_jump = not (has_daily_limit or terms.buyers == "people" or settings.approve or settings.dry_run)
        controls = settings.controls and has_start and may_jump and not holdout_share
        facts = {"cost": terms.cost, "tick": terms.tick, "capacity": terms.capacity}
        return {"agent": agent, "controls": controls, "holdout_share": holdout_share} | facts


def _recover_evidence(product: Product, saved: Saved, best_price: float) -> None:
    """A state in format 1 did not record which prices had sold, but its journal shows them."""
    product.ledger.evidence = evidence = Evidence(safe_price=product.ledger.old_price or best_price)
    for row in saved.windows:
        if row["queries"] is not None and row["price"] and product.weigh(row)[0]:
            evidence.aim_at(best_price)


def _agent_of(scenario: str) -> Agent:
    groups = read(scenario).cases[0].plan.agents
    if not groups or not is_compiled(groups[0].agent):
        raise InputError(f"--pricer {scenario}: its first [[agents]] block must be a seller written for JAX.")
    return groups[0].agent
