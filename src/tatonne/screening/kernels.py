"""The optimistic Gittins index, and the loop that hands out tests one at a time."""

import math
from typing import Literal

import numpy as np

from tatonne.core.errors import InputError
from tatonne.core.kernels import kernel

Form = Literal["eva", "textbook"]
EVA, TEXTBOOK, UCB, BONUS = range(4)
_FRACTION_TOLERANCE, _NEWTON_TOLERANCE = 1e-12, 1e-6  # relative.
FORMS = {"eva": EVA, "textbook": TEXTBOOK}


@kernel
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22). Numba cannot cache calls to SciPy's."""
    older, old, value = 1.0, 1.0, 1.0
    below = 0.0
    for m in range(100_000):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        older, below = old + odd * older, 1 + odd * below
        scale = 1 / (below + even)
        older, old, below = older * scale, (older + even * old) * scale, below * scale
        if abs(old - value) < _FRACTION_TOLERANCE * abs(old):
            break
        value = old
    return 1 / old


@kernel
def _gittins(a: float, b: float, discount: float, eva: bool, guess: float) -> float:
    """Newton's method on L = mean (1 - g F[a+1,b](L)) + g L F[a,b](L), less g L in Eva's form."""
    mean, level = a / (a + b), guess
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    extra = discount if eva else 0.0
    for _ in range(100):
        front = math.exp(a * math.log(level) + b * math.log1p(-level) - log_beta)
        if level < (a + 1) / (a + b + 2):
            below = front * _beta_fraction(a, b, level) / a
        else:
            below = 1 - front * _beta_fraction(b, a, 1 - level) / b
        target = mean * (1 - discount * (below - front / a)) / (1 - discount * below + extra)
        target = min(target, (1 + level) / 2)
        if abs(target - level) < _NEWTON_TOLERANCE * level:
            return target
        level = target
    return level


def gittins_index(a: float, b: float, discount: float = 0.9, form: Form = "textbook") -> float:
    """Find the one-step optimistic Gittins index (Gutin and Farias, 2016) of a type.

    For a prevalence R ~ Beta(a, b) with mean μ, the index L solves L = μ + discount · E[(L - R)⁺].

    Args:
        a: The posterior's count of positives.
        b: Its count of negatives.
        discount: How much later tests count, from 0 to under 1.
        form: "textbook", or "eva", which subtracts discount · L from the right side and so explores less.

    Returns:
        The index, which is a prevalence.

    Example:
        >>> from tatonne import screening
        >>> round(screening.gittins_index(1, 1, discount=0.9), 2)
        0.76
    """
    if not (0 < a < 1e12 and 0 < b < 1e12 and 0 <= discount < 1 and form in FORMS):
        raise InputError("give a and b above 0, a discount from 0 to under 1, and the form 'eva' or 'textbook'.")
    return _gittins(float(a), float(b), float(discount), form == "eva", a / (a + b))


@kernel
def _index(rule: int, mean: float, weight: float, setting: float, widening: float, guess: float) -> float:
    if rule == UCB:
        return mean + math.sqrt(setting / weight)
    if rule == BONUS:
        return mean + setting * math.sqrt(mean / weight)
    return _gittins(mean * weight + widening, (1 - mean) * weight + widening, setting, rule == EVA, guess)


@kernel
def _promote(winners: np.ndarray, index: np.ndarray, node: int) -> None:
    left, right = winners[2 * node], winners[2 * node + 1]
    winners[node] = left if index[left] >= index[right] else right


@kernel
def one_at_a_time(
    rule: int,
    mean: np.ndarray,
    weight: np.ndarray,
    setting: float,
    widening: float,
    arrivals: np.ndarray,
    budget: np.ndarray,
    cost: np.ndarray,
) -> np.ndarray:
    """Tests by type and site. Each goes to the type of highest index, at the site of least `cost`, then most left.

    A test adds 1 to its type's `weight` and keeps the mean: the pseudo-update. A tournament tree holds the leader.
    """
    types, sites = arrivals.shape
    tests, left, weight = np.zeros((types, sites), np.int64), budget.copy(), weight.copy()
    index, winners = np.empty(types), np.empty(2 * types, np.int64)
    for k in range(types):
        index[k] = _index(rule, mean[k], weight[k], setting, widening, mean[k])
        winners[types + k] = k
    for node in range(types - 1, 0, -1):
        _promote(winners, index, node)
    while index[winners[1]] >= 0:
        k, site, most, least = winners[1], -1, 0, np.inf
        for j in range(sites):
            is_open = (left[j] > 0) & (tests[k, j] < arrivals[k, j])
            if is_open & ((cost[j] < least) | ((cost[j] == least) & (left[j] > most))):
                site, most, least = j, left[j], cost[j]
        if site < 0:
            index[k] = -1
        else:
            tests[k, site] += 1
            left[site] -= 1
            weight[k] += 1
            index[k] = _index(rule, mean[k], weight[k], setting, widening, index[k])
        node = (types + k) // 2
        while node:
            _promote(winners, index, node)
            node //= 2
    return tests
