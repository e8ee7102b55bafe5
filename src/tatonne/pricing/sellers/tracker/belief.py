"""The filter: a weight for each hypothesis, updated by each window's count.

Traffic has a Gamma belief whose shape is shared and whose rate differs between hypotheses. The lag has
weights of its own, treated as independent of the rest.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import gammaincinv

from tatonne.pricing.sellers.tracker import hypotheses
from tatonne.pricing.sellers.tracker.hypotheses import (
    CELL,
    HAS_NEXT,
    KINDS,
    LAG_PRIOR,
    LAG_WEIGHTS,
    POSITIONS,
    demand_at,
)

Grid = Float[Array, "kinds positions"]

_START = hypotheses.spread_over_positions((1.0, 1.2))
_JUMP = hypotheses.spread_over_positions((0.6, 0.15), (0.4, 1.0))
_RETHINK = hypotheses.spread_over_positions((0.4, 0.03), (0.4, 0.2), (0.2, 1.0))
_RETHINK_HAZARD = 0.0002
_LAG_HAZARD = 0.0001
_TRAFFIC_HAZARD = 1e-5
_LEAST_EVENTS = 0.3
_IS_INNER = np.pad(np.ones(len(POSITIONS) - 2, np.float32), 1)
_WANDER, _DRIFT = (KINDS.wander / CELL) ** 2 / 2, KINDS.velocity / CELL
_MOVES = {
    1: (_IS_INNER * (_WANDER + np.maximum(_DRIFT, 0))).ravel(),
    -1: (_IS_INNER * (_WANDER + np.maximum(-_DRIFT, 0))).ravel(),
    len(POSITIONS): np.repeat(KINDS.blur * HAS_NEXT, len(POSITIONS)),
    -len(POSITIONS): np.repeat(KINDS.blur * np.roll(HAS_NEXT, 1), len(POSITIONS)),
}
"""By the distance moved in the flattened grid, the part of each cell's mass that moves in a window."""
_AT_CENTRE = demand_at(0.0, np).astype(np.float32)


class Belief(NamedTuple):
    weight: Grid
    exposure: Grid
    """Seconds, weighted by demand: the rate of the Gamma belief about traffic."""
    events: Any
    """Its shape. Queries a second at a hypothesis's best price are events / exposure."""
    burstiness: Any
    """Relative variance of counts beyond Poisson."""
    lag: Float[Array, " lags"]
    centre: Any
    """The log-price of the window's middle cell."""

    @classmethod
    def around(cls, centre: Any) -> "Belief":
        weight = jnp.asarray(KINDS.prior * _START)
        events, burstiness = jnp.array([_LEAST_EVENTS, 0.003])
        return cls(weight, jnp.full_like(weight, 0.2), events, burstiness, jnp.asarray(LAG_PRIOR), centre)

    def lag_parts(self) -> Float[Array, "3"]:
        """The part of a window that is expected to run at each of the last three prices."""
        return (self.lag[:, None] * LAG_WEIGHTS).sum(axis=0)

    def rate_at_centre(self) -> Any:
        """Expected queries a second."""
        return self.events * (self.weight * _AT_CENTRE).sum() / (self.weight * self.exposure).sum()

    def rates(self, log_price: float) -> np.ndarray:
        """The 10%, 50% and 90% points of queries a second at a price, over hypotheses and their traffic."""
        traffic = gammaincinv(self.events, np.linspace(0.1, 0.9, 5))[:, None, None] / self.exposure
        rates = traffic * demand_at(log_price - self.centre, np)
        weights = np.broadcast_to(self.weight, rates.shape).ravel()
        return np.quantile(rates.ravel(), [0.1, 0.5, 0.9], weights=weights, method="inverted_cdf")

    def noise(self, count: Any) -> Any:
        """The relative standard deviation of a count of about this size."""
        return jnp.sqrt(1 / (count + 1) + self.burstiness + 1 / self.events)


def _likelihood(count: Any, mean: Any, dispersion: Any, slack: Any) -> Any:
    """Student's kernel on an approximate deviance: like a negative binomial, but heavy-tailed and quick."""
    variance = (mean + jnp.minimum(count, 4 * mean)) / 2 + dispersion * mean * (count + 0.05 * mean) + 1e-3
    variance = 10 * (variance + slack)
    traffic_jump = jnp.where((count > 0) & (mean > count / 20), _TRAFFIC_HAZARD, 1e-12)
    return (variance / (variance + (count - mean) ** 2)) ** 5 + traffic_jump


