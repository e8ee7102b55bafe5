"""Finding the setting that matches best: SciPy's trust-region least squares, from several starts.

A world that is neither random nor smooth then gets differential evolution too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution, least_squares
from scipy.stats import qmc

from tatonne.core.errors import InputError
from tatonne.core.progress import progress
from tatonne.study.calibration.matching import RESOLUTION, Criterion

FINEST_STEP, WIDEST_STEP = 1e-4, 0.05
"""Of a range, for a secant."""
_ROUGH = 0.1
"""The share by which two secants must differ to show that the errors are not smooth at their scale."""
_POPULATION, _GENERATIONS = 8, 80
_STEP_TO_MOVE = 0.1
"""A secant's step, over the search's last move. It sees past ripples at first, and is exact in the end."""
_WIDENING = 8
_PROBES = 8
"""For each field and each start."""
_PROBE_SEEDS = 8
_START_SPACING = 0.1
_AGREEMENT = 0.25
"""How far gradients may differ from secants, as a share of them, and still be trusted."""


class Method(NamedTuple):
    """How a search finds the slopes of the errors."""

    uses_gradients: bool
    steps: np.ndarray | float = WIDEST_STEP
    """For secants in a random world, whose errors are too rough for narrow ones."""


def cost_of(criterion: Criterion, point: np.ndarray, shift: np.ndarray | float = 0.0) -> float:
    """The sum of the squared errors at a point, less `shift`. It is infinite where the setting fails."""
    return float(np.nan_to_num(((criterion.errors([point])[0] - shift) ** 2).sum(), nan=np.inf))


def is_exact(criterion: Criterion, point: np.ndarray) -> bool:
    """Whether no other setting could match noticeably better."""
    misses = criterion.features([point])[0].mean(axis=0) - criterion.target
    return not criterion.is_random and bool(np.mean(misses**2) < RESOLUTION**2)


def descend(
    criterion: Criterion, start: np.ndarray, method: Method, shift: np.ndarray | float = 0.0, most: int = 40
) -> np.ndarray:
    """The nearest minimum of the squared errors less `shift`. SciPy steps back from a setting that fails."""
    if not np.isfinite(cost_of(criterion, start)):
        return start
    visited = [np.full(len(start), np.inf)]

    def jacobian(point: np.ndarray) -> np.ndarray:
        visited.append(point.copy())
        if method.uses_gradients and (found := criterion.gradients(point)) is not None:
            return found
        if criterion.is_random:
            return criterion.central_secants(point, np.broadcast_to(method.steps, point.shape))
        steps = np.full(len(point), min(_STEP_TO_MOVE * abs(point - visited[-2]).max(), WIDEST_STEP))
        found = criterion.secants(point, steps)
        # Rounding and thresholds make the errors flat close by.
        while (is_flat := ~found.any(axis=0) & (steps < 0.5)).any():
            steps = np.where(is_flat, _WIDENING * np.maximum(steps, criterion.least_steps), steps)
            found = criterion.secants(point, steps)
        return found

    def errors(point: np.ndarray) -> np.ndarray:
        return criterion.errors([point])[0] - shift

    tolerance = 1e-3 if criterion.is_random else 1e-5
    with np.errstate(all="ignore"):
        found = least_squares(errors, start, jacobian, (0, 1), ftol=tolerance, xtol=tolerance, max_nfev=most)
    return found.x


def has_true_gradients(criterion: Criterion, point: np.ndarray) -> bool:
    """They miss the jumps of thresholds and whole-number draws, and they explode where the world is chaotic."""
    if (gradients := criterion.gradients(point)) is None:
        return False
    steps = np.full(len(point), WIDEST_STEP / (5 if criterion.is_random else 50))
    secants = criterion.central_secants(point, steps)
    return bool((np.linalg.norm(gradients - secants, axis=0) <= _AGREEMENT * np.linalg.norm(secants, axis=0)).all())


def search(criterion: Criterion, first: np.ndarray, starts: int, may_use_gradients: bool) -> tuple[np.ndarray, Method]:
    """Descend from `first`. Unless that matches exactly, look over the whole cube and descend from its best points."""
    best = descend(criterion, first, method := Method(may_use_gradients and criterion.gradients(first) is not None))
    if is_exact(criterion, best):
        return best, method
    count = 2 ** (_PROBES * len(first) * starts - 1).bit_length()
    probes = qmc.Sobol(len(first), rng=0).random(count)
    with progress("fitting", starts + 1) as advance:
        rough = replace(criterion, seeds=criterion.seeds[:_PROBE_SEEDS])
        costs = np.nan_to_num((rough.errors(list(probes)) ** 2).sum(axis=1), nan=np.inf)
        chosen = [best] if np.isfinite(cost_of(criterion, best)) else []
        for probe in probes[np.argsort(costs)[: np.isfinite(costs).sum()]]:
            is_new = len(chosen) <= starts and all(abs(probe - other).max() > _START_SPACING for other in chosen)
            if is_new and np.isfinite(cost_of(criterion, probe)):  # it may blow up on other seeds
                chosen.append(probe)
        if not chosen:
            cause = next(iter(criterion.simulator.failures.values())).rstrip(".")
            raise InputError(f"none of {count} settings within the ranges could be run: {cause}.")
        method = Method(may_use_gradients and has_true_gradients(criterion, chosen[0]))
        found = []
        for start in chosen:
            found.append(descend(criterion, start, method))
            advance(1)
            if is_exact(criterion, found[-1]):
                break
        best = min(found, key=lambda point: cost_of(criterion, point))
        is_settled = criterion.is_random or method.uses_gradients or is_exact(criterion, best)
        if not is_settled and _is_rough(criterion, best):
            best = _evolved(criterion, np.vstack([found, probes[np.argsort(costs)]]))
    return best, method


def disagree(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """By field: whether two estimates of the Jacobian differ noticeably, or are both 0."""
    return np.linalg.norm(one - other, axis=0) >= _ROUGH * np.linalg.norm(one + other, axis=0)


def _is_rough(criterion: Criterion, point: np.ndarray) -> bool:
    """Whether a field that matters moves the errors in jumps, on which least squares gets stuck."""
    fine, wide = np.full(len(point), FINEST_STEP), np.full(len(point), WIDEST_STEP)
    is_jumpy = disagree(criterion.secants(point, fine), criterion.secants(point, -fine))
    is_whole = criterion.least_steps > FINEST_STEP
    return bool(((is_jumpy | is_whole) & criterion.central_secants(point, wide).any(axis=0)).any())


def _evolved(criterion: Criterion, candidates: np.ndarray) -> np.ndarray:
    """SciPy's differential evolution, from the first of these points."""
    fields = candidates.shape[1]
    return differential_evolution(
        lambda points: np.nan_to_num((criterion.errors(list(points.T)) ** 2).sum(axis=1), nan=np.inf),
        [(0, 1)] * fields,
        init=candidates[: _POPULATION * (fields + 1)],
        maxiter=_GENERATIONS,
        recombination=0.9,  # the fields of a fit are seldom separable
        callback=lambda intermediate_result: is_exact(criterion, intermediate_result.x),
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=0,
    ).x
