"""Greece's 2020 season, rebuilt from the data that Eva's authors published."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.core.errors import InputError, located
from tatonne.core.spec import Positive, Spec
from tatonne.screening.beliefs import BLACK, FIGURES, GREY, WHITE
from tatonne.screening.figures import weekly_figures
from tatonne.screening.season import Season
from tatonne.tables import Column, as_key, read_table, refuse_rows
from tatonne.tables.names import require_table

EPOCH_DAYS = 2
_FIRST_DAY = date(2020, 8, 6)
_MOST_CELLS = 50_000_000
_COUNTRY = Column("country", "text")
_COUNTS = ("numSchedArrivals", "numTestsAlloc", "numTestsPerformed", "numPositivesFound")


@dataclass(frozen=True)
class Log:
    """What was done, by period, type and site."""

    types: list[str]
    arrivals: np.ndarray
    tests: np.ndarray
    positives: np.ndarray
    period_days: int


def tally(rows: pl.DataFrame, period: pl.Series, columns: tuple[str, ...]) -> np.ndarray:
    """Sums by column, period, type and site, with types and sites in sorted order."""
    places = (period.to_numpy(), *(rows[name].rank("dense").to_numpy().astype(int) - 1 for name in ("type", "site")))
    shape = [int(place.max()) + 1 for place in places]
    if shape[0] * shape[1] * shape[2] > _MOST_CELLS:
        raise InputError(f"periods × types × sites is over the limit of {_MOST_CELLS:,}. Check the dates, or split it.")
    sums = np.zeros((len(columns), *shape))
    for total, name in zip(sums, columns, strict=True):
        np.add.at(total, places, rows[name].to_numpy())
    return sums


def read_published(folder: Path) -> Log:
    """Counts are halved, because every record is published twice. Arrivals allow for each port's no-shows."""
    path = require_table(folder, "publicly_available_data")
    names = [Column("epoch", "count"), Column("site", "text", ("point_entry",)), Column("type", "text", ("country",))]
    rows = read_table(path, [*names, *(Column(name, "count") for name in _COUNTS)])
    rows = rows.with_columns(as_key("site"), as_key("type"))
    with located(path):
        refuse_rows(rows, pl.col("epoch") < 1, "epochs count from 1", "epoch")
        refuse_rows(rows, pl.col(_COUNTS[3]) > pl.col(_COUNTS[2]), "there are more positives than tests", _COUNTS[3])
        scheduled, allocated, tests, positives = tally(rows, rows["epoch"] - 1, _COUNTS).astype(np.int64) // 2
    arrivals = np.maximum(tests, scheduled * tests.sum((0, 1)) // np.maximum(allocated.sum((0, 1)), 1))
    return Log(rows["type"].unique().sort().to_list(), arrivals, tests, positives, EPOCH_DAYS)


def smoothed_prevalence(log: Log, weights: np.ndarray, shrinkage: float) -> np.ndarray:
    """Hindsight prevalence: counts mixed across periods by `weights`, plus `shrinkage` tests at the overall rate."""
    positives, tests = weights @ log.positives.sum(2), weights @ log.tests.sum(2)
    overall = positives.sum(1, keepdims=True) / np.maximum(tests.sum(1, keepdims=True), 1e-9)
    return (positives + shrinkage * overall) / (tests + shrinkage)


def periods_apart(log: Log) -> np.ndarray:
    periods = np.arange(len(log.tests))
    return np.abs(periods[:, None] - periods)


class Replay(Spec):
    """How the true prevalence is made from the published counts."""

    smoothing_epochs: Annotated[int, Field(ge=1, le=100)] = 4
    shrinkage: Positive = 200.0

    def read(self, folder: Path) -> Season:
        log = read_published(folder)
        weights = np.maximum(1 - periods_apart(log) / self.smoothing_epochs, 0)
        dates = [_FIRST_DAY + timedelta(EPOCH_DAYS * epoch) for epoch in range(len(log.tests))]
        tables = (
            _by_country(folder, f"{stem}_metric", Column("date", "date"), _figure(figure, stem))
            for figure, stem in zip(FIGURES, ("cases", "deaths", "pos"), strict=True)
        )
        figures = weekly_figures(pl.concat(tables, how="diagonal"), log.types, dates[-1], EPOCH_DAYS * len(dates) - 1)
        prevalence, lists = smoothed_prevalence(log, weights, self.shrinkage), _lists(folder, log.types, dates)
        return Season(log.arrivals, log.tests.sum(1), prevalence, lists, figures[::EPOCH_DAYS], EPOCH_DAYS, 1)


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
