"""Public figures for each country, such as cases, as the policies see them."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from tatonne.screening.beliefs import FIGURES

_DAYS = 7


def weekly_figures(table: pl.DataFrame, countries: Sequence[str], today: date, days: int) -> np.ndarray:
    """By day up to today, country and figure: the mean of the last week that has any. Zero counts as unreported."""
    place = pl.col("country").replace_strict(list(countries), range(len(countries)), default=None)
    day = (pl.col("date") - today).dt.total_days() + days + _DAYS - 1
    rows = table.with_columns(place=place, day=day).filter(
        pl.col("place").is_not_null(), pl.col("day").is_between(0, days + _DAYS - 1)
    )
    daily = np.zeros((days + _DAYS, len(countries), len(FIGURES)))
    for column, figure in enumerate(FIGURES):
        if figure in rows.columns and len(given := rows.filter(pl.col(figure) > 0)):
            daily[given["day"].to_numpy(), given["place"].to_numpy(), column] = given[figure].to_numpy()
    weeks = np.lib.stride_tricks.sliding_window_view(daily, _DAYS, axis=0)
    with np.errstate(invalid="ignore"):
        means = weeks.sum(-1) / (weeks > 0).sum(-1)
    for now in range(1, len(means)):
        means[now] = np.where(np.isnan(means[now]), means[now - 1], means[now])
    return means[1:]
