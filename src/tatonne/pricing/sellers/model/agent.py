"""The demand model as an agent: from a window to a belief, a best price, and the next price to ask."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field
from scipy.special import ndtri

from tatonne.core.contracts import Key, Role
from tatonne.pricing.arrays import Scalar
from tatonne.pricing.forecast.traffic import Clock
from tatonne.pricing.sellers.batching import one_at_a_time
from tatonne.pricing.sellers.daily_limit import RecentPrices
from tatonne.pricing.sellers.guarded import DailyChange, GuardedSeller
from tatonne.pricing.sellers.model import belief as filtering
from tatonne.pricing.sellers.model import planning, response
from tatonne.pricing.sellers.model.belief import Belief, Curve, Reading
from tatonne.pricing.sellers.model.exploring import Amplitudes, Dither
from tatonne.pricing.sellers.model.retreat import Retreat
from tatonne.pricing.trade import UNLIMITED, SellerExperience, Window

_LEAST_MARGIN = 0.1
"""Changes of price are scaled to the share of it that is profit, but to no less than this."""
_LARGEST_MOVE = 0.03
"""The most that the price's centre moves in a window, in log-margin."""
_SWING_SHARE = 0.37
"""How much of the daily limit, either way, may go on following the time of day."""
_FAR, _LEAST_QUICK = 0.25, 0.15
"""With a limited supply, quick changes shrink to the second part of their size this far from the best log-margin."""
_WITH_STOCK = 1.4
"""A stock is meant to sell out, and then the best price lies where demand is steeper: at first, by this factor."""
_NO_REAL_LIMIT = 10.0
"""A daily limit above this is as good as none."""
_CARRYOVER_ERRORS = 2.0
"""Standard errors by which a carried-over effect may be out."""


class ModelState(NamedTuple):
    """All that the demand model carries between windows. Prices are logs, measured from the starting price.

    Saved pricers store these fields, and those of their parts, by name.
    """

    belief: Belief
    dither: Dither
    retreat: Retreat
    recent_prices: RecentPrices
    own_price: Scalar
    """The last price that was not a control's."""
    centre: Scalar
    """What the small changes are made around. It follows the best price, as fast as the limits allow."""
    best: Scalar
    """The price thought best in the long run."""
    proposal: Scalar
    """The price to ask next."""

    @property
    def clock(self) -> Clock:
        """The time of the week."""
        return self.belief.forecaster.clock


