import gzip
import json
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from tatonne import InputError
from tatonne.tables import Column, read_table, sources, write_csv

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
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",\r"),
        CLEAN.replace("12\n", "12\n\ufefftime,price,queries\n"),
        CLEAN.replace("price", '"Price\n(GRT)"').replace("12\n", '12,"two\nlines"\n').replace("ries\n", "ries,note\n"),
        CLEAN.replace("0.25", ' "25%"').replace(" 22", "\u00a022").replace("1300.5", "1\u202f300.5\u00a0"),
        "time|price|queries\nFri, March 13th, 2026 10:00 a.m.|.25|1,412\nSat 15 Mar. 2026 0:02 GMT+2|1300.5|398\n",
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
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
        (CLEAN.replace("0.25", '"0.25'), "quotation mark on line 2"),
        (CLEAN.replace("0.25", "#N/A"), "row 2, price = '#N/A': it has no value"),
        ("time,price,queries\n26-03-13,1,1\n26-03-14,1,1\n", "may begin with its year"),
        ("\n\n", "no header"),
    ],
)
def test_bad_files_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=r"table\.csv") as caught:
        read(text)
    assert cause in str(caught.value)


def test_options_settle_what_the_file_cannot(read):
    rows = read("time;price;queries\n01/02/2026;1,234;1\n", dates="day-first", decimal="comma")
    assert rows == [(datetime(2026, 2, 1), 1.234, 1)]


@pytest.mark.parametrize(
    "cell", ["-1234.5", "−1234.5", "–1,234.5", "(1,234.50)", "($1,234.50)", "-$1234.5", "-1.234,5 €"]
)
def test_negative_numbers(read, cell):
    assert read(f"a;b\n{cell};2\n", [Column("a")]) == [(-1234.5,)]


def test_a_column_has_one_currency(read):
    assert read("a;b\nUSD 3.50;2\n4 USD;2\n", [Column("a")]) == [(3.5,), (4,)]
    with pytest.raises(InputError, match="both € and £"):
        read("a;b\n€3.50;2\n£4;2\n", [Column("a")])


def test_a_quantity_is_whole_where_it_can_be(read):
    assert read("a;b\n1,204;1.204\n972;0.5\n", [Column("a", "quantity")]) == [(1204,), (972,)]
    assert read("a;b\n1,204;1.204\n972;0.5\n", [Column("b", "quantity")]) == [(1.204,), (0.5,)]


def test_every_missing_column_is_named_at_once(read):
    with pytest.raises(InputError, match="'price', and none 'queries'"):
        read("time,a,b\n2026-01-01,1,1\n")


def test_a_workbook_reads_alike(tmp_path):
    frame = pl.DataFrame(EXPECTED, schema=["Date", "price", "queries"], orient="row")
    frame.write_excel(tmp_path / "t.xlsx", position="C3")
    assert read_table(tmp_path / "t.xlsx", COLUMNS).drop("row").rows() == EXPECTED
    with xlsxwriter.Workbook(tmp_path / "two.xlsx") as book:
        for name in ("North", "South"):
            frame.write_excel(book, name)
    with pytest.raises(InputError, match="'North' and 'South' have the same header"):
        read_table(tmp_path / "two.xlsx", COLUMNS)


def test_percent_signs(read):
    assert read("a;b\n4,5 %;4,5 %\n", [Column("a"), Column("b", "percent")]) == [(0.045, 4.5)]


def test_one_column_shows_the_decimal_mark_of_the_others(read):
    columns = [Column("a"), Column("b")]
    assert read("a;b\n0,25;1.412\n", columns) == [(0.25, 1412)]
    assert read("a;b\n0,25;1,412\n", columns) == [(0.25, 1.412)]
    assert read("a;b\n0.25;1,412\n", columns) == [(0.25, 1412)]


def test_numbers_that_were_never_text_ignore_the_decimal_option():
    assert read_table(pl.DataFrame({"a": [1.234]}), [Column("a")], decimal="comma")["a"][0] == 1.234


def test_a_date_is_the_day_as_written(read):
    assert read("day\n2020-03-10T00:00:00+02:00\n", [Column("day", "date")]) == [(date(2020, 3, 10),)]
    frame = pl.DataFrame({"day": [datetime(2020, 3, 10)]}).select(pl.all().dt.replace_time_zone("Europe/Athens"))
    assert read_table(frame, [Column("day", "date")])["day"][0] == date(2020, 3, 10)
    assert read_table(frame, [Column("day", "time")])["day"][0] == datetime(2020, 3, 9, 22)


