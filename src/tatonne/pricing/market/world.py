"""The query market: sellers post prices, a router splits the traffic, and each seller sees its own window."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field, field_validator, model_validator

from tatonne.core.contracts import Continuous, Key, Outcome, Role, Totals, World
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF, Params
from tatonne.core.plan import Group
from tatonne.core.result import Result
from tatonne.core.spec import Fraction
from tatonne.pricing.demand import Cliff, Demand
from tatonne.pricing.market import measures, panels
from tatonne.pricing.market.clairvoyant import Clairvoyant
from tatonne.pricing.market.clearing import Floor, Trade
from tatonne.pricing.market.noise import Gaussian, Noise
from tatonne.pricing.market.schedules import Constant, Schedule, Step
from tatonne.pricing.market.segments import NO_BID, Buyers, Product
from tatonne.pricing.market.stopwatch import Stopwatch
from tatonne.pricing.routers.gateway_2026 import Gateway2026
from tatonne.pricing.routers.splitting import BySeller, Cheapest, Router
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.trade import Seller, Window

_NEVER = 2 * 10**9
_MOST_PAIRED = 2000
_ROUNDING = 1e-6
"""Shares in float32 can miss a whole by this much."""


class MarketState(NamedTuple):
    step: Any
    schedule_keys: Any
    posted: Any
    """Recent prices, newest first."""
    routing: Any
    burst: Any
    window: Window
    optimum: Any
    stopwatch: Stopwatch


class Seating(Params):
    """What follows from who plays."""

    floor: Floor
    clairvoyant: Clairvoyant
    recovery: Annotated[tuple[int, int], LEAF]
    history: int
    """How many posted prices to keep. Short delays share one length, and so one compiled program."""


class QueryMarket(World):
    """Metrics use expected traffic, given the prices posted. Noise is only in what sellers see and learn from."""

    agent_family: ClassVar[str] = "seller"
    traits: ClassVar[type[Params]] = Seller
    conditions: ClassVar[tuple[str, ...]] = ("budget", "traffic", "noise", "demand")

    budget: Schedule = Constant(level=2e-6)
    """What a buyer will pay for a query. Sellers never see it."""
    traffic: Schedule = Constant(level=1.0)
    """Queries offered a second."""
    seconds: Annotated[float, Field(ge=1e-3, le=1e7)] = 60.0
    """The length of a step."""
    demand: Demand = Cliff()
    buyers: tuple[Buyers, ...] = ()
    products: tuple[Product, ...] = ()
    router: Router = Cheapest()
    noise: Noise = Gaussian()
    delay: Annotated[float, Field(ge=0, le=100)] = 0.0
    """Steps until a posted price takes effect; sellers are not told. A fraction splits the window."""
    missing: Fraction | None = None
    """The odds that a seller's window goes unmeasured."""
    show_fees: Annotated[bool, LEAF] = True
    show_rivals: bool = False
    recovery: tuple[Step, Step] | None = None
    """The steps over which recovery is timed. By default, from the last jump in budget or traffic."""
    seating: Seating | None = Field(default=None, exclude=True, repr=False)

    @field_validator("budget")
    @classmethod
    def _stays_positive(cls, budget: Schedule) -> Schedule:
        if budget.span()[0] < 1e-15:
            raise InputError("the budget must stay above 0. For a time with no buyers, set the traffic to 0")
        return budget

    @model_validator(mode="after")
    def _has_one_account_of_demand(self) -> Self:
        has_curve, is_today = not isinstance(self.demand, Cliff), isinstance(self.router, Gateway2026)
        if has_curve and self.buyers:
            raise InputError("buyers take the place of a demand curve. Give one or the other")
        if is_today and (has_curve or self.buyers):
            raise InputError("gateway-2026 has one budget for all requests. Remove the demand curve or the buyers")
        return self

    def responder(self, group: Group) -> DemandTracker:
        return DemandTracker(start_price=self.budget.span()[0] / 2)

    def seat(self, groups: Sequence[Group]) -> "QueryMarket":
        sellers = sum(group.count for group in groups)
        if sellers > _MOST_PAIRED and (self.show_rivals or any(group.traits.operator for group in groups)):
            raise InputError(f"show_rivals and operators work for up to {_MOST_PAIRED:,} sellers, not {sellers:,}.")
        floor = Floor.of(self.products, self.buyers, groups)
        jumps = [jump for level in (self.budget, self.traffic) if (jump := level.last_jump()) is not None]
        seating = Seating(
            floor=floor,
            clairvoyant=Clairvoyant.facing(groups, self.budget, self.traffic, floor.price_unit()),
            recovery=self.recovery or (max(jumps, default=_NEVER), _NEVER),
            history=max(int(self.delay) + 2, 4) if self.delay else 1,
        )
        # These are now arrays in the seating. Left in place, each new value would compile again.
        return self.model_copy(update={"seating": seating, "recovery": None, "buyers": (), "products": ()})

    @property
    def _seated(self) -> Seating:
        if self.seating is None:
            raise InputError("the market has no sellers yet. Run it with agents, or call its `seat` method.")
        return self.seating

    def roles(self) -> Sequence[Role]:
        return [Role("seller", len(self._seated.clairvoyant.is_subject), Continuous(0, np.inf))]

    def _clear(self, memory: Any, prices: BySeller, budget: Any, traffic: Any, part: float = 1) -> tuple[Any, Trade]:
        return self._seated.floor.clear(self.router, self.demand, memory, prices, budget, traffic, part * self.seconds)

    def init(self, key: Key) -> MarketState:
        floor = self._seated.floor
        memory, cost = floor.fresh_memory(self.router), jnp.asarray(floor.usual_cost())
        unmeasured = jnp.full_like(cost, jnp.nan)

        def earnings(prices: BySeller, budget: Any, traffic: Any) -> Any:
            def settle(memory: Any, _: Any) -> tuple[Any, Trade]:
                return self._clear(memory, prices, budget, traffic)

            trades = jax.lax.scan(settle, memory, length=self.router.settling_steps)[1]
            return jnp.stack([trades.fees[-1], trades.fees[-1] - trades.cost[-1]])

        cliffs = (*self.demand.cliffs(), *self.router.cliffs(), floor.cliffs())
        return MarketState(
            step=jnp.int32(0),
            schedule_keys=jax.random.split(key),
            posted=jnp.zeros((self._seated.history, len(cost))),
            routing=memory,
            burst=jnp.zeros(()),
            window=Window(unmeasured, unmeasured, jnp.full_like(cost, self.seconds), cost, self._rivals(unmeasured)),
            optimum=self._seated.clairvoyant.tabulate(earnings, cliffs, self.budget.span(), self.traffic.span()),
            stopwatch=Stopwatch.ready(),
        )

    def _rivals(self, prices: BySeller) -> Any:
        return jnp.where(self._seated.floor.compete(), prices, jnp.nan) if self.show_rivals else None

    def observe(self, state: MarketState) -> Mapping[str, Window]:
        return {"seller": state.window}

    def step(self, key: Key, state: MarketState, actions: Mapping[str, Any]) -> tuple[MarketState, Outcome]:
        clairvoyant = self._seated.clairvoyant
        budget = self.budget.at(state.schedule_keys[0], state.step)
        traffic = self.traffic.at(state.schedule_keys[1], state.step)
        prices = jnp.nan_to_num(jnp.maximum(actions["seller"], 0.0), nan=NO_BID, posinf=NO_BID)
        posted = jnp.where(state.step == 0, prices, jnp.concatenate([prices[None], state.posted[:-1]]))

        if len(posted) == 1:
            memory, trade = self._clear(state.routing, prices, budget, traffic)
        else:
            whole, part = jnp.int32(self.delay), self.delay % 1
            memory, older = self._clear(state.routing, posted[whole + 1], budget, traffic, part)
            memory, newer = self._clear(memory, posted[whole], budget, traffic, 1 - part)
            trade = jax.tree.map(lambda old, new: part * old + (1 - part) * new, older, newer)
        offered = traffic * self.seconds
        unserved = 1 - trade.delivered.sum()
        dropped = offered * jnp.where(unserved < _ROUNDING, 0, unserved)
        trade = jax.tree.map(lambda each: each * offered, trade)
        burst, window, reward = self._measure(key, state, trade)

        best = clairvoyant.look_up(state.optimum, (budget, traffic), self.budget.span(), self.traffic.span())
        earned, profit = (trade.fees * clairvoyant.is_subject).sum(), trade.fees - trade.cost
        flows = {
            "budget": budget,
            "offered": offered,
            "dropped": dropped,
            "refused": trade.refused.sum(),
            "spendable": budget * offered * self._seated.floor.mean_budget(),
            "fees": trade.fees.sum(),
            "buyer_surplus": trade.surplus.sum(),
            "learners_revenue": earned,
            "learners_profit": (profit * clairvoyant.is_subject).sum(),
            "best_revenue": best[0] * budget * offered,
            "best_profit": best[1] * budget * offered,
            "ask": prices,
            "served": trade.queries,
            "revenue": trade.fees,
            "profit": profit,
        }
        state = state._replace(
            step=state.step + 1,
            posted=posted,
            routing=memory,
            burst=burst,
            window=window._replace(rivals=self._rivals(prices)),
            stopwatch=state.stopwatch.tick(state.step, earned, flows["best_revenue"], self._seated.recovery),
        )
        return state, Outcome({"seller": reward}, flows)

    def _measure(self, key: Key, state: MarketState, trade: Trade) -> tuple[Any, Window, BySeller]:
        """The noise's memory, what each seller sees of its expected trade, and its profit."""
        burst, counts = self.noise.draw(key, state.burst, trade.queries)
        luck = counts / jnp.maximum(trade.queries, 1e-20)
        luck = jnp.minimum(luck, self._seated.floor.sellers.capacity * self.seconds / jnp.maximum(trade.load, 1e-20))
        seen = luck
        if self.missing is not None:
            seen = jnp.where(jax.random.uniform(jax.random.fold_in(key, 1), luck.shape) < self.missing, jnp.nan, luck)
        window = state.window._replace(
            queries=seen * trade.units,
            fees=jnp.where(self.show_fees, seen * trade.fees, jnp.nan),
            cost=jnp.where(trade.units > 1e-6, trade.cost / trade.units, state.window.cost),
        )
        return burst, window, luck * (trade.fees - trade.cost)

    def describe(self, state: MarketState) -> Mapping[str, Any]:
        elapsed, met = state.stopwatch.elapsed, state.stopwatch.met
        return {"converging": elapsed[0], "converged": met[0], "recovering": elapsed[1], "recovered": met[1]}

    def summarise(self, totals: Totals) -> Mapping[str, np.ndarray]:
        return measures.summarise(totals, timed_recovery=self._seated.recovery[0] < totals.steps)

    def present(self, result: Result) -> Result:
        return panels.present(measures.explain(result), self._seated.floor.segments.curve(self.demand))
