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

# Where the best price may lie, as mixtures of (weight, scale in log-price): at first, after a jump in the budget, and
# after a rethink, in which the curve takes another shape.
_START = hypotheses.spread_over_positions((1.0, 1.2))
_JUMP = hypotheses.spread_over_positions((0.6, 0.15), (0.4, 1.0))
_RETHINK = hypotheses.spread_over_positions((0.4, 0.03), (0.4, 0.2), (0.2, 1.0))
_RETHINK_HAZARD, _LAG_HAZARD, _TRAFFIC_HAZARD = 0.0002, 0.001, 1e-5
"""The odds in a window of a rethink, of a change in the lag, and of a jump in the traffic."""
_SELLS, _LEAST_SELLING = 0.1, 0.01
"""A rethink keeps the present sales for hypotheses whose demand here is above the first. The second guards a ratio."""
_LARGEST_TRAFFIC_JUMP = 20
"""A jump in traffic can explain a count of up to this many times the expected one."""
_AFTER_JUMP = 0.02
"""The part of what was learnt about the traffic that outlives such a jump."""
_ONLY_A_JUMP = 3
"""The evidence, in units of that jump's odds, under which nothing else explains a count."""

_LEAST_EVENTS, _FIRST_EXPOSURE = 0.3, 0.2
"""The shape and rate of the vague Gamma belief that the traffic starts from."""
_STEADY_FORGETTING, _BURSTY_FORGETTING = 0.001, 1.5
"""Log-traffic gains this much variance a window, plus this many times the burstiness."""
_LASTING_FORGETTING = 2.0
"""Noise that lasts only a window is no reason to forget: the gain is at most this many times the lasting variance."""
_EXPECTED_RANGE = (0.5, 10.0)
"""A count is weighed by the size that was expected of it, within these multiples of its own."""
_TELLING_SILENCE = 6.0
"""An empty window in which more queries than this were due hardly counts against the traffic."""

_FIRST_BURSTINESS, _BURSTINESS_RANGE = 0.003, (1e-4, 1.0)
_BURSTINESS_PACE, _TELLING_COUNT = 0.05, 30
"""Burstiness moves by this part of each miss, and by less where fewer queries than this are expected."""
_EARLY_WINDOWS, _POISSON_ALLOWANCE = 20.0, 4.0
"""Plain noise is heeded for about so many windows, once it passes so many times the Poisson variance."""
_LARGEST_MISS = 9
"""In variances."""

