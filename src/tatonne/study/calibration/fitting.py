"""From a simulator and observations to a fit: the search, the weights, and the spread."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tatonne.study.calibration import uncertainty
from tatonne.study.calibration.matching import Criterion
from tatonne.study.calibration.observations import Observations
from tatonne.study.calibration.searching import WIDEST_STEP, Method, descend, is_exact, search
from tatonne.study.calibration.simulating import Simulator
from tatonne.study.calibration.uncertainty import Spread

_TELLING_SEEDS = 4
"""If so many agree, the world has no chance in it."""
_SPREAD_SEEDS = 256
_REWEIGHINGS = 2
_FIRST_NOISE = 0.25  # where measurement error starts, as a share of the most that is allowed
_ELSEWHERE = (0.5, 0.31, 0.73, 0.11, 0.03, 0.91)
"""Places at which to look for a setting that runs."""


class Fit(NamedTuple):
    """A fitted point in the unit cube of the ranges, with its uncertainty."""

    criterion: Criterion
    point: np.ndarray
    method: Method
    spread: Spread
    reaches: np.ndarray
    """Of the intervals, below and above, by field."""
    draws: np.ndarray
    is_exact: bool


def fit(
    simulator: Simulator, fitted: Observations, first: np.ndarray, seeds: range, starts: int, may_use_gradients: bool
) -> Fit:
    """Fit to these rows, starting at `first`. A random world is matched on `seeds`, and judged on those after them."""
    is_random = _is_random(simulator, first, seeds[:_TELLING_SEEDS])
    criterion = Criterion(simulator, fitted, seeds if is_random else seeds[:1], is_random, np.ones(1))
    point, method = search(criterion, first, starts, may_use_gradients)
    exact = is_exact(criterion, point)
    # Chance may come into play only in some settings.
    if not (is_random or exact) and _is_random(simulator, point, seeds[:_TELLING_SEEDS]):
        criterion = replace(criterion, seeds=seeds, is_random=True)
        point, method = search(criterion, point, starts, may_use_gradients)

    if criterion.is_random:
        with_noise = (
            replace(criterion, is_measured=True),
            np.append(point, [_FIRST_NOISE] * len(fitted.signals)),
            method,
        )
        criterion, point, method, spread = _refined(criterion, point, method)
        if spread.is_misfit:
            criterion, point, method, spread = _refined(*with_noise, is_rough=True)
    else:
        for _ in range(_REWEIGHINGS):
            criterion = criterion.weighed_by_errors(point)
            if not exact and len(fitted.signals) > 1:
                point = descend(criterion, point, method)
        spread = uncertainty.of_certain_world(criterion, point, method)
    reaches = uncertainty.tested_reaches(replace(criterion, seeds=_later_seeds(seeds, 1)), point, spread)
    draws = uncertainty.draws(criterion, point, spread, method)
    return Fit(criterion, point, method, spread, reaches, draws[:, : criterion.fields], exact)


def _is_random(simulator: Simulator, first: np.ndarray, seeds: range) -> bool:
    """It also readies the simulator, at the first setting that runs."""
    for place in (first, *(np.full(len(first), x) for x in _ELSEWHERE)):
        (paths,) = simulator.paths([place], seeds)
        if np.isfinite(paths).any():
            if simulator.differentiable is None:
                simulator.compile(place, seeds)
            return not all(np.array_equal(path, paths[0], equal_nan=True) for path in paths)
    return False


def _later_seeds(seeds: range, block: int) -> range:
    return range(seeds.stop + block * _SPREAD_SEEDS, seeds.stop + (block + 1) * _SPREAD_SEEDS)


def _refined(
    criterion: Criterion, point: np.ndarray, method: Method, is_rough: bool = False
) -> tuple[Criterion, np.ndarray, Method, Spread]:
    """Iterated GMM: weigh the moments by their covariance at the fit, and fit again."""
    for_weights, for_spread = (_later_seeds(criterion.seeds, block) for block in (0, 1))
    steps = np.full(len(point), WIDEST_STEP)
    if is_rough:
        point = descend(criterion, point, method)
    for _ in range(_REWEIGHINGS):
        criterion = criterion.weighed_by_chance(point, for_weights)
        point = descend(criterion, point, method._replace(steps=steps))
        spread = uncertainty.of_random_world(criterion, point, for_spread, steps)
        steps = uncertainty.steps_for(spread)
    return criterion, point, method._replace(steps=steps), spread
