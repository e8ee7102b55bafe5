"""From a belief to a price: the best on average, or a probe when what it could teach is worth its cost."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.core.contracts import Key
from tatonne.pricing.arrays import Index, Scalar
from tatonne.pricing.sellers.tracker.belief import Belief
from tatonne.pricing.sellers.tracker.hypotheses import CELL, KINDS, POSITIONS, SATURATION, demand_at

_REACHES = np.array([1, 2, 3, 4, 6, 9, 13, 20, 28, 40, 58])
"""Candidates lie this many cells either side of the centre: every cell nearby, and then about 45% further each time."""
SHIFTS = np.array([0, *np.stack([-_REACHES, _REACHES], axis=1).ravel()], np.int32)
"""The candidate prices, in cells from the centre. Ties go to the nearest."""
_DEMANDS = np.stack([demand_at(shift * CELL, np) for shift in SHIFTS]).astype(np.float32)

_STRIDE, _LONGEST_PROBE = 0.6, 0.5
"""A probe goes this part of the way to a drawn hypothesis's best price, and at most this far in log-price."""
_LEAST_SCALE = 0.2
"""A hypothesis under which nothing sells at a profit is scaled by this part of the cost, and not by 0."""
_ONE_CELL = 1.01 * CELL
"""A little over one cell, so that rounding does not count the nearest candidate as beyond a bound."""


class Objective(NamedTuple):
    """What a price is judged by. Money is in units of the starting price; bounds are in logs."""

    cost: Scalar
    least_fee: Scalar
    """What a query pays even when the ask is lower."""
    drop_penalty: Scalar
    low: Scalar
    high: Scalar
    most_sales: Scalar | None
    """The sales a second that capacity and stock allow; None for no limit."""

    def margin(self, log_price: Array | float) -> Array:
        """The profit on one sale at a log-price."""
        return jnp.maximum(jnp.exp(log_price), self.least_fee) - self.cost

    def scale(self, best_log_price: Array | float) -> Array:
        """About the most that a hypothesis could earn, so that each has an equal say."""
        return jnp.maximum(self.margin(jnp.clip(best_log_price, self.low, self.high)), _LEAST_SCALE * self.cost + 1e-30)


def candidates(belief: Belief, objective: Objective) -> Float[Array, " candidates"]:
    """The log-prices to choose between, held within the bounds."""
    return jnp.clip(belief.centre + SHIFTS * CELL, objective.low, objective.high)


def values(belief: Belief, objective: Objective, minds_drops: bool) -> Float[Array, " candidates"]:
    """Each candidate's expected profit, relative to the best possible, less the penalty for dropped queries."""
    prices = candidates(belief, objective)
    relative = belief.weight / objective.scale(belief.centre + POSITIONS)
    value = objective.margin(prices) * (_sellable(_DEMANDS, belief.exposure, belief, objective) * relative).sum(
        axis=(1, 2)
    )
    if minds_drops:
        value += objective.drop_penalty * (_DEMANDS * (belief.weight / SATURATION)).sum(axis=(1, 2))
    # Of the candidates beyond a bound, only the nearest stands for it.
    cells_beyond = abs(belief.centre + SHIFTS * CELL - prices) // _ONE_CELL
    return value - cells_beyond


def _sellable(demand: Array | np.ndarray, exposure: Array, belief: Belief, objective: Objective) -> Array:
    """The part of a demand that there is supply for, under hypotheses with this exposure."""
    if objective.most_sales is None:
        return jnp.asarray(demand)
    return jnp.minimum(demand, objective.most_sales * exposure / belief.events)


def _draw(weights: Float[Array, " choices"], uniform: Scalar) -> Index:
    """An index, with odds in proportion to the weights."""
    return jnp.minimum((jnp.cumsum(weights) < uniform * weights.sum()).sum(), len(weights) - 1)


def choose(key: Key, belief: Belief, value: Float[Array, " candidates"], objective: Objective) -> Scalar:
    """Draw one hypothesis, and step towards its best price with odds of its gain over the expected loss."""
    for_kind, for_position, for_probe = jax.random.uniform(key, (3,))
    kind = _draw(belief.weight.sum(axis=1), for_kind)
    position = _draw(belief.weight[kind], for_position)
    prices, demand = candidates(belief, objective), jnp.asarray(_DEMANDS)[:, kind, position]
    demand = _sellable(demand, belief.exposure[kind, position], belief, objective)
    if_true = objective.margin(prices) / objective.scale(belief.centre + jnp.asarray(POSITIONS)[position])
    if_true = demand * (if_true + objective.drop_penalty / jnp.asarray(SATURATION)[kind, 0])
    best, hoped = value.argmax(), if_true.argmax()
    aim = prices[best] + jnp.clip(_STRIDE * (prices[hoped] - prices[best]), -_LONGEST_PROBE, _LONGEST_PROBE)
    probe = abs(prices - aim).argmin()
    gain, loss = if_true[hoped] - if_true[best], value[best] - value[probe]
    is_worth_probing = for_probe * loss < jnp.asarray(KINDS.patience)[kind, 0] * gain
    return prices[jnp.where(is_worth_probing, probe, best)]