class DemandModel(GuardedSeller[ModelState]):
    """Maximises long-run profit from people, whose demand is smooth, follows the clock, and may answer a price late.

    Example:
        >>> from tatonne.pricing import DemandModel
        >>> seller = DemandModel(start_price=20, max_daily_change=0.1)
    """

    max_daily_change: DailyChange | None = 0.2
    """The highest price in any 24 hours over the lowest, less 1."""
    elasticity: Annotated[float, Field(ge=-100, le=0)] | None = None
    """The elasticity of sales at the starting price, where past sales have shown it."""
    elasticity_error: Annotated[float, Field(gt=0, le=100)] | None = None
    """The standard error of that elasticity."""

    def init(self, key: Key, role: Role) -> ModelState:
        zero = jnp.zeros(())
        parts = Belief.blank(), Dither.start(key), Retreat.start(), RecentPrices.none()
        return ModelState(*parts, own_price=zero, centre=zero, best=zero, proposal=zero)

    def act(self, key: Key, state: ModelState, observation: Window) -> tuple[Scalar, tuple[()]]:
        return jnp.clip(self.start_price * jnp.exp(state.proposal), *self.bounds(observation.cost)), ()

    def learn(self, key: Key, state: ModelState, experience: SellerExperience) -> ModelState:
        # One bank already fills the vector unit, and one at a time the rare moves of the anchor are really skipped.
        return one_at_a_time(DemandModel._learn)(self, key, state, experience)

    def _learn(self, key: Key, state: ModelState, experience: SellerExperience) -> ModelState:
        window = experience.next_observation
        state = self.observe(state, experience, relative=jnp.zeros(()))
        state = state._replace(dither=state.dither.advance(key, window.elapsed()))
        curve = state.belief.curve(state.centre)
        return self.plan(state, curve, self.sizes(state, state.dither, curve, window), window)

    def sizes(self, state: ModelState, dither: Dither, curve: Curve, window: Window) -> Amplitudes:
        """How large the exploring changes of price should now be.

        Args:
            state: The model's state.
            dither: The state of those changes.
            curve: The long-run demand curve near the present price.
            window: The last window.

        Returns:
            The amplitudes of the quick and the slow changes, in log-margin.
        """
        return dither.sizes(curve, self.margin(state.centre, window), window.elapsed(), self.max_daily_change)

    def margin(self, log_price: Scalar | float, window: Window) -> Scalar:
        """The share of a price that is profit.

        Args:
            log_price: The price, in logs from the starting price.
            window: The last window, which holds the cost.

        Returns:
            That share, but never less than a tenth.
        """
        return jnp.maximum(1 - window.cost / (self.start_price * jnp.exp(log_price)), _LEAST_MARGIN)

    def prior(self, window: Window) -> response.Prior:
        """What is believed about demand before any sale.

        Args:
            window: Any window, for its cost and supply.

        Returns:
            The prior for the elasticity at the starting price.
        """
        is_bold = self.max_daily_change is None or self.max_daily_change > _NO_REAL_LIMIT
        prior = response.Prior.of(self.margin(0.0, window), self.elasticity, self.elasticity_error, is_bold)
        if window.supply is None:
            return prior
        is_guess = True if self.elasticity is None else jnp.isnan(self.elasticity)
        scale = jnp.where(is_guess & (window.supply.stock < UNLIMITED), _WITH_STOCK, 1)
        return prior._replace(elasticity=scale * prior.elasticity)

    def observe(self, state: ModelState, experience: SellerExperience, relative: Scalar) -> ModelState:
        """Update the belief with one window, without choosing the next price.

        Args:
            state: The state before the window.
            experience: The price that was asked, and what it sold.
            relative: The log-price less that of the rest of a catalogue; 0 for a lone product.

        Returns:
            The state with the new belief.
        """
        window, supply = experience.next_observation, experience.observation.supply
        log_price = self.log_price(experience.action)
        is_full = jnp.asarray(False) if supply is None else supply.is_used_up_by(window)
        reading = Reading(
            log_price, relative, window.queries, is_full, window.seconds, window.elapsed(), window.holdout
        )
        belief = filtering.observe(state.belief, reading, self.prior(window), state.centre)
        # With nothing to sell, an empty window is no silence.
        sales = jnp.where(is_full & (window.queries == 0), jnp.nan, window.queries)
        retreat = state.retreat.observe(log_price, sales, window.seconds, belief.is_closed)
        return self.noted(state, log_price, window)._replace(belief=belief, retreat=retreat)

    def plan(self, state: ModelState, curve: Curve, sizes: Amplitudes, window: Window) -> ModelState:
        """Choose the next price.

        Args:
            state: The state after the last window was observed.
            curve: The long-run demand curve near the present price.
            sizes: The amplitudes of the exploring changes.
            window: The last window.

        Returns:
            The state with its new centre, best price and proposal.
        """
        margin, safe = self.margin(state.centre, window), state.retreat.highest()
        outlook = planning.Outlook(window.cost / self.start_price, margin, window.seconds, window.supply)
        best, for_now = planning.best_prices(state.belief, curve, outlook)
        swing, quick = for_now - best, sizes.quick * margin
        if self.max_daily_change is not None:
            width = jnp.log1p(self.max_daily_change)
            swing = jnp.clip(swing, -_SWING_SHARE * width, _SWING_SHARE * width)

        if window.supply is not None:
            # Where supply decides the price, the way is clear whatever the elasticity, and time is short.
            quick *= jnp.clip(1 - abs(best - state.centre) / (_FAR * margin), _LEAST_QUICK, 1)

        # With no news, there is no reason to move on.
        has_news = state.belief.forecaster.has_sold & (window.queries >= 0) & ~state.belief.is_closed
        best = jnp.where(state.belief.forecaster.has_sold, best, 0)
        best = jnp.clip(jnp.minimum(best, safe), *self.log_bounds(window))
        aim = state.centre + has_news * jnp.clip(best - state.centre, -_LARGEST_MOVE * margin, _LARGEST_MOVE * margin)
        low, high = self.allowed(state, window)
        high = jnp.clip(safe, low, high)
        proposal = state.dither.around(aim + swing, Amplitudes(quick, sizes.slow * margin), low, high)
        return state._replace(centre=jnp.clip(aim, low, high), best=best, proposal=proposal)

    def describe(self, state: ModelState) -> dict[str, Scalar]:
        curve = state.belief.curve(state.centre)
        # An error in the elasticity moves the best log-price by that error over the curvature.
        spread = jnp.minimum(curve.error / jnp.maximum(-curve.curvature, 1), 1)
        return {"policy_price": self.start_price * jnp.exp(state.centre), "policy_spread": spread}

    def effect(self, state: ModelState, window: Window) -> tuple[Scalar, Scalar]:
        mean, error = state.belief.effect
        return mean, abs(mean) + _CARRYOVER_ERRORS * error

    def demand_curve(self, state: ModelState, prices: np.ndarray, window: Window[float]) -> np.ndarray:
        offsets = np.log(prices / self.start_price) - state.centre
        log_rates, errors = map(np.asarray, _long_run_demand(state, offsets, window))
        rates = np.exp(log_rates + ndtri([[0.1], [0.5], [0.9]]) * errors)
        return rates * state.belief.forecaster.has_sold


@jax.jit
def _long_run_demand(state: ModelState, offsets: Scalar, window: Window) -> tuple[Scalar, Scalar]:
    """The log of a usual week's sales a second, at log-prices measured from the centre, and its standard error."""
    belief, here = state.belief, state.centre - state.belief.anchor
    outlook = planning.Outlook(window.cost, jnp.ones(()), window.seconds, None)
    log_rates = planning.usual_log_rates(belief, belief.curve(state.centre), outlook, offsets)

    def error(offset: Scalar) -> Scalar:
        _, deviation = belief.moments(response.long_run_features(offset, offset * (here + offset / 2)))
        return deviation

    return log_rates, jax.vmap(error)(offsets)
