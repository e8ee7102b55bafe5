"""CMA-ES (Hansen, 2016) as two pure functions, `ask` and `tell`. It minimises, and needs NumPy only."""

from collections.abc import Callable
from typing import Any, NamedTuple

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
    """A search about `mean`, with one `spread` for all coordinates or one for each."""
    centre = np.atleast_1d(np.asarray(mean, float))
    zeros = np.zeros_like(centre)
    return Search(centre, 1.0, np.diag((zeros + np.asarray(spread)) ** 2), zeros, zeros, 0)


def ask(search: Search, population: int, seed: int = 0) -> np.ndarray:
    """Candidates, a row each. They depend on the seed and the search alone, so a resumed search repeats."""
    draws = np.random.default_rng([seed, int(search.generation)]).standard_normal((population, len(search.mean)))
    return search.mean + search.step * draws @ _power(search.covariance, 0.5)


def tell(search: Search, candidates: np.ndarray, losses: ArrayLike) -> Search:
    """Move towards the better half. Only ranks matter, and NaN ranks last."""
    size, parents = len(search.mean), max(len(candidates) // 2, 1)
    weights = np.log(parents + 0.5) - np.log(np.arange(1, parents + 1))
    weights /= weights.sum()
    mass = 1 / (weights**2).sum()
    moves = (candidates[np.argsort(losses, kind="stable")[:parents]] - search.mean) / search.step
    move = weights @ moves

    def follow(path: np.ndarray, rate: float, direction: np.ndarray) -> np.ndarray:
        return (1 - rate) * path + np.sqrt(rate * (2 - rate) * mass) * direction

    step_rate = (mass + 2) / (size + mass + 5)
    step_path = follow(search.step_path, step_rate, _power(search.covariance, -0.5) @ move)
    stride = np.linalg.norm(step_path) / (np.sqrt(size) * (1 - 1 / (4 * size) + 1 / (21 * size**2)))
    damping = 1 + step_rate + 2 * max(0, np.sqrt((mass - 1) / (size + 1)) - 1)
    # While the step is still growing fast, the covariance must not stretch along with it.
    is_steady = stride < 1.4 + 2 / (size + 1)
    path = follow(search.covariance_path, (4 + mass / size) / (size + 4 + 2 * mass / size), is_steady * move)
    rank_one = 2 / ((size + 1.3) ** 2 + mass)
    rank_many = min(1 - rank_one, 2 * (mass - 2 + 1 / mass) / ((size + 2) ** 2 + mass))
    covariance = (1 - rank_one - rank_many) * search.covariance
    covariance += rank_one * np.outer(path, path) + rank_many * (moves.T * weights) @ moves
    step = search.step * np.exp(min(step_rate / damping * (stride - 1), 1))
    return Search(search.mean + search.step * move, float(step), covariance, step_path, path, search.generation + 1)


def minimise(
    losses: Callable[[np.ndarray], Any],
    mean: ArrayLike,
    spread: ArrayLike = 1.0,
    *,
    generations: int = 100,
    population: int = 32,
    seed: int = 0,
) -> tuple[np.ndarray, float]:
    """The best candidate seen, and its loss. `losses` scores a whole population at once."""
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