_DEGREES = 10
"""Of freedom of the likelihood's tails."""
_LARGEST_EXCESS, _BURST_AT_ZERO, _LEAST_VARIANCE = 4, 0.2, 1e-3
"""The variance of a count is taken between the mean and the count, which may be up to the first times the mean. The
second is the part of the bursts' variance that is left at a count of 0."""
_LAG_SLACK = 0.05
"""The part of a window by which the true lag may differ from the nearest that is tried."""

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
        events, burstiness = jnp.array([_LEAST_EVENTS, _FIRST_BURSTINESS])
        return cls(weight, jnp.full_like(weight, _FIRST_EXPOSURE), events, burstiness, jnp.asarray(LAG_PRIOR), centre)

    def afresh(self, centre: Any) -> "Belief":
        """A vague belief about another price, which keeps what is known of the lag and the noise."""
        return Belief.around(centre)._replace(lag=self.lag, burstiness=self.burstiness)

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
    poisson = (mean + jnp.minimum(count, _LARGEST_EXCESS * mean)) / 2
    bursts = dispersion * mean * (count + _BURST_AT_ZERO * mean)
    scale = _DEGREES * (poisson + bursts + _LEAST_VARIANCE + slack)
    traffic_jump = jnp.where((count > 0) & (mean > count / _LARGEST_TRAFFIC_JUMP), _TRAFFIC_HAZARD, 1e-12)
    return (scale / (scale + (count - mean) ** 2)) ** (_DEGREES // 2) + traffic_jump


def observe(
    belief: Belief, recent: Float[Array, "3"], count: Any, seconds: Any, lasting: Any, is_full: Any
) -> tuple[Belief, Any]:
    """Learn from a window's count, given the last three log-prices, newest first.

    `lasting` is the variance of a window's lasting change in log-traffic, as the model of traffic has it. A
    window that `is_full` sold all that it could, so any larger demand explains it equally well.

    Returns:
        The belief after it, and the window's demand over that at the best price, as that belief has it.
    """
    traffic = belief.events * seconds / belief.exposure
    most = jnp.where(is_full, count / traffic, jnp.inf)
    demands = [demand_at(price - belief.centre) for price in recent]
    dispersion = belief.burstiness + 1 / belief.events
    blends, fits = [], []
    for parts in LAG_WEIGHTS:
        used = [(part, demand) for part, demand in zip(parts, demands, strict=True) if part]
        blends.append(jnp.minimum(sum(part * demand for part, demand in used), most))
        # A true lag between two of ours must not look like a change in demand.
        slack = (_LAG_SLACK * traffic * (used[0][1] - used[-1][1])) ** 2
        fits.append(_likelihood(count, traffic * blends[-1], dispersion, slack))
    joint = jnp.stack(fits) * belief.weight * belief.lag[:, None, None]
    weight, lag = sum(joint[1:], joint[0]), joint.sum(axis=(1, 2))
    demand = sum(part * blend for part, blend in zip(joint, blends, strict=True)) / (weight + 1e-36)
    evidence = lag.sum()
    weight, lag = weight / evidence, lag / evidence

    expected = (weight * traffic * demand).sum() + 1e-9
    burstiness = _burstiness(belief, count, expected)
    events, exposure = _traffic(belief, count, expected, demand * seconds, traffic, evidence, lasting)
    lag = lag + _LAG_HAZARD * (LAG_PRIOR - lag)
    return Belief(weight, exposure, events, burstiness, lag, belief.centre), (weight * demand).sum()


def with_plain_noise(belief: Belief, recent: Float[Array, "3"], counts: tuple[Any, Any], windows: Any) -> Belief:
    """Raise the burstiness at once if the last two counts, newest first, moved with the price, as no demand does.

    In the first windows the filter would otherwise take noise for a budget that keeps falling, and never learn better.
    """
    change = jnp.log((counts[0] + 1) / (counts[1] + 1))
    is_noise = (change * (recent[0] - recent[1]) >= 0) & (jnp.minimum(*counts) > 0)
    variance = jnp.minimum(change**2 / 2 - _POISSON_ALLOWANCE / (jnp.minimum(*counts) + 1), _BURSTINESS_RANGE[1])
    pace = is_noise * (_EARLY_WINDOWS / (windows + _EARLY_WINDOWS)) ** 2
    return belief._replace(burstiness=belief.burstiness + pace * jnp.maximum(variance - belief.burstiness, 0))


def _burstiness(belief: Belief, count: Any, expected: Any) -> Any:
    """A running mean of the squared relative miss, less what Poisson noise and doubt about the traffic explain."""
    miss = ((count - expected) ** 2 - expected) / (expected * (count + expected) / 2) - 1 / belief.events
    miss = jnp.minimum(miss, _LARGEST_MISS * (belief.burstiness + 1 / (expected + 1)))
    pace = _BURSTINESS_PACE * jnp.minimum(expected / _TELLING_COUNT, 1) * (count > 0)
    return jnp.clip(belief.burstiness + pace * (miss - belief.burstiness), *_BURSTINESS_RANGE)


def _traffic(
    belief: Belief, count: Any, expected: Any, exposure: Grid, traffic: Grid, evidence: Any, lasting: Any
) -> tuple[Any, Grid]:
    """The shape and rates of the Gamma belief about traffic, after a window with this exposure."""
    temper = 1 + belief.burstiness * jnp.clip(expected, _EXPECTED_RANGE[0] * count, _EXPECTED_RANGE[1] * count)
    # If nothing but a jump in traffic explains the count, start learning the traffic again.
    has_jumped = (count > 0) & (evidence < _ONLY_A_JUMP * _TRAFFIC_HAZARD)
    trust = jnp.where(has_jumped, jnp.maximum(_AFTER_JUMP, _LEAST_EVENTS / belief.events), 1)
    events = trust * belief.events + count / temper
    # Forgetting in step with the noise is what follows traffic as it drifts.
    forgetting = _STEADY_FORGETTING + jnp.minimum(_BURSTY_FORGETTING * belief.burstiness, _LASTING_FORGETTING * lasting)
    kept = jnp.maximum(1 / (1 + forgetting * events), _LEAST_EVENTS / events)
    # Silence where many were due is put down to the price, which is the safe mistake, and not to the traffic.
    discount = jnp.where(count > 0, temper, 1 + jnp.minimum(traffic / _TELLING_SILENCE, 1e6) ** 3)
    return kept * events, jnp.clip(kept * (trust * belief.exposure + exposure / discount), 1e-12, 1e12)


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
    usual = kind_load.sum() / ((weight * _AT_CENTRE).sum() + _LEAST_SELLING)
    new_weight = _transport(weight) + KINDS.hazard * _JUMP * kind_weight + rethought
    new_load = _transport(load) + KINDS.hazard * _JUMP * kind_load
    new_load += rethought * usual * np.where(_AT_CENTRE > _SELLS, _AT_CENTRE, 1)
    return belief._replace(weight=new_weight, exposure=new_load / new_weight)
