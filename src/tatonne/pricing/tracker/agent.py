"""The tracker as an agent: bounds, bookkeeping, and when to trust the filter or the scout."""

from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jax.custom_batching import sequential_vmap
from pydantic import Field

from tatonne.core.contracts import Experience, Key, Role
from tatonne.pricing.bounded import RANGE, BoundedSeller
from tatonne.pricing.sellers import Window
from tatonne.pricing.tracker import belief as filtering
from tatonne.pricing.tracker import choice
from tatonne.pricing.tracker.belief import Belief
from tatonne.pricing.tracker.choice import SHIFTS, Terms
from tatonne.pricing.tracker.hypotheses import LAG_WEIGHTS, POSITIONS
from tatonne.pricing.tracker.scout import Scout

_BELOW_LEAST_FEE = 50
"""Asking less than the least fee over this gains nothing more."""
_DROUGHT = 25
_SURE = 1.5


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


def _either(condition: Any, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


class DemandTracker(BoundedSeller):
    """Maximises profit from its own counts and, where it sees them, its fees."""

    max_step: Annotated[float, Field(ge=1.02, le=1e6)] = 10.0
    """The largest factor between one price and the next."""
    drop_target: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Give up profit until no more than this share of queries is lost to the price."""

    def init(self, key: Key, role: Role) -> TrackerState:
        zero, scout = jnp.zeros(()), Scout.ready()
        scout = scout._replace(wait=scout.wait * jax.random.uniform(key, minval=0.7, maxval=1.3))
        three = jnp.zeros(3)
        return TrackerState(
            Belief.around(zero), jnp.zeros(len(SHIFTS)), scout, three, three, *[zero] * 4, zero + 3, jnp.int32(0)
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
        return (state.scout.wait <= 0) & (state.away < 2).all()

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
        state = _either(is_measured, self._measured(key, state, terms, count, window), state)
        belief, terms = filtering.elapse(state.belief), self._terms(state, window)
        return state._replace(belief=belief, value=choice.values(belief, terms, self.drop_target is not None))

    def _measured(self, key: Key, state: TrackerState, terms: Terms, count: Any, window: Window) -> TrackerState:
        belief, scout, recent = state.belief, state.scout, state.recent
        parts = (belief.lag[:, None] * LAG_WEIGHTS).sum(axis=0)
        at_look, away = (parts * (state.away == 2)).sum(), (parts * (state.away > 0)).sum()

        # Judge a look in the window that it mostly ran in.
        is_judged = (scout.wait <= 0) & (state.away == 2).any() & ((at_look > 0.4) | (state.away[-1] == 2))
        looked = (recent * (state.away == 2)).sum()
        usual = belief.rate_at_centre() * window.seconds + 1e-9
        noise = belief.noise(usual)
        # What ran at the usual price is known only roughly, and must not be credited to a dear look.
        sold = jnp.maximum(count - (1 - at_look) * usual * (1.3 + 2 * noise), 0) / jnp.maximum(at_look, 0.4)
        worth = [
            terms.margin(price) + terms.drop_penalty * terms.scale(belief.centre) for price in (looked, belief.centre)
        ]
        has_won = is_judged & (sold * worth[0] > usual * worth[1] * (1.05 + _SURE * noise)) & (count > 3)
        # Whoever posts our prices may not go as far as we ask, and the sweep must then end.
        is_stuck = scout.wait < -30
        at_limit = is_stuck | (looked >= terms.high - 0.02)
        scout = _either(
            is_judged | is_stuck, scout.after_look(key, sold / usual, noise, at_limit), scout._replace(wait=scout.wait - 1)
        )
        scout = _either(has_won, Scout.ready(), scout)

        scout = scout._replace(wait=jnp.where(state.drought >= 3, jnp.maximum(scout.wait, 3), scout.wait))

        # Start afresh at a look that won or, when a long drought ends, at the price that used to sell.
        has_sold = count > 0
        is_back = has_sold & (state.drought >= _DROUGHT) & (state.last_sale > belief.centre + 0.3)
        fresh = Belief.around(jnp.where(has_won, looked, state.last_sale))
        belief = _either(has_won | is_back, fresh._replace(lag=belief.lag, burstiness=belief.burstiness), belief)
        learnt = filtering.observe(
            belief, jnp.where(has_won, looked, recent), jnp.where(has_won, sold, count), window.seconds
        )
        learnt = learnt._replace(lag=jnp.where(has_sold | (state.drought < 3), learnt.lag, belief.lag))
        belief = _either(has_won | (away < 0.1), learnt, belief)

        # A fee above every recent ask shows that the buyer pays a minimum.
        fee = window.fees / (jnp.maximum(count, 1e-9) * self.start_price)
        asked = (parts * jnp.exp(recent)).sum()
        least_fee = jnp.where(fee > 1.03 * jnp.exp(recent.max()), fee, jnp.minimum(state.least_fee, fee))
        least_fee = jnp.where((fee > 1.03 * asked) & (parts[0] > 0.9), fee, least_fee)
        return state._replace(
            belief=belief,
            scout=scout,
            away=state.away * ~has_won,
            least_fee=jnp.where(has_sold & (fee >= 0), least_fee, state.least_fee),
            drop_penalty=self._drop_penalty(state, belief, count, window.seconds),
            last_sale=jnp.where(has_sold, state.belief.centre, state.last_sale),
            drought=jnp.where(has_sold, 0, state.drought + (away < 0.1) * jnp.minimum(state.sales / 2, 1)),
            sales=state.sales + 0.1 * (count - state.sales) * (has_sold | (state.drought < 0.5)),
        )

    def _drop_penalty(self, state: TrackerState, belief: Belief, count: Any, seconds: Any) -> Any:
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
