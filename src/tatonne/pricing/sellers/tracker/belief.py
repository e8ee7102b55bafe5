"""The filter: a weight for each hypothesis, updated by each window's count.

Traffic has a Gamma belief whose shape is shared and whose rate differs between hypotheses. The lag has
weights of its own, treated as independent of the rest.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import gammaincinv

from tatonne.pricing.arrays import Flag, Index, Scalar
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
# after the demand curve changes its shape.
_START = hypotheses.spread_over_positions((1.0, 1.2))
_JUMP = hypotheses.spread_over_positions((0.6, 0.15), (0.4, 1.0))
_RESHAPE = hypotheses.spread_over_positions((0.4, 0.03), (0.4, 0.2), (0.2, 1.0))
_RESHAPE_HAZARD, _LAG_HAZARD, _TRAFFIC_HAZARD = 0.0002, 0.001, 1e-5
"""The odds in a window of a change of shape, of a change in the lag, and of a jump in the traffic."""
_SELLS, _LEAST_SELLING = 0.1, 0.01
"""A change of shape keeps the present sales for hypotheses whose demand here is above the first. The second is added to
that demand, so that it can be divided by."""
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
_SURPRISING_SILENCE = 6.0
"""An empty window in which more queries than this were due hardly counts against the traffic."""

_FIRST_BURSTINESS, _BURSTINESS_RANGE = 0.003, (1e-4, 1.0)
"""Counts are first taken to vary by about 5% beyond Poisson noise, and later by between 1% and 100%."""
_BURSTINESS_RATE, _INFORMATIVE_COUNT = 0.05, 30
"""Burstiness moves by this part of each miss, and by less where fewer queries than this are expected."""
_EARLY_WINDOWS, _POISSON_ALLOWANCE = 20.0, 4.0
"""Plain noise is heeded for about so many windows, once it passes so many times the Poisson variance."""
_LARGEST_MISS = 9
"""A forecast's squared error counts for at most this many variances, which is three standard deviations."""

_DEGREES = 10
"""The degrees of freedom of the likelihood's Student tails."""
_LARGEST_EXCESS, _BURST_AT_ZERO, _LEAST_VARIANCE = 4, 0.2, 1e-3
"""The variance of a count is taken between the mean and the count, which may be up to the first times the mean. The
second is the part of the bursts' variance that is left at a count of 0."""
_LAG_SLACK = 0.05
"""The part of a window by which the true lag may differ from the nearest that is tried."""

_IS_INNER = np.pad(np.ones(len(POSITIONS) - 2, np.float32), 1)
_WANDER, _DRIFT = (KINDS.wander / CELL) ** 2 / 2, KINDS.velocity / CELL
"""For each kind, the mass that diffuses to each neighbouring cell in a window, and the mass that drifts upwards."""
_MOVES = {
    1: (_IS_INNER * (_WANDER + np.maximum(_DRIFT, 0))).ravel(),
    -1: (_IS_INNER * (_WANDER + np.maximum(-_DRIFT, 0))).ravel(),
    len(POSITIONS): np.repeat(KINDS.switching * HAS_NEXT, len(POSITIONS)),
    -len(POSITIONS): np.repeat(KINDS.switching * np.roll(HAS_NEXT, 1), len(POSITIONS)),
}
"""By the distance moved in the flattened grid, the part of each cell's mass that moves in a window."""
_AT_CENTRE = demand_at(0.0, np).astype(np.float32)
_LEAST_LIKELIHOOD = 1e-12
"""No count rules a hypothesis out altogether, so the weights can always be normalised."""
_EXPOSURE_RANGE, _LARGEST_CUBED = (1e-12, 1e12), 1e6
"""Bounds that keep products of exposures, and a cube, within float32."""
_TRAFFIC_QUANTILES = np.linspace(0.1, 0.9, 5)
"""The points of the Gamma belief that stand for it when the demand curve is read."""


