"""What the tracker thinks demand could be: a shape, a way of moving, and where its best price lies.

Prices are in logs. Positions are cells of a grid that stays centred on the price thought best, and each
shape is scaled to 1 at its own best price.
"""

from types import ModuleType
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from tatonne.pricing.arrays import Values

CELL = 0.018
"""The step between candidate prices. On a cliff, half of it is lost on average."""
_CELLS = 128
"""They reach a little over threefold to either side of the centre."""
POSITIONS = (np.arange(_CELLS) - _CELLS // 2) * CELL


class CurveKind(NamedTuple):
    """A shape of demand curve, and the way in which it moves over time."""

    prior: float
    """Its probability before any window."""
    steepness: float = 0.0
    """The exponent of a logit; 0 for a curve with an edge."""
    remainder: float = 0.0
    """The share that is left just past an edge."""
    velocity: float = 0.0
    """The drift of the best log-price in a window."""
    wander: float = 0.0
    """The standard deviation of its random move in a window."""
    hazard: float = 0.002
    """The probability that the budget jumps in a window."""
    switching: float = 0.0
    """The probability, in a window, of turning into each neighbouring kind of the same family."""
    patience: float = 3.0
    """How many windows' gain a probe for this kind may cost."""


# The priors and rates below were tuned on simulated markets (docs/pricer-results.md). A cliff loses all its sales past
# the edge, and a step only some. A gentle logit's peak is broad, so probing it is cheap, and it gets more patience.
_STILL_CLIFF = CurveKind(prior=0.35, hazard=0.0007)
_WANDERING_CLIFF = CurveKind(prior=0.01, wander=0.013, switching=0.012, patience=0.6)
_DRIFTING_CLIFF = _WANDERING_CLIFF._replace(wander=0.003)
_STEP = CurveKind(prior=0.025, wander=0.002, switching=0.003)
_GENTLE_LOGIT = CurveKind(prior=0.0875, wander=0.004, hazard=0.0007, switching=0.002, patience=8)
_STEEP_LOGIT = _GENTLE_LOGIT._replace(wander=0.008)
_FAMILIES = [
    [_STILL_CLIFF],
    [
        *(_DRIFTING_CLIFF._replace(velocity=velocity) for velocity in (-0.0056, -0.0028)),
        _WANDERING_CLIFF,
        *(_DRIFTING_CLIFF._replace(velocity=velocity) for velocity in (0.0028, 0.0056)),
    ],
    [_STEP._replace(remainder=remainder) for remainder in (0.2, 0.42, 0.68)],
    [
        *(_GENTLE_LOGIT._replace(steepness=steepness) for steepness in (1.6, 2.5, 4.2)),
        _STEEP_LOGIT._replace(steepness=8),
        *(_STEEP_LOGIT._replace(steepness=steepness, patience=3) for steepness in (16, 36)),
    ],
]
_ROWS = np.array([kind for family in _FAMILIES for kind in family], np.float32)
KINDS = CurveKind(*_ROWS.T[..., None])
"""Each field is a column, shaped (kind, 1)."""
HAS_NEXT = np.array([[i + 1 < len(family)] for family in _FAMILIES for i in range(len(family))])
"""Whether each kind is followed by another of its own family."""

_TAIL_STEEPNESS, _TAIL_SIZE = 1.5, 0.9
"""Past an edge, what is left fades as price to the power of minus the first, from under the second times the profit."""
_EDGE_IN_CELL = 0.9
"""An edge lies this far through its cell, so that the cell's own price still sells."""
_LARGEST_EXPONENT = 40
"""Keeps an exponential within float32."""
_IS_EDGE = KINDS.steepness == 0
_STEEPNESS = np.where(_IS_EDGE, _TAIL_STEEPNESS, KINDS.steepness)
_ODDS = (np.exp(-_STEEPNESS * POSITIONS) / np.where(_IS_EDGE, _TAIL_SIZE, _STEEPNESS)).astype(np.float32)
SATURATION = np.where(_IS_EDGE, 1, _STEEPNESS / (_STEEPNESS - 1)).astype(np.float32)
"""Demand at a very low price."""

LAGS = np.array([0, 0.15, 0.35, 0.55, 0.78, 1, 2])
"""Windows until a posted price takes effect."""
LAG_PRIOR = np.array([0.66, 0.06, 0.05, 0.05, 0.04, 0.1, 0.04], np.float32)
"""Most prices take effect at once. Of the delays, one whole window is the likeliest."""
LAG_WEIGHTS = np.maximum(1 - abs(LAGS[:, None] - np.arange(3)), 0).astype(np.float32)
"""For each lag, the part of a window that runs at each of the last three prices."""


def demand_at(offset: Values | float, xp: ModuleType = jnp) -> Values:
    """Every hypothesis's demand at a log-price measured from the grid's centre, shaped (kind, position).

    A logit of steepness k, at distance d from its best price, is k / (k − 1 + e^(kd)). Past an edge, the
    remainder fades soon enough that the edge stays the best price.
    """
    exponent = xp.clip(_STEEPNESS * offset, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    smooth = 1 / (~_IS_EDGE / SATURATION + xp.exp(exponent) * _ODDS)
    is_below_edge = offset < POSITIONS.astype(np.float32) + _EDGE_IN_CELL * CELL
    edge = xp.where(is_below_edge, 1.0, xp.minimum(KINDS.remainder, smooth))
    return xp.where(_IS_EDGE, edge, smooth)


def spread_over_positions(*parts: tuple[float, float]) -> np.ndarray:
    """A mixture of Laplace distributions, given as (weight, scale). The end cells hold the tails."""
    edges = POSITIONS[:-1] + CELL / 2
    below = sum(weight * (0.5 - 0.5 * np.sign(edges) * np.expm1(-abs(edges) / scale)) for weight, scale in parts)
    return np.diff(below, prepend=0, append=1).astype(np.float32)
