"""Spending each site's budget by a fixed score for each type. Arrays are by type and site."""

import numpy as np


def by_rank(score: np.ndarray, arrivals: np.ndarray, budget: np.ndarray) -> np.ndarray:
    """Tests by type and site, when every site tests the highest scores first."""
    order = np.argsort(-score, kind="stable")
    queue = arrivals[order]
    tests = np.empty_like(arrivals)
    tests[order] = np.clip(budget - (queue.cumsum(0) - queue), 0, queue)
    return tests


def expected_in_proportion(score: np.ndarray, arrivals: np.ndarray, budget: np.ndarray) -> np.ndarray:
    """Expected tests, when a traveller's chance of one is in proportion to their positive score.

    No chance can pass 1, and the tests that this leaves over are spread again.
    """
    is_full = np.zeros(arrivals.shape, bool)
    while True:
        demand = (arrivals * score[:, None] * ~is_full).sum(0)
        spare = budget - (arrivals * is_full).sum(0)
        chance = np.where(is_full, 1, score[:, None] * spare / np.where(demand > 0, demand, np.inf))
        if not (chance > 1).any():
            return arrivals * chance
        is_full |= chance > 1


def in_proportion(score: np.ndarray, arrivals: np.ndarray, budget: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole tests whose expectations are those of `expected_in_proportion`, by systematic sampling."""
    running = expected_in_proportion(score, arrivals, budget).cumsum(0)
    # The margins keep rounding error from tipping a whole number over.
    marks = np.floor(running + rng.uniform(1e-6, 1 - 1e-6, len(budget))).astype(np.int64)
    return np.minimum(np.diff(marks, axis=0, prepend=0), arrivals)
