import gzip
from datetime import datetime

import polars as pl
import pytest

from tatonne import InputError
from tatonne.tables import Column, read_table, write_csv

COLUMNS = [Column("time", "time", ("date",)), Column("price"), Column("queries", "count")]
EXPECTED = [(datetime(2026, 3, 13, 10), 0.25, 1412), (datetime(2026, 3, 14, 22, 2), 1300.5, 398)]
CLEAN = "time,price,queries\n2026-03-13 10:00,0.25,1412\n2026-03-14 22:02,1300.5,398\n"


@pytest.fixture
def read(tmp_path):
    def read_(text, columns=COLUMNS, **options):
        path = tmp_path / "my [1] table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(path, columns, **options).drop("row").rows()

    return read_


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "Export of 2 March, all sites\n\n" + CLEAN.replace("12\n", "12\n\n,,\n") + "Total,1300.75,1810\n",
        "Queries ; DATE;Price (GRT);note\n1.412;13.03.2026 10:00;0,25;a\n398;14.03.2026 22:02;1.300,5;b\n",
        'time,price,queries\n3/13/2026 10:00 AM,$0.25,"1,412"\n3/14/26 10:02 pm,"$1,300.50",398.0\n',
        "time,price,queries\n2026-03-13T11:00:00+01:00,2.5E-1,1 412\n14 Mar 2026 22:02:00 UTC,1300.5,398\n",
        "time,price,queries\n1773396000,.25,1412\n1773525720000,1300.5,398\n",
        "time,price,queries\n46094.41666666667,.25,1412\n46095.91805555556,1300.5,398\n",
    ],
)
def test_files_as_people_save_them_read_alike(read, text):
    assert read(text) == EXPECTED


def test_frames_parquet_and_gzip_read_alike(tmp_path):
    frame = pl.DataFrame(EXPECTED, schema=["Date", "price", "queries"], orient="row")
    frame.write_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for source in (frame, tmp_path / "t.parquet", tmp_path / "t.csv.gz"):
        assert read_table(source, COLUMNS).drop("row").rows() == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,price,queries\n", "no rows"),
        (CLEAN.replace("price", "cost"), "no column is headed 'price'"),
        (CLEAN.replace("0.25", "about 3"), "row 2, price = 'about 3'"),
        (CLEAN.replace("0.25", "inf"), "not a finite number"),
        (CLEAN.replace("0.25", ""), "row 2, price = '': it has no value"),
        (CLEAN.replace("0.25", "0,25"), "more cells than the header"),
        (CLEAN.replace("398", "-1"), "row 3, queries"),
        (CLEAN.replace("03-14", "02-30"), "row 3, time"),
        ("time,price,queries\n01/02/2026,1,1\n", "day-first or month-first"),
        ("time;price;queries\n2026-01-01;1,234;1\n", "point or comma"),
        ("time,price,Price,queries\n2026-01-01,1,2,1\n", "two columns"),
        (CLEAN.replace("398", "398é").encode("latin-1"), "UTF-8"),
    ],
)
def test_bad_files_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=r"table\.csv") as caught:
        read(text)
    assert cause in str(caught.value)


def test_options_settle_what_the_file_cannot(read):
    rows = read("time;price;queries\n01/02/2026;1,234;1\n", dates="day-first", decimal="comma")
    assert rows == [(datetime(2026, 2, 1), 1.234, 1)]


def test_na_is_text_but_not_a_number(read):
    columns = [Column("country", "text"), Column("rate", blanks=True), Column("absent", required=False)]
    assert read("country,rate\nNA,NA\n", columns) == [("NA", None)]


def test_written_text_cannot_become_a_formula(tmp_path):
    write_csv(pl.DataFrame({"id": ["=1+1", "@x", "plain"], "n": [-1, 2, 3]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,n\n'=1+1,-1\n'@x,2\nplain,3\n"
