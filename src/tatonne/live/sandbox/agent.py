"""indexer-agent's management API, with its oddities: version 0.25.9."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from aiohttp import web
from graphql import (
    REMOVE,
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    ObjectFieldNode,
    Visitor,
    build_schema,
    execute_sync,
    parse,
    visit,
)

from tatonne.agora.flat import agent_accepts

_NETWORKS = {
    "eip155:42161": "arbitrum-one",
    "eip155:421614": "arbitrum-sepolia",
    "eip155:1": "mainnet",
    "eip155:1337": "hardhat",
}
_OWN_NETWORK = "eip155:42161"
_SCHEMA = build_schema("""
    scalar BigInt
    enum AllocationStatus { Null Active Closed Finalized Claimed }
    type CostModel { deployment: String! model: String variables: String }
    input CostModelInput { deployment: String! model: String }
    input AllocationFilter { status: String allocation: String subgraphDeployment: String protocolNetwork: String }
    type IndexerAllocation {
      id: String! subgraphDeployment: String! allocatedTokens: BigInt! signalledTokens: BigInt! stakedTokens: BigInt!
      createdAtEpoch: Int! closedAtEpoch: Int
    }
    type Allocation {
      id: String! indexer: String! subgraphDeployment: String! allocatedTokens: String! indexingRewards: String!
      queryFeesCollected: String! protocolNetwork: String! signalledTokens: BigInt! stakedTokens: BigInt!
      createdAtEpoch: Int! ageInEpochs: Int! closedAtEpoch: Int isLegacy: Boolean! status: AllocationStatus!
    }
    type Query {
      costModel(deployment: String!): CostModel
      costModels(deployments: [String!]): [CostModel!]!
      indexerAllocations(protocolNetwork: String!): [IndexerAllocation]!
      allocations(filter: AllocationFilter!): [Allocation!]!
    }
    type Mutation {
      setCostModel(costModel: CostModelInput!): CostModel!
      deleteCostModels(deployments: [String!]!): Int!
    }
""")
_INPUT_KEYS = {"deployment", "model", "status", "allocation", "subgraphDeployment", "protocolNetwork"}


class _DropUnknownKeys(Visitor):
    def enter_object_field(self, node: ObjectFieldNode, *_: object) -> object:
        return None if node.name.value in _INPUT_KEYS else REMOVE


@lru_cache(maxsize=64)
def _parse(document: str) -> DocumentNode:
    return visit(parse(document), _DropUnknownKeys())


async def answer(request: web.Request, schema: GraphQLSchema, resolvers: object) -> web.Response:
    """Execute without validating, so that unknown fields vanish silently. A syntax error gets no reply."""
    body = await request.json()
    try:
        document = _parse(body["query"])
    except GraphQLError:
        document = None
    if document is None or re.match(r"\s+mutation", body["query"]):
        return await asyncio.Future[web.Response]()  # which nothing ever completes
    result = execute_sync(schema, document, resolvers, variable_values=body.get("variables"))
    errors = [{"message": e.message} | ({"path": e.path} if e.path else {}) for e in result.errors or []]
    is_bad_variable = bool(errors) and "path" not in errors[0]
    return web.json_response({"errors": errors} if is_bad_variable else {"data": result.data, "errors": errors or None})


@dataclass
class Agent:
    """The simulated indexer-agent. Its methods in camel case are GraphQL resolvers."""

    active: dict[str, str]
    """Each allocation's deployment, by address."""
    notify: Callable[[str, str | None], None]
    """Told of every insert and delete, as indexer-service is."""
    history: list[tuple[str, str | None]] = field(default_factory=list)
    """Every write adds a row."""
    models: dict[str, str | None] = field(default_factory=dict)
    several_networks: bool = False

    def application(self) -> web.Application:
        async def post(request: web.Request) -> web.Response:
            return await answer(request, _SCHEMA, self)

        async def health(request: web.Request) -> web.Response:
            return web.Response(text="Ready to roll!")

        app = web.Application()
        app.add_routes([web.post("/", post), web.get("/", health)])
        return app

    def costModel(self, info: object, deployment: str) -> Mapping[str, object] | None:
        key = deployment if deployment in self.models else "global"
        return {"deployment": deployment, "model": self.models[key]} if key in self.models else None

    def costModels(self, info: object, deployments: list[str] | None = None) -> list[object]:
        if deployments == []:
            raise GraphQLError('syntax error at or near ")"')
        return [model for key in deployments or self.models if (model := self.costModel(info, key))]

    def setCostModel(self, info: object, costModel: Mapping[str, str]) -> object:
        key, model = costModel["deployment"], costModel.get("model")
        if self.several_networks:
            raise GraphQLError("Must be in single network mode to set cost models")
        if model and not agent_accepts(model):
            raise GraphQLError(
                'Invalid cost model: Cost model must be of the form "default => x;", where x is a literal value.'
            )
        if not re.fullmatch(r"global|0x[0-9a-fA-F]{64}", key):
            raise GraphQLError('Validation error: Deployment ID must be a valid subgraph deployment ID or "global"')
        self.models[key] = model or self.models.get(key)
        self.history.append((key, self.models[key]))
        self.notify(key, self.models[key])
        return self.costModel(info, key)

    def deleteCostModels(self, info: object, deployments: list[str]) -> int:
        rows, self.history = len(self.history), [row for row in self.history if row[0] not in deployments]
        for key in self.models.keys() & deployments:
            del self.models[key]
            self.notify(key, None)
        return rows - len(self.history)

    def _rows(self) -> list[dict[str, object]]:
        tokens = dict.fromkeys(("allocatedTokens", "signalledTokens", "stakedTokens"), str(10**23))
        rest = {"indexer": "0x" + "1" * 40, "indexingRewards": "0", "queryFeesCollected": "0", "isLegacy": False}
        rest |= {"protocolNetwork": _OWN_NETWORK, "createdAtEpoch": 1, "ageInEpochs": 1, "status": "Active"}
        return [{"id": address, "subgraphDeployment": name, **tokens, **rest} for address, name in self.active.items()]

    def indexerAllocations(self, info: object, protocolNetwork: str) -> list[dict[str, object]]:
        if protocolNetwork in (_OWN_NETWORK, _NETWORKS[_OWN_NETWORK]):
            return self._rows()
        if protocolNetwork in _NETWORKS.values() or re.fullmatch(r"eip155:\d+", protocolNetwork):
            raise GraphQLError(f"Could not find a configured protocol network named {protocolNetwork}")
        raise GraphQLError(f"Invalid protocol network identifier: '{protocolNetwork}'")

    def allocations(self, info: object, filter: Mapping[str, str]) -> list[dict[str, object]]:
        if filter.get("status") not in (None, "active", "closed"):
            raise GraphQLError("Unsupported combination of variables provided")
        if filter.get("status") == "closed" or filter.get("protocolNetwork", _OWN_NETWORK) != _OWN_NETWORK:
            return []
        wanted = filter["allocation"].lower() if "allocation" in filter else None
        return [row for row in self._rows() if wanted in (None, str(row["id"]).lower())]
