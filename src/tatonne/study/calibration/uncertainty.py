"""How well the observations pin down each field, and draws of the settings that they allow.

Near the fit, an error e in the observations moves the fields by J⁺e, where J is the Jacobian. In a random world, fresh
seeds show what e can be. In a world without chance, the residuals do.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri, stdtrit
from scipy.stats import qmc

from tatonne.core.statistics import CONFIDENCE
from tatonne.study.calibration.matching import Criterion
from tatonne.study.calibration.searching import FINEST_STEP, WIDEST_STEP, Method, cost_of, descend, disagree, is_exact

_DRAWS, _REFITS = 256, 32
_QUANTILE = (1 + CONFIDENCE) / 2
_ROUGH_STEPS = np.geomspace(2e-3, 2 * WIDEST_STEP, 7)
_ALLOWANCE = 1.1
"""A random world's intervals are widened by this, since its Jacobian and its weights are estimates too."""
_WIDENINGS, _MOST_WIDENING = 2, 2.0
_BLIND = 1e-5
"""A direction is unseen if the errors change less than this along it, beside the fields' own effects."""
_CLEAR_OF_NOISE = 2.5
"""Or if they change less than this many times the disagreement between two estimates of the Jacobian."""
_INVOLVED = 0.1
"""A field's least part in an unseen direction, for it to be unseen too."""
_OPEN = 0.5
"""A field is left open if its interval covers this share of its range."""
_CURVED = 0.3
"""Past this share of a range, draws are refitted, since a ridge that long may bend."""
_ENTANGLED, _LINKED = 0.95, 0.5
"""The least correlation between two fields that cannot be told apart; and between two that are both open."""
_MOST_PERSISTENCE = 0.97
_SYSTEMATIC = 0.9
"""Residuals that persist more than this are the model's fault, and not chance."""
_MISFIT = 0.005
"""If fewer of a world's own runs lie as far from its mean as the observations do, it does not explain them."""
_REFIT_SLACK = 10.0
"""In χ²: how much worse than the fit itself a refitted draw may match."""


class Spread(NamedTuple):
    """In the unit cube."""

    covariance: np.ndarray
    """Along an unseen direction, it is wider than the cube."""
    reach: np.ndarray
    """Half of each interval, if the world were linear."""
    inverse: np.ndarray
    """J⁺, by coordinate and feature."""
    shifts: np.ndarray
    """Standardised errors that the observations might as well have had, by draw and feature."""
    is_misfit: bool
    """Whether the residuals are not of the kind that chance leaves."""


