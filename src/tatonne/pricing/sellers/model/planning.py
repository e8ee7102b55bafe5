"""From a demand curve to the price that earns most in the long run, given what there is to sell."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Scalar
from tatonne.pricing.cycles import DAY, WEEK
from tatonne.pricing.forecast import traffic
from tatonne.pricing.forecast.counts import LARGEST_EXPONENT
from tatonne.pricing.sellers.model import response
from tatonne.pricing.sellers.model.belief import Belief, Curve
from tatonne.pricing.trade import UNLIMITED, Supply

_OFFSETS = np.linspace(-1, 1, 33, dtype=np.float32)
"""The grid of log-prices that is searched, as parts of the reach. A parabola refines its best point."""
_REACH = 0.6
"""The furthest log-price from the present one that is considered, in units of the margin."""
_LEAST_CURVATURE = 0.75
"""The curve is taken to bend down by at least this much, so that a best price exists."""
_LEAST_ELASTICITY = 0.05
"""Demand is taken to fall with price, whatever the noise suggests."""
_MOMENTS, _COPRIME_STRIDE = 24, 7
_ACROSS_DAYS = (np.arange(_MOMENTS, dtype=np.float32) + 0.5) / _MOMENTS
_WITHIN_DAY = _ACROSS_DAYS[np.arange(_MOMENTS) * _COPRIME_STRIDE % _MOMENTS]
"""The future is sampled at moments that are evenly spread both over its days and over the hours of the day."""
_SOFTNESS = 1.73
"""E min(D, C) for a log-normal D of spread σ is near (D⁻ᵏ + C⁻ᵏ)^(−1/k), with k this over σ."""
_LARGEST_BURSTS, _LARGEST_VARIANCE = 0.3, 1.0
"""Caps on the variance of log-traffic in a forecast of its mean, which rare spikes would inflate."""
_STOCK_SPREAD = 0.04
"""The doubt about total demand that is left once later prices have made up for surprises."""
_LONGEST_HORIZON = 4 * WEEK
"""Demand until a later deadline is judged from this much of the future."""


class Outlook(NamedTuple):
    """What the best price depends on, besides the curve. Money is in units of the starting price."""

    cost: Scalar
    margin: Scalar
    """The share of the present price that is profit."""
    seconds: Scalar
    """The length of a window."""
    supply: Supply | None


def best_prices(belief: Belief, curve: Curve, outlook: Outlook) -> tuple[Scalar, Scalar]:
    """The best log-price to hold all day, and the best for the coming window alone."""
    offsets = _OFFSETS * _REACH * outlook.margin
    horizon = (
        WEEK if outlook.supply is None else jnp.clip(outlook.supply.seconds_left, outlook.seconds, _LONGEST_HORIZON)
    )
    ahead = jnp.append(_moments(horizon), outlook.seconds / 2)
    log_rates, spread = _log_rates(belief, curve, outlook, ahead, offsets)

    if outlook.supply is not None:
        log_rates = _soft_minimum(log_rates, jnp.log(outlook.supply.capacity), spread[:, None])
    usual = jax.nn.logsumexp(log_rates[:-1], axis=0) - np.log(_MOMENTS)
    log_margins = jnp.log(jnp.maximum(jnp.exp(curve.centre + offsets) - outlook.cost, 1e-20))
    for_now = _peak(log_margins + log_rates[-1], offsets)
    if outlook.supply is None:
        return curve.centre + _peak(log_margins + usual, offsets), curve.centre + for_now

    _, stock, seconds_left = outlook.supply
    has_stock = stock < UNLIMITED
    pace = jnp.log(jnp.maximum(outlook.supply.pace(outlook.seconds), 1e-20))
    paced = _soft_minimum(usual, pace, jnp.sqrt(_STOCK_SPREAD**2 + 1 / jnp.maximum(stock, 1)))
    is_over = (stock <= 0) | (seconds_left <= 0)
    for_all = jnp.where(is_over, 0, _peak(log_margins + jnp.where(has_stock, paced, usual), offsets))
    return curve.centre + for_all, curve.centre + jnp.where(has_stock, for_all, for_now)


def usual_log_rates(belief: Belief, curve: Curve, outlook: Outlook, offsets: Float[Array, " prices"]) -> Array:
    """The log of the coming week's mean demand a second, at log-prices measured from the curve's centre."""
    log_rates, _ = _log_rates(belief, curve, outlook, _moments(WEEK), offsets)
    return jax.nn.logsumexp(log_rates, axis=0) - np.log(_MOMENTS)


def _moments(horizon: Scalar | float) -> Float[Array, " moments"]:
    return jnp.floor(_ACROSS_DAYS * horizon / DAY) * DAY + _WITHIN_DAY * jnp.minimum(horizon, DAY)


def _log_rates(
    belief: Belief, curve: Curve, outlook: Outlook, ahead: Float[Array, " moments"], offsets: Float[Array, " prices"]
) -> tuple[Float[Array, "moments prices"], Float[Array, " moments"]]:
    """The log of the mean demand a second at each moment and price, and the doubt about a window's log-demand."""
    terms, volatility = curve.terms, belief.forecaster.volatility
    cycles = traffic.cycles_at(belief.forecaster.clock.seconds + ahead, outlook.seconds)
    fading = jnp.exp(-ahead / traffic.burst_life(outlook.seconds))
    next_variance = volatility.noise + volatility.burst
    later_bursts = jnp.minimum(volatility.unforeseen(outlook.seconds) - next_variance, _LARGEST_BURSTS)
    variance = next_variance + (1 - fading**2) * later_bursts
    level = terms[traffic.LEVEL] + fading * terms[traffic.BURST] + (cycles * terms[traffic.CYCLES]).sum(axis=1)

    cosine, sine = (cycles[:, term - traffic.CYCLES.start] for term in (traffic.DAILY_COSINE, traffic.DAILY_SINE))
    swing = cosine * terms[response.SLOPE_COSINE] + sine * terms[response.SLOPE_SINE]
    level += swing * (curve.centre - belief.anchor) + jnp.minimum(variance, _LARGEST_VARIANCE) / 2
    elasticity = jnp.minimum(curve.elasticity + swing, -_LEAST_ELASTICITY)
    curvature = jnp.minimum(curve.curvature, -_LEAST_CURVATURE / outlook.margin)
    # Below the price at which the parabola turns, demand stays level.
    felt = jnp.maximum(offsets, (-elasticity / curvature)[:, None])
    log_rates = level[:, None] + elasticity[:, None] * felt + curvature * felt**2 / 2
    return log_rates, jnp.sqrt(variance + 1 / (1 + jnp.exp(jnp.minimum(level, LARGEST_EXPONENT)) * outlook.seconds))


def _soft_minimum(log_demand: Array, log_limit: Scalar, spread: Array) -> Array:
    sharpness = _SOFTNESS / spread
    return log_demand - jax.nn.softplus(sharpness * (log_demand - log_limit)) / sharpness


def _peak(values: Float[Array, " prices"], offsets: Float[Array, " prices"]) -> Scalar:
    """Where the values are highest, from the parabola through the best and its neighbours."""
    best = jnp.clip(values.argmax(), 1, len(offsets) - 2)
    below, middle, above = jax.lax.dynamic_slice(values, (best - 1,), (3,))
    between = (above - below) / (2 * jnp.maximum(2 * middle - below - above, 1e-9))
    return offsets[best] + jnp.clip(between, -1, 1) * (offsets[1] - offsets[0])