def test_seconds_are_a_count_or_a_time(read):
    columns = [Column("t", "seconds")]
    assert read("t\n50000\n0\n", columns) == [(50_000,), (0,)]
    assert read("t\n1773396000000\n", columns) == read("t\n13.03.2026 10:00\n", columns) == [(1773396000,)]


def test_the_end_of_a_day_is_the_start_of_the_next(read):
    assert read("t\n2026-03-13 24:00:00\n", [Column("t", "time")]) == [(datetime(2026, 3, 14),)]


def test_a_lone_column(read):
    columns = [Column("demand")]
    assert read("demand\n990,5\n\n991\n", columns) == [(990.5,), (991,)]
    assert read("Demand\nmonth,demand\n1,5\n2,6\nDraft,\n", columns) == [(5,), (6,)]
    with pytest.raises(InputError, match=r"row 3.*no value"):
        read("month,demand\n1,5\n2,\n3,7\n", columns)


def test_names_that_look_alike_are_alike(read):
    rows = read('site,n\nSão Paulo,1\nSa\u0303o\u00a0Paulo\0,2\n"São\r\nPaulo",3\n', [Column("site", "text")])
    assert rows == [("São Paulo",)] * 3


def test_stray_quotes_in_an_unwanted_column_swallow_no_rows(read):
    with pytest.raises(InputError, match="quotation mark on line 2"):
        read('n,note\n1,"Big\n2,x\n3,"Small\n4,y\n', [Column("n")])


def test_a_batch_never_ends_inside_a_cell(read, monkeypatch):
    monkeypatch.setattr(sources, "_CELLS_AT_ONCE", 6)
    text = "n,note\n" + "".join(f'{n},"a\nb ""c""\nd"\n\n' for n in range(9))
    assert read(text, [Column("n"), Column("note", "text")]) == [(n, 'a b "c" d') for n in range(9)]


@pytest.mark.parametrize("text", ["DE\nNA\n", '"DE",\n"NA",\n,\n', "Country\nDE\nNA\n"])
def test_a_list_needs_no_header(read, text):
    assert read(text, [Column("country", "text")], layouts={1: ["country"]}) == [("DE",), ("NA",)]


def test_json_reads_alike(tmp_path):
    names, rows = ["time", "price", "queries"], [[str(time), *rest] for time, *rest in EXPECTED]
    for content in ([names, *rows], {"data": [dict(zip(names, row, strict=True)) for row in rows]}):
        (tmp_path / "t.json").write_text(json.dumps(content))
        assert read_table(tmp_path / "t.json", COLUMNS).drop("row").rows() == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.XLSX", b"PK", "workbook"),
        ("t.zip", b"PK", "Unpack"),
        ("t.parquet", b"PK", "cannot read"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:12] + b"\xff" * 50, "cannot read"),
        ("t.csv.gz", gzip.compress(b"\n" * 20_000_100), "20,000,000 rows"),
        ("t.csv.gz", gzip.compress(CLEAN.encode() + b"x" * 1_000_001), "a line is over"),
        ("t.csv", b"x," * 50_001 + b"\n", "100,000 characters"),
        ("t.json", b"[" * 100_000, "not JSON"),
    ],
    ids=range(8),
)
def test_other_files_name_the_remedy(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / name, COLUMNS)


def test_the_limit_on_size_counts_what_a_gzip_file_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_MOST_CHARACTERS", 1000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 100))
    with pytest.raises(InputError, match="1,000 characters"):
        read_table(tmp_path / "t.csv.gz", COLUMNS)


def test_na_is_text_but_not_a_number(read):
    columns = [Column("country", "text"), Column("rate", blanks=True), Column("absent", required=False)]
    assert read("country,rate\nNA,NA\n", columns) == [("NA", None)]


def test_written_text_cannot_become_a_formula(tmp_path):
    write_csv(pl.DataFrame({"id": ["=1+1", "@x", "plain"], "n": [-1, 2, 3]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id,n\n'=1+1,-1\n'@x,2\nplain,3\n"


@pytest.mark.parametrize("cell", ["9999-12-31 24:00", "2024-01-01 ٣:٣٠", "2024-01-01 10:00+25:99"])
def test_an_impossible_time_is_refused(cell):
    with pytest.raises(InputError, match="not a date or time"):
        read_table(pl.DataFrame({"time": [cell]}), [Column("time", "time")])
