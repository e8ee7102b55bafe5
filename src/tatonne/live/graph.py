"""The Graph as a venue: prices go to indexer-agent, counts come from indexer-service, fees from receipts."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Engine, text
from sqlalchemy.exc import SQLAlchemyError

from tatonne.agora.flat import WEI_PER_GRT, agent_accepts, flat_model, gateway_fee
from tatonne.live.counters import Counters, Reading, increases
from tatonne.live.indexer_agent import IndexerAgent
from tatonne.live.logs import explain, log
from tatonne.live.venue import Listing, Sales

SERVED, REFUSED = "indexer_query_handler_seconds_count", "indexer_receipt_failed_total"
_COST_BATCH = 200


class _Meters(NamedTuple):
    counters: Reading
    last_receipt: int | None


def price_of(model: str | None) -> float | None:
    """What the gateway takes a model to ask, in GRT; None if that is nothing."""
    return gateway_fee(model or "") / WEI_PER_GRT or None


def _sort(name: str, labels: Mapping[str, str]) -> tuple[str, str] | None:
    is_paid = labels.get("sender", "no-sender") != "no-sender"
    if name == REFUSED or (is_paid and labels.get("status_code") == "200"):
        return labels.get("deployment", ""), name
    return None


class GraphVenue:
    def __init__(self, agent: IndexerAgent, counters: Counters, receipts: Engine | None) -> None:
        self._agent, self._counters, self._receipts = agent, counters, receipts
        self._allocations: dict[str, str] = {}

    async def listings(self) -> dict[str, Listing]:
        allocations, models = await self._agent.allocations(), await self._agent.models()
        names = dict.fromkeys(allocations.values())
        if len(names) > _COST_BATCH >= len(set(self._allocations.values())):
            log.warning(
                "the gateway asks for all %d prices at once, but by default indexer-service answers for at most %d. "
                "Raise service.max_cost_model_batch_size, or no price will be read.",
                len(names),
                _COST_BATCH,
            )
        self._allocations = allocations
        return {name: Listing(price_of(models.get(name) or models.get("global")), models.get(name)) for name in names}

    async def publish(self, prices: Mapping[str, float]) -> dict[str, str]:
        return await self._agent.set_models({name: flat_model(price) for name, price in prices.items()})

    async def restore(self, originals: Mapping[str, str | None]) -> dict[str, str]:
        await self._agent.delete_models([name for name, model in originals.items() if model is None])
        # Without a space after the arrow, a model would stop indexer-service from following price changes.
        models = {name: re.sub(r"\s*=>(?=\d)", " => ", model) for name, model in originals.items() if model is not None}
        failures = await self._agent.set_models(models)
        outdated = {
            name: flat_model(price_of(models[name]) or 0) for name in failures if not agent_accepts(models[name])
        }
        for name in outdated:
            log.warning("%s: its old model cannot be stored today, so it gets the price that the gateway read", name)
            del failures[name]
        return failures | await self._agent.set_models(outdated)

    async def read(self) -> _Meters:
        counters = await self._counters.read()
        rows = await self._query("SELECT coalesce(max(id), 0) FROM tap_horizon_receipts")
        return _Meters(counters, rows[0][0] if rows else None)

    async def sales(self, opening: _Meters, closing: _Meters) -> dict[str, Sales]:
        tallies = increases(opening.counters, closing.counters, _sort, list(set(self._allocations.values())))
        fees = await self._mean_fees(opening.last_receipt, closing.last_receipt)
        return {
            name: Sales(tally[SERVED], tally[REFUSED], fees[name] * tally[SERVED] if name in fees else None)
            for name, tally in tallies.items()
        }

    async def _mean_fees(self, after: int | None, until: int | None) -> dict[str, float]:
        """Receipts are deleted as they are folded into vouchers, so their mean is sound where their sum is not."""
        if after is None or until is None:
            return {}
        rows = await self._query(
            "SELECT collection_id, count(*), sum(value * 1.0) FROM tap_horizon_receipts "
            "WHERE id > :after AND id <= :until GROUP BY collection_id",
            after=after,
            until=until,
        )
        totals: dict[str, tuple[int, float]] = {}
        for collection, count, wei in rows:
            if name := self._allocations.get(collection.strip()[-40:].lower()):
                earlier = totals.get(name, (0, 0.0))
                totals[name] = earlier[0] + count, earlier[1] + float(wei)
        return {name: wei / count / WEI_PER_GRT for name, (count, wei) in totals.items()}

    async def _query(self, statement: str, **values: int) -> list[Any]:
        def run(database: Engine) -> list[Any]:
            with database.connect() as connection:
                return list(connection.execute(text(statement), values))

        try:
            return await asyncio.to_thread(run, self._receipts) if self._receipts else []
        except SQLAlchemyError as error:
            log.warning("cannot read receipts, so this window has counts alone: %s", explain(error))
            return []
