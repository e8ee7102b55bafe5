"""The query market, as a world that the engine can run."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32
from pydantic import Field, field_validator, model_validator

from tatonne.core.contracts import Continuous, Key, Outcome, Role, Totals, World
from tatonne.core.errors import InputError
from tatonne.core.params import LEAF, Params
from tatonne.core.plan import Group
from tatonne.core.result import Result
from tatonne.core.spec import Fraction
from tatonne.pricing.arrays import BySeller, Index, Scalar
from tatonne.pricing.demand import Cliff, Demand, Tiers
from tatonne.pricing.market import measures, panels, supplies
from tatonne.pricing.market.answer import answer
from tatonne.pricing.market.clairvoyant import Clairvoyant
from tatonne.pricing.market.clearing import Marketplace, Trade
from tatonne.pricing.market.convergence import Convergence
from tatonne.pricing.market.memory import Memory, Perception
from tatonne.pricing.market.noise import Gaussian, Noise
from tatonne.pricing.market.schedules import Constant, Schedule, Step
from tatonne.pricing.market.segments import NO_BID, Buyers, Product
from tatonne.pricing.routers.choosing import Choice
from tatonne.pricing.routers.gateway_2026 import Gateway2026
from tatonne.pricing.routers.splitting import Cheapest, Router
from tatonne.pricing.sellers.follower import Follower
from tatonne.pricing.sellers.model.agent import DemandModel
from tatonne.pricing.sellers.tracker.agent import DemandTracker
from tatonne.pricing.trade import UNLIMITED, Seller, Window

_NEVER = 2 * 10**9
"""A step that no run reaches."""
_MOST_PAIRED = 2000
"""Seeing rivals and sharing capacity each need a table of all pairs of sellers."""
_ROUNDING = 1e-6
"""Shares in float32 can miss a whole by this much."""
_HEADROOM_OVER_CLIFF, _HEADROOM_WITH_TAIL = 1.25, 2.0
"""Learners from outside this package try prices up to these multiples of the budget."""
_SHARED_HISTORY = 4
"""All delays of under three steps keep this many prices, and so share one compiled program."""


class MarketState(NamedTuple):
    """All that the market carries from one step to the next."""

    step: Index
    schedule_keys: UInt32[Array, "2 2"]
    """A key for the budget and one for the traffic, which stay the same throughout a run."""
    posted: Float[Array, "history sellers"]
    """Recent prices, newest first."""
    routing: object
    """The router's own state in each segment."""
    burst: Scalar
    """What the noise carries from step to step."""
    remembered: BySeller | None
    """The price that each seller's buyers have in mind; None if they have no memory."""
    window: Window
    optimum: Float[Array, "objectives budgets traffics"]
    """The clairvoyant's best earnings."""
    convergence: Convergence


class Seating(Params):
    """What follows from who plays."""

    marketplace: Marketplace
    clairvoyant: Clairvoyant
    recovery: Annotated[tuple[int, int], LEAF]
    has_limits: bool
    """Whether any seller has a capacity or a stock."""
    has_stock: bool
    history: int
    """How many posted prices to keep. Short delays share one length, and so one compiled program."""


