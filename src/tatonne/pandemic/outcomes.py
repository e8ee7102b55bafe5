"""What a policy did to a country, in figures that a check can name."""

import numpy as np

from tatonne.core.panels import Metric
from tatonne.pandemic.model import SUBSIDY_STEP
from tatonne.pandemic.rollouts import Episode
from tatonne.pandemic.world import Pandemic

_FIGURES = {
    "welfare": Metric(meaning="The planner's mean daily reward"),
    "deaths": Metric(meaning="Deaths by the last day scored", unit="people"),
    "unemployment": Metric(meaning="Mean unemployment", unit="fraction"),
    "stringency": Metric(meaning="Mean stringency, by population, from 1 to 10"),
    "subsidy": Metric(meaning="All subsidies paid", unit="dollars"),
}
MEANINGS = {
    "welfare_gain": Metric(meaning="The planner's welfare over history's, less 1.", unit="fraction"),
    "gain_over_constant": Metric(meaning="The same over the best level held everywhere throughout.", unit="fraction"),
    "regions_better_off": Metric(
        meaning="Regions whose own welfare is above history's, its subsidies included.", unit="fraction"
    ),
    "regions_better_off_unpaid": Metric(meaning="The same, had history paid no subsidies.", unit="fraction"),
} | {
    name + suffix: metric.replace(meaning=f"{metric.meaning}, {under}.")
    for name, metric in _FIGURES.items()
    for suffix, under in (("", "under the learnt policies"), ("_history", "under history's choices"))
}


def national(world: Pandemic, episode: Episode) -> dict[str, np.ndarray]:
    """The country's daily series."""
    people, days = world.country.population, episode.days
    return {
        "deaths": days.deaths.sum(axis=1),
        "unemployment": days.unemployment @ people / people.sum() / 100,
        "stringency": days.level @ people / people.sum(),
        "subsidy": days.subsidy.cumsum() * SUBSIDY_STEP * people.sum(),
    }


def figures(world: Pandemic, episode: Episode) -> dict[str, float]:
    series = national(world, episode)
    totals = {name: values[-1] if name in ("deaths", "subsidy") else values.mean() for name, values in series.items()}
    return {name: float(value) for name, value in ({"welfare": episode.welfare[-1]} | totals).items()}


def compared(
    world: Pandemic, learnt: Episode, history: Episode, unpaid: Episode, constant: Episode
) -> dict[str, float]:
    """The metrics of one fit."""

    def gain(over: Episode) -> float:
        return float((learnt.welfare[-1] - over.welfare[-1]) / abs(over.welfare[-1]))

    found = figures(world, learnt) | {f"{name}_history": value for name, value in figures(world, history).items()}
    found |= {"welfare_gain": gain(history), "gain_over_constant": gain(constant)}
    found["regions_better_off"] = float((learnt.welfare > history.welfare)[:-1].mean())
    found["regions_better_off_unpaid"] = float((learnt.welfare > unpaid.welfare)[:-1].mean())
    return {name: found[name] for name in MEANINGS}
