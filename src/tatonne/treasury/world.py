"""The buy-back-and-pay treasury (after Akcin et al., arXiv 2210.12881).

Each step it earns dollars, spends some on buying tokens back at a premium, and pays providers in tokens.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from pydantic import Field, ValidationInfo, field_validator

from tatonne.control.problem import AnyArray
from tatonne.core.contracts import Continuous, Key, Outcome, Role, Totals, World
from tatonne.core.kinds import locate
from tatonne.core.numbers import capitalised
from tatonne.core.result import Result
from tatonne.core.spec import NonNegative, Positive
from tatonne.treasury import answers, measures
from tatonne.treasury.economy import Allocation, Forecast, Pool, cambridge_price, cambridge_supply
from tatonne.treasury.forecast_tables import read_forecast
from tatonne.treasury.objective import FilledLimits, FilledWeights, Limits, Units, Weights
from tatonne.treasury.preferences import Crra, Preference
from tatonne.treasury.samplers import Sampler, SamplerState

ROLE = "treasury"
LOOK_AHEAD = np.array([1, 2, 4, 8])
"""The steps ahead at which a controller sees the supply's shortfall."""
_EMPTY = 1e-6
"""A reserve below this many of the treasury's units has run out."""
Control = Array | tuple[Array, Array, Array]
"""Dollars to buy back with, tokens to pay out, and the premium in dollars a token."""


class Books(NamedTuple):
    """The tokens in circulation, the two reserves, and the price in dollars."""

    supply: Array
    dollars: Array
    tokens: Array
    price: Array


class Terms(NamedTuple):
    """What one step brings from outside."""

    income: Array
    next_turnover: Array
    unlocked: Array
    budget: Array
    """The income from which effort is measured."""
    target: Array


class View(NamedTuple):
    """What a controller sees. It answers with [dollars to buy back, tokens to pay, premium].

    Attributes:
        step: Counted from 0.
        supply: Tokens in circulation.
        dollars: The dollar reserve.
        tokens: The token reserve.
        price: The market price, in dollars.
        target: The price to keep to at this step.
        income: The dollars that this step earns.
        surprise: Demand as a multiple of its forecast.
        shortfalls: Tokens to add to the supply for the price to be on target 1, 2, 4 and 8 steps from now.
        opening_dollars: The dollar reserve at step 0.
        opening_target: The target at step 0.
        most_buy_back: The limit on one step's buy-back, in dollars.
    """

    step: Array
    supply: Array
    dollars: Array
    tokens: Array
    price: Array
    target: Array
    income: Array
    surprise: Array
    shortfalls: Array
    opening_dollars: Array | float
    opening_target: Array
    most_buy_back: Array | float


class State(NamedTuple):
    """The books, with how far demand has strayed from its forecast and the lowest that each reserve has been."""

    step: Array
    books: Books
    surprise: Array
    shocks: SamplerState
    least_dollars: Array
    least_tokens: Array


