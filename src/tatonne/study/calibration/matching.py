"""What it means for a setting to match the observations: weighted errors, and their derivatives.

A world without chance is matched point by point. A random one cannot be, so it is matched by the method of simulated
moments: on each signal's mean over stretches of time, and on how far it moves over several lags.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from tatonne.study.calibration.observations import Observations
from tatonne.study.calibration.simulating import Paths, Simulator

RESOLUTION = 1e-3
"""Of a signal's scale. An error this small is as good as none."""
_BLOWN_UP = 1e12
"""A run has blown up if it strays this many times a signal's scale."""
_FEWEST_SOUND = 0.9
"""The share of a setting's seeds that must not blow up."""
_KNEE = 0.5
"""Of a signal's median: below this it is taken as it is, and above in logs."""
_STRETCHES = 10
_LAGS = (1, 2, 4, 8, 16)
_ROWS_TO_A_LAG = 4
_MOST_NOISE = 2.0
"""The variance of measurement error, over what the observations' own roughness suggests."""
_TINY_STEP = 1e-6
_SHRINKAGE = 0.1
"""The share of the moments' correlations that is dropped, for each moment a seed."""


def _moments(series: np.ndarray) -> np.ndarray:
    """Of series [seed, row] with no gaps, in units of their scale."""
    rows = series.shape[1]
    means = [part.mean(axis=1) for part in np.array_split(series, min(_STRETCHES, rows), axis=1)]
    moves = [series[:, lag:] - series[:, :-lag] for lag in _LAGS if lag * _ROWS_TO_A_LAG <= rows]
    moves += [np.diff(series, 2)] if len(moves) > 1 else []  # a trend hides the noise from all the others
    return np.stack([*means, *(np.log((move**2).mean(axis=1) + RESOLUTION**2) / 2 for move in moves)], axis=1)