class Belief(NamedTuple):
    """The posterior over demand curves, traffic and lag."""

    weight: Grid
    """The posterior probability of each hypothesis."""
    exposure: Grid
    """Seconds, weighted by demand: the rate of the Gamma belief about traffic."""
    events: Scalar
    """The shape of that belief. Queries a second at a hypothesis's best price are events / exposure."""
    burstiness: Scalar
    """Relative variance of counts beyond Poisson."""
    lag: Float[Array, " lags"]
    """The probability of each of `LAGS`."""
    centre: Scalar
    """The log-price of the grid's middle cell."""

    @classmethod
    def around(cls, centre: Scalar) -> "Belief":
        """The prior, centred on a log-price."""
        weight = jnp.asarray(KINDS.prior * _START)
        events, burstiness = jnp.array([_LEAST_EVENTS, _FIRST_BURSTINESS])
        return cls(weight, jnp.full_like(weight, _FIRST_EXPOSURE), events, burstiness, jnp.asarray(LAG_PRIOR), centre)

    def afresh(self, centre: Scalar) -> "Belief":
        """A vague belief about another price, which keeps what is known of the lag and the noise."""
        return Belief.around(centre)._replace(lag=self.lag, burstiness=self.burstiness)

    def lag_parts(self) -> Float[Array, "3"]:
        """The part of a window that is expected to run at each of the last three prices."""
        return (self.lag[:, None] * LAG_WEIGHTS).sum(axis=0)

    def relative_demand(self, log_price: Scalar | float) -> Scalar:
        """Expected demand at a price, over that at the best price."""
        return (self.weight * demand_at(log_price - self.centre)).sum()

    def rate_at_centre(self) -> Scalar:
        """Expected queries a second."""
        return self.events * (self.weight * _AT_CENTRE).sum() / (self.weight * self.exposure).sum()

    def rates(self, log_price: float) -> np.ndarray:
        """The 10%, 50% and 90% points of queries a second at a price, over hypotheses and their traffic."""
        traffic = gammaincinv(self.events, _TRAFFIC_QUANTILES)[:, None, None] / self.exposure
        rates = traffic * demand_at(log_price - self.centre, np)
        weights = np.broadcast_to(self.weight, rates.shape).ravel()
        return np.quantile(rates.ravel(), [0.1, 0.5, 0.9], weights=weights, method="inverted_cdf")

    def noise(self, count: Scalar) -> Scalar:
        """The relative standard deviation of a count of about this size."""
        return jnp.sqrt(1 / (count + 1) + self.burstiness + 1 / self.events)


