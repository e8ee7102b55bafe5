"""Clearing the market for one set of prices: every segment is routed, then capacity binds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.params import Numbers, Params
from tatonne.core.plan import Group
from tatonne.pricing.arrays import BySeller, Scalar
from tatonne.pricing.demand import Demand
from tatonne.pricing.market.memory import Perception
from tatonne.pricing.market.segments import Buyers, Product, Segments
from tatonne.pricing.routers.splitting import Router, RouterState
from tatonne.pricing.trade import Seller

_MOST_CLIFFS = 200
"""The search for the best price tries just under at most this many buyers' budgets."""


class Trade(NamedTuple):
    """Each seller's expected business for each query offered. Money is in price units."""

    queries: BySeller
    delivered: BySeller
    fees: BySeller
    surplus: BySeller
    refused: BySeller
    units: BySeller
    """Queries, each weighted by the seller's bid for it over its price."""
    load: BySeller
    """Capacity used."""
    cost: BySeller


class Marketplace(Params):
    """The sellers and the segments that they compete for."""

    sellers: Seller
    segments: Segments
    machines: Numbers | None
    """Whether each pair of sellers shares capacity; None if none does."""

    @classmethod
    def of(cls, products: Sequence[Product], buyers: Sequence[Buyers], groups: Sequence[Group]) -> "Marketplace":
        """The marketplace for these products, buyers and groups of sellers."""
        counts = [group.count for group in groups]
        numbers = [group.traits.model_copy(update={"product": "", "operator": "", "model": ""}) for group in groups]
        # The nth members of groups with one operator share a machine.
        operators = [group.traits.operator or f" {group.name}" for group in groups]
        owners = [
            f"{member} {operator}" for operator, count in zip(operators, counts, strict=True) for member in range(count)
        ]
        return cls(
            sellers=jax.tree.map(lambda *values: np.repeat(values, counts), *numbers),
            segments=Segments.of(products, buyers, groups),
            machines=None if len(set(owners)) == len(owners) else np.equal.outer(owners, owners),
        )

    def mean_budget(self) -> float:
        """The buyers' mean budget, over the market's."""
        return (self.segments.share * self.segments.budget).sum()

    def price_unit(self) -> np.ndarray:
        """The price at which each seller asks, on average, just the budget."""
        return self.segments.mean(self.segments.budget[:, None]) / (self.segments.mean(self.segments.bid) + 1e-30)

    def usual_cost(self) -> np.ndarray:
        """The cost of one of each seller's units, if it serves all that it lists for."""
        segments = self.segments
        return self.sellers.cost * segments.mean(segments.load[:, None]) / (segments.mean(segments.bid) + 1e-30)

    def cliffs(self) -> Array:
        """The first seller's prices, in its own unit, at which a segment stops buying."""
        segments = self.segments
        limits = segments.budget * jnp.minimum(segments.worth[:, 0], 1) / jnp.maximum(segments.bid[:, 0], 1e-9)
        stride = math.ceil(len(limits) / _MOST_CLIFFS)
        return limits[::stride] / self.price_unit()[0]

    def compete(self) -> np.ndarray:
        """Whether each pair of sellers lists for some segment in common."""
        listed = self.segments.listed > 0
        return (listed[:, :, None] & listed[:, None]).any(axis=0) & ~np.eye(listed.shape[1], dtype=bool)

    def router_states(self, router: Router[RouterState]) -> RouterState:
        """The router's first state in each segment."""
        return jax.vmap(lambda _: router.init(self.sellers))(self.segments.share)

    def clear(
        self,
        router: Router[RouterState],
        demand: Demand,
        memory: RouterState,
        perception: Perception,
        budget: Scalar,
        traffic: Scalar,
        seconds: Scalar | float,
    ) -> tuple[RouterState, Trade]:
        """Route every segment at these prices. A seller that is sent more than it can serve drops the same part of
        each.
        """
        segments = self.segments
        memory, routed = segments.route(
            router, memory, perception.perceived, budget, self.sellers, demand, traffic, seconds
        )
        routed = perception.applied_to(routed)
        units, load = routed.queries * segments.bid, routed.queries * segments.load[:, None]
        trade = Trade._make(part.sum(axis=0) for part in (*routed, units, load, load * self.sellers.cost))
        used = trade.load if self.machines is None else (self.machines * trade.load).sum(axis=1)
        room = jnp.minimum(1, self.sellers.capacity / jnp.maximum(used * traffic, 1e-15))
        return memory, jax.tree.map(lambda part: part * room, trade)
