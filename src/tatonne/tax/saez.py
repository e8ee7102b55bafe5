"""Saez's (2001) optimal marginal rates, computed as the AI Economist does."""

import numpy as np

_BINS = 100
_TINY = 1e-9


def saez_rates(incomes: np.ndarray, elasticity: float, floors: tuple[float, ...]) -> np.ndarray:
    """Each bracket's mean of (1 - G) / (1 - G + a e).

    G is the mean social weight of the incomes above, a the local Pareto parameter, and e the elasticity.
    """
    incomes, top = np.ravel(incomes), floors[-1]
    edges = np.linspace(0, top, _BINS + 1)
    middles, highest = (edges[1:] + edges[:-1]) / 2, incomes[incomes > top]
    counts = np.histogram(incomes, _BINS, (0, top))[0]
    shares = np.append(counts, len(highest)) / len(incomes)
    above = shares[::-1].cumsum()[::-1]

    weights = np.append(counts / np.maximum(middles, 1), (1 / np.maximum(highest, 1)).sum())
    weights /= weights.sum() + (incomes < 0).sum() + _TINY
    social = weights[::-1].cumsum()[::-1] / (above + _TINY)
    social[:-1] = (social[:-1] + social[1:]) / 2

    pareto = middles * shares[:-1] / (edges[1] * (above[:-1] - shares[:-1] / 2 + _TINY))
    pareto = np.append(pareto, highest.mean() / (highest.mean() - top + _TINY) if len(highest) else 0)
    rates = (1 - social) / (1 - social + pareto * elasticity + _TINY)
    filled = np.append(np.flatnonzero(counts), _BINS)
    rates = np.interp(np.arange(_BINS + 1), np.append(-1, filled), np.append(0, rates[filled]))

    due = np.interp(floors, edges, np.append(0, np.cumsum(rates[:-1]) * edges[1]))
    return np.append(np.diff(due) / np.diff(floors), rates[-1]).clip(0, 1)


def regressed_elasticity(incomes: np.ndarray, marginal_rates: np.ndarray) -> float | None:
    """The slope of log income on log(1 - rate), at least 0. None if the data cannot give one."""
    usable = (incomes > 0) & (marginal_rates < 1)
    if usable.sum() < 10:
        return None
    kept, earned = np.log1p(-marginal_rates[usable]), np.log(incomes[usable])
    return max(float(np.cov(kept, earned, ddof=0)[0, 1] / kept.var()), 0) if kept.std() > 1e-6 else None
