"""The tracker as an agent: bounds, bookkeeping, and when to follow the filter or the scout."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from pydantic import Field

from tatonne.core.contracts import Key, Role
from tatonne.core.params import LEAF
from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.forecast.traffic import Clock
from tatonne.pricing.sellers.batching import one_at_a_time
from tatonne.pricing.sellers.daily_limit import RecentPrices
from tatonne.pricing.sellers.guarded import GuardedSeller
from tatonne.pricing.sellers.tracker import belief as filtering
from tatonne.pricing.sellers.tracker import choice, fees
from tatonne.pricing.sellers.tracker.belief import Belief
from tatonne.pricing.sellers.tracker.choice import SHIFTS, Objective
from tatonne.pricing.sellers.tracker.hypotheses import CELL, POSITIONS, SATURATION, demand_at
from tatonne.pricing.sellers.tracker.scout import AT_LOOK, ON_THE_WAY, Scout, either
from tatonne.pricing.sellers.tracker.seasons import Seasons
from tatonne.pricing.sellers.tracker.silence import Silence
from tatonne.pricing.trade import SellerExperience, Window

_LARGEST_COUNT = 1e12
"""Larger counts are cut to this, so that their squares stay within float32."""
_BELOW_LEAST_FEE = 50
"""Asking less than the least fee over this gains nothing more."""
_FEE_HAS_FALLEN = 0.85
"""When the least fee falls to this part of itself, higher asks are worth another look."""
_FALL = 1.0
"""A fall of the log-price by this much, while it still sold, may have been bad luck. The scout checks the way back."""
_NEAR_HOME, _AT_TARGET = 0.2, 0.02
"""How close a log-price must be to the best one, or to a look's, to count as being there."""
_HARDLY_AWAY = 0.1
"""The part of a window that may run at a look's price, for the filter still to learn from it."""
_FAR_BELOW = 0.3
"""A search that ends this far below the last sale, in log-price, goes back to try that price again."""
_PROMPT = 0.8
"""Controls measure the starting price only if at least this part of a window runs at its own price."""
_PENALTY_RATE, _PENALTY_GROWTH, _LARGEST_PENALTY = 0.02, 0.3, 100
"""In each window the penalty on dropped queries moves by the rate times the excess, and faster as it grows."""
_DROP_TOLERANCE = 0.02
"""Added to the target when the excess is measured against it, so that a tiny target does not make the penalty swing."""


class TrackerState(NamedTuple):
    """All that the tracker carries between windows. Prices are logs, measured from the starting price.

    "Home" is the price that the filter thinks best, and a "look" is the scout's trial of a distant price. Saved pricers
    store these fields, and those of their parts, by name.
    """

    belief: Belief
    value: Float[Array, " candidates"]
    """The expected profit of each candidate price."""
    scout: Scout
    recent: Float[Array, "3"]
    """The last three prices, newest first."""
    away: Float[Array, "3"]
    """For each of those: 0 at home, `ON_THE_WAY` to a look or back, or `AT_LOOK`."""
    least_fee: Scalar
    """What a query is thought to pay however little is asked, in units of the starting price."""
    drop_penalty: Scalar
    """The Lagrange multiplier that enforces `drop_target`."""
    silence: Silence
    windows: Int[Array, ""]
    seasons: Seasons
    recent_prices: RecentPrices
    own_price: Scalar
    """The last price that was not a control's."""
    last_rate: Scalar
    """Queries a second in the last measured window."""
    peak: Scalar
    """The highest that home has been since the scout was last sent out for a fall."""

    @property
    def clock(self) -> Clock:
        """The time of the week."""
        return self.seasons.forecaster.clock

    @property
    def home(self) -> Scalar:
        """The price that the filter thinks best."""
        return self.belief.centre + jnp.asarray(SHIFTS * CELL, jnp.float32)[self.value.argmax()]

    @property
    def is_looking(self) -> Flag:
        """Whether the scout is trying a distant price."""
        return self.scout.is_looking(self.away, self.belief.lag_parts())


