"""Reading each government's priorities from what it did."""

import numpy as np

from tatonne.pandemic.model import LEVELS, Country, Fit, Rules, Values
from tatonne.pandemic.rollouts import replay
from tatonne.pandemic.world import Pandemic


def neutral(regions: int) -> Values:
    """Equal weights and no scaling, for runs whose rewards do not matter."""
    ones = np.ones(regions + 1)
    return Values(alpha=ones / 2, health_min=0 * ones, health_max=ones, economy_min=0 * ones, economy_max=ones)


def revealed(country: Country, fit: Fit, rules: Rules, days: int) -> Values:
    """Scale by staying open and staying closed for `days`, and take the weight under which history was best."""
    rules = rules.replace(aftermath=0, charge_infected=False)
    world = Pandemic(country=country, fit=fit, rules=rules, values=neutral(len(country.names)), days=days)
    opened, closed, history = (replay(world, levels, 0) for levels in (1, LEVELS, None))
    health_range = np.maximum(closed.health - opened.health, 1e-7)
    # Where closing costs next to nothing, scaling by that cost would make a region's rewards swamp the rest.
    economy_range = opened.economy - closed.economy
    economy_range = np.maximum(economy_range, max(economy_range[-1] / 5, 1e-5))
    health = (history.health - opened.health) / health_range
    economy = (history.economy - closed.economy) / economy_range
    alpha = implied_alpha(health, economy)
    # History reveals no trade-off where it lies outside the two extremes.
    is_telling = (health > 0) & (health < 1) & (economy > 0) & (economy < 0.99)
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
