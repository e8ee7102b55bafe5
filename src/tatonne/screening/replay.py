"""Greece's 2020 season, rebuilt from the data that Eva's authors published."""

from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.spec import Positive, Spec
from tatonne.screening.beliefs import BLACK, FIGURES, GREY, WHITE
from tatonne.screening.figures import weekly_figures
from tatonne.screening.logs import EPOCH_DAYS, periods_apart, read_published, smoothed_prevalence
from tatonne.screening.season import Season
from tatonne.tables import Column, as_key, read_table
from tatonne.tables.names import require_table

_FIRST_DAY = date(2020, 8, 6)
_COUNTRY = Column("country", "text")


class Replay(Spec):
    """Rebuilds Greece's 2020 season, with a true prevalence made by smoothing the published counts."""

    smoothing_epochs: Annotated[int, Field(ge=1, le=100)] = 4
    """Counts this many epochs apart are no longer mixed."""
    shrinkage: Positive = 200.0
    """Tests at the overall rate that are added to each type's."""

    def read(self, folder: Path) -> Season:
        """Rebuild the season.

        Args:
            folder: Eva's published data.

        Returns:
            Its arrivals, budgets, prevalence, lists and public figures, in two-day epochs.
        """
        log = read_published(folder)
        weights = np.maximum(1 - periods_apart(log) / self.smoothing_epochs, 0)
        dates = [_FIRST_DAY + timedelta(EPOCH_DAYS * epoch) for epoch in range(len(log.tests))]
        tables = (
            _by_country(folder, f"{stem}_metric", Column("date", "date"), _figure(figure, stem))
            for figure, stem in zip(FIGURES, ("cases", "deaths", "pos"), strict=True)
        )
        figures = weekly_figures(pl.concat(tables, how="diagonal"), log.types, dates[-1], EPOCH_DAYS * len(dates) - 1)
        prevalence = smoothed_prevalence(log, weights, self.shrinkage)
        lists = _lists(folder, log.types, dates)
        return Season(
            log.arrivals, log.tests.sum(1), prevalence, lists, figures[::EPOCH_DAYS], EPOCH_DAYS, pending_periods=1
        )


def _by_country(folder: Path, stem: str, *columns: Column) -> pl.DataFrame:
    table = read_table(require_table(folder, stem), [_COUNTRY, *columns], layouts={1: [_COUNTRY.name]})
    return table.with_columns(as_key("country"))


def _figure(name: str, stem: str) -> Column:
    return Column(name, also=(f"{stem}_metric",), blanks=True)


def _lists(folder: Path, countries: list[str], dates: list[date]) -> np.ndarray:
    allowed = _by_country(folder, "countries_allowed")["country"].to_list()
    lists = np.tile(np.where(np.isin(countries, allowed), WHITE, BLACK), (len(dates), 1))
    columns = [Column("start_date", "date"), Column("end_date", "date", blanks=True)]
    for _, country, start, end in _by_country(folder, "grey_list_start_end", *columns).iter_rows():
        if country in countries:
            during = [start <= day <= (end or day) for day in dates]
            lists[during, countries.index(country)] = GREY
    return lists
