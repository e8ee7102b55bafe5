"""Saez's (2001) optimal marginal rates, computed as the AI Economist does."""

import numpy as np

_BINS = 100
_TINY = 1e-9  # keeps a divisor from 0
_FEWEST_INCOMES, _LEAST_VARIATION = 10, 1e-6  # for a regression


def saez_rates(incomes: np.ndarray, elasticity: float, floors: tuple[float, ...]) -> np.ndarray:
    """Apply Saez's (2001) formula for optimal marginal rates, (1 - G) / (1 - G + a e).

    At each income, G is the mean social weight of the incomes above it, a is the local Pareto parameter, and e is
    the elasticity. An income's social weight is in proportion to its inverse.

    Args:
        incomes: A sample of incomes before tax, of any shape.
        elasticity: Of income with respect to 1 minus the marginal rate.
        floors: Each bracket's lowest income, rising from 0.

    Returns:
        The formula's mean over each bracket, from 0 to 1.

    Example:
        >>> import numpy as np
        >>> from tatonne import tax
        >>> tax.saez_rates(np.linspace(1, 200, 500), elasticity=1, floors=(0, 50, 100)).round(2)
        array([0.79, 0.55, 0.2 ])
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
    # Bins that hold no income take their rates from those beside them.
    filled = np.append(np.flatnonzero(counts), _BINS)
    rates = np.interp(np.arange(_BINS + 1), np.append(-1, filled), np.append(0, rates[filled]))

    due = np.interp(floors, edges, np.append(0, np.cumsum(rates[:-1]) * edges[1]))
    return np.append(np.diff(due) / np.diff(floors), rates[-1]).clip(0, 1)


def regressed_elasticity(incomes: np.ndarray, marginal_rates: np.ndarray) -> float | None:
    """The slope of log income on log(1 - rate), at least 0. None if the data cannot give one."""
    usable = (incomes > 0) & (marginal_rates < 1)
    if usable.sum() < _FEWEST_INCOMES:
        return None
    kept, earned = np.log1p(-marginal_rates[usable]), np.log(incomes[usable])
    if kept.std() <= _LEAST_VARIATION:
        return None
    slope = np.cov(kept, earned, ddof=0)[0, 1] / kept.var()
    return max(float(slope), 0)
