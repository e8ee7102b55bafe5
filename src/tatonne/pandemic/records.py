"""A folder of tidy tables, checked and laid out by day and region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.pandemic.downloads import downloads_in
from tatonne.pandemic.model import LEVELS, SUBSIDY_STEP, Country, Rules
from tatonne.pandemic.world import MOST_DAYS
from tatonne.tables import Column, as_key, read_table, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.names import find_table, require_table, with_places

MOST_REGIONS = 1000
_PACE_DAYS = 14  # after the records end, vaccination goes on at the pace of these last days
REGION = Column("region", "text", also=("state", "province", "country", "location", "name"))
DATE = Column("date", "date", also=("day",))
_SERIES = (
    Column("level", also=("stringency_level", "stringency"), blanks=True),
    Column("deaths", "count", also=("deaths_cumulative", "cumulative_deaths", "total_deaths"), blanks=True),
    Column("unemployment", "percent", also=("unemployment_rate_pct", "unemployment_rate"), blanks=True),
    Column("vaccinated", also=("fully_vaccinated", "people_fully_vaccinated"), blanks=True, required=False),
)
_USUAL_DOWNLOADS = {"level": "OxCGRT_US_latest.csv", "deaths": "time_series_covid19_deaths_US.csv"}


@dataclass(frozen=True)
class Records:
    """What was reported of an epidemic. Each series is by day and region, with NaN where there is no report.

    Attributes:
        names: The regions' names.
        population: Each region's residents.
        first: The date of each series' first row.
        level: Stringency, from 1 to 10.
        deaths: Cumulative deaths.
        unemployment: The rate, in percent.
        vaccinated: The cumulative number of people who are fully vaccinated.
        payments: The date and the dollars of each national subsidy.
    """

    names: tuple[str, ...]
    population: np.ndarray
    first: date
    level: np.ndarray
    deaths: np.ndarray
    unemployment: np.ndarray
    vaccinated: np.ndarray
    payments: tuple[tuple[date, float], ...] = ()

    @property
    def last(self) -> date:
        """The date of each series' last row."""
        return self.day(len(self.level) - 1)

    def day(self, index: int) -> date:
        """Find a row's date.

        Args:
            index: The row, from 0.

        Returns:
            Its date.
        """
        return self.first + timedelta(int(index))

    def index(self, day: date) -> int:
        """Find a date's row.

        Args:
            day: The date.

        Returns:
            Its row, from 0.
        """
        return (day - self.first).days

    def until(self, day: date) -> "Records":
        """Leave out all that came after a day.

        Args:
            day: The last to keep.

        Returns:
            The records as they stood at its end.
        """
        series = {column.name: getattr(self, column.name)[: self.index(day) + 1] for column in _SERIES}
        return replace(self, payments=tuple(paid for paid in self.payments if paid[0] <= day), **series)


def carried(series: np.ndarray, before: float) -> np.ndarray:
    """Each gap filled with the report before it."""
    return pl.DataFrame(series, orient="row").fill_nan(None).fill_null(strategy="forward").fill_null(before).to_numpy()


def rising(counts: np.ndarray) -> np.ndarray:
    """Cumulative counts from 0, with gaps bridged straight. A fall is a correction of the days before it."""
    lowest = np.fmin.accumulate(counts[::-1])[::-1]
    days = np.arange(len(counts))
    columns = (
        np.interp(days, [-1, *days[known]], [0, *column[known]])
        for column, known in zip(lowest.T, ~np.isnan(counts.T), strict=True)
    )
    return np.stack(list(columns), axis=1)


def country_of(records: Records, start: date, rules: Rules) -> Country:
    """The inputs from day 0 on. A step takes the level recorded the day before."""
    zero = records.index(start)
    levels, vaccinated = carried(records.level, 1), records.vaccinated
    # Reports come first and gaps are bridged after, so that the campaign does not seem to begin on the first day.
    vaccinated = rising(np.where(np.isnan(vaccinated) & (carried(vaccinated, 0) == 0), 0, vaccinated))
    doses = np.diff(vaccinated, axis=0)[zero:]
    period = rules.subsidy_days
    subsidies = np.zeros(len(levels) - zero + period + 1)
    for day, dollars in records.payments:
        first = (day - start).days
        size = round(dollars / (SUBSIDY_STEP * period * records.population.sum()))
        subsidies[max(first, 0) : max(first + period, 0)] += size
    subsidies[-1] = 0
    return Country(
        names=records.names,
        start=start,
        population=records.population,
        unemployment=carried(records.unemployment, 0)[zero],
        earlier_levels=levels[: zero + 1],
        levels=levels[zero:],
        subsidies=subsidies,
        doses=np.vstack([doses, doses[-_PACE_DAYS:].mean(axis=0)]),
    )


