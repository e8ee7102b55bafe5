"""CMA-ES (Hansen, 2016) as two pure functions, `ask` and `tell`. It minimises, and needs NumPy only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tatonne.core.cores import end_if_stopped


class Search(NamedTuple):
    """A normal distribution over candidates. It holds only numbers, so it can go into a checkpoint."""

    mean: np.ndarray
    step: float
    covariance: np.ndarray
    step_path: np.ndarray
    covariance_path: np.ndarray
    generation: int


def start(mean: ArrayLike, spread: ArrayLike = 1.0) -> Search:
    """Start a search.

    Args:
        mean: The first guess.
        spread: The first standard deviation: one for all coordinates, or one for each.

    Returns:
        The search, for `ask`.
    """
    centre = np.atleast_1d(np.asarray(mean, float))
    zeros = np.zeros_like(centre)
    return Search(centre, 1.0, np.diag((zeros + np.asarray(spread)) ** 2), zeros, zeros, 0)


def ask(search: Search, population: int, seed: int = 0) -> np.ndarray:
    """Draw candidates. They depend on the seed and the search alone, so a resumed search repeats itself.

    Args:
        search: From `start` or `tell`.
        population: How many to draw.
        seed: For the draws.

    Returns:
        A row for each candidate.
    """
    draws = np.random.default_rng([seed, int(search.generation)]).standard_normal((population, len(search.mean)))
    return search.mean + search.step * draws @ _power(search.covariance, 0.5)


def tell(search: Search, candidates: np.ndarray, losses: ArrayLike) -> Search:
    """Move the search towards the better half of its candidates.

    Args:
        search: The one that was asked.
        candidates: From `ask`.
        losses: One for each. Only their ranks matter, and NaN ranks last.

    Returns:
        The next generation's search.
    """
    size, parents = len(search.mean), max(len(candidates) // 2, 1)
    weights = np.log(parents + 0.5) - np.log(np.arange(1, parents + 1))
    weights /= weights.sum()
    effective_parents = 1 / (weights**2).sum()
    rates = _default_rates(size, effective_parents)
    best = candidates[np.argsort(losses, kind="stable")[:parents]]
    moves = (best - search.mean) / search.step
    move = weights @ moves

    def cumulated(path: np.ndarray, rate: float, direction: np.ndarray) -> np.ndarray:
        return (1 - rate) * path + np.sqrt(rate * (2 - rate) * effective_parents) * direction

    step_path = cumulated(search.step_path, rates.step_path, _power(search.covariance, -0.5) @ move)
    length_by_chance = np.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2))  # E‖N(0, I)‖
    relative_length = np.linalg.norm(step_path) / length_by_chance
    step = search.step * np.exp(min(rates.step_path / rates.damping * (relative_length - 1), 1))

    # While the step is still growing fast, the covariance must not stretch along with it (Hansen's h_σ).
    is_steady = relative_length < 1.4 + 2 / (size + 1)
    path = cumulated(search.covariance_path, rates.covariance_path, is_steady * move)
    covariance = (1 - rates.rank_one - rates.rank_mu) * search.covariance
    covariance += rates.rank_one * np.outer(path, path) + rates.rank_mu * (moves.T * weights) @ moves
    return Search(search.mean + search.step * move, float(step), covariance, step_path, path, search.generation + 1)


class _Rates(NamedTuple):
    """Hansen's c_σ, d_σ, c_c, c_1 and c_μ."""

    step_path: float
    damping: float
    covariance_path: float
    rank_one: float
    rank_mu: float


def _default_rates(size: int, mu_eff: float) -> _Rates:
    """Hansen's defaults, for so many coordinates and effective parents."""
    step_path = (mu_eff + 2) / (size + mu_eff + 5)
    rank_one = 2 / ((size + 1.3) ** 2 + mu_eff)
    return _Rates(
        step_path=step_path,
        damping=1 + step_path + 2 * max(0, np.sqrt((mu_eff - 1) / (size + 1)) - 1),
        covariance_path=(4 + mu_eff / size) / (size + 4 + 2 * mu_eff / size),
        rank_one=rank_one,
        rank_mu=min(1 - rank_one, 2 * (mu_eff - 2 + 1 / mu_eff) / ((size + 2) ** 2 + mu_eff)),
    )


def minimise(
    losses: Callable[[np.ndarray], ArrayLike],
    mean: ArrayLike,
    spread: ArrayLike = 1.0,
    *,
    generations: int = 100,
    population: int = 32,
    seed: int = 0,
) -> tuple[np.ndarray, float]:
    """Run a whole search.

    Args:
        losses: Scores a whole population at once, given a row for each candidate.
        mean: The first guess.
        spread: The first standard deviation: one for all coordinates, or one for each.
        generations: How many to run.
        population: The candidates in each.
        seed: For the draws.

    Returns:
        The best candidate seen, and its loss.

    Example:
        >>> from tatonne.learners import evolution
        >>> best, loss = evolution.minimise(lambda rows: ((rows - [1, 2]) ** 2).sum(axis=1), [0, 0], generations=40)
        >>> best.round(3).tolist()
        [1.0, 2.0]
    """
    search = start(mean, spread)
    best = search.mean, np.inf
    for _ in range(generations):
        end_if_stopped()
        candidates = ask(search, population, seed)
        found = np.nan_to_num(np.asarray(losses(candidates), float), nan=np.inf, posinf=np.inf)
        if found.min() < best[1]:
            best = candidates[found.argmin()], float(found.min())
        search = tell(search, candidates, found)
    return best


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, max(1e-20 * values[-1], 1e-300)) ** exponent) @ vectors.T
