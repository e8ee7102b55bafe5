"""Utility and the two measures of social welfare. Workers are on the last axis."""

import numpy as np

_RESCALED_BELOW = 30  # workers


def isoelastic(coin: np.ndarray, risk_aversion: float | np.ndarray) -> np.ndarray:
    """The utility of coin under a constant relative risk aversion η: (coin^(1-η) - 1) / (1-η)."""
    return (np.maximum(coin, 0) ** (1 - risk_aversion) - 1) / (1 - risk_aversion)


def equality(coin: np.ndarray) -> np.ndarray:
    """1 minus the Gini index. Below 30 workers it is rescaled, as in the AI Economist, so that it can reach 0."""
    count, total = coin.shape[-1], coin.sum(-1)
    lorenz = np.sort(coin, axis=-1).cumsum(-1).sum(-1)
    share = np.divide(lorenz, total, out=np.full(total.shape, (count + 1) / 2), where=total > 0)
    return 2 * (share - 1) / (count - 1) if count < _RESCALED_BELOW else 2 * share / (count + 1)


def equality_times_productivity(coin: np.ndarray) -> np.ndarray:
    """The AI Economist's main measure of welfare: equality times the mean coin of a worker."""
    return equality(coin) * coin.mean(-1)


def weighted_utility(utility: np.ndarray, income: np.ndarray) -> np.ndarray:
    """Mean utility, with weights of 1 / max(income, 1)."""
    return np.average(utility, axis=-1, weights=1 / np.maximum(income, 1))