def placed(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The table with each row's `place` among the regions."""
    return with_places(table, "region", names, "the population table has no such region", "Make the names agree")


def read_records(folder: str | Path, *, dates: DateOrder | None = None, decimal: DecimalMark | None = None) -> Records:
    """Read and check a folder of tables.

    Args:
        folder: It holds `observed_daily` and `population`, and may hold `subsidies` and public sources'
            downloads.
        dates: How to read a date such as 01/02/2020, where the tables do not show it.
        decimal: The decimal mark, where the tables do not show it.

    Returns:
        The series, laid out by day and region.

    Raises:
        InputError: If a table is missing or has a fault. The message names the file and the row.
    """
    folder = Path(folder)
    daily_path = require_table(folder, "observed_daily", "observed")
    series = [replace(column, required=column.name == "unemployment") for column in _SERIES]
    daily = read_table(daily_path, [DATE, REGION, *series], dates=dates, decimal=decimal)
    tables = {daily_path: daily}
    for download, rows in downloads_in(folder, daily.columns):
        tables[download] = _of_regions(rows, daily, daily_path, download)
    for column in _SERIES:
        if column.required and not any(column.name in table.columns for table in tables.values()):
            raise InputError(
                f"{daily_path}: no column is headed {column.name!r} or {column.also[0]!r}. Add one, or put "
                f"{_USUAL_DOWNLOADS[column.name]} in the folder."
            )
    names, population = _people(folder, tables, daily_path, decimal)
    first = min(table.select(pl.min("date")).item() for table in tables.values())
    for source, table in tables.items():
        with located(source):
            table = placed(table, names).sort("date", "row")
            tables[source] = table.with_columns(day=(pl.col("date") - first).dt.total_days())
            _check(tables[source], population, first)

    payments: tuple[tuple[date, float], ...] = ()
    if path := find_table(folder, "subsidies"):
        paid = read_table(path, [DATE, Column("amount", also=("amount_usd", "dollars"))], dates=dates, decimal=decimal)
        with located(path):
            refuse_rows(paid, pl.col("amount") < 0, "a payment cannot be negative", "amount")
        payments = tuple(paid.select("date", "amount").sort("date").rows())
    return Records(names, population, first, payments=payments, **_grids(list(tables.values()), len(names)))


def _of_regions(rows: pl.DataFrame, daily: pl.DataFrame, daily_path: Path, download: Path) -> pl.DataFrame:
    """A download's rows for the regions of `daily`. It has others too, such as territories and cruise ships."""
    names = rows.unique("region", maintain_order=True).filter(as_key("region").is_first_distinct())["region"]
    with located(daily_path):
        with_places(daily, "region", names.to_list(), f"{download.name} has no such region", "Make the names agree")
    return rows.filter(as_key("region").is_in(daily.select(as_key("region").unique()).to_series().to_list()))


def _people(
    folder: Path, tables: Mapping[Path, pl.DataFrame], daily_path: Path, decimal: DecimalMark | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """The regions' names and populations, from a table of their own or else from a download that has them."""
    path = next((path for path, table in tables.items() if "population" in table.columns), None)
    if path is None or find_table(folder, "population"):
        path = require_table(folder, "population")
        people = read_table(path, [REGION, Column("population", "count")], decimal=decimal)
    else:
        people = tables[path].unique("region", maintain_order=True)
    people = people.sort(as_key("region"), "row")
    names = tuple(people["region"])
    with located(path):
        refuse_rows(people, ~as_key("region").is_first_distinct(), "this region is listed twice. Remove one", "region")
        refuse_rows(people, pl.col("population") < 1000, "give residents, at least 1,000", "population")
        if len(people) > MOST_REGIONS:
            raise InputError(f"{len(people):,} regions is over the limit of {MOST_REGIONS:,}.")
    with located(daily_path):
        present = placed(tables[daily_path], names)["place"].unique().to_list()
    with located(path):
        is_absent = ~pl.int_range(pl.len()).is_in(present)
        refuse_rows(people, is_absent, f"{daily_path.name} has no rows for it. Add them, or remove it", "region")
    return names, people["population"].to_numpy().astype(float)


def _check(daily: pl.DataFrame, population: np.ndarray, first: date) -> None:
    level, deaths, rate = pl.col("level"), pl.col("deaths"), pl.col("unemployment")
    people = pl.Series(population[daily["place"].to_numpy()])
    before = deaths.forward_fill().shift().over("place")
    faults = [
        (pl.col("day") > MOST_DAYS, f"it is over {MOST_DAYS:,} days after the first, {first}", "date"),
        (~pl.struct("day", "place").is_first_distinct(), "this date and region came before. Remove one", "region"),
        (~level.is_between(1, LEVELS), "levels run from 1 to 10. For a 0-100 index, give 1 + 0.09 × index", "level"),
        (~rate.is_between(0, 60), "give percent, from 0 to 60", "unemployment"),
        (deaths > people, "this is more than the population", "deaths"),
        ((before >= 100) & (deaths < before / 2), "the count falls by over half. Deaths must be cumulative", "deaths"),
        (pl.col("vaccinated") < 0, "a count cannot be negative", "vaccinated"),
    ]
    for is_bad, why, column in faults:
        if column in daily.columns:
            refuse_rows(daily, is_bad, why, column)
    if "unemployment" in daily.columns and daily.select(rate.max() < 1).item():
        raise InputError("unemployment is always under 1, so it seems to be a fraction. Give percent.")


def _grids(tables: Sequence[pl.DataFrame], regions: int) -> Mapping[str, np.ndarray]:
    days = max(table["day"][-1] for table in tables) + 1
    grids = {column.name: np.full((days, regions), np.nan) for column in _SERIES}
    for table in tables:
        for name in grids.keys() & table.columns:
            grids[name][table["day"].to_numpy(), table["place"].to_numpy()] = table[name].cast(pl.Float64).to_numpy()
    return grids
