"""Reading each government's priorities from what it did."""

import numpy as np

from tatonne.pandemic.model import LEVELS, Country, Fit, Rules, Values
from tatonne.pandemic.rollouts import replay
from tatonne.pandemic.world import Pandemic

_LEAST_HEALTH_RANGE, _LEAST_ECONOMY_RANGE = 1e-7, 1e-5  # they keep divisors from 0
_LEAST_SHARE_OF_NATIONAL_COST = 0.2
_NEARLY_OPEN = 0.99  # an economy that scores more was hardly closed


def neutral(regions: int) -> Values:
    """Equal weights and no scaling, for runs whose rewards do not matter."""
    ones = np.ones(regions + 1)
    return Values(alpha=ones / 2, health_min=0 * ones, health_max=ones, economy_min=0 * ones, economy_max=ones)


def revealed(country: Country, fit: Fit, rules: Rules, days: int) -> Values:
    """Each government's revealed preferences: the weight on health under which its history was best.

    Health and economy are scaled by the outcomes of staying open, and of staying closed, for `days`.
    """
    rules = rules.replace(aftermath=0, charge_infected=False)
    world = Pandemic(country=country, fit=fit, rules=rules, values=neutral(len(country.names)), days=days)
    opened, closed, history = (replay(world, levels, 0) for levels in (1, LEVELS, None))
    health_range = np.maximum(closed.health - opened.health, _LEAST_HEALTH_RANGE)
    # Where closing costs next to nothing, scaling by that cost would make a region's rewards swamp the rest.
    economy_range = opened.economy - closed.economy
    economy_range = np.maximum(
        economy_range, max(_LEAST_SHARE_OF_NATIONAL_COST * economy_range[-1], _LEAST_ECONOMY_RANGE)
    )
    health = (history.health - opened.health) / health_range
    economy = (history.economy - closed.economy) / economy_range
    alpha = implied_alpha(health, economy)
    # History reveals no trade-off where it lies outside the two extremes.
    is_telling = (health > 0) & (health < 1) & (economy > 0) & (economy < _NEARLY_OPEN)
    return Values(
        alpha=np.where(is_telling, alpha, np.median(alpha[is_telling]) if is_telling.any() else 0.5),
        health_min=opened.health,
        health_max=opened.health + health_range,
        economy_min=closed.economy,
        economy_max=closed.economy + economy_range,
    )


def implied_alpha(health: np.ndarray, economy: np.ndarray) -> np.ndarray:
    """The weight whose best point on the frontier Hᵖ + Eᵖ = 1 through (H, E) is (H, E) itself."""
    health, economy = np.clip([health, economy], 0.01, 0.999)
    powers = np.geomspace(1.001, 100, 4000)[:, None]
    power = powers[abs(health**powers + economy**powers - 1).argmin(axis=0), 0]
    return np.clip(1 / (1 + (economy / health) ** (power - 1)), 0.01, 0.99)
