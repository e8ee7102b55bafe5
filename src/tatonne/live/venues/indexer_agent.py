"""indexer-agent's management API.

It does not validate documents, reports failures with status 200, never answers a syntax error, and may hang
on a mutation that starts with white space. So every document is fixed text, and every answer is checked.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import aiohttp

from tatonne.core.errors import InputError
from tatonne.live.deployments import as_hex, as_qm
from tatonne.live.requests import ServiceError, fetch

_BATCH = 100
_MOST_REJECTIONS = 5
"""After so many in a row, the agent is taken to be rejecting every write."""
_HOPELESS = {
    "Could not find a configured protocol network": "Set --indexer-agent-protocol-network to the agent's network.",
    "Invalid protocol network identifier": "Set --indexer-agent-protocol-network, for example to arbitrum-one.",
    "Must be in single network mode": "An agent that serves several networks stores no prices. Run one for each.",
}


class RejectedError(ServiceError):
    """The agent answered, and said no."""


class IndexerAgent:
    """A client that lists an agent's allocations, and reads and writes its cost models."""

    def __init__(self, session: aiohttp.ClientSession, url: str, network: str) -> None:
        self._session, self._url, self._network = session, url, network

    async def _ask(self, document: str, **variables: object) -> dict[str, Any]:
        try:
            request = {"query": document, "variables": variables}
            answer = json.loads(await fetch(self._session, "POST", self._url, json=request))
            if errors := answer.get("errors"):
                message = str(errors[0]["message"])[:300]
                if remedy := next((remedy for start, remedy in _HOPELESS.items() if start in message), None):
                    raise InputError(f"indexer-agent says: {message}. {remedy}")
                raise RejectedError(f"indexer-agent says: {message}")
            return dict(answer["data"])
        except (RejectedError, InputError):
            raise
        except ServiceError as error:
            raise ServiceError(f"indexer-agent: {error}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ServiceError("indexer-agent's answer is not a GraphQL result") from error

    async def _rows(self, field: str, document: str, *keys: str, **variables: object) -> list[tuple[Any, ...]]:
        try:
            return [tuple(row[key] for key in keys) for row in (await self._ask(document, **variables))[field] if row]
        except (KeyError, TypeError) as error:
            raise ServiceError(f"indexer-agent's answer has no usable {field}") from error

    async def allocations(self) -> dict[str, str]:
        """The deployment of each active allocation, by its address in lower case and without 0x."""
        document = (
            "query($network: String!) { indexerAllocations(protocolNetwork: $network) { id subgraphDeployment } }"
        )
        rows = await self._rows("indexerAllocations", document, "id", "subgraphDeployment", network=self._network)
        return {str(address)[-40:].lower(): name for address, written in rows if (name := _name(written))}

    async def models(self) -> dict[str, str | None]:
        """The models really stored, `global` among them. Asked by id, the agent would pass that one off as each's."""
        rows = await self._rows("costModels", "query { costModels { deployment model } }", "deployment", "model")
        # The service never finds a model stored under upper-case hex.
        stored = ((str(key), model) for key, model in rows if key == str(key).lower())
        named = ((key if key == "global" else _name(key), model) for key, model in stored)
        return {name: model for name, model in named if name}

    async def set_models(self, models: Mapping[str, str], batch: int = _BATCH) -> dict[str, str]:
        """Write so many at a time, and return the cause for each that failed."""
        return await _in_batches(list(models), batch, lambda names: self._set_batch(names, models))

    async def _set_batch(self, names: list[str], models: Mapping[str, str]) -> dict[str, str]:
        failures: dict[str, str] = {}
        rejections_in_a_row = 0
        while names:
            inputs = {f"m{i}": {"deployment": as_hex(name), "model": models[name]} for i, name in enumerate(names)}
            declared = ", ".join(f"${key}: CostModelInput!" for key in inputs)
            writes = " ".join(f"{key}: setCostModel(costModel: ${key}) {{ deployment }}" for key in inputs)
            try:
                answer = await self._ask(f"mutation({declared}) {{ {writes} }}", **inputs)
            except RejectedError as error:
                # Writes run in order and stop at the first failure, so the first one not stored is the culprit.
                stored = await self.models()
                culprit, *rest = [name for name in names if stored.get(name) != models[name]] or names[-1:]
                rejections_in_a_row = rejections_in_a_row + 1 if culprit == names[0] else 1
                failures[culprit], names = str(error), rest
                if rejections_in_a_row == _MOST_REJECTIONS:
                    return failures | dict.fromkeys(rest, str(error))
            else:
                dropped = [name for name, key in zip(names, inputs, strict=True) if not answer.get(key)]
                return failures | dict.fromkeys(dropped, "indexer-agent did not confirm the write")
        return failures

    async def delete_models(self, names: list[str], batch: int) -> dict[str, str]:
        """Erase these deployments' models with their history, and return the cause for each that failed."""

        async def delete(some: list[str]) -> dict[str, str]:
            document = "mutation($ids: [String!]!) { deleteCostModels(deployments: $ids) }"
            await self._ask(document, ids=list(map(as_hex, some)))
            return {}

        return await _in_batches(names, batch, delete)


async def _in_batches(
    names: list[str], size: int, change: Callable[[list[str]], Awaitable[dict[str, str]]]
) -> dict[str, str]:
    """Once a request gets no answer, the rest are not sent."""
    failures: dict[str, str] = {}
    for first in range(0, len(names), size):
        try:
            failures |= await change(names[first : first + size])
        except ServiceError as error:
            return failures | dict.fromkeys(names[first:], str(error))
    return failures


def _name(written: object) -> str | None:
    try:
        return as_qm(str(written))
    except InputError:
        return None