class Treasury(World[State]):
    """A token treasury that steers its price by buying tokens back and paying them out.

    The defaults are the benchmark case, with monthly steps, quantities in millions and the price in dollars. Any other
    units work too.

    Example:
        >>> from tatonne import treasury
        >>> treasury.Treasury(demand=200, supply=400, target=0.5).bounds.buy_back
        12.0
    """

    takes_any_action: ClassVar[bool] = True
    agent_family: ClassVar[str] = "controller"

    supply: Positive = 100.0
    """Tokens in circulation at the start."""
    dollars: NonNegative = 5.0
    """The opening dollar reserve."""
    tokens: NonNegative = 60.0
    """The opening token reserve."""
    demand: Forecast = Forecast(level=100, growth=0.02, season=0.08)
    """Dollar turnover a step."""
    holding_time: Positive = 1.0
    """Steps for which a token is held: the Cambridge k."""
    income_share: NonNegative = 0.02
    """The share of demand that the treasury earns."""
    target: Forecast = Forecast(growth=0.01)
    """The price to keep to, in dollars."""
    shocks: Sampler | None = None
    """Log returns of demand about its forecast."""
    draws_per_step: Annotated[int, Field(ge=1, le=100_000)] = 1
    """30 for shocks fitted to daily prices, when a step is a month."""
    vesting: Annotated[tuple[Allocation, ...], Field(max_length=100)] = ()
    """Locked tokens that will reach the market."""
    pool: Pool | None = None
    """If given, buy-backs slip along its curve."""
    weights: Weights = Weights()
    """What misses and effort cost."""
    limits: Limits = Limits()
    """The most that it may do in a step."""
    preference: Preference = Crra(aversion=2)
    """Its attitude to risk in the closing reserves."""
    quantities_in: Literal["ones", "thousands", "millions", "billions"] | None = None
    """What tokens and sums of money are counted in, for reports. By default ones, or millions with a supply of 100."""
    step_length: Literal["step", "hour", "day", "week", "month", "quarter", "year"] = "step"
    """What reports call a step."""

    @field_validator("demand", "target", mode="before")
    @classmethod
    def _as_forecast(cls, value: object, field: ValidationInfo) -> object:
        if isinstance(value, int | float):
            return {"level": value}
        if isinstance(value, list | tuple | np.ndarray | str | Path):
            value = {"values": value}
        if isinstance(value, Mapping) and isinstance(value.get("values"), str | Path):
            # One table may hold both forecasts, each under its own name.
            return {**value, "values": read_forecast(locate(Path(value["values"])), str(field.field_name))}
        return value

    @property
    def units(self) -> Units:
        """Its natural sizes of money, price and tokens, to which the default weights and limits are scaled."""
        dollars = self.holding_time * self.demand.first / 100
        return Units(dollars, self.target.first, dollars / self.target.first)

    @property
    def costs(self) -> FilledWeights:
        """The weights, with defaults filled in."""
        return self.weights.filled(self.units)

    @property
    def bounds(self) -> FilledLimits:
        """The limits, with defaults filled in."""
        return self.limits.filled(self.units)

    @property
    def report_wording(self) -> measures.Wording:
        """The units in which reports speak of it."""
        is_benchmark = self.supply == Treasury.model_fields["supply"].default
        scale = self.quantities_in or ("millions" if is_benchmark else "ones")
        return measures.Wording(scale, self.step_length)

    def roles(self) -> Sequence[Role]:
        return [Role(ROLE, 1, Continuous(0, np.inf, (3,)))]

    def usual_actions(self, role: Role) -> tuple[float, list[float]]:
        return 0, [self.bounds.buy_back, self.bounds.payout, self.bounds.premium]

    def opening(self) -> Books:
        """Open the books.

        Returns:
            The supply, the reserves and the price at step 0.
        """
        price = cambridge_price(self.demand.at(0), self.holding_time, jnp.asarray(self.supply))
        return Books._make(jnp.asarray(x, float) for x in (self.supply, self.dollars, self.tokens, price))

    def unlocked(self, after: AnyArray | int, until: AnyArray | int) -> Array:
        """Count the vested tokens that reach the market between two steps.

        Args:
            after: The earlier step, whose own unlocks are left out.
            until: The later step.

        Returns:
            The tokens that are sold, over all allocations.
        """
        sales = (part.sold * (part.unlocked(until) - part.unlocked(after)) for part in self.vesting)
        return sum(sales, jnp.zeros(jnp.shape(until)))

    def terms(self, step: AnyArray | int, surprise: Array | float = 1.0) -> Terms:
        """Forecast what a step brings from outside.

        Args:
            step: One step or an array of them.
            surprise: The multiple of its forecast at which demand is expected to stay.

        Returns:
            The income, the next turnover, the unlocked tokens and the target.
        """
        income = self.income_share * self.demand.at(step) * surprise
        turnover = self.demand.at(step + 1) * surprise
        return Terms(income, turnover, self.unlocked(step, step + 1), income, self.target.at(step))

    def bought(self, spent: Array, price: Array) -> Array:
        """Buy tokens back, through the pool if there is one.

        Args:
            spent: In dollars.
            price: Paid for each, with any premium.

        Returns:
            The tokens bought.
        """
        return spent / price if self.pool is None else self.pool.tokens_for(spent, price, self.opening().price)

    def move(self, books: Books, control: Control, terms: Terms) -> Books:
        """Apply one step's control, whether or not the reserves can bear it. Planners use this as their dynamics.

        Args:
            books: Before the step.
            control: The buy-back in dollars, the payout in tokens, and the premium.
            terms: What the step brings from outside.

        Returns:
            The books after the step.
        """
        buy_back, payout, premium = control
        issued = payout - self.bought(buy_back, books.price + premium)
        supply = books.supply + issued + terms.unlocked
        price = cambridge_price(terms.next_turnover, self.holding_time, supply)
        return Books(supply, books.dollars + terms.income - buy_back, books.tokens - issued, price)

    def affordable(self, books: Books, control: Control, terms: Terms) -> tuple[Array, Array, Array]:
        """Cut a control to the limits and to what the reserves hold.

        Args:
            books: Before the step.
            control: The buy-back, payout and premium that were asked for.
            terms: What the step brings from outside.

        Returns:
            The buy-back, payout and premium that are made.
        """
        limits = self.bounds
        payout, premium = jnp.clip(control[1], 0, limits.payout), jnp.clip(control[2], 0, limits.premium)
        for_sale = books.supply + terms.unlocked + jnp.minimum(payout, books.tokens) - limits.least_supply
        most = jnp.minimum(jnp.minimum(limits.buy_back, books.dollars + terms.income), for_sale * books.price)
        buy_back = jnp.maximum(jnp.minimum(control[0], most), 0)
        return buy_back, jnp.minimum(payout, books.tokens + self.bought(buy_back, books.price + premium)), premium

    def effort(self, control: Control, terms: Terms) -> Array:
        """Charge a control for straying from what income alone would pay for.

        Args:
            control: The buy-back, payout and premium.
            terms: What the step brings from outside.

        Returns:
            The weighted sum of squares.
        """
        buy_back, payout, premium = control
        weights = self.costs
        spending = weights.buy_back * (buy_back - terms.budget) ** 2 + weights.premium * premium**2
        return spending + weights.payout * (payout - terms.budget / terms.target) ** 2

    def miss(self, price: Array, target: Array) -> Array:
        """Charge the price for missing its target.

        Args:
            price: In dollars.
            target: In dollars.

        Returns:
            The weighted square of the difference.
        """
        return self.costs.price * (price - target) ** 2

    def init(self, key: Key) -> State:
        books, shocks = self.opening(), self.shocks.start() if self.shocks else ()
        return State(jnp.int32(0), books, jnp.ones(()), shocks, jnp.full((), jnp.inf), jnp.full((), jnp.inf))

    def view(self, state: State) -> View:
        """Look at the treasury as its controller does.

        Args:
            state: The world's state.

        Returns:
            The observation, with no axis for the agent.
        """
        terms = self.terms(state.step, state.surprise)
        later = state.step + LOOK_AHEAD.astype(np.int32)
        wanted = cambridge_supply(self.demand.at(later) * state.surprise, self.holding_time, self.target.at(later))
        return View(
            step=state.step,
            **state.books._asdict(),
            target=terms.target,
            income=terms.income,
            surprise=state.surprise,
            shortfalls=wanted - state.books.supply - self.unlocked(state.step, later),
            opening_dollars=self.dollars,
            opening_target=self.target.at(0),
            most_buy_back=self.bounds.buy_back,
        )

    def observe(self, state: State) -> Mapping[str, View]:
        return {ROLE: View._make(jnp.asarray(seen)[None] for seen in self.view(state))}

    def _shock(self, key: Key, memory: SamplerState) -> tuple[SamplerState, Array]:
        """The sampler's next state, and the factor by which this step moves demand."""
        if self.shocks is None:
            return memory, jnp.ones(())
        if self.draws_per_step == 1:
            memory, drawn = self.shocks.draw(key, memory)
            return memory, jnp.exp(drawn)
        memory, drawn = self.shocks.walk(key, memory, self.draws_per_step)
        return memory, jnp.exp(drawn.sum())

    def step(self, key: Key, state: State, actions: Mapping[str, Array]) -> tuple[State, Outcome]:
        shocks, change = self._shock(key, state.shocks)
        terms = self.terms(state.step, state.surprise)
        terms = terms._replace(next_turnover=terms.next_turnover * change)
        control = self.affordable(state.books, actions[ROLE][0], terms)
        buy_back, payout, premium = control
        books = self.move(state.books, control, terms)
        target = self.target.at(state.step + 1)
        # The opening miss is charged at the first step, so that the costs add up to the whole.
        opening = jnp.where(state.step == 0, self.miss(state.books.price, terms.target), 0)
        cost = opening + self.effort(control, terms) + self.miss(books.price, target)
        least = jnp.minimum(state.least_dollars, books.dollars), jnp.minimum(state.least_tokens, books.tokens)
        after = State(state.step + 1, books, state.surprise * change, shocks, *least)
        flows = {
            "cost": cost,
            "squared_error": (books.price / target - 1) ** 2,
            "premium_paid": buy_back * premium / (state.books.price + premium),
            "runway": 1.0 - self._has_run_out(after),
            "buy_back": buy_back,
            "payout": payout,
        }
        return after, Outcome({ROLE: -cost[None]}, flows)

    def _has_run_out(self, state: State) -> Array:
        units = self.units
        return (state.least_dollars < _EMPTY * units.dollars) | (state.least_tokens < _EMPTY * units.tokens)

    def describe(self, state: State) -> Mapping[str, Array]:
        return state.books._asdict() | {
            "target": self.target.at(state.step),
            "exhausted": self._has_run_out(state).astype(float),
            "dollars_drawn": jnp.maximum(self.dollars - state.least_dollars, 0),
            "tokens_drawn": jnp.maximum(self.tokens - state.least_tokens, 0),
        }

    def summarise(self, totals: Totals) -> Mapping[str, np.ndarray]:
        measures.require_finite(totals.whole["cost"])
        found = measures.metrics(totals.whole, totals.final, totals.steps)
        return found | {"steps": np.full(len(found["cost"]), float(totals.steps))}

    def present(self, result: Result) -> Result:
        steps = int(result.samples("steps")[0])
        result = measures.present(result, self.report_wording, steps)
        return result.answered(capitalised(answers.of_run(result, self.report_wording, steps)))
