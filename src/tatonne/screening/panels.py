"""The report of a season, and the tables that only it reads."""

import numpy as np
import polars as pl

from tatonne.core.panels import Bars, Lines, Panel
from tatonne.screening.scoring import MEANINGS, Listing
from tatonne.screening.season import Played, Season

_CHARTED = {
    "gain_over_random": ("Positives found", "multiple of random testing"),
    "estimation_error": ("Estimation error", "error, as a share of prevalence"),
    "days_to_spot": ("Days to spot an outbreak", "days"),
    "infections_kept_out": ("Infections kept out by earlier grey-listing", "people in a season"),
}


def _days(season: Season) -> np.ndarray:
    return np.arange(len(season.budget)) * season.period_days


def course_table(season: Season, plays: dict[str, Played], seed: int) -> pl.DataFrame:
    """Each policy's gain over random testing so far, on each day of a season."""
    at_random = np.maximum(season.found_at_random().cumsum(), 1e-12)
    gains = {name: (played.tests * season.prevalence).sum(1).cumsum() / at_random for name, played in plays.items()}
    return pl.concat(
        pl.DataFrame({"seed": seed, "policy": name, "day": _days(season), "gain": gain}) for name, gain in gains.items()
    )


def worst_outbreak(season: Season, played: Played, listing: Listing) -> pl.DataFrame:
    """The true and the estimated prevalence of the type that had the season's worst outbreak."""
    # Cubing favours a high peak over a large type.
    kind = (season.arrivals.sum(2) * season.prevalence**3).sum(0).argmax()
    beliefs = played.beliefs
    columns = {"estimate": beliefs.mean, **beliefs.interval()}
    curves = {name: values[:, kind] for name, values in (columns | {"truth": season.prevalence}).items()}
    return pl.DataFrame({"day": _days(season), **curves, "watch": listing.above})


def season_panels() -> tuple[Panel, ...]:
    """The charts that compare the policies, and follow them through a season."""
    bars = (
        Bars(
            title=title,
            note=MEANINGS[name].meaning,
            table="policies",
            x="policy",
            y=name,
            x_label="policy",
            y_label=label,
            percent=MEANINGS[name].unit == "fraction",
        )
        for name, (title, label) in _CHARTED.items()
    )
    course = Lines(
        title="Positives found so far",
        table="course",
        x="day",
        y={"gain": "gain"},
        by="policy",
        x_label="day",
        y_label="multiple of random testing",
    )
    outbreak = Lines(
        title="The worst outbreak of the first season",
        table="outbreak",
        x="day",
        y={"estimate": "estimate", "truth": "truth", "watch": "watch level"},
        x_label="day",
        y_label="prevalence",
        percent=True,
    )
    return (*bars, course, outbreak)
