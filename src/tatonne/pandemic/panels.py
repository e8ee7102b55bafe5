"""The report of a study: against history, along the frontier, and the policies in words."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from tatonne.core.panels import Lines, Table, Text
from tatonne.core.result import Result
from tatonne.pandemic.model import WARNING
from tatonne.pandemic.outcomes import figures, national
from tatonne.pandemic.policies import SIGNALS, Policy
from tatonne.pandemic.rollouts import Episode
from tatonne.pandemic.world import Pandemic

Episodes = Sequence[Episode]
"""One policy under each judging fit."""
_LEAST_SHOWN = 0.05  # levels. A smaller effect would be shown as 0.0.
_SERIES = {
    "deaths": "deaths so far",
    "unemployment": "share of the workforce",
    "stringency": "mean level (1 is open, 10 is closed)",
    "subsidy": "dollars paid so far",
}


def with_warning(result: Result, credit: str, judged: str) -> Result:
    """Add the panel that says what the model is unfit for, and where its data and fits come from."""
    return result.with_panels(Text(title="What this rests on", note=f"{WARNING} {credit} {judged}", wide=True))


def with_history(result: Result, world: Pandemic, policies: Mapping[str, Episodes]) -> Result:
    """Add a table of the policies, and their daily course beside history's."""
    series = pl.concat(
        pl.DataFrame({"policy": name, "fit": fit, "day": np.arange(world.steps) + 1, **national(world, episode)})
        for name in ("learnt", "history")
        for fit, episode in enumerate(policies[name])
    )
    by_day = partial(Lines, table="series", x="day", x_label="day", by="policy")
    return result.with_panels(
        Table(
            title="Policies compared",
            table="policies",
            note=f"Means over the fits that judge them, for {world.steps:,} days. Stringency runs from 1 to 10.",
            wide=True,
        ),
        *(
            by_day(title=name.capitalize(), y={name: name}, y_label=unit, percent=name == "unemployment")
            for name, unit in _SERIES.items()
        ),
        series=series,
        policies=pl.DataFrame([{"policy": name, **_means(world, episodes)} for name, episodes in policies.items()]),
    )


def _means(world: Pandemic, episodes: Episodes) -> dict[str, float]:
    means = pl.DataFrame([figures(world, episode) for episode in episodes]).mean().row(0, named=True)
    return {
        "welfare": means["welfare"],
        "deaths": round(means["deaths"]),
        "unemployment, %": 100 * means["unemployment"],
        "stringency": means["stringency"],
        "subsidy, $ billion": means["subsidy"] / 1e9,
    }


def with_frontier(result: Result, world: Pandemic, frontier: Mapping[float, Episodes], history: Episodes) -> Result:
    """Add deaths against unemployment, for each health priority that was trained."""
    rows = [{"policy": "learnt", "health priority": m, **_means(world, frontier[m])} for m in sorted(frontier)]
    table = pl.DataFrame([*rows, {"policy": "history", "health priority": None, **_means(world, history)}])
    note = "Each point is trained for one health priority. Lower and further left is better."
    return result.with_panels(
        Lines(
            title="Deaths against unemployment",
            note=note,
            table="frontier",
            x="unemployment, %",
            y={"deaths": "deaths"},
            by="policy",
            x_label="mean unemployment, %",
            y_label=f"deaths by day {world.steps:,}",
            style="path",
        ),
        Table(title="By health priority", table="frontier"),
        frontier=table.drop("welfare"),
    )


def _in_words(levels: float, up: str, down: str, same: str) -> str:
    return same if abs(levels) < _LEAST_SHOWN else f"{abs(levels):.1f} levels {up if levels > 0 else down}"


def with_policy(result: Result, world: Pandemic, policy: Policy, learnt: Episodes, history: Episodes) -> Result:
    """Add the learnt weights and the regions' biases, in words."""
    regions, planner = policy
    weights = pl.DataFrame(
        {
            "all else equal, if": SIGNALS,
            "a region goes": [_in_words(w, "stricter", "looser", "no further") for w in regions.weights],
            "the planner pays": [_in_words(w, "more", "less", "the same") for w in planner.weights],
        }
    )
    pays = any(episode.days.subsidy.any() for episode in learnt)
    note = "A government adds these effects to its bias and takes the nearest level."
    note += "" if pays else " The planner found no subsidy worth its cost."
    typical = float(np.median(regions.bias))
    gains = np.mean([ours.welfare - theirs.welfare for ours, theirs in zip(learnt, history, strict=True)], axis=0)
    biases = pl.DataFrame(
        {
            "region": world.country.names,
            "bias": regions.bias,
            "all else equal": [_in_words(b - typical, "stricter", "looser", "typical") for b in regions.bias],
            "weight on health": world.values.alpha[:-1],
            "mean level": np.mean([episode.days.level for episode in learnt], axis=(0, 1)),
            "in history": np.mean([episode.days.level for episode in history], axis=(0, 1)),
            "own welfare gained": gains[:-1],
        }
    )
    bias_note = "A region's bias is its level when every signal is ordinary. Words compare it with the median region."
    numbers = {"signal": [*SIGNALS, "bias"], "regions": [*regions.weights, typical]}
    return result.with_panels(
        Table(title="What the governments learnt to do", table="effects", note=note, wide=True),
        Table(title="How the regions differ", table="biases", note=bias_note, wide=True),
        effects=weights if pays else weights.drop("the planner pays").filter(~pl.nth(0).str.contains("subsidy")),
        weights=pl.DataFrame(numbers | {"planner": np.append(planner.weights, planner.bias)}),
        biases=biases.sort("bias", descending=True),
    )