@dataclass(frozen=True)
class Criterion:
    """A point holds each field's place in its range and then, if `is_measured`, each signal's measurement error."""

    simulator: Simulator
    fitted: Observations
    """The rows that are not held out."""
    seeds: range
    is_random: bool
    weights: np.ndarray
    """From errors to standard ones: a factor for each feature, or a matrix."""
    is_measured: bool = False
    """Whether the observations have noise that the world lacks, so that it is added to the simulations too."""

    @property
    def fields(self) -> int:
        return len(self.simulator.axes)

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.fitted.values)

    @cached_property
    def scales(self) -> np.ndarray:
        return self.fitted.scales

    @cached_property
    def target(self) -> np.ndarray:
        return self._summarise(self.fitted.values[None])[0]

    @cached_property
    def least_steps(self) -> np.ndarray:
        """A whole field moves by 1 or not at all."""
        axes = self.simulator.axes.values()
        steps = [axis.place_of(axis.low + 1) if axis.whole else _TINY_STEP for axis in axes]
        return np.array(steps + [_TINY_STEP] * (len(self.fitted.signals) * self.is_measured))

    @cached_property
    def _noise(self) -> np.ndarray:
        """The greatest measurement error, by seed, row and signal. It is large where the observations are rough."""
        sizes = np.zeros(self.seen.shape)
        for signal, seen in enumerate(self.seen.T):
            if seen.sum() > _ROWS_TO_A_LAG:
                roughness = np.pad(np.diff(self.fitted.values[seen, signal], 2) ** 2 / 6, 1, "edge")
                sizes[seen, signal] = uniform_filter1d(roughness, max(seen.sum() // 4, _STRETCHES))
        draws = [np.random.default_rng(seed).standard_normal(sizes.shape) for seed in self.seeds]
        return np.sqrt(_MOST_NOISE * sizes.clip(0)) * draws

    def _summarise(self, paths: Paths) -> np.ndarray:
        if not self.is_random:
            return (paths / self.scales)[:, self.seen]
        scaled = self._steadied(paths) / self._steadied_scales
        return np.hstack([_moments(scaled[:, seen, signal]) for signal, seen in enumerate(self.seen.T)])

    def _steadied(self, values: np.ndarray) -> np.ndarray:
        """Chance mostly multiplies a signal that is never negative, so that is taken in logs, bent to allow 0."""
        return np.where(self._knees > 0, np.arcsinh(values / np.where(self._knees > 0, self._knees, 1)), values)

    @cached_property
    def _knees(self) -> np.ndarray:
        columns = (column[seen] for column, seen in zip(self.fitted.values.T, self.seen.T, strict=True))
        return np.array([_KNEE * np.median(x[x > 0]) if x.min() >= 0 and x.any() else 0 for x in columns])

    @cached_property
    def _steadied_scales(self) -> np.ndarray:
        return self.fitted._replace(values=self._steadied(self.fitted.values)).scales

    def _features_of(self, paths: Paths, point: np.ndarray) -> np.ndarray:
        """By seed. Those that blow up are left out; if many do, it is all NaN."""
        paths = paths[:, : len(self.seen)]
        if self.is_measured:
            paths = paths + self._noise * np.sqrt(point[self.fields :])
        with np.errstate(all="ignore"):
            strays = abs(paths - self.fitted.values) / self.scales
            is_sound = (strays[:, self.seen] < _BLOWN_UP).all(axis=1)
        if is_sound.mean() < _FEWEST_SOUND:
            self.simulator.fail(point[: self.fields], "a signal is undefined or has blown up")
            return np.full((1, len(self.target)), np.nan)
        return self._summarise(paths[is_sound])

    def features(self, points: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each point, by seed and feature."""
        paths = self.simulator.paths([point[: self.fields] for point in points], self.seeds)
        return list(map(self._features_of, paths, points))

    def standardised(self, differences: np.ndarray) -> np.ndarray:
        """Features lie along the last axis."""
        return differences @ self.weights if self.weights.ndim == 2 else differences * self.weights

    def errors(self, points: Sequence[np.ndarray]) -> np.ndarray:
        """By point and feature."""
        return self.standardised(np.array([each.mean(axis=0) for each in self.features(points)]) - self.target)

    def gradients(self, point: np.ndarray) -> np.ndarray | None:
        """The errors' derivatives, by feature and coordinate, from the rollout's own; None where it has none."""
        place = point[: self.fields]
        if (slopes := self.simulator.slopes(place, self.seeds)) is None:
            return None
        (paths,) = self.simulator.paths([place], self.seeds)
        steps = _TINY_STEP * np.eye(len(point))
        with np.errstate(all="ignore"):
            moved = [paths + _TINY_STEP * slope for slope in slopes] + [paths] * (len(point) - self.fields)
        here = self._features_of(paths, point).mean(axis=0)
        near = [self._features_of(*each).mean(axis=0) for each in zip(moved, point + steps, strict=True)]
        found = self.standardised((np.array(near) - here) / _TINY_STEP).T
        return found if np.isfinite(found).all() else None

    def secants(self, point: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The same from runs at these signed steps. A step that would leave the range, or that fails, is reversed."""
        steps = np.copysign(np.clip(abs(steps), self.least_steps, 0.5), steps)
        found = np.zeros((len(point), len(self.target)))
        wanted = np.ones(len(point), bool)
        for moves in (steps, -steps):
            if (now := wanted & (point + moves >= 0) & (point + moves <= 1)).any():
                here, *near = self.errors([point, *(point + np.diag(moves))[now]])
                found[now] = (np.array(near) - here) / moves[now, None]
                wanted[now] = ~np.isfinite(found[now]).all(axis=1)
        return np.where(wanted[:, None], 0, found).T

    def central_secants(self, point: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return (self.secants(point, steps) + self.secants(point, -steps)) / 2

    def weighed_by_errors(self, point: np.ndarray) -> Self:
        """For a world without chance: each signal counts in inverse proportion to its own errors at this point."""
        misses = np.full(self.seen.shape, np.nan)
        misses[self.seen] = self.features([point])[0][0] - self.target
        sizes = np.maximum(np.sqrt(np.nanmean(misses**2, axis=0)), RESOLUTION)
        return replace(self, weights=np.broadcast_to(1 / sizes, self.seen.shape)[self.seen])

    def weighed_by_chance(self, point: np.ndarray, seeds: range) -> Self:
        """For a random world: the moments are whitened by their covariance over these seeds, at this point."""
        (features,) = replace(self, seeds=seeds).features([point])
        if len(features) < 2:
            return self
        covariance = np.atleast_2d(np.cov(features.T))
        shrinkage = min(_SHRINKAGE * len(covariance) / len(features), 1)
        covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * covariance.diagonal() + RESOLUTION**2)
        return replace(self, weights=np.linalg.inv(np.linalg.cholesky(covariance)).T)
