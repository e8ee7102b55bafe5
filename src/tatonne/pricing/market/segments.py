"""Who wants what. Traffic splits into segments, one for each product and buyer, and each is routed alone."""

from collections.abc import Sequence
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.errors import InputError, located, suggest
from tatonne.core.params import Numbers, Params
from tatonne.core.plan import Group
from tatonne.core.spec import NonNegative, Positive, Spec
from tatonne.pricing.arrays import BySeller, Scalar
from tatonne.pricing.demand import Cliff, Demand, Tiers
from tatonne.pricing.routers.splitting import Offers, Router, RouterState, Routing
from tatonne.pricing.trade import Seller

Multiple = Annotated[float, Field(ge=1e-3, le=1e3)]
NO_BID = 1e15
"""The ask of a seller who offers nothing."""
_MOST_PAIRS = 1_000_000


class Product(Spec):
    """A subgraph, or a shape of query."""

    name: str
    """The name by which a seller's `product` refers to it."""
    weight: Positive = 1.0
    """Its part of the traffic, against the other products' weights."""
    budget: Multiple = 1.0
    """What buyers will pay for it, as a multiple of the market's budget."""
    cost: NonNegative = 1.0
    """What it costs to serve, as a multiple of a seller's own cost. It takes as much of the seller's capacity."""
    query: str = ""
    """An example in GraphQL, for sellers who bid with an Agora model."""


class Buyers(Spec):
    """Buyers who each decide alone. One buys if the ask is within its budget and under value × quality^taste."""

    count: Annotated[int, Field(ge=1, le=10_000)] = 1
    """How many are in the group."""
    weight: Positive = 1.0
    """The group's part of the traffic, against the other groups' weights."""
    budget: Multiple = 1.0
    """The most that they pay, as a multiple of the market's budget."""
    value: Multiple | None = None
    """What a perfect answer is worth to them, as a multiple of the market's budget. By default, their own budget."""
    taste: Annotated[float, Field(ge=0, le=1000)] = 1.0
    """How much a seller's quality matters to them."""
    spread: Annotated[float, Field(ge=0, le=3)] = 0.0
    """Members' budgets and values are scaled by evenly spaced quantiles of a log-normal this wide."""


class Segments(Params):
    """Arrays by segment, or by segment and seller."""

    share: Numbers
    budget: Numbers
    load: Numbers
    bid: Numbers
    """A seller's ask over its price."""
    listed: Numbers
    worth: Numbers
    picky: bool
    """Whether buyers turn down what is not worth its ask."""

    @classmethod
    def of(cls, products: Sequence[Product], buyers: Sequence[Buyers], groups: Sequence[Group]) -> "Segments":
        """The segments for these products, buyers and groups of sellers."""
        products, counts = products or [Product(name="")], [group.count for group in groups]
        people = np.concatenate([_members(group) for group in buyers or [Buyers(taste=0)]])
        pairs = len(products) * len(people) * sum(counts)
        if pairs > _MOST_PAIRS:
            raise InputError(f"products × buyers × sellers = {pairs:,}; the limit is {_MOST_PAIRS:,}.")
        goods = np.array([(product.weight, product.budget, product.cost) for product in products])
        goods_weight, goods_budget, goods_cost = goods.T
        bids = np.repeat([_bids(group, products) for group in groups], counts, axis=0).T
        quality = np.repeat([group.traits.quality for group in groups], counts)
        good, person = (index.ravel() for index in np.indices((len(goods), len(people))))
        weight, budget, value, taste = people[person].T
        share = goods_weight[good] * weight
        return cls(
            share=share / share.sum(),
            budget=goods_budget[good] * budget,
            load=goods_cost[good],
            bid=np.nan_to_num(bids[good]),
            listed=np.isfinite(bids[good]),
            worth=(value / budget)[:, None] * quality ** taste[:, None],
            picky=bool(buyers),
        )

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each seller's mean over the traffic that it lists for."""
        weights = self.share[:, None] * self.listed
        return (weights * values).sum(axis=0) / (weights.sum(axis=0) + 1e-30)

    def curve(self, demand: Demand) -> Demand:
        """The whole market's demand for a perfect seller with a flat price."""
        if len(self.share) == 1 or not isinstance(demand, Cliff):
            return demand
        limits = self.budget * np.minimum(self.worth.max(axis=1), 1)
        return Tiers.model_construct(budgets=tuple(limits.tolist()), shares=tuple(self.share.tolist()))

    def route(
        self,
        router: Router[RouterState],
        memory: RouterState,
        prices: BySeller,
        budget: Scalar,
        sellers: Seller,
        demand: Demand,
        traffic: Scalar,
        seconds: Scalar | float,
    ) -> tuple[RouterState, Routing]:
        """Route every segment. Quantities are for each query offered to the market, and money is in price units."""

        def one(segment: Segments, memory: RouterState) -> tuple[RouterState, Routing]:
            limit = budget * segment.budget
            ask = jnp.minimum(prices * segment.bid / limit, NO_BID)
            listed, worth = (prices < NO_BID) & (segment.listed > 0), jnp.asarray(segment.worth)
            acceptable = listed & (demand.share(ask) > 0) & ((ask < worth) | (not self.picky))
            offers = Offers(ask, sellers, demand, listed, worth, traffic * segment.share, seconds, acceptable)
            memory, routing = router.route(memory, offers)
            routing = routing._replace(fees=routing.fees * limit, surplus=routing.surplus * limit)
            return memory, jax.tree.map(lambda part: part * segment.share, routing)

        return jax.vmap(one)(self, memory)


def _members(group: Buyers) -> np.ndarray:
    """Rows of weight, budget, value and taste."""
    scale, ones = np.exp(group.spread * ndtri((np.arange(group.count) + 0.5) / group.count)), np.ones(group.count)
    value = group.value or group.budget
    return np.stack([ones * group.weight / group.count, scale * group.budget, scale * value, ones * group.taste], 1)


def _bids(group: Group, products: Sequence[Product]) -> list[float]:
    """A group's ask over its price for each product; NaN where it does not bid."""
    seller, names = group.traits, [product.name for product in products]
    if seller.product and seller.product not in names:
        raise InputError(
            f"agents.{group.name}: no product {seller.product!r}. {suggest(seller.product, filter(None, names))}"
        )
    bids = [1.0 if seller.product in ("", name) else np.nan for name in names]
    if not seller.model:
        return bids
    from tatonne.agora import WEI_PER_GRT, Model

    with located(f"agents.{group.name}.model"):
        if not all(product.query for product in products):
            raise InputError("a model needs [[world.products]], each with a query.")
        model = Model(seller.model)
        return [bid * model.cost(product.query) / WEI_PER_GRT for bid, product in zip(bids, products, strict=True)]