def _inverse(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From two estimates of J: its pseudo-inverse, and the covariance of a wide spread along what it does not see."""
    jacobian, noise = (one + other) / 2, (one - other) / 2
    sizes = np.linalg.norm(jacobian, axis=0)
    sizes[sizes == 0] = 1
    padded = np.pad(jacobian / sizes, ((0, max(len(sizes) - len(jacobian), 0)), (0, 0)))
    left, strengths, directions = np.linalg.svd(padded, full_matrices=False)
    is_seen = strengths > np.maximum(_BLIND, _CLEAR_OF_NOISE * np.linalg.norm(noise / sizes @ directions.T, axis=0))
    inverse = (directions[is_seen].T / strengths[is_seen]) @ left[: len(jacobian), is_seen].T / sizes[:, None]
    unseen = np.where(abs(directions[~is_seen]) > _INVOLVED, directions[~is_seen], 0) / sizes
    unseen /= np.maximum(abs(unseen).max(axis=1, keepdims=True, initial=0), 1e-300)
    return inverse, unseen.T @ unseen


def of_random_world(criterion: Criterion, point: np.ndarray, seeds: range, steps: np.ndarray) -> Spread:
    """The sandwich covariance, from `seeds` that neither the fit nor its weights have seen."""
    halves = [replace(criterion, seeds=half) for half in (seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :])]
    one, other = (half.central_secants(point, steps) for half in halves)
    inverse, unseen = _inverse(one, other)
    features = np.vstack([half.features([point])[0] for half in halves])
    features = features[np.isfinite(features).all(axis=1)]
    shifts = criterion.standardised(features - features.mean(axis=0))
    # The fit matched a mean of few seeds, which has its own error.
    moves = shifts @ inverse.T * np.sqrt(1 + 1 / len(criterion.seeds))
    covariance = moves.T @ moves / len(moves) + unseen
    normal_reach = stdtrit(len(moves) - 1, _QUANTILE) * np.sqrt(covariance.diagonal())
    reach = _ALLOWANCE * np.maximum(normal_reach, np.quantile(abs(moves), CONFIDENCE, axis=0))

    def unexplained(errors: np.ndarray) -> np.ndarray:
        return ((errors - errors @ inverse.T @ (one + other).T / 2) ** 2).sum(axis=-1)

    observed = criterion.standardised(criterion.target - features.mean(axis=0))
    as_far = float(np.mean(unexplained(shifts) >= unexplained(observed)))
    if as_far >= _MISFIT:
        return Spread(covariance, reach, inverse, shifts, False)
    # The intervals are widened as if chance were as large as the misfit.
    excess = max(unexplained(observed) / max(unexplained(shifts).mean(), 1), 1)
    return Spread(excess * covariance, np.sqrt(excess) * reach, inverse, shifts, True)


def tested_reaches(criterion: Criterion, point: np.ndarray, spread: Spread) -> np.ndarray:
    """How far each field's interval reaches below and above the fit, by side and field.

    A random world's noise and slopes change with its fields. So each end is run, and is moved out until data from there
    would seldom give a fit as far off as this one.
    """
    count = criterion.fields
    reaches = np.tile(spread.reach[:count], (2, 1))
    if spread.is_misfit or not criterion.is_random:
        return reaches
    for (side, sign), field in product(enumerate((-1, 1)), np.flatnonzero(spread.covariance.diagonal()[:count])):
        along = spread.covariance[field] / spread.covariance[field, field]  # the others follow as they must
        for _ in range(_WIDENINGS):
            end = point + sign * reaches[side, field] * along
            if not 0 < end[field] < 1:
                break
            (features,) = criterion.features([end.clip(0, 1)])
            offsets = sign * criterion.standardised(features - criterion.target) @ spread.inverse[field]
            needed = _ALLOWANCE * ndtri(_QUANTILE) * offsets.std()
            if not needed > offsets.mean():
                break
            reaches[side, field] *= needed / max(offsets.mean(), needed / _MOST_WIDENING)
    return reaches


def steps_for(spread: Spread) -> np.ndarray:
    """Secants should span what the fields might be, and so average over the roughness within that."""
    return np.clip(spread.reach, _ROUGH_STEPS[0], _ROUGH_STEPS[-1])


def _two_jacobians(
    criterion: Criterion, point: np.ndarray, method: Method
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two estimates, and for each field the step below which the errors are too rough to tell anything."""
    smooth = np.zeros(len(point))
    if method.uses_gradients and (gradients := criterion.gradients(point)) is not None:
        return gradients, gradients, smooth
    one, other = (criterion.secants(point, smooth + step) for step in (FINEST_STEP, -FINEST_STEP))
    if not (is_rough := disagree(one, other)).any():
        return one, other, smooth
    # Short secants see the jumps and long ones the curvature, so take the neighbouring pair that agree best.
    secants = np.array([criterion.central_secants(point, smooth + step) for step in _ROUGH_STEPS])
    gaps, sums = (np.linalg.norm(secants[1:] + sign * secants[:-1], axis=1) for sign in (-1, 1))
    best = np.divide(gaps, sums, out=np.ones_like(gaps), where=sums > 0).argmin(axis=0)
    shorter, longer = (secants[best + offset, :, np.arange(len(point))].T for offset in (0, 1))
    return np.where(is_rough, shorter, one), np.where(is_rough, longer, other), is_rough * _ROUGH_STEPS[best]


def of_certain_world(criterion: Criterion, point: np.ndarray, method: Method) -> Spread:
    """The sandwich covariance from the residuals (HC3), widened if they persist from one row to the next.

    So errors may grow with the signal, be shared between signals, and run in streaks.
    """
    one, other, grain = _two_jacobians(criterion, point, method)
    inverse, unseen = _inverse(one, other)
    (errors,) = criterion.errors([point])
    leverage = np.einsum("kn,nk->n", inverse, (one + other) / 2).clip(0, 0.99)
    rows = np.nonzero(criterion.seen)[0]

    def by_row(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(rows, each) for each in values])

    influence = by_row(inverse * errors / (1 - leverage))
    persistence = _persistence(criterion, errors)
    inflation = (1 + persistence) / (1 - persistence)
    covariance = inflation * influence @ influence.T + unseen
    # Satterthwaite's degrees of freedom: few rows may hold all that is known of a field.
    weights = by_row(inverse**2)
    freedom = weights.sum(axis=1) ** 2 / np.maximum((weights**2).sum(axis=1), 1e-300) / inflation
    # The search stops a little short of the very minimum.
    reach = stdtrit(np.maximum(freedom, 2), _QUANTILE) * np.sqrt(covariance.diagonal()) + 2 * abs(inverse @ errors)
    reach = np.hypot(reach, grain)
    signs = np.random.default_rng(0).choice([-1, 1], (_REFITS, len(criterion.seen)))
    is_misfit = persistence > _SYSTEMATIC and not is_exact(criterion, point)
    return Spread(covariance, reach, inverse, signs[:, rows] * errors * np.sqrt(inflation), is_misfit)


