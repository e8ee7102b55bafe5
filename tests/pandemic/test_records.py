import shutil

import numpy as np
import polars as pl
import pytest

from tatonne import InputError, pandemic
from tatonne.pandemic.records import rising

HERE = (pl.col("date") == "2020-11-01") & (pl.col("region") == "Region 3")
ROW = "row 2124"


@pytest.fixture
def edited(tables, tmp_path):
    def edit(change, name="observed_daily.csv"):
        folder = shutil.copytree(tables, tmp_path / "tables")
        change(pl.read_csv(folder / name, infer_schema_length=None)).write_csv(folder / name)
        return folder

    return edit


def put(column, value):
    return lambda table: table.with_columns(pl.when(HERE).then(pl.lit(value)).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (put("region", "Regoin 3"), f"{ROW}, region = 'Regoin 3'.*Did you mean 'Region 3'"),
        (put("region", "Region 2"), f"{ROW}.*came before"),
        (put("level", 55), f"{ROW}.*0-100 index"),
        (put("deaths", 0), f"{ROW}.*must be cumulative"),
        (put("deaths", 10**9), f"{ROW}.*more than the population"),
        (put("unemployment", -1), f"{ROW}.*percent"),
        (put("date", "2220-11-01"), f"{ROW}.*over 2,000 days"),
        (lambda t: t.with_columns(pl.col("unemployment") / 100), "a fraction"),
        (lambda t: t.filter(pl.col("region") != "Region 3"), "population.csv: row 4.*no rows for it"),
        (lambda t: t.filter(~pl.col("date").str.contains("2020-0[67]")), "no deaths for 61 days from 2020-06-01"),
    ],
)
def test_bad_rows_are_refused(edited, change, message):
    with pytest.raises(InputError, match=message):
        pandemic.fit_pandemic(edited(change), "2020-12-31")


def test_order_case_and_headers_do_not_matter(tables, edited):
    folder = edited(lambda t: t.reverse().with_columns(pl.col("region").str.to_uppercase()).rename({"region": "State"}))
    np.testing.assert_equal(vars(pandemic.read_records(folder)), vars(pandemic.read_records(tables)))


def test_a_fall_corrects_earlier_days_and_gaps_are_bridged():
    counts = np.array([[2, 9, 6, np.nan, 10, np.nan]]).T
    assert rising(counts)[:, 0].tolist() == [2, 6, 6, 8, 10, 10]


@pytest.mark.parametrize(
    ("until", "words"), [("2020-04-30", "100 days"), ("2030-01-01", "outside the tables"), ("soon", "until = 'soon'")]
)
def test_a_bad_cut_off(cli, tables, until, words):
    assert cli("fit", "pandemic", tables, "--until", until).refused(words)


def test_a_folder_without_tables(cli):
    assert cli("fit", "pandemic", ".", "--until", "2020-12-31").refused("no observed_daily.csv")


def test_percent_signs_and_local_midnights_change_nothing(tables, edited):
    folder = edited(lambda table: table.with_columns(pl.format("{}%", "unemployment"), pl.col("date") + "T00:00+02:00"))
    clean, saved = pandemic.read_records(tables), pandemic.read_records(folder)
    assert saved.first == clean.first
    np.testing.assert_array_equal(saved.unemployment, clean.unemployment)
