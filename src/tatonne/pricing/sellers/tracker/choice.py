"""From a belief to a price: the best on average, or a probe when what it could teach is worth its cost."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.core.contracts import Key
from tatonne.pricing.sellers.tracker.belief import Belief
from tatonne.pricing.sellers.tracker.hypotheses import CELL, KINDS, POSITIONS, SATURATION, demand_at

_REACHES = np.array([1, 2, 3, 4, 6, 9, 13, 20, 28, 40, 58])
SHIFTS = np.array([0, *np.stack([-_REACHES, _REACHES], axis=1).ravel()], np.int32)
"""The candidate prices, in cells from the centre. Ties go to the nearest."""
_DEMANDS = np.stack([demand_at(shift * CELL, np) for shift in SHIFTS]).astype(np.float32)

_STRIDE, _LONGEST_PROBE = 0.6, 0.5
"""A probe goes this part of the way to a drawn hypothesis's best price, and at most this far in log-price."""
_LEAST_SCALE = 0.2
"""Of the cost. A hypothesis under which nothing sells at a profit is scaled by this, and not by 0."""
_ONE_CELL = 1.01 * CELL


class Terms(NamedTuple):
    """What a price is judged by. Money is in units of the starting price; bounds are in logs."""

    cost: Any
    least_fee: Any
    """What a query pays even when the ask is lower."""
    drop_penalty: Any
    low: Any
    high: Any
    most_sales: Any
    """A second, as capacity and stock allow; None for no limit."""

    def margin(self, log_price: Any) -> Any:
        return jnp.maximum(jnp.exp(log_price), self.least_fee) - self.cost

    def scale(self, best_log_price: Any) -> Any:
        """About the most that a hypothesis could earn, so that each has an equal say."""
        return jnp.maximum(self.margin(jnp.clip(best_log_price, self.low, self.high)), _LEAST_SCALE * self.cost + 1e-30)


def candidates(belief: Belief, terms: Terms) -> Float[Array, " candidates"]:
    return jnp.clip(belief.centre + SHIFTS * CELL, terms.low, terms.high)


def values(belief: Belief, terms: Terms, minds_drops: bool) -> Float[Array, " candidates"]:
    """Each candidate's expected profit, relative to the best possible, less the penalty for dropped queries."""
    prices = candidates(belief, terms)
    relative = belief.weight / terms.scale(belief.centre + POSITIONS)
    value = terms.margin(prices) * (_sellable(_DEMANDS, belief.exposure, belief, terms) * relative).sum(axis=(1, 2))
    if minds_drops:
        value += terms.drop_penalty * (_DEMANDS * (belief.weight / SATURATION)).sum(axis=(1, 2))
    # Of the candidates beyond a bound, only the nearest stands for it.
    return value - abs(belief.centre + SHIFTS * CELL - prices) // _ONE_CELL


def _sellable(demand: Any, exposure: Any, belief: Belief, terms: Terms) -> Any:
    """The part of a demand that there is supply for, under hypotheses with this exposure."""
    return demand if terms.most_sales is None else jnp.minimum(demand, terms.most_sales * exposure / belief.events)


def _draw(weights: Any, uniform: Any) -> Any:
    return jnp.minimum((jnp.cumsum(weights) < uniform * weights.sum()).sum(), len(weights) - 1)


def choose(key: Key, belief: Belief, value: Float[Array, " candidates"], terms: Terms) -> Any:
    """Draw one hypothesis, and step towards its best price with odds of its gain over the expected loss."""
    for_kind, for_position, for_probe = jax.random.uniform(key, (3,))
    kind = _draw(belief.weight.sum(axis=1), for_kind)
    position = _draw(belief.weight[kind], for_position)
    prices, demand = candidates(belief, terms), jnp.asarray(_DEMANDS)[:, kind, position]
    demand = _sellable(demand, belief.exposure[kind, position], belief, terms)
    if_true = terms.margin(prices) / terms.scale(belief.centre + jnp.asarray(POSITIONS)[position])
    if_true = demand * (if_true + terms.drop_penalty / jnp.asarray(SATURATION)[kind, 0])
    best, hoped = value.argmax(), if_true.argmax()
    aim = prices[best] + jnp.clip(_STRIDE * (prices[hoped] - prices[best]), -_LONGEST_PROBE, _LONGEST_PROBE)
    probe = abs(prices - aim).argmin()
    gain, loss = if_true[hoped] - if_true[best], value[best] - value[probe]
    return prices[jnp.where(for_probe * loss < jnp.asarray(KINDS.patience)[kind, 0] * gain, probe, best)]