def _persistence(criterion: Criterion, errors: np.ndarray) -> float:
    """The residuals' correlation with the next row's, in the worst signal. Fitting biases it down, so it is raised."""
    signal_of, found = np.nonzero(criterion.seen)[1], [0.0]
    for own in (errors[signal_of == signal] for signal in np.unique(signal_of)):
        if own.any():
            correlation = own[1:] @ own[:-1] / (own @ own)
            found.append(correlation + (criterion.fields + 3 * max(correlation, 0)) / len(own))
    return min(max(found), _MOST_PERSISTENCE)


def open_fields(low: np.ndarray, high: np.ndarray, sizes: np.ndarray, spread: Spread) -> list[list[int]]:
    """The fields that the observations leave open, in groups that cannot be told apart.

    `sizes` holds each fitted value's distance from 0, as a share of its range.
    """
    count = len(low)
    covariance = spread.covariance[:count, :count]
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
    correlations = abs(covariance / np.outer(deviations, deviations))
    is_open = (high - low > _OPEN) | (spread.reach[:count] > _OPEN)
    # A range may be far wider than is needed, and then hides a field that is known only to within its own size.
    is_entangled = (correlations - np.eye(count)).max(axis=0) > _ENTANGLED
    is_open |= is_entangled & (spread.reach[:count] > sizes) & (high - low > WIDEST_STEP)
    are_linked = (np.outer(is_open, is_open) & (correlations > _LINKED)) | (is_open & (correlations > _ENTANGLED))
    groups = connected_components(are_linked, directed=False)[1]
    return [np.flatnonzero(groups == group).tolist() for group in np.unique(groups[is_open])]


def draws(criterion: Criterion, point: np.ndarray, spread: Spread, method: Method) -> np.ndarray:
    """Points that the observations allow, by draw. Sobol's sequence makes any 16 in a row a fair sample."""
    deviations = np.sqrt(np.maximum(spread.covariance.diagonal(), 1e-300))
    variances, directions = np.linalg.eigh(spread.covariance / np.outer(deviations, deviations))
    normal = ndtri(qmc.Sobol(len(point), rng=0).random(_DRAWS))
    found = point + normal * np.sqrt(variances.clip(0)) @ directions.T * spread.reach / ndtri(_QUANTILE)
    found = abs((found + 1) % 2 - 1)  # reflected into the cube
    if (2 * spread.reach[: criterion.fields]).max() < _CURVED:
        return found
    refits = []
    for start, shift in zip(found[:_REFITS], spread.shifts, strict=False):
        refit = descend(criterion, start, method, shift, most=15)
        if cost_of(criterion, refit, shift) < cost_of(criterion, point, shift) + _REFIT_SLACK:
            refits.append(refit)
    return np.array(refits or [point])
