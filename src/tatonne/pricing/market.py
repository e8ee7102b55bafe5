"""The query market: sellers post prices, a router splits the traffic, and each seller sees its own window."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field, field_validator

from tatonne.core.contracts import Continuous, Key, Outcome, Role, Totals, World
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF, STATIC, Params
from tatonne.core.plan import Group
from tatonne.core.result import Result
from tatonne.pricing import measures, panels
from tatonne.pricing.clairvoyant import Clairvoyant
from tatonne.pricing.demand import Cliff, Demand
from tatonne.pricing.noise import Gaussian, Noise
from tatonne.pricing.routers import BySeller, Cheapest, Offers, Router, Routing
from tatonne.pricing.schedules import Constant, Schedule, Step
from tatonne.pricing.sellers import Seller, Window
from tatonne.pricing.stopwatch import Stopwatch

_NEVER = 2 * 10**9
_NO_BID = 1e15


class MarketState(NamedTuple):
    step: Any
    schedule_keys: Any
    posted: Any
    """Recent asks, newest first."""
    burst: Any
    window: Window
    optimum: Any
    stopwatch: Stopwatch


class Seating(Params):
    """What follows from who plays."""

    sellers: Seller
    clairvoyant: Clairvoyant
    recovery: Annotated[tuple[int, int], LEAF]


class QueryMarket(World):
    """Metrics use expected traffic, given the prices posted. Noise is only in what sellers see and learn from."""

    agent_family: ClassVar[str] = "seller"
    traits: ClassVar[type[Params]] = Seller

    budget: Schedule = Constant(level=2e-6)
    """What a buyer will pay for a query. Sellers never see it."""
    traffic: Schedule = Constant(level=1.0)
    """Queries offered a second."""
    seconds: Annotated[float, Field(ge=1e-3, le=1e7)] = 60.0
    """The length of a step."""
    demand: Demand = Cliff()
    router: Router = Cheapest()
    noise: Noise = Gaussian()
    delay: Annotated[float, Field(ge=0, le=100), STATIC] = 0.0
    """Steps until a posted price takes effect; sellers are not told. A fraction splits the window."""
    recovery: tuple[Step, Step] | None = None
    """The steps over which recovery is timed. By default, from the last jump in budget or traffic."""
    seating: Seating | None = Field(default=None, exclude=True, repr=False)

    @field_validator("budget")
    @classmethod
    def _stays_positive(cls, budget: Schedule) -> Schedule:
        if budget.span()[0] < 1e-15:
            raise InputError("the budget must stay above 0. For a time with no buyers, set the traffic to 0")
        return budget

    def seat(self, groups: Sequence[Group]) -> "QueryMarket":
        traits = [group.traits for group in groups]
        counts = [group.count for group in groups]
        jumps = [jump for level in (self.budget, self.traffic) if (jump := level.last_jump()) is not None]
        seating = Seating(
            sellers=jax.tree.map(lambda *values: np.repeat(values, counts), *traits),
            clairvoyant=Clairvoyant.facing(groups, self.budget, self.traffic),
            recovery=self.recovery or (max(jumps, default=_NEVER), _NEVER),
        )
        return self.model_copy(update={"seating": seating, "recovery": None})

    @property
    def _seated(self) -> Seating:
        if self.seating is None:
            raise InputError("the market has no sellers yet. Run it with agents, or call its `seat` method.")
        return self.seating

    def roles(self) -> Sequence[Role]:
        return [Role("seller", len(self._seated.sellers.cost), Continuous(0, np.inf))]  # type: ignore[arg-type]

    def init(self, key: Key) -> MarketState:
        cost = jnp.asarray(self._seated.sellers.cost)
        unmeasured = jnp.full_like(cost, jnp.nan)

        def earnings(asks: BySeller, budget: Any, traffic: Any) -> Any:
            routing = self._clear(asks, budget, traffic)
            return jnp.stack([routing.fees * budget, routing.fees * budget - routing.queries * cost])

        cliffs = (*self.demand.cliffs(), *self.router.cliffs())
        return MarketState(
            step=jnp.int32(0),
            schedule_keys=jax.random.split(key),
            posted=jnp.zeros((ceil(self.delay) + 1, len(cost))),
            burst=jnp.zeros(()),
            window=Window(unmeasured, unmeasured, jnp.full_like(cost, self.seconds), cost),
            optimum=self._seated.clairvoyant.tabulate(earnings, cliffs, self.budget.span(), self.traffic.span()),
            stopwatch=Stopwatch.ready(),
        )

    def observe(self, state: MarketState) -> Mapping[str, Window]:
        return {"seller": state.window}

    def _clear(self, asks: BySeller, budget: Any, traffic: Any) -> Routing:
        sellers = self._seated.sellers
        routing = self.router.route(Offers(jnp.minimum(asks / budget, _NO_BID), sellers, self.demand))
        room = jnp.minimum(1, sellers.capacity / jnp.maximum(routing.queries * traffic, 1e-15))
        return jax.tree.map(lambda flow: flow * room, routing)

    def step(self, key: Key, state: MarketState, actions: Mapping[str, Any]) -> tuple[MarketState, Outcome]:
        sellers, clairvoyant = self._seated.sellers, self._seated.clairvoyant
        budget = self.budget.at(state.schedule_keys[0], state.step)
        traffic = self.traffic.at(state.schedule_keys[1], state.step)
        asks = jnp.nan_to_num(jnp.maximum(actions["seller"], 0.0), nan=_NO_BID, posinf=_NO_BID)
        posted = jnp.where(state.step == 0, asks, jnp.concatenate([asks[None], state.posted[:-1]]))

        whole, part = divmod(self.delay, 1)
        routing = self._clear(posted[int(whole)], budget, traffic)
        if part:
            older = self._clear(posted[-1], budget, traffic)
            routing = jax.tree.map(lambda new, old: (1 - part) * new + part * old, routing, older)

        offered = traffic * self.seconds
        served, revenue = routing.queries * offered, routing.fees * budget * offered
        burst, counts = self.noise.draw(key, state.burst, served)
        counts = jnp.minimum(counts, sellers.capacity * self.seconds)
        fees = counts * revenue / jnp.maximum(served, 1e-20)

        best = clairvoyant.look_up(state.optimum, (budget, traffic), self.budget.span(), self.traffic.span())
        earned, profit = (revenue * clairvoyant.is_subject).sum(), revenue - served * sellers.cost
        flows = {
            "budget": budget,
            "offered": offered,
            "dropped": offered * jnp.maximum(1 - routing.queries.sum(), 0),
            "spendable": budget * offered,
            "fees": revenue.sum(),
            "buyer_surplus": routing.surplus.sum() * budget * offered,
            "learners_revenue": earned,
            "learners_profit": (profit * clairvoyant.is_subject).sum(),
            "best_revenue": best[0] * budget * offered,
            "best_profit": best[1] * budget * offered,
            "ask": asks,
            "served": served,
            "revenue": revenue,
            "profit": profit,
        }
        state = state._replace(
            step=state.step + 1,
            posted=posted,
            burst=burst,
            window=state.window._replace(queries=counts, fees=fees),
            stopwatch=state.stopwatch.tick(state.step, earned, flows["best_revenue"], self._seated.recovery),
        )
        return state, Outcome({"seller": fees - counts * sellers.cost}, flows)

    def describe(self, state: MarketState) -> Mapping[str, Any]:
        elapsed, met = state.stopwatch.elapsed, state.stopwatch.met
        return {"converging": elapsed[0], "converged": met[0], "recovering": elapsed[1], "recovered": met[1]}

    def summarise(self, totals: Totals) -> Mapping[str, np.ndarray]:
        return measures.summarise(totals, timed_recovery=self._seated.recovery[0] < totals.steps)

    def present(self, result: Result) -> Result:
        return panels.present(measures.explain(result), self.demand)