class DemandTracker(GuardedSeller[TrackerState]):
    """Maximises profit from machines, which answer a price at once and may have hard budgets.

    It learns from its own counts and, where it sees them, its fees.

    Example:
        >>> from tatonne.pricing import DemandTracker
        >>> seller = DemandTracker(start_price=3e-6, floor=1e-8, ceiling=1e-3)
    """

    drop_target: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Give up profit until no more than this share of queries is lost to the price."""
    prompt: Annotated[bool, LEAF] = False
    """Whether each window is known to run wholly at its own price, so that controls hold whatever lag is suspected."""

    def init(self, key: Key, role: Role) -> TrackerState:
        zero = jnp.zeros(())
        return TrackerState(
            Belief.around(zero),
            jnp.zeros(len(SHIFTS)),
            Scout.ready(key),
            recent=jnp.zeros(3),
            away=jnp.zeros(3),
            least_fee=zero,
            drop_penalty=zero,
            silence=Silence.start(),
            windows=jnp.int32(0),
            seasons=Seasons.blank(),
            recent_prices=RecentPrices.none(),
            own_price=zero,
            last_rate=zero,
            peak=zero,
        )

    def _objective(self, state: TrackerState, window: Window) -> Objective:
        floor, ceiling = self.log_bounds(window)
        bottom, top = state.silence.limits()
        lowest_useful = jnp.log(state.least_fee / _BELOW_LEAST_FEE + 1e-30)
        low = jnp.clip(jnp.maximum(lowest_useful, bottom), floor, ceiling)
        supply = window.supply
        most = None if supply is None else jnp.minimum(supply.capacity, supply.pace(window.seconds))
        cost = window.cost / self.start_price
        return Objective(cost, state.least_fee, state.drop_penalty, low, jnp.clip(top, low, ceiling), most)

    def act(self, key: Key, state: TrackerState, observation: Window) -> tuple[Scalar, tuple[()]]:
        objective = self._objective(state, observation)
        aim = choice.choose(key, state.belief, state.value, objective)
        aim = jnp.where(state.is_looking, state.scout.target(state.home, objective), aim)
        aim = jnp.where(state.silence.is_waiting(state.clock, observation.seconds), state.silence.last_sale, aim)
        log_price = jnp.clip(aim, *self.allowed(state, observation)) * (state.windows > 0)
        return jnp.clip(self.start_price * jnp.exp(log_price), *self.bounds(observation.cost)), ()

    def learn(self, key: Key, state: TrackerState, experience: SellerExperience) -> TrackerState:
        # One tracker already fills the vector unit, so a batch of them is quickest one at a time.
        return one_at_a_time(DemandTracker._learn)(self, key, state, experience)

    def _learn(self, key: Key, state: TrackerState, experience: SellerExperience) -> TrackerState:
        window, supply = experience.next_observation, experience.observation.supply
        objective, posted = self._objective(state, experience.observation), self.log_price(experience.action)
        is_full = jnp.asarray(False) if supply is None else supply.is_used_up_by(window)
        before, state = state, self._posted(state, posted, objective, window)

        # A silence that is expected, or that comes of having nothing to sell, says nothing about the price.
        is_quiet = (window.queries == 0) & (state.silence.is_expected(posted, state.clock, window.seconds) | is_full)
        waited = state.silence.after_nothing(posted, -jnp.inf, jnp.asarray(False), window.elapsed())
        state = state._replace(silence=either(is_quiet, waited, state.silence))
        is_informative = ~is_quiet & (window.queries >= 0)
        state = jax.lax.cond(
            is_informative,
            lambda state: self._measured(key, state, objective, window, is_full),
            lambda same: same,
            state,
        )

        belief, objective = filtering.elapse(state.belief), self._objective(state, window)
        state = state._replace(belief=belief, value=choice.values(belief, objective, self.drop_target is not None))
        if window.is_control is None:
            return state
        # A control above home shows what a rise would sell. Any other would mislead the filter, or break off a look.
        would_mislead = (posted < before.home) | before.is_looking | (before.away[0] > 0)
        is_ignored = (window.is_control > 0) & would_mislead
        seasons = state.seasons._replace(features=before.seasons.features)
        return either(is_ignored, before._replace(seasons=seasons, recent_prices=state.recent_prices), state)

    def _posted(self, state: TrackerState, posted: Scalar, objective: Objective, window: Window) -> TrackerState:
        """The state once a window has passed at this price, before its count is known."""
        is_away = (state.is_looking | (state.away[0] > 0)) & (abs(posted - state.home) > _NEAR_HOME)
        has_arrived = state.is_looking & (abs(posted - state.scout.target(state.home, objective)) < _AT_TARGET)
        seasons, growth = state.seasons.elapse(window)
        belief = filtering.recentre(state.belief, jnp.asarray(SHIFTS)[state.value.argmax()])
        return self.noted(state, posted, window)._replace(
            belief=belief._replace(exposure=belief.exposure / growth),
            recent=jnp.where(state.windows > 0, jnp.append(posted, state.recent[:-1]), posted),
            away=jnp.append(jnp.where(has_arrived, AT_LOOK, ON_THE_WAY * is_away), state.away[:-1]),
            windows=state.windows + 1,
            seasons=seasons,
        )

    def _measured(
        self, key: Key, state: TrackerState, objective: Objective, window: Window, is_full: Flag
    ) -> TrackerState:
        """The state after learning from a window whose count is known."""
        belief, silence = state.belief, state.silence
        count, parts = jnp.clip(jnp.nan_to_num(window.queries), 0, _LARGEST_COUNT), belief.lag_parts()
        last_count = state.last_rate * window.seconds
        belief = filtering.with_plain_noise(belief, state.recent, count, last_count, state.windows)
        has_sold, is_home = count > 0, (parts * (state.away > 0)).sum() < _HARDLY_AWAY
        looked = state.recent[(state.away == AT_LOOK).argmax()]
        scout, has_won, sold = state.scout.judge(key, belief, objective, state.away, looked, count, window.seconds)

        # Start afresh at a look that won or, when traffic comes back during a search, at the price that used to sell.
        is_back = has_sold & (silence.searches > 0) & (silence.last_sale > belief.centre + _FAR_BELOW)
        prices, sales = either(has_won, (looked, sold), (state.recent, count))
        belief = either(has_won | is_back, belief.afresh(jnp.where(has_won, looked, silence.last_sale)), belief)
        lasting = state.seasons.forecaster.volatility.burst
        learnt, demand = filtering.observe(belief, prices, sales, window.seconds, lasting, is_full)
        learnt = learnt._replace(lag=jnp.where(has_sold | ~silence.is_long(), learnt.lag, belief.lag))
        # A look says little about the shape near home, but much about the lag.
        belief = either(has_won | is_home, learnt, belief._replace(lag=learnt.lag))

        highest_sold = jnp.maximum(state.recent.max(), silence.last_sale)
        sold_at = jnp.where(is_home, jnp.minimum(state.belief.centre, highest_sold), silence.last_sale)
        after_sale = silence.after_sale(jnp.where(has_won, looked, sold_at), count, state.clock, window.seconds)
        after_nothing = silence.after_nothing(state.recent.max(), objective.low, is_home, window.elapsed())
        silence = either(has_sold, after_sale, after_nothing)
        belief = either(silence.wait > 0, belief.afresh(silence.last_sale), belief)

        least_fee = fees.least_fee(state.least_fee, state.recent, parts, window.fees / (count * self.start_price))
        has_fallen = has_sold & ~state.silence.is_long() & (belief.centre < state.peak - _FALL)
        scout = either(least_fee < _FEE_HAS_FALLEN * state.least_fee, Scout.ready(key), scout)
        scout = either(has_fallen, scout.upwards(), scout)
        return state._replace(
            belief=belief,
            scout=either(silence.is_long(), scout.postponed(), scout),
            away=state.away * ~has_won,
            least_fee=least_fee,
            last_rate=count / window.seconds,
            peak=jnp.where(has_fallen | state.silence.is_long(), belief.centre, jnp.maximum(state.peak, belief.centre)),
            drop_penalty=self._drop_penalty(state, belief),
            silence=silence,
            seasons=state.seasons.observe(count, demand, window.seconds, is_full, is_home & ~has_won),
        )

    def _drop_penalty(self, state: TrackerState, belief: Belief) -> Scalar:
        """A Lagrange multiplier, raised while more is dropped than the target allows."""
        if self.drop_target is None:
            return state.drop_penalty
        served = (belief.weight * demand_at(state.recent[0] - belief.centre) / SATURATION).sum()
        excess = (1 - served - self.drop_target) / (self.drop_target + _DROP_TOLERANCE)
        step = _PENALTY_RATE * excess * (1 + _PENALTY_GROWTH * state.drop_penalty)
        return jnp.clip(state.drop_penalty + step, 0, _LARGEST_PENALTY)

    def describe(self, state: TrackerState) -> dict[str, Scalar]:
        weight = state.belief.weight.sum(axis=0)
        spread = jnp.sqrt((weight * (POSITIONS - (weight * POSITIONS).sum()) ** 2).sum())
        # Until something sells again, a silence is no verdict on the price that used to sell.
        best = jnp.where(state.silence.seconds > 0, state.silence.last_sale, state.home)
        return {"policy_price": self.start_price * jnp.exp(best), "policy_spread": spread}

    def effect(self, state: TrackerState, window: Window) -> tuple[Scalar, Scalar]:
        belief, objective = state.belief, self._objective(state, window)
        now, at_start = belief.relative_demand(state.recent[0]), belief.relative_demand(0.0)
        # Where buyers pay a minimum above the starting price, each sale at it would have been worth that much more.
        at_start *= jnp.where(objective.cost < 1, objective.margin(0.0) / (1 - objective.cost), 1)
        # The filter does not learn from a look, and so cannot say what one did.
        effect = jnp.where(state.away[0] > 0, jnp.nan, jnp.log((now + 1e-9) / (at_start + 1e-9)))
        is_late = (belief.lag_parts()[0] < _PROMPT) & jnp.logical_not(self.prompt)
        return effect, jnp.where(is_late, jnp.inf, 0)

    def demand_curve(self, state: TrackerState, prices: np.ndarray, window: Window[float]) -> np.ndarray:
        return np.transpose([state.belief.rates(np.log(price / self.start_price)) for price in prices])
