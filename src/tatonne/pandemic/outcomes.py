"""What a policy did to a country, in figures that a check can name."""

import numpy as np

from tatonne.core.numbers import spoken
from tatonne.core.panels import Metric
from tatonne.core.result import Result
from tatonne.pandemic.model import SUBSIDY_STEP
from tatonne.pandemic.rollouts import Episode
from tatonne.pandemic.world import Pandemic

_FIGURES = {
    "welfare": Metric(label="national welfare", meaning="The planner's mean daily reward", better="higher"),
    "deaths": Metric(label="deaths", meaning="Deaths by the last day scored", unit="people", better="lower"),
    "unemployment": Metric(label="unemployment", meaning="Mean unemployment", unit="fraction", better="lower"),
    "stringency": Metric(label="stringency", meaning="Mean stringency, by population, from 1 to 10"),
    "subsidy": Metric(label="total subsidy", meaning="All subsidies paid", unit="dollars"),
}
_COMPARISONS = {
    "welfare_gain": ("welfare gained over history", "The planner's welfare over history's, less 1."),
    "gain_over_constant": (
        "welfare gained over the best constant level",
        "The planner's welfare over that of the best level held everywhere throughout, less 1.",
    ),
    "regions_better_off": (
        "share of regions better off",
        "Regions whose own welfare is above history's, its subsidies included.",
    ),
    "regions_better_off_unpaid": (
        "share of regions better off, subsidies aside",
        "Regions whose own welfare is above what history would have given them with no subsidies.",
    ),
}
MEANINGS = {
    name: Metric(label=label, meaning=meaning, unit="fraction", better="higher")
    for name, (label, meaning) in _COMPARISONS.items()
}
for _name, _metric in _FIGURES.items():
    MEANINGS[_name] = _metric.replace(meaning=f"{_metric.meaning}, under the learnt policies.")
    MEANINGS[f"{_name}_history"] = _metric.replace(
        label=f"{_metric.label} in history", meaning=f"{_metric.meaning}, under history's choices."
    )


def answer(result: Result, days: int) -> str:
    """What the learnt policies do over so many days, beside what history did."""
    quote = result.quote
    deaths, in_history = (spoken(result.metrics[name].value) for name in ("deaths", "deaths_history"))
    paid = quote("subsidy") if result.metrics["subsidy"].value else "nothing"
    return (
        f"Under the learnt policies, deaths reach {deaths} by day {days:,}, against {in_history} under history's "
        f"choices. Unemployment averages {quote('unemployment')} against {quote('unemployment_history')}, and the "
        f"planner pays {paid} against {quote('subsidy_history')}. National welfare, which weighs health against "
        f"output, changes by {'+' * (result.metrics['welfare_gain'].value > 0)}{quote('welfare_gain', interval=True)}."
    )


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
    """The country's welfare, total deaths and subsidy, and mean unemployment and stringency, in one episode."""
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
    # The last entry of welfare is the planner's.
    found["regions_better_off"] = float((learnt.welfare > history.welfare)[:-1].mean())
    found["regions_better_off_unpaid"] = float((learnt.welfare > unpaid.welfare)[:-1].mean())
    return {name: found[name] for name in MEANINGS}
