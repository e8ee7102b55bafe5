"""The Graph as a venue: prices go to indexer-agent, counts come from indexer-service, fees from receipts."""

import re
from collections.abc import Mapping

from tatonne.agora.flat import WEI_PER_GRT, agent_accepts, gateway_fee
from tatonne.live.logs import log
from tatonne.live.meters.counters import Counters, Place, Source, Tallies
from tatonne.live.meters.receipts import Receipts
from tatonne.live.requests import ServiceError
from tatonne.live.venues.indexer_agent import IndexerAgent
from tatonne.live.venues.marks import author_of, signed_model
from tatonne.live.venues.venue import Author, Listing, Reading, Restoration, Sales

SERVED, REFUSED = "indexer_query_handler_seconds_count", "indexer_receipt_failed_total"
COUNTERS = {"refused": REFUSED, "served": SERVED}
SIGN = "indexer_cost_model_batch_seconds_count"
"""The gateway asks for prices twice a minute, so indexer-service has this even while it sells nothing."""
_COST_BATCH = 200
_RESTORE_BATCH = 10
"""Small, because each write is slow once the agent's history is long."""


def price_of(model: str | None) -> float:
    """What the gateway takes a model to ask, in GRT. It takes a missing or unreadable one to ask nothing."""
    return gateway_fee(model or "") / WEI_PER_GRT


def _storable(model: str) -> str | None:
    """The same model as today's stack can take it, if it can. `=>` with no space after would stop the service."""
    model = re.sub(r"\s*=>(?=\d)", " => ", model.strip())
    return model if agent_accepts(model) else None


def _sort(counter: str, labels: Mapping[str, str]) -> Place | None:
    sender = labels.get("sender", "no-sender").lower()
    is_paid = sender != "no-sender" and labels.get("status_code") == "200"
    return (labels.get("deployment", ""), (counter, sender)) if counter == "refused" or is_paid else None


def _sales(tallies: Tallies) -> dict[str, Sales]:
    """A sender with no receipt accepted anywhere, while others have, is denied or out of escrow: not the price."""
    counted = (key for tally in tallies.values() for key, count in tally.items() if count)
    accepted = {sender for counter, sender in counted if counter == "served"}
    sales = {}
    for name, tally in tallies.items():
        counts: dict[str, float] = {"served": 0.0, "refused": 0.0, "excused": 0.0}
        for (counter, sender), count in tally.items():
            counts[counter] += count
            if counter == "refused" and accepted and sender not in accepted:
                counts["excused"] += count
        sales[name] = Sales(counts["served"], counts["refused"], excused=counts["excused"])
    return sales


class GraphVenue:
    """The Graph as a `Venue`. `mark` is what this daemon's state signs its models with."""

    def __init__(self, agent: IndexerAgent, source: Source, receipts: Receipts | None, mark: int | None) -> None:
        self._agent, self._counters, self._receipts, self._mark = agent, Counters(source, _sort), receipts, mark
        self._allocated: list[str] | None = None
        self._deployment_of: dict[str, str] = {}
        """By allocation, closed ones too: their last receipts are still to be read."""
        self._names: list[str] = []
        self.problem = ""

    async def listings(self, refresh: bool = True) -> dict[str, Listing]:
        if refresh:
            await self._list_allocations()
        models = await self._agent.models()
        authors = {name: author_of(model, self._mark) for name, model in models.items()}
        # With no list of allocations yet, it can still look after the prices that it posted before a restart.
        ours = [name for name, author in authors.items() if author is Author.US]
        self._names = ours if self._allocated is None else self._allocated
        listings = {}
        for name in self._names:
            own = models.get(name) or None
            price, can_be_restored = price_of(own or models.get("global")), not own or _storable(own) is not None
            listings[name] = Listing(price, own, authors.get(name, Author.OTHER), can_be_restored)
        return listings

    async def _list_allocations(self) -> None:
        try:
            allocations = await self._agent.allocations()
        except ServiceError as error:
            self.problem = f"cannot list allocations: {error}"
            return
        names = list(dict.fromkeys(allocations.values()))
        if len(names) > _COST_BATCH >= len(self._allocated or ()):
            log.warning(
                "the gateway asks for all %d prices at once, but by default indexer-service answers for at most %d. "
                "Raise service.max_cost_model_batch_size, or no price will be read.",
                len(names),
                _COST_BATCH,
            )
        self._allocated, self.problem = names, ""
        self._deployment_of |= allocations

    async def publish(self, prices: Mapping[str, float], is_final: bool = False) -> dict[str, str]:
        models = {name: signed_model(price, self._mark or 0, is_final) for name, price in prices.items()}
        return await self._agent.set_models(models)

    async def restore(
        self, originals: Mapping[str, str | None], unmarked: set[str], dry_run: bool = False
    ) -> Restoration:
        models, plan = await self._agent.models(), Restoration({}, {}, {})
        for name, original in originals.items():
            now = models.get(name) or None
            author, storable = author_of(now, self._mark), _storable(original) if original else None
            if now in (original, storable) and (now or not original):
                plan.kept[name] = "it has its old price already"
            elif not (author is Author.US or (author is Author.UNMARKED and name in unmarked)):
                plan.kept[name] = f"it has since been set to {now!r}" if now else "its model has since been deleted"
            elif original and not storable:
                plan.failures[name] = f"indexer-agent no longer stores a model like its old one, which was {original!r}"
            else:
                plan.restored[name] = storable
        if not dry_run:
            failures = await self._put_back(plan.restored)
            plan.failures.update(failures)
            for name in failures:
                del plan.restored[name]
        return plan

    async def _put_back(self, models: Mapping[str, str | None]) -> dict[str, str]:
        written = {name: model for name, model in models.items() if model}
        failures = await self._agent.set_models(written, _RESTORE_BATCH)
        return failures | await self._agent.delete_models([n for n in models if n not in written], _RESTORE_BATCH)

    async def read(self, seconds: float) -> Reading:
        counts = await self._counters.read(seconds)
        sold, takings = _sales(counts.window), _sales(counts.total)
        window = {name: sold.get(name, Sales(0.0)) for name in self._names if counts.vouches_for(name)}
        if self._receipts is None:
            return Reading(window, takings, counts.problem, counts.interruption)

        served = {name: sales.queries for name, sales in takings.items()}
        is_counted = bool(served) or not counts.problem
        paid = await self._receipts.read(self._deployment_of, served if is_counted else None)
        takings = {name: Sales(served.get(name, 0.0), fees=paid.total[name]) for name in {*served, *paid.total}}
        problem = counts.problem or paid.problem
        if paid.mean_fee is None:
            return Reading(window, takings, problem, counts.interruption or paid.problem or "receipts went unread")
        for name in window.keys() & paid.mean_fee:
            window[name] = window[name]._replace(fees=window[name].queries * paid.mean_fee[name])
        return Reading(window, takings, problem, counts.interruption)
