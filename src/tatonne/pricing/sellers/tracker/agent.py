"""The tracker as an agent: bounds, bookkeeping, and when to trust the filter or the scout."""

from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import polars as pl
from jax.custom_batching import sequential_vmap
from pydantic import Field

from tatonne.core.contracts import Experience, Key, Role
from tatonne.pricing.sellers.bounded import RANGE, BoundedSeller
from tatonne.pricing.sellers.tracker import belief as filtering
from tatonne.pricing.sellers.tracker import choice
from tatonne.pricing.sellers.tracker.belief import Belief
from tatonne.pricing.sellers.tracker.choice import SHIFTS, Terms
from tatonne.pricing.sellers.tracker.hypotheses import POSITIONS
from tatonne.pricing.sellers.tracker.scout import Scout, either
from tatonne.pricing.trade import Window

_BELOW_LEAST_FEE = 50
"""Asking less than the least fee over this gains nothing more."""
_DROUGHT = 25
_MOSTLY = 0.85


class TrackerState(NamedTuple):
    belief: Belief
    value: Any
    """Of each candidate price."""
    scout: Scout
    recent: Any
    """The last three log-prices, newest first, from the starting price."""
    away: Any
    """For each of those: 0 at home, 1 on the way to a look or back, 2 at the look."""
    least_fee: Any
    drop_penalty: Any
    last_sale: Any
    """The log-price thought best when queries last came."""
    drought: Any
    """Windows since then, each counted in part if it might well have been empty anyway."""
    sales: Any
    """A running mean of the queries in a window."""
    windows: Any


class DemandTracker(BoundedSeller):
    """Maximises profit from its own counts and, where it sees them, its fees."""

    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 10.0
    """The largest factor between one price and the next."""
    drop_target: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Give up profit until no more than this share of queries is lost to the price."""

    def init(self, key: Key, role: Role) -> TrackerState:
        zero, scout = jnp.zeros(()), Scout.ready(key)
        three = jnp.zeros(3)
        return TrackerState(
            Belief.around(zero),
            jnp.zeros(len(SHIFTS)),
            scout,
            recent=three,
            away=three,
            least_fee=zero,
            drop_penalty=zero,
            last_sale=zero,
            drought=zero,
            sales=zero + 3,
            windows=jnp.int32(0),
        )

    def _terms(self, state: TrackerState, window: Window) -> Terms:
        low, high = (jnp.log(bound / self.start_price) for bound in self.bounds(window.cost))
        # In a drought, sink far below the last sale only slowly, so that the way back is short.
        sunk = state.last_sale - 5.5 - 0.005 * state.drought
        low = jnp.clip(jnp.maximum(jnp.log(state.least_fee / _BELOW_LEAST_FEE + 1e-30), sunk), low, high)
        # Whatever the filter thinks, silence must bring the price down.
        high = jnp.where(state.drought > 4, jnp.clip(state.last_sale - 0.4 * (state.drought - 4), low, high), high)
        return Terms(window.cost / self.start_price, state.least_fee, state.drop_penalty, low, high)

    def _home(self, state: TrackerState) -> Any:
        return state.belief.centre + jnp.asarray(SHIFTS * choice.CELL, jnp.float32)[state.value.argmax()]

    def _is_looking(self, state: TrackerState) -> Any:
        """A look is held until, given the lag, some window is sure to run mostly at it."""
        parts, held = state.belief.lag_parts(), (state.away == 2).sum()
        covered = jnp.stack([0.0, parts.max(), 1 - parts[::2].min(), 1.0])[held]
        return (state.scout.wait <= 0) & (covered < _MOSTLY) & ((held == 0) | (state.away[0] == 2))

    def act(self, key: Key, state: TrackerState, observation: Window) -> tuple[Any, Any]:
        terms = self._terms(state, observation)
        aim = choice.choose(key, state.belief, state.value, terms)
        aim = jnp.where(self._is_looking(state), state.scout.target(self._home(state), terms), aim)
        step = jnp.log(self.max_step) * (1 - 1e-5) * (state.windows > 0)
        log_price = jnp.clip(aim, state.recent[0] - step, state.recent[0] + step)
        return jnp.clip(self.start_price * jnp.exp(log_price), *self.bounds(observation.cost)), ()

    def learn(self, key: Key, state: TrackerState, experience: Experience) -> TrackerState:
        # One tracker already fills the vector unit, so a batch of them is quickest one at a time.
        return sequential_vmap(DemandTracker._learn)(self, key, state, experience)

    def _learn(self, key: Key, state: TrackerState, experience: Experience) -> TrackerState:
        window, terms = experience.next_observation, self._terms(state, experience.observation)
        count, is_measured = jnp.clip(jnp.nan_to_num(window.queries), 0, 1e12), window.queries >= 0
        posted = jnp.log(jnp.maximum(experience.action / self.start_price, 1e-3 / RANGE))
        home = self._home(state)
        target = state.scout.target(home, terms)
        is_looking = self._is_looking(state)
        is_travelling = (is_looking | (state.away[0] > 0)) & (abs(posted - home) > 0.2)
        away = jnp.where(is_looking & (abs(posted - target) < 0.02), 2.0, is_travelling)
        state = state._replace(
            belief=filtering.recentre(state.belief, jnp.asarray(SHIFTS)[state.value.argmax()]),
            recent=jnp.where(state.windows > 0, jnp.append(posted, state.recent[:-1]), posted),
            away=jnp.append(away, state.away[:-1]),
            windows=state.windows + 1,
        )
        state = either(is_measured, self._measured(key, state, terms, count, window), state)
        belief, terms = filtering.elapse(state.belief), self._terms(state, window)
        return state._replace(belief=belief, value=choice.values(belief, terms, self.drop_target is not None))

    def _measured(self, key: Key, state: TrackerState, terms: Terms, count: Any, window: Window) -> TrackerState:
        belief, has_sold = state.belief, count > 0
        parts = belief.lag_parts()
        is_home = (parts * (state.away > 0)).sum() < 0.1
        looked = state.recent[state.away.argmax()]
        scout, has_won, sold = _scouted(key, state, terms, parts, looked, count, window.seconds)

        # Start afresh at a look that won or, when a long drought ends, at the price that used to sell.
        is_back = has_sold & (state.drought >= _DROUGHT) & (state.last_sale > belief.centre + 0.3)
        fresh = Belief.around(jnp.where(has_won, looked, state.last_sale))
        belief = either(has_won | is_back, fresh._replace(lag=belief.lag, burstiness=belief.burstiness), belief)
        prices, sales = either(has_won, (looked, sold), (state.recent, count))
        learnt = filtering.observe(belief, prices, sales, window.seconds)
        learnt = learnt._replace(lag=jnp.where(has_sold | (state.drought < 3), learnt.lag, belief.lag))
        # A look says little about the shape near home, but much about the lag.
        belief = either(has_won | is_home, learnt, belief._replace(lag=learnt.lag))

        least_fee = _least_fee(state, parts, window.fees / (count * self.start_price))
        return state._replace(
            belief=belief,
            scout=either(least_fee < 0.85 * state.least_fee, Scout.ready(key), scout),
            away=state.away * ~has_won,
            least_fee=least_fee,
            drop_penalty=self._drop_penalty(state, belief),
            last_sale=jnp.where(has_won, looked, jnp.where(has_sold, state.belief.centre, state.last_sale)),
            drought=jnp.where(has_sold, 0, state.drought + is_home * jnp.minimum(state.sales / 2, 1)),
            sales=state.sales + 0.1 * (count - state.sales) * (has_sold | (state.drought < 0.5)),
        )

    def _drop_penalty(self, state: TrackerState, belief: Belief) -> Any:
        """A Lagrange multiplier, raised while more is dropped than the target allows."""
        if self.drop_target is None:
            return state.drop_penalty
        served = (belief.weight * filtering.demand_at(state.recent[0] - belief.centre) / choice.SATURATION).sum()
        excess = (1 - served - self.drop_target) / (self.drop_target + 0.02)
        return jnp.clip(state.drop_penalty + 0.02 * excess * (1 + 0.3 * state.drop_penalty), 0, 100)

    def describe(self, state: TrackerState) -> dict[str, Any]:
        weight = state.belief.weight.sum(axis=0)
        spread = jnp.sqrt((weight * (POSITIONS - (weight * POSITIONS).sum()) ** 2).sum())
        return {"policy_price": self.start_price * jnp.exp(self._home(state)), "policy_spread": spread}

    def demand_curve(self, state: TrackerState, prices: Any) -> pl.DataFrame:
        """Queries a second at each price: the belief's median and its 10% and 90% points."""
        prices = np.asarray(prices, float)
        low, median, high = np.transpose([state.belief.rates(np.log(price / self.start_price)) for price in prices])
        return pl.DataFrame({"price": prices, "queries_per_second": median, "low": low, "high": high})