def _likelihood(count: Scalar, mean: Grid, dispersion: Scalar, slack: Grid) -> Grid:
    """Student's kernel on an approximate deviance: like a negative binomial, but heavy-tailed and quick."""
    poisson = (mean + jnp.minimum(count, _LARGEST_EXCESS * mean)) / 2
    bursts = dispersion * mean * (count + _BURST_AT_ZERO * mean)
    scale = _DEGREES * (poisson + bursts + _LEAST_VARIANCE + slack)
    traffic_jump = jnp.where((count > 0) & (mean > count / _LARGEST_TRAFFIC_JUMP), _TRAFFIC_HAZARD, _LEAST_LIKELIHOOD)
    return (scale / (scale + (count - mean) ** 2)) ** (_DEGREES // 2) + traffic_jump


def observe(
    belief: Belief, recent: Float[Array, "3"], count: Scalar, seconds: Scalar, lasting: Scalar, is_full: Flag
) -> tuple[Belief, Scalar]:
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
        used = np.flatnonzero(parts)
        blend = jnp.minimum(sum(parts[age] * demands[age] for age in used), most)
        blends.append(blend)
        # A true lag between two of ours must not look like a change in demand.
        slack = (_LAG_SLACK * traffic * (demands[used[0]] - demands[used[-1]])) ** 2
        fits.append(_likelihood(count, traffic * blend, dispersion, slack))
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


def with_plain_noise(
    belief: Belief, recent: Float[Array, "3"], count: Scalar, last_count: Scalar, windows: Index
) -> Belief:
    """Raise the burstiness at once if the last two counts moved with the price, as no demand does.

    In the first windows the filter would otherwise take noise for a budget that keeps falling, and never learn better.
    """
    change = jnp.log((count + 1) / (last_count + 1))
    smaller = jnp.minimum(count, last_count)
    is_noise = (change * (recent[0] - recent[1]) >= 0) & (smaller > 0)
    variance = jnp.minimum(change**2 / 2 - _POISSON_ALLOWANCE / (smaller + 1), _BURSTINESS_RANGE[1])
    rate = is_noise * (_EARLY_WINDOWS / (windows + _EARLY_WINDOWS)) ** 2
    return belief._replace(burstiness=belief.burstiness + rate * jnp.maximum(variance - belief.burstiness, 0))


def _burstiness(belief: Belief, count: Scalar, expected: Scalar) -> Scalar:
    """A running mean of the squared relative miss, less what Poisson noise and doubt about the traffic explain."""
    beyond_poisson = (count - expected) ** 2 - expected
    miss = beyond_poisson / (expected * (count + expected) / 2) - 1 / belief.events
    miss = jnp.minimum(miss, _LARGEST_MISS * (belief.burstiness + 1 / (expected + 1)))
    rate = _BURSTINESS_RATE * jnp.minimum(expected / _INFORMATIVE_COUNT, 1) * (count > 0)
    return jnp.clip(belief.burstiness + rate * (miss - belief.burstiness), *_BURSTINESS_RANGE)


def _traffic(
    belief: Belief, count: Scalar, expected: Scalar, exposure: Grid, traffic: Grid, evidence: Scalar, lasting: Scalar
) -> tuple[Scalar, Grid]:
    """The shape and rates of the Gamma belief about traffic, after a window with this exposure."""
    variance_ratio = 1 + belief.burstiness * jnp.clip(expected, _EXPECTED_RANGE[0] * count, _EXPECTED_RANGE[1] * count)
    # If nothing but a jump in traffic explains the count, start learning the traffic again.
    has_jumped = (count > 0) & (evidence < _ONLY_A_JUMP * _TRAFFIC_HAZARD)
    survives = jnp.where(has_jumped, jnp.maximum(_AFTER_JUMP, _LEAST_EVENTS / belief.events), 1)
    events = survives * belief.events + count / variance_ratio
    # Forgetting in step with the noise is what follows traffic as it drifts.
    forgetting = _STEADY_FORGETTING + jnp.minimum(_BURSTY_FORGETTING * belief.burstiness, _LASTING_FORGETTING * lasting)
    kept = jnp.maximum(1 / (1 + forgetting * events), _LEAST_EVENTS / events)
    # Silence where many were due is put down to the price, which is the safe mistake, and not to the traffic.
    silence_discount = 1 + jnp.minimum(traffic / _SURPRISING_SILENCE, _LARGEST_CUBED) ** 3
    discount = jnp.where(count > 0, variance_ratio, silence_discount)
    exposure = survives * belief.exposure + exposure / discount
    return kept * events, jnp.clip(kept * exposure, *_EXPOSURE_RANGE)


def _transport(mass: Grid) -> Grid:
    """Move each cell's mass to its neighbours in position and in kind."""
    row = len(POSITIONS)
    padded = jax.lax.optimization_barrier(jnp.pad(mass.ravel(), row))  # laid out once, so that the sum vectorises
    arrivals = (np.roll(part, by) * padded[row - by :][: mass.size] for by, part in _MOVES.items())
    return sum(arrivals, (1 - sum(_MOVES.values())) * mass.ravel()).reshape(mass.shape)


def _slide(mass: Grid, shift: Index) -> Grid:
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


def recentre(belief: Belief, shift: Index) -> Belief:
    """Move the grid of positions by `shift` cells."""
    weight, weighted_exposure = (_slide(mass, shift) for mass in (belief.weight, belief.weight * belief.exposure))
    return belief._replace(
        weight=weight, exposure=(weighted_exposure + 1e-36) / (weight + 1e-36), centre=belief.centre + shift * CELL
    )


def elapse(belief: Belief) -> Belief:
    """Let one window's time pass."""
    weight, weighted_exposure = belief.weight, belief.weight * belief.exposure
    # A jump moves the budget and keeps the traffic. A new shape keeps only the sales at the present price.
    kind_weight, kind_exposure = weight.sum(axis=1, keepdims=True), weighted_exposure.sum(axis=1, keepdims=True)
    reshaped = _RESHAPE_HAZARD * KINDS.prior * _RESHAPE
    usual = kind_exposure.sum() / ((weight * _AT_CENTRE).sum() + _LEAST_SELLING)
    new_weight = _transport(weight) + KINDS.hazard * _JUMP * kind_weight + reshaped
    new_exposure = _transport(weighted_exposure) + KINDS.hazard * _JUMP * kind_exposure
    new_exposure += reshaped * usual * np.where(_AT_CENTRE > _SELLS, _AT_CENTRE, 1)
    return belief._replace(weight=new_weight, exposure=new_exposure / new_weight)
