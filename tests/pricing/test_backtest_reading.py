"""However a table is kept, the same sales give the same advice."""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars import col

import tatonne
from tatonne import InputError
from tatonne.pricing.estimation.sales import reading
from tatonne.pricing.estimation.sales import rows as sales_rows
from tatonne.tables import reading as table_reading
from tatonne.tables import sources
from tests.pricing.sales_tables import DAY, times

ROW = pl.int_range(pl.len())


def table_of(rows=140, step=DAY, traffic=400, seed=0):
    """Linear demand, with most revenue at 5."""
    random = np.random.default_rng(seed)
    price = random.choice([3.5, 4, 4.5, 5, 5.5, 6, 6.5], rows)
    return pl.DataFrame({"date": times(rows, step), "price": price, "units": random.poisson(traffic * (2 - price / 5))})


TABLE = table_of()
ORDERS = TABLE[np.repeat(np.arange(len(TABLE)), TABLE["units"] // 8)].with_columns(units=1)
MOMENTS = pl.duration(seconds=pl.Series(np.random.default_rng(1).integers(9 * 3600, 17 * 3600, len(ORDERS))))


def periods(table, *, columns=None, join=None, **spelling):
    return reading.read_sales(table, columns or {}, sales_rows.Spelling(**spelling), join).rows


def where(is_so, column, value):
    return TABLE.with_columns(pl.when(is_so).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize(
    "table",
    [
        TABLE.reverse(),
        TABLE.rename({"date": "InvoiceDate", "price": "Unit Price ($)", "units": "Qty Sold"}),
        TABLE.rename({"price": "Our Price", "units": "Tickets Sold"}).with_columns(competitor_price=9, volume=3),
        TABLE.select("date", "units", revenue=col("price") * col("units")),
        TABLE.select("date", "price", Sales=col("price") * col("units")),
        TABLE.select("date", Quantity="units", Sales=col("price") * col("units")),
        TABLE.select("date", "price", Sales="units"),
        TABLE.select("date", lnp=col("price").log(), lnq=col("units").log()),
        TABLE.select("date", "units", price=col("price").log(), level="price"),
        TABLE.select("date", "price", (col("units") / 1000).alias("Units (000s)")),
        TABLE.select("date", "price", (col("units") / 24).alias("units per hour")),
        TABLE.select(
            "price", "units", year=col("date").dt.year(), month=col("date").dt.to_string("%B"), day=col("date").dt.day()
        ),
        TABLE.select("price", "units", day=ROW + 1),
        TABLE.with_columns(col("date").dt.to_string("%y%m%d")),
        TABLE.with_columns(price=10, discount=100 - 10 * col("price")),
        pl.concat([TABLE, TABLE]),
    ],
)
def test_the_same_sales_are_read_from_any_layout(table):
    found = periods(table)
    assert found["price"].to_list() == pytest.approx(TABLE["price"].to_list())
    assert found["units"].to_list() == pytest.approx(TABLE["units"].to_list())
    assert (found["seconds"] == DAY).all()


@pytest.mark.parametrize(
    ("header", "format", "every"),
    [
        ("month", "%Y-%m", "1mo"),
        ("date", "%b %Y", "1mo"),
        ("period", "%Y%m", "1mo"),
        ("week", "%G-W%V", "1w"),
        ("week", "%G%V", "1w"),
        ("quarter", "Q%q %Y", "3mo"),
    ],
)
def test_months_weeks_and_quarters_are_dates(header, format, every):
    days = pl.date_range(datetime(2024, 1, 1), datetime(2040, 1, 1), every, eager=True).head(60)
    found = periods(table_of(60).drop("date").with_columns(days.dt.to_string(format).alias(header)))
    assert found["time"].to_list() == days.dt.epoch("s").to_list()


@pytest.mark.parametrize("clock", [{"hour": col("date").dt.hour()}, {"time": col("date").dt.to_string("%H:%M")}])
def test_a_time_of_day_joins_its_date(clock):
    hourly = table_of(step=3600)
    assert periods(hourly.with_columns(col("date").dt.date(), **clock)).equals(periods(hourly))


@pytest.mark.parametrize(
    "table",
    [
        TABLE.sample(fraction=0.5, seed=0),
        TABLE.filter(col("date").dt.weekday() < 6),
        TABLE.filter(~ROW.is_between(40, 100)),
        where(ROW % 9 == 0, "price", None),
        where(ROW % 9 == 0, "date", None),
        where(ROW == 50, "price", 550),
        where(ROW == 50, "units", 99_999),
        where(ROW == 50, "units", -3),
        where(ROW.is_between(60, 85), "units", 0),
        TABLE.with_columns(col("units").cum_sum()),
        TABLE.with_columns(col("units").cum_sum().shift(fill_value=0) + 10**6),
        TABLE.with_columns(col("units").cum_sum().over(col("date").dt.week())),
    ],
)
def test_gaps_slips_and_running_totals_are_not_demand(table):
    found = periods(table).with_columns(date=pl.from_epoch(col("time").cast(int))).join(TABLE, on="date")
    assert len(found) >= len(TABLE) / 2
    assert found.select(((col("units") == col("units_right")) & (col("price") == col("price_right"))).all()).item()
    assert (found["seconds"] == DAY).all()


def test_a_price_that_stops_all_sales_is_demand():
    assert len(periods(where((col("price") > 5.9) & (ROW % 4 > 0), "units", 0))) == len(TABLE)


def test_a_day_on_which_no_case_sold_is_demand():
    assert len(periods(table_of(traffic=1).with_columns(col("units") * 12))) == len(TABLE)


def test_markdowns_that_make_sales_climb_are_no_running_total():
    price = 8.0 - ROW % 7
    assert len(periods(TABLE.with_columns(price=price, units=90 - 10 * price))) == len(TABLE)


def test_a_change_of_cadence_changes_the_length_of_a_row():
    weekly = table_of(20, 7 * DAY, traffic=2800).with_columns(col("date") + pl.duration(days=140))
    rates = periods(pl.concat([TABLE, weekly])).select(col("units") / col("seconds") * DAY / (2 - col("price") / 5))
    assert rates.to_numpy() == pytest.approx(400, rel=0.2)


@pytest.mark.parametrize(
    "orders",
    [ORDERS, ORDERS.drop("units").with_row_index("Order ID"), ORDERS.with_columns(col("date") + MOMENTS)],
)
def test_orders_are_summed_into_days(orders):
    assert periods(orders)["units"].to_list() == (TABLE["units"] // 8).to_list()


def test_a_quiet_day_is_a_zero_but_a_long_silence_is_a_gap():
    thin = table_of(300, traffic=1.5).with_columns(price=4.0 + ROW // 30 % 2)
    orders = thin[np.repeat(np.arange(300), thin["units"])].drop("units").with_row_index("order")
    assert periods(orders)["units"].to_list() == np.trim_zeros(thin["units"].to_numpy()).tolist()
    assert periods(orders.filter(col("date").dt.month() != 4))["units"].mean() == pytest.approx(1.5, rel=0.15)


def test_orders_do_not_show_a_price_that_changed_while_nothing_sold():
    thin = table_of(600, traffic=0.8)
    result = tatonne.backtest(thin.filter(col("units") > 0))
    assert result.tables["products"]["cannot_tell"].item() == "prices unknown between orders"


def test_bulk_discounts_are_not_changes_of_price():
    units = np.random.default_rng(0).choice([1, 2, 24], len(ORDERS))
    result = tatonne.backtest(
        ORDERS.with_columns(units=units, price=np.where(units > 10, 4.0, 5.0)).sample(900, seed=0)
    )
    assert result.tables["products"]["cannot_tell"].item() == "prices differ by order"


@pytest.mark.parametrize(("dearer", "role"), [(1, "store"), (3, "product")])
def test_a_column_that_tells_rows_apart_is_found(dearer, role):
    other = table_of(seed=1).with_columns(col("price") * dearer, kind=pl.lit("b"))
    result = tatonne.backtest(pl.concat([TABLE.with_columns(kind=pl.lit("a")), other]))
    assert (role, "kind") in result.tables["columns"].rows()


def test_visitors_are_what_could_have_sold():
    visitors = (col("price") ** 2 * 10).round()
    table = TABLE.with_columns(visitors=visitors, units=(col("units") * visitors / 500).round())
    assert tatonne.backtest(table).metrics["recommended_price"].value == pytest.approx(5, rel=0.05)


def test_a_workbook_reads_like_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sales.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Exported from the till")
        TABLE.write_excel(book, "Sales", position="B4")
    found = periods(tmp_path / "sales.xlsx")
    assert found.drop("row").equals(periods(TABLE).drop("row"))
    assert found["row"][0] == 5


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_can_be_given(cli, encoding):
    Path("sales.csv").write_text(TABLE.with_columns(item=pl.lit("Café")).write_csv(), encoding)
    assert cli("backtest", "sales.csv").refused("--encoding")
    assert "Backtest: Café" in cli("backtest", "sales.csv", "--encoding", encoding).stdout


def test_it_says_which_column_it_took_for_what(cli):
    TABLE.rename({"price": "Net", "units": "Out"}).with_columns(Promo=ROW % 5 == 0, rain=ROW % 3).write_csv("sales.csv")
    assert cli("backtest", "sales.csv").refused("--column price=", "--column quantity=", "'Net', 'Out'")
    finished = cli("backtest", "sales.csv", "--column", "price=net", "--column", "quantity=Out", "--control", "rain")
    assert "price = 'Net', quantity = 'Out', time = 'date', promotion = 'Promo', control = 'rain'" in finished.stdout


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (TABLE.select("date", "units", list_price="price", promo_price="price"), {}, "could be 'list_price', 'promo"),
        (TABLE, {"controls": ["rain", "snow"]}, "headed 'rain'.*headed 'snow'"),
        (TABLE, {"columns": {"prise": "price"}}, "Did you mean 'price'"),
        (TABLE, {"columns": {"price": "price"}, "controls": "price"}, "two roles"),
        (TABLE, {"time_zone": "Mars"}, "Europe/Berlin"),
        (TABLE, {"product": "tea"}, "no product 'tea'"),
        (TABLE.with_columns(currency=pl.Series(["EUR", "usd"] * 70)), {}, "both EUR and USD"),
        (TABLE.with_columns(col("price").log() - 1.6), {}, "log_price"),
        (ORDERS.drop("date"), {}, "single orders"),
        (TABLE.with_columns(note=pl.format("n{}", ROW)), {"controls": "note"}, "at most 60 categories"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_remedy(table, options, words):
    with pytest.raises(InputError, match=words):
        tatonne.backtest(table, **options)


def test_a_second_table_lends_its_columns_by_date():
    weather = TABLE.select(Day=col("date").dt.to_string("%d %b %Y"), rain=ROW % 3).reverse()
    assert periods(TABLE, columns={"control": "rain"}, join=weather)["[rain]"].to_list() == [n % 3 for n in range(140)]


def test_a_table_too_long_to_fit_whole_is_thinned_in_stretches(monkeypatch):
    monkeypatch.setattr(sales_rows, "_MOST_ROWS_FITTED", 4000)
    result = tatonne.backtest(table_of(40_000, 60))
    assert result.metrics["windows"].value == pytest.approx(4000, rel=0.15)
    assert result.metrics["recommended_price"].value == pytest.approx(5, rel=0.03)
    assert "stretches" in result.tables["notes"]["note"][0]


def test_a_spelling_that_one_batch_settles_holds_for_the_next(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "_CELLS_AT_ONCE", 4 * 31)
    monkeypatch.setattr(table_reading, "_ROWS_A_BATCH", 31)
    early = TABLE.head(40).with_columns(col("date").dt.to_string("%d/%m/%Y"))
    (tmp_path / "sales.csv").write_text(early.write_csv() + "Total,,1\n")
    assert periods(tmp_path / "sales.csv").equals(periods(TABLE.head(40)))