def observe(belief: Belief, recent: Float[Array, "3"], count: Any, seconds: Any) -> Belief:
    """Learn from a window's count, given the last three log-prices, newest first."""
    demands = [demand_at(price - belief.centre) for price in recent]
    traffic = belief.events * seconds / belief.exposure
    dispersion = belief.burstiness + 1 / belief.events
    blends, fits = [], []
    for parts in LAG_WEIGHTS:
        used = [(part, demand) for part, demand in zip(parts, demands, strict=True) if part]
        blends.append(sum(part * demand for part, demand in used))
        # A true lag between two of ours must not look like a change in demand.
        slack = (0.05 * traffic * (used[0][1] - used[-1][1])) ** 2
        fits.append(_likelihood(count, traffic * blends[-1], dispersion, slack))
    joint = jnp.stack(fits) * belief.weight * belief.lag[:, None, None]
    weight, lag = sum(joint[1:], joint[0]), joint.sum(axis=(1, 2))
    demand = sum(part * blend for part, blend in zip(joint, blends, strict=True)) / (weight + 1e-36)
    evidence = lag.sum()
    weight, lag = weight / evidence, lag / evidence

    expected = (weight * traffic * demand).sum() + 1e-9
    miss = ((count - expected) ** 2 - expected) / (expected * (count + expected) / 2) - 1 / belief.events
    miss = jnp.minimum(miss, 9 * belief.burstiness + 9 / (expected + 1))
    pace = 0.05 * jnp.minimum(expected / 30, 1) * (count > 0)
    burstiness = jnp.clip(belief.burstiness + pace * (miss - belief.burstiness), 1e-4, 1)

    temper = 1 + belief.burstiness * count
    # If nothing but a jump in traffic explains the count, start learning the traffic again.
    doubt = jnp.where(
        (count > 0) & (evidence < 3 * _TRAFFIC_HAZARD), jnp.maximum(0.02, _LEAST_EVENTS / belief.events), 1
    )
    events = doubt * belief.events + count / temper
    # Forgetting in step with the noise is what follows traffic as it drifts.
    kept = jnp.maximum(1 / (1 + (0.001 + 1.5 * belief.burstiness) * events), _LEAST_EVENTS / events)
    # Silence where many were due is put down to the price, which is the safe mistake, and not to the traffic.
    exposed = demand * seconds / jnp.where(count > 0, temper, 1 + jnp.minimum(traffic / 6, 1e6) ** 3)
    exposure = jnp.clip(kept * (doubt * belief.exposure + exposed), 1e-12, 1e12)
    lag = lag + _LAG_HAZARD * (LAG_PRIOR - lag)
    return Belief(weight, exposure, kept * events, burstiness, lag, belief.centre)


def _transport(mass: Grid) -> Grid:
    """Move each cell's mass to its neighbours in position and in kind."""
    row = len(POSITIONS)
    padded = jax.lax.optimization_barrier(jnp.pad(mass.ravel(), row))  # laid out once, so that the sum vectorises
    arrivals = (np.roll(part, by) * padded[row - by :][: mass.size] for by, part in _MOVES.items())
    return sum(arrivals, (1 - sum(_MOVES.values())) * mass.ravel()).reshape(mass.shape)


def _slide(mass: Grid, shift: Any) -> Grid:
    """An end cell holds a whole tail: it gathers what leaves the window, and is spread out as the window passes."""
    last = len(POSITIONS) - 1
    cells = jnp.arange(last + 1)
    ahead, behind = jnp.where(shift > 0, last, 0), jnp.where(shift > 0, 0, last)
    source = jnp.clip(cells + shift, 0, last)
    fill = _START * (source == ahead)
    lost = (mass * (abs(cells - behind) < abs(shift))).sum(axis=1, keepdims=True)
    padded = jnp.pad(mass, ((0, 0), (last, last)), mode="edge")
    moved = jax.lax.dynamic_slice_in_dim(padded, last + shift, last + 1, axis=1)
    return moved * jnp.where(source == ahead, fill / fill.sum(), 1) + lost * (cells == behind)


def recentre(belief: Belief, shift: Any) -> Belief:
    """Move the window by `shift` cells."""
    weight, load = (_slide(mass, shift) for mass in (belief.weight, belief.weight * belief.exposure))
    return belief._replace(
        weight=weight, exposure=(load + 1e-36) / (weight + 1e-36), centre=belief.centre + shift * CELL
    )


def elapse(belief: Belief) -> Belief:
    """Let one window's time pass."""
    weight, load = belief.weight, belief.weight * belief.exposure
    # A jump moves the budget and keeps the traffic. A rethink keeps only the sales at the present price.
    kind_weight, kind_load = weight.sum(axis=1, keepdims=True), load.sum(axis=1, keepdims=True)
    rethought = _RETHINK_HAZARD * KINDS.prior * _RETHINK
    usual = kind_load.sum() / ((weight * _AT_CENTRE).sum() + 0.01)
    new_weight = _transport(weight) + KINDS.hazard * _JUMP * kind_weight + rethought
    new_load = _transport(load) + KINDS.hazard * _JUMP * kind_load
    new_load += rethought * usual * np.where(_AT_CENTRE > 0.1, _AT_CENTRE, 1)
    return belief._replace(weight=new_weight, exposure=new_load / new_weight)
