"""The best whole number of hours under a tax schedule, without trying all 101.

Within a bracket, pay less tax less the cost of labour is concave in hours. So the whole curve peaks only at a
bracket's own optimum or at a kink between two brackets, and the best whole hour is next to one of those peaks.
"""

import math

import numpy as np

from tatonne.core.kernels import subroutine, uncounted
from tatonne.tax.world.taxes import owed

MOST_HOURS = 100


def best_hours(
    wages: np.ndarray, floors: tuple[float, ...], schedules: np.ndarray, labour_cost: float, exponent: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hours, their tax and their cost of labour, by schedule and worker. Of equally good hours, the fewest."""
    costs = labour_cost * np.arange(MOST_HOURS + 1.0) ** exponent
    # The optimum is (wage × pull)^elasticity. It is worked in logarithms, as it overflows when the exponent nears 1.
    with np.errstate(divide="ignore"):
        log_pulls = np.log(np.maximum(1 - schedules, 0)) - np.log(labour_cost * exponent)
        log_edges = np.log([*floors, np.inf])
    hours = np.empty((len(schedules), len(wages)), np.int64)
    taxes = np.empty(hours.shape)
    _choose(wages, np.array(floors), log_edges, schedules, log_pulls, 1 / (exponent - 1), costs, hours, taxes)
    return hours, taxes, costs[hours]


@subroutine
def _peak(log_wage: float, log_edges: np.ndarray, log_pulls: np.ndarray, elasticity: float, bracket: int) -> float:
    """The hours at which the curve peaks in this bracket or at its top; -1 if it only falls or rises through it."""
    optimum = elasticity * (log_wage + log_pulls[bracket])
    bottom, top = log_edges[bracket] - log_wage, log_edges[bracket + 1] - log_wage
    if optimum < bottom:
        return -1.0
    if bracket + 1 < len(log_pulls) and min(optimum, elasticity * (log_wage + log_pulls[bracket + 1])) > top:
        return -1.0
    return min(math.exp(min(optimum, top)), MOST_HOURS)


@uncounted
def _choose(
    wages: np.ndarray,
    floors: np.ndarray,
    log_edges: np.ndarray,
    schedules: np.ndarray,
    log_pulls: np.ndarray,
    elasticity: float,
    costs: np.ndarray,
    hours: np.ndarray,
    taxes: np.ndarray,
) -> None:
    for worker, wage in enumerate(wages):
        log_wage = math.log(wage)
        for row in range(len(schedules)):
            best = -math.inf
            for bracket in range(len(floors)):
                peak = _peak(log_wage, log_edges, log_pulls[row], elasticity, bracket)
                if peak < 0:
                    continue
                for tried in (int(peak), min(int(peak) + 1, MOST_HOURS)):
                    tax = owed(wage * tried, floors, schedules[row], len(floors))
                    kept = wage * tried - costs[tried] - tax
                    if kept > best:
                        best = kept
                        hours[row, worker], taxes[row, worker] = tried, tax
