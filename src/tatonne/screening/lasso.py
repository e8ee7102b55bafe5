"""Logistic regression on dummies with an L1 penalty, chosen by cross-validation."""

import numpy as np
from scipy.sparse import csc_array

from tatonne.core.kernels import kernel

_FOLDS = 5
_STEPS, _EASING = 10, 0.65  # each penalty is this share of the one before
_PATIENCE = 3  # penalties in a row that predict worse, before the search ends
_LEAST_ERRORS = 2.5  # standard errors from 0, for a slope to be kept
_MOST_SWEEPS, _SETTLED_STEP = 50, 0.01  # of coordinate descent


@kernel
def _descend(
    starts: np.ndarray,
    members: np.ndarray,
    free: int,
    penalty: float,
    positives: np.ndarray,
    tests: np.ndarray,
    odds: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Coordinate descent, in place. The first `free` dummies have a unit ridge; the rest are L1 and never negative."""
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(len(slopes)):
            pull, curvature = (-slopes[j], 1.0) if j < free else (-penalty, 1e-9)
            for i in range(starts[j], starts[j + 1]):
                cell = members[i]
                chance = odds[cell] / (1 + odds[cell])
                pull += positives[cell] - tests[cell] * chance
                curvature += tests[cell] * chance * (1 - chance)
            lowest = -1.0 if j < free else -min(slopes[j], 1.0)
            step = min(max(pull / curvature, lowest), 1.0)
            if step != 0:
                slopes[j] += step
                factor = np.exp(step)
                for i in range(starts[j], starts[j + 1]):
                    odds[members[i]] *= factor
                largest = max(largest, abs(step))
        if largest < _SETTLED_STEP:
            return


def select(dummies: csc_array, free: int, positives: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """Which of the dummies after the first `free` raise the odds, at the penalty of least held-out deviance."""
    rng, even = np.random.default_rng(0), np.full(_FOLDS, 1 / _FOLDS)
    held_positives, held_negatives = rng.multinomial(positives, even).T, rng.multinomial(tests - positives, even).T
    # The last row trains on everything.
    seen = np.vstack([positives - held_positives, positives]).astype(float, order="C")
    tried = np.vstack([tests - held_positives - held_negatives, tests]).astype(float, order="C")
    odds = np.full(seen.shape, (positives.sum() + 0.5) / ((tests - positives).sum() + 0.5))
    slopes = np.zeros((_FOLDS + 1, dummies.shape[1]))
    starts, members = dummies.indptr.astype(np.int64), dummies.indices.astype(np.int64)

    def deviance_at(penalty: float) -> float:
        for fold in range(_FOLDS + 1):
            scaled = penalty * tried[fold].sum() / tests.sum()
            _descend(starts, members, free, scaled, seen[fold], tried[fold], odds[fold], slopes[fold])
        held = odds[:-1]
        return float(((held_positives + held_negatives) * np.log1p(held) - held_positives * np.log(held)).sum())

    least, best, worse = deviance_at(1e300), slopes[-1].copy(), 0
    steepest = (dummies.T @ (positives - tests * odds[-1] / (1 + odds[-1])))[free:].max()
    for penalty in max(steepest, 0) * _EASING ** np.arange(1, _STEPS + 1):
        deviance = deviance_at(penalty)
        worse += 1
        if deviance < least:
            least, best, worse = deviance, slopes[-1].copy(), 0
        if worse == _PATIENCE:
            break
    # The penalty that predicts best lets in many slopes of no size. Keep those several standard errors from 0.
    return (best * np.sqrt(dummies.T @ positives) > _LEAST_ERRORS)[free:]
