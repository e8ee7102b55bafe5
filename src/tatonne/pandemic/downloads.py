"""Public sources' files as they are downloaded, each turned into rows of a date, a region and one series."""

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.pandemic.model import LEVELS
from tatonne.tables import Column, read_table, refuse_rows
from tatonne.tables.cells import to_dates
from tatonne.tables.names import find_table
from tatonne.tables.reading import preview, read_cells, with_types

_AREAS = (
    Column("province", "text", also=("province_state", "state"), required=False, blanks=True),
    Column("country", "text", also=("country_region",), required=False, blanks=True),
)
_POPULATION = Column("population", "count", required=False)
_STATE_NAMES = {"Washington DC": "District of Columbia", "New York State": "New York"}
"""Oxford's and Our World in Data's names, where they differ from Johns Hopkins'."""


def johns_hopkins(path: Path) -> pl.DataFrame:
    """Cumulative deaths, from a row for each county or province and a column for each day.

    A row counts towards both its province and its country, so either can be a region. The United States' table
    also gives `population`.
    """
    with located(path):
        headers = [header for header in preview(path, _AREAS).columns if header[0].isdigit()]
        days = to_dates(pl.Series(headers, dtype=pl.String)) if headers else None
        if days is None or days.has_nulls():
            raise InputError("it needs a column for each day, headed as in 1/22/20. Give the file as downloaded.")
        cells = read_cells(path, [*_AREAS, _POPULATION, *(Column(header, header=header) for header in headers)])
        areas = with_types(cells, [*_AREAS, _POPULATION], None, None)
        kinds = [area.name for area in _AREAS if area.name in areas.columns]
        if not kinds:
            raise InputError("no column is headed 'Province_State' or 'Country/Region'. Give the file as downloaded.")
        # Rows for unassigned deaths can be negative.
        long = cells.select("row", deaths=pl.concat_list(headers)).explode("deaths")
        deaths = with_types(long, [Column("deaths", "quantity", blanks=True)], None, None)["deaths"].to_numpy()
    by_day = pl.DataFrame(deaths.reshape(len(cells), -1), schema=headers, orient="row")
    wide = areas.hstack(by_day)
    wide = pl.concat(wide.with_columns(region=kind).drop(kinds) for kind in kinds).drop_nulls("region")
    totals = wide.group_by("region", maintain_order=True).agg(pl.first("row"), pl.exclude("row").sum())
    rows = totals.unpivot(headers, index=totals.drop(headers).columns, variable_name="date", value_name="deaths")
    return rows.with_columns(pl.col("date").replace_strict(headers, days), pl.col("deaths").fill_nan(None))


def oxford(path: Path) -> pl.DataFrame:
    """Stringency levels, from the index of 0 to 100. A row with no region's name is its country's."""
    names = (Column("country", "text", ("CountryName",)), Column("region", "text", ("RegionName",), False, True))
    index = Column("index", also=("StringencyIndex_Average", "StringencyIndex"), blanks=True)
    rows = read_table(path, [Column("date", "date"), *names, index])
    with located(path):
        refuse_rows(rows, ~pl.col("index").is_between(0, 100), "the index runs from 0 to 100", "index")
    region = pl.coalesce(name for name in ("region", "country") if name in rows.columns)
    level = (1 + (LEVELS - 1) * pl.col("index") / 100).round()
    return rows.select("row", "date", region=region.replace(_STATE_NAMES), level=level)


def our_world_in_data(path: Path) -> pl.DataFrame:
    """The cumulative number of people who are fully vaccinated."""
    vaccinated = Column("vaccinated", also=("people_fully_vaccinated",), blanks=True)
    rows = read_table(path, [Column("date", "date"), Column("region", "text", ("location",)), vaccinated])
    return rows.with_columns(pl.col("region").replace(_STATE_NAMES))


_SOURCES: dict[str, tuple[Callable[[Path], pl.DataFrame], tuple[str, ...]]] = {
    "deaths": (johns_hopkins, ("time_series_covid19_deaths_us", "time_series_covid19_deaths_global")),
    "level": (oxford, ("oxcgrt_us_latest", "oxcgrt_latest")),
    "vaccinated": (our_world_in_data, ("us_state_vaccinations", "vaccinations")),
}


def downloads_in(folder: Path, observed: list[str]) -> Iterator[tuple[Path, pl.DataFrame]]:
    """Each download in the folder, and its rows. One for a series that is `observed` already is passed over."""
    for series, (read, stems) in _SOURCES.items():
        if series not in observed and (path := find_table(folder, *stems)):
            yield path, read(path)
