"""Invented figures in the layouts of Johns Hopkins, Oxford and Our World in Data."""

import numpy as np
import polars as pl
import pytest

from tatonne import InputError, pandemic

DEATHS = "time_series_covid19_deaths_US.csv"


@pytest.fixture
def downloads(tables, tmp_path):
    daily = pl.read_csv(tables / "observed_daily.csv", try_parse_dates=True, infer_schema_length=None)
    people = pl.read_csv(tables / "population.csv")
    wide = daily.with_columns(pl.col("date").dt.strftime("%-m/%-d/%y")).pivot("date", index="region", values="deaths")
    states = people.rename({"population": "Population"}).join(wide, on="region").rename({"region": "Province_State"})
    counts = pl.exclude("Province_State")
    county = states.with_columns(counts // 3)
    rest = states.with_columns(counts - counts // 3)
    ship = states.head(1).with_columns(counts * 0, Province_State=pl.lit("Diamond Princess"))
    place = {"UID": 84001001, "Admin2": pl.lit("A"), "Country_Region": pl.lit("US"), "Combined_Key": pl.lit("A, B, US")}
    counties = pl.concat([county, rest, ship]).with_columns(**place)
    counties.select(*place, *states.columns).write_csv(tmp_path / DEATHS)
    daily.select(
        CountryName=pl.lit("United States"),
        RegionName="region",
        Date=pl.col("date").dt.strftime("%Y%m%d"),
        StringencyIndex=((pl.col("level") - 1) / 0.09).round(2),
    ).write_csv(tmp_path / "OxCGRT_US_latest.csv")
    doses = daily.select("date", location="region", people_fully_vaccinated="vaccinated")
    doses.write_csv(tmp_path / "us_state_vaccinations.csv")
    daily.select("date", "region", "unemployment").write_csv(tmp_path / "observed_daily.csv")
    return tmp_path


def test_downloads_read_as_the_tidy_tables_do(tables, downloads):
    tidy = vars(pandemic.read_records(tables)) | {"payments": ()}
    np.testing.assert_equal(vars(pandemic.read_records(downloads)), tidy)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, f"no column is headed 'deaths'.*{DEATHS}"),
        ("Province_State,Total\nRegion 1,5\n", "a column for each day"),
        ("Province_State,1/22/20\nRegion 1,5\n", f"Region 2.*{DEATHS} has no such region"),
        ("Province_State,1/22/20\nRegion 1,many\n", "row 2, deaths = 'many'"),
    ],
)
def test_a_bad_download_is_named(downloads, text, message):
    (downloads / DEATHS).write_text(text) if text else (downloads / DEATHS).unlink()
    with pytest.raises(InputError, match=message):
        pandemic.read_records(downloads)