def _scouted(
    key: Key, state: TrackerState, terms: Terms, parts: Any, looked: Any, count: Any, seconds: Any
) -> tuple[Scout, Any, Any]:
    """The scout after this window, whether a look has won, and what a whole window at the look would have sold."""
    belief, scout = state.belief, state.scout
    at_look = (parts * (state.away == 2)).sum()
    is_judged = (scout.wait <= 0) & (state.away == 2).any() & ((at_look >= _MOSTLY) | (state.away[-1] == 2))
    # Whoever posts our prices may not go as far as we ask, and the sweep must then end.
    is_stuck = scout.wait < -30
    usual = belief.rate_at_centre() * seconds + 1e-9
    noise = belief.noise(usual)
    # What ran at the usual price is known only roughly, and must not be credited to a dear look.
    sold = is_judged * jnp.maximum(count - (1 - at_look) * usual * (1.1 + noise), 0) / jnp.maximum(at_look, 0.4)
    bonus = terms.drop_penalty * terms.scale(belief.centre) + 1e-30
    margin = (terms.margin(looked) + bonus) / (jnp.maximum(terms.margin(belief.centre), 0) + bonus)
    is_last = is_stuck | (looked >= terms.high - 0.02)
    # One stray query at a dear price is no evidence.
    after, has_won = scout.after_look(key, jnp.maximum(sold - 1, 0) / usual, count / usual, margin, noise, is_last)
    scout = either(is_judged | is_stuck, after, scout._replace(wait=scout.wait - 1))
    scout = scout._replace(wait=jnp.where(state.drought >= 3, jnp.maximum(scout.wait, 3), scout.wait))
    return scout, is_judged & has_won, sold


def _least_fee(state: TrackerState, parts: Any, fee: Any) -> Any:
    """A fee above the ask shows that the buyer pays a minimum.

    That minimum can be higher at higher asks, where a gateway splits its budget between fewer sellers. So the
    estimate falls at once but rises slowly.
    """
    asked = jnp.where(parts[0] > 0.9, jnp.exp(state.recent[0]), jnp.exp(state.recent.max()))
    raised = jnp.where(state.least_fee > 0, state.least_fee + 0.01 * (fee - state.least_fee), fee)
    estimate = jnp.minimum(jnp.where(fee > 1.03 * asked, raised, state.least_fee), fee)
    return jnp.where(jnp.isfinite(fee), estimate, state.least_fee)