class QueryMarket(World[MarketState]):
    """Sellers post prices, a router splits the buyers' queries between them, and each seller sees only its own sales.

    Metrics use expected traffic, given the prices posted. Noise is only in what sellers see and learn from.

    Example:
        >>> from tatonne.pricing import QueryMarket
        >>> market = QueryMarket(budget=5e-5, router="gateway-2022", noise="poisson")
        >>> market.budget.span()
        (5e-05, 5e-05)
    """

    double: ClassVar[bool] = False
    takes_any_action: ClassVar[bool] = True
    agent_family: ClassVar[str] = "seller"
    traits: ClassVar[type[Params]] = Seller
    conditions: ClassVar[tuple[str, ...]] = ("budget", "traffic", "noise", "demand", "memory")

    budget: Schedule = Constant(level=2e-6)
    """What a buyer will pay for a query. Sellers never see it."""
    traffic: Schedule = Constant(level=1.0)
    """Queries offered a second."""
    seconds: Annotated[float, Field(ge=1e-3, le=1e7)] = 60.0
    """The length of a step."""
    demand: Demand = Cliff()
    """The share of buyers who pay a given multiple of the budget."""
    buyers: tuple[Buyers, ...] = ()
    """Groups of buyers who each decide alone."""
    products: tuple[Product, ...] = ()
    """What is sold; by default one thing."""
    memory: Memory | None = None
    """How buyers answer the prices that they remember; by default they have none."""
    router: Router = Cheapest()
    """The mechanism that splits queries between sellers."""
    noise: Noise = Gaussian()
    """The noise in the counts that sellers see."""
    delay: Annotated[float, Field(ge=0, le=100)] = 0.0
    """Steps until a posted price takes effect; sellers are not told. A fraction splits the window."""
    missing: Fraction | None = None
    """The odds that a seller's window goes unmeasured."""
    show_fees: Annotated[bool, LEAF] = True
    """Whether sellers see what they were paid."""
    show_rivals: bool = False
    """Whether sellers see their rivals' last asks."""
    recovery: tuple[Step, Step] | None = None
    """The steps over which recovery is timed. By default, from the last jump in budget or traffic."""
    seating: Seating | None = Field(default=None, exclude=True, repr=False)
    """What follows from who plays. `seat` fills it in."""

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

    def responder(self, group: Group) -> DemandTracker | DemandModel:
        lowest_budget, _ = self.budget.span()
        pricer = DemandTracker if self.memory is None else DemandModel
        return pricer(start_price=float(lowest_budget) / 2)

    def usual_actions(self, role: Role) -> tuple[float, float]:
        """Up to a little over what anyone will pay; or twice the budget, where demand has a tail."""
        headroom = _HEADROOM_OVER_CLIFF if isinstance(self.demand, Cliff) else _HEADROOM_WITH_TAIL
        return 0.0, headroom * float(self.budget.span()[1] * np.max(self._seated.clairvoyant.unit))

    def seat(self, groups: Sequence[Group]) -> "QueryMarket":
        sellers = sum(group.count for group in groups)
        if sellers > _MOST_PAIRED and (self.show_rivals or any(group.traits.operator for group in groups)):
            raise InputError(f"show_rivals and operators work for up to {_MOST_PAIRED:,} sellers, not {sellers:,}.")
        _require_consistent(groups, self.show_rivals)
        marketplace = Marketplace.of(self.products, self.buyers, groups)
        budget, traffic = self.budget.on_steps(self.seconds), self.traffic.on_steps(self.seconds)
        has_stock = any(group.traits.stock < UNLIMITED for group in groups)
        jumps = [jump for level in (self.budget, self.traffic) if (jump := level.last_jump()) is not None]
        seating = Seating(
            marketplace=marketplace,
            clairvoyant=Clairvoyant.facing(
                groups, budget, traffic, marketplace.price_unit() * self.router.budgets(sellers)
            ),
            has_limits=has_stock or any(group.traits.capacity < UNLIMITED for group in groups),
            has_stock=has_stock,
            recovery=self.recovery or (max(jumps, default=_NEVER), _NEVER),
            history=max(int(self.delay) + 2, _SHARED_HISTORY) if self.delay else 1,
        )
        # These are now arrays in the seating. Left in place, each new value would compile again.
        cleared = {"recovery": None, "buyers": (), "products": ()}
        return self.model_copy(update={"seating": seating, "budget": budget, "traffic": traffic, **cleared})

    @property
    def _seated(self) -> Seating:
        if self.seating is None:
            raise InputError("the market has no sellers yet. Run it with agents, or call its `seat` method.")
        return self.seating

    def roles(self) -> Sequence[Role]:
        return [Role("seller", len(self._seated.clairvoyant.is_subject), Continuous(0, np.inf))]

    def _clear(
        self, routing: object, prices: BySeller, in_mind: BySeller, budget: Scalar, traffic: Scalar, part: float = 1
    ) -> tuple[object, Trade]:
        perception = Perception(prices) if self.memory is None else self.memory.perception(prices, in_mind, budget)
        return self._seated.marketplace.clear(
            self.router, self.demand, routing, perception, budget, traffic, part * self.seconds
        )

    def init(self, key: Key) -> MarketState:
        marketplace = self._seated.marketplace
        memory, cost = marketplace.router_states(self.router), jnp.asarray(marketplace.usual_cost())
        unmeasured, schedule_keys = jnp.full_like(cost, jnp.nan), jax.random.split(key)
        supply = supplies.at_first(marketplace.sellers) if self._seated.has_limits else None
        window = Window(
            unmeasured, unmeasured, jnp.full_like(cost, self.seconds), cost, self._rivals(unmeasured), supply
        )
        if self._seated.has_stock:
            due = supplies.offered_in_time(
                marketplace.sellers, partial(self.traffic.at, schedule_keys[1]), self.seconds
            )

        def earnings(prices: BySeller, budget: Scalar, traffic: Scalar) -> Float[Array, "2 sellers"]:
            def settle(memory: object, _: None) -> tuple[object, Trade]:
                return self._clear(memory, prices, prices, budget, traffic)

            _, trades = jax.lax.scan(settle, memory, length=self.router.settling_steps)
            # The first quarter of the steps only lets the router settle.
            settled = jax.tree.map(lambda part: part[len(part) // 4 :].mean(axis=0), trades)
            earned = jnp.stack([settled.fees, settled.fees - settled.cost])
            if self._seated.has_stock:
                earned *= jnp.minimum(1, marketplace.sellers.stock / (due * settled.units + 1e-20))
            return earned

        cliffs = (*self.demand.cliffs(), *self.router.cliffs(), marketplace.cliffs())
        return MarketState(
            step=jnp.int32(0),
            schedule_keys=schedule_keys,
            posted=jnp.zeros((self._seated.history, len(cost))),
            routing=memory,
            burst=jnp.zeros(()),
            remembered=None if self.memory is None else unmeasured,
            window=window,
            optimum=self._seated.clairvoyant.tabulate(earnings, cliffs, self.budget.span(), self.traffic.span()),
            convergence=Convergence.ready(),
        )

    def _rivals(self, prices: BySeller) -> Float[Array, "sellers sellers"] | None:
        return jnp.where(self._seated.marketplace.compete(), prices, jnp.nan) if self.show_rivals else None

    def observe(self, state: MarketState) -> Mapping[str, Window]:
        return {"seller": state.window}

    def step(self, key: Key, state: MarketState, actions: Mapping[str, Array]) -> tuple[MarketState, Outcome]:
        clairvoyant = self._seated.clairvoyant
        budget = self.budget.at(state.schedule_keys[0], state.step)
        traffic = self.traffic.at(state.schedule_keys[1], state.step)
        prices = jnp.nan_to_num(jnp.maximum(actions["seller"], 0.0), nan=NO_BID, posinf=NO_BID)
        posted = jnp.where(state.step == 0, prices, jnp.concatenate([prices[None], state.posted[:-1]]))

        state, trade = self._trade(state, posted, budget, traffic)
        offered = traffic * self.seconds
        unserved = 1 - trade.delivered.sum()
        trade = jax.tree.map(lambda each: each * offered, trade)
        burst, window, realised = self._measure(key, state, trade)
        reward = realised * (trade.fees - trade.cost)

        spans = self.budget.span(), self.traffic.span()
        best_revenue, best_profit = clairvoyant.look_up(state.optimum, (budget, traffic), *spans)
        if self._seated.has_stock and state.window.supply is not None:
            # What is left for later depends on what really sold, so here the metrics follow the counts.
            trade = jax.tree.map(lambda each: each * realised, trade)
            unserved = 1 - trade.delivered.sum() / jnp.maximum(offered, 1e-20)
            is_open = (clairvoyant.is_subject * supplies.is_open(state.window.supply, self.seconds)).any()
            best_revenue, best_profit = best_revenue * is_open, best_profit * is_open
        dropped = offered * jnp.where(unserved < _ROUNDING, 0, unserved)
        earned, profit = (trade.fees * clairvoyant.is_subject).sum(), trade.fees - trade.cost
        flows = {
            "budget": budget,
            "offered": offered,
            "dropped": dropped,
            "refused": trade.refused.sum(),
            "spendable": budget * offered * self._seated.marketplace.mean_budget(),
            "fees": trade.fees.sum(),
            "buyer_surplus": trade.surplus.sum(),
            "learners_revenue": earned,
            "learners_profit": (profit * clairvoyant.is_subject).sum(),
            "best_revenue": best_revenue * budget * offered,
            "best_profit": best_profit * budget * offered,
            "ask": prices,
            "served": trade.queries,
            "revenue": trade.fees,
            "profit": profit,
        }
        state = state._replace(
            step=state.step + 1,
            posted=posted,
            burst=burst,
            window=window._replace(rivals=self._rivals(prices)),
            convergence=state.convergence.tick(state.step, earned, flows["best_revenue"], self._seated.recovery),
        )
        return state, Outcome({"seller": reward}, flows)

    def _trade(self, state: MarketState, posted: Array, budget: Scalar, traffic: Scalar) -> tuple[MarketState, Trade]:
        """The state with what buyers and the router now remember, and the trade for each query offered."""
        whole, part = jnp.int32(self.delay), self.delay % 1
        prices = posted[0] if len(posted) == 1 else posted[whole]
        remembered, in_mind = None, prices
        if self.memory is not None and state.remembered is not None:
            remembered, in_mind = self.memory.after(state.remembered, prices, self.seconds)
        if len(posted) == 1:
            routing, trade = self._clear(state.routing, prices, in_mind, budget, traffic)
        else:
            routing, older = self._clear(state.routing, posted[whole + 1], in_mind, budget, traffic, part)
            routing, newer = self._clear(routing, prices, in_mind, budget, traffic, 1 - part)
            trade = jax.tree.map(lambda old, new: part * old + (1 - part) * new, older, newer)
        return state._replace(routing=routing, remembered=remembered), trade

    def _measure(self, key: Key, state: MarketState, trade: Trade) -> tuple[Scalar, Window, BySeller]:
        """The noise's memory, what each seller sees of its expected trade, and what it really sold over that."""
        burst, counts = self.noise.draw(key, state.burst, trade.queries)
        realised = counts / jnp.maximum(trade.queries, 1e-20)
        realised = jnp.minimum(
            realised, self._seated.marketplace.sellers.capacity * self.seconds / jnp.maximum(trade.load, 1e-20)
        )
        supply = state.window.supply
        if supply is not None:
            realised, supply = supplies.sell(supply, realised, trade.units, self.seconds)
        seen = realised
        if self.missing is not None:
            seen = jnp.where(
                jax.random.uniform(jax.random.fold_in(key, 1), realised.shape) < self.missing, jnp.nan, realised
            )
        window = state.window._replace(
            queries=seen * trade.units,
            fees=jnp.where(self.show_fees, seen * trade.fees, jnp.nan),
            cost=jnp.where(trade.units > 1e-6, trade.cost / trade.units, state.window.cost),
            supply=supply,
        )
        return burst, window, realised

    def describe(self, state: MarketState) -> Mapping[str, Array]:
        elapsed, met = state.convergence.elapsed, state.convergence.met
        return {"converging": elapsed[0], "converged": met[0], "recovering": elapsed[1], "recovered": met[1]}

    def summarise(self, totals: Totals) -> Mapping[str, np.ndarray]:
        return measures.summarise(totals, timed_recovery=self._seated.recovery[0] < totals.steps)

    def present(self, result: Result) -> Result:
        seated = self._seated
        has_hard_budgets = isinstance(self.demand, Cliff | Tiers) and not isinstance(self.router, Choice)
        sells_queries = has_hard_budgets and self.memory is None and not seated.has_stock
        result = measures.explain(result, sells_queries)
        result = result.answered(answer(result, seated.clairvoyant, sells_queries))
        return panels.present(result, seated.marketplace.segments.curve(self.demand), sells_queries)


def _require_consistent(groups: Sequence[Group], show_rivals: bool) -> None:
    for group in groups:
        if isinstance(group.agent, Follower) and not show_rivals:
            raise InputError(f"agents.{group.name}: a follower must see its rivals. Set world.show_rivals = true.")
        if (group.traits.stock < UNLIMITED) != (group.traits.deadline < UNLIMITED):
            raise InputError(
                f"agents.{group.name}: stock and deadline go together. Give both, the deadline in seconds."
            )
