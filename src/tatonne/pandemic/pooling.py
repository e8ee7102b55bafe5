"""Least squares for regions that are alike: each one's parameters are drawn about a common, unknown mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Linearise = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From parameters [region, p] to standardised errors [region, n] and their Jacobian [region, n, p]."""


_DAMPING_RISE, _DAMPING_FALL = 5, 4  # factors, after a step that fails and after one that succeeds
_LIGHT_DAMPING = 0.1  # under this, steps are nearly Gauss-Newton's, and so a small gain means convergence
_TOLERANCE = 1e-5  # of the loss


class Prior(NamedTuple):
    """A hierarchical prior: common ~ N(mean, shared), and each region ~ N(common + offsets, regional)."""

    mean: np.ndarray
    shared: np.ndarray
    regional: np.ndarray
    offsets: np.ndarray | float = 0.0

    def jittered(self, rng: np.random.Generator, regions: int) -> "Prior":
        """Centred on a draw from itself. Fits to such priors and jittered data approximate posterior draws."""
        common = np.linalg.cholesky(self.shared) @ rng.standard_normal(len(self.mean))
        offsets = rng.standard_normal((regions, len(self.mean))) @ np.linalg.cholesky(self.regional).T
        return self._replace(mean=self.mean + common, offsets=offsets)


class Mode(NamedTuple):
    """The peak of a posterior."""

    values: np.ndarray
    """The most probable parameters [region, p]."""
    log_evidence: float
    """The log probability of the data under the prior, up to a constant, by Laplace's approximation."""


def solve(linearise: Linearise, prior: Prior, start: np.ndarray, iterations: int) -> Mode:
    """The mode of the posterior, by Levenberg-Marquardt, in time linear in the regions."""
    shared, regional = np.linalg.inv(prior.shared), np.linalg.inv(prior.regional)
    total = shared + len(start) * regional

    def assess(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        errors, jacobian = linearise(values)
        own = values - prior.offsets
        common = np.linalg.solve(total, shared @ prior.mean + regional @ own.sum(axis=0))
        pull, shift = (own - common) @ regional, common - prior.mean
        loss = (errors**2).sum() + (pull * (own - common)).sum() + shift @ shared @ shift
        return loss, (jacobian.mT @ errors[..., None])[..., 0] + pull, jacobian.mT @ jacobian

    values, damping = start, 1.0
    loss, gradient, curvature = assess(values)
    for _ in range(iterations):
        inverse = np.linalg.inv(curvature + (1 + damping) * regional)
        alone, coupling = -(inverse @ gradient[..., None])[..., 0], inverse @ regional
        # The Schur complement gives the common mean's move, and each region follows it.
        common = np.linalg.solve(total - regional @ coupling.sum(axis=0), regional @ alone.sum(axis=0))
        trial = values + alone + coupling @ common
        trial_loss, trial_gradient, trial_curvature = assess(trial)
        if not trial_loss < loss:  # or is NaN
            damping = max(damping * _DAMPING_RISE, _LIGHT_DAMPING)
            continue
        is_done = loss - trial_loss < _TOLERANCE * loss and damping < _LIGHT_DAMPING
        values, damping = trial, damping / _DAMPING_FALL
        loss, gradient, curvature = trial_loss, trial_gradient, trial_curvature
        if is_done:
            break
    own = curvature + regional
    of_common = total - regional @ np.linalg.solve(own, regional).sum(axis=0)
    # How far the data narrow the prior, as a log determinant.
    narrowing = np.linalg.slogdet(own @ prior.regional)[1].sum() + np.linalg.slogdet(of_common @ prior.shared)[1]
    return Mode(values, -(loss + narrowing) / 2)
