"""Reading a day's files. Names of countries, sites and traits match whatever their letter case."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from tatonne.core.errors import InputError
from tatonne.screening.beliefs import FIGURES, LISTS
from tatonne.tables import Column, as_key, located_in, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark, without_blanks
from tatonne.tables.names import with_places
from tatonne.tables.reading import Source, read_cells, with_types

TRAITS = ("region", "age", "gender")
SITE = Column("site", "text", ("port", "point_entry", "entry_point", "port of entry", "location"))
DATE = Column("date", "date", ("day", "test date", "tested on", "time"))
TESTS = Column("tests", "count", ("tested", "num_tested", "tests performed"))
_COUNTRY = Column("country", "text", ("origin", "country code", "country of origin", "group", "type"))
_ID = ("traveller", "traveller id", "traveler id", "passenger id", "reference")
_TRAITS = (
    Column("region", "text", ("city", "province", "state"), required=False, blanks=True),
    Column("age", "text", ("age band", "age group"), required=False, blanks=True),
    Column("gender", "text", ("sex",), required=False, blanks=True),
)
_AGE_BANDS = {17: "0-17", 29: "18-29", 44: "30-44", 59: "45-59", 130: "60+"}
_GENDERS = {"f": "female", "m": "male"}
_OUTCOMES = {
    **dict.fromkeys(("positive", "pos", "1", "1.0", "true", "yes", "detected", "+"), 1),
    **dict.fromkeys(("negative", "neg", "0", "0.0", "false", "no", "not detected", "inconclusive"), 0),
    **dict.fromkeys(("pending", "na", "n/a", "#n/a", "null"), None),
}
_MOST_TESTS = 10**9


@dataclass(frozen=True)
class Reader:
    """Reads and checks each of a day's tables. `dates` and `decimal` settle spellings that a file leaves open."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None

    @contextmanager
    def rows(self, source: Source, name: str, *columns: Column) -> Iterator[pl.DataFrame]:
        """Yield the table. Errors in the block name its file, or else `name`."""
        with located_in(source, name):
            yield with_types(read_cells(source, columns), columns, self.dates, self.decimal)

    def budgets(self, source: Source) -> pl.DataFrame:
        """Each site and its budget of tests."""
        with self.rows(source, "budgets", SITE, Column("budget", "count", ("capacity", "tests"))) as rows:
            refuse_rows(rows, ~as_key("site").is_first_distinct(), "this site is listed twice. Keep one row", "site")
            return rows

    def manifest(self, source: Source, budgets: pl.DataFrame) -> pl.DataFrame:
        """Today's travellers. `place` is each one's site, as a row of the budgets."""
        with self.rows(source, "manifest", Column("id", "text", _ID), SITE, _COUNTRY, *_TRAITS) as rows:
            refuse_rows(rows, ~pl.col("id").is_first_distinct(), "this id is repeated. List each traveller once", "id")
            return _with_traits(_with_places(rows, budgets))

    def results(self, source: Source, budgets: pl.DataFrame) -> pl.DataFrame:
        """Past tests by date, country and traits. `positives` is null while results are awaited."""
        columns = (
            Column("id", "text", _ID, required=False, blanks=True),
            Column("site", "text", SITE.also, required=False, blanks=True),
            Column("result", "text", ("outcome", "test result", "positive"), required=False, blanks=True),
            Column("tests", "count", TESTS.also, required=False),
            Column("positives", "count", ("num_pos",), required=False, blanks=True),
        )
        with self.rows(source, "results", DATE, _COUNTRY, *_TRAITS, *columns) as rows:
            rows = _with_counts(rows)
            refuse_rows(rows, pl.col("positives") > pl.col("tests"), "there are more positives than tests", "positives")
            refuse_rows(rows, pl.col("tests") > _MOST_TESTS, f"this is over the limit of {_MOST_TESTS:,}", "tests")
            if "id" in rows.columns:
                is_repeat = pl.col("id").is_not_null() & ~pl.struct("id", "date").is_first_distinct()
                refuse_rows(rows, is_repeat, "this id is repeated on one date. Keep one row", "id")
            if "site" in rows.columns:
                first_mentions = rows.select("row", "site").filter(pl.col("site").is_first_distinct())
                _with_places(first_mentions, budgets)  # it refuses a site that has no budget
            return _with_traits(rows.drop("id", "site", "result", strict=False))

    def lists(self, source: Source) -> pl.DataFrame:
        """Each country's spells on a list. `list` is a place in `LISTS`, and `start` and `end` may be null."""
        spell = (
            Column("start", "date", ("start_date", "from"), required=False, blanks=True),
            Column("end", "date", ("end_date", "until", "to"), required=False, blanks=True),
        )
        with self.rows(source, "lists", _COUNTRY, Column("list", "text", ("colour", "color")), *spell) as rows:
            name = pl.col("list").str.to_lowercase().replace("gray", "grey")
            refuse_rows(rows, ~name.is_in(LISTS), "the list must be white, grey or black", "list")
            rows = _filled(rows, ("start", "end"), pl.Date)
            rows = rows.with_columns(as_key("country"), name.replace_strict(LISTS, range(len(LISTS))))
            refuse_rows(rows, pl.col("start") > pl.col("end"), "it ends before it starts", "end")
            return rows

    def public(self, source: Source) -> pl.DataFrame:
        """Public figures by date and country."""
        figures = (Column(name, required=False, blanks=True) for name in FIGURES)
        with self.rows(source, "public", DATE, _COUNTRY, *figures) as rows:
            rows = rows.with_columns(as_key("country"))
            if not set(FIGURES) & set(rows.columns):
                raise InputError("no column is headed cases, deaths or positivity. Rename one.")
            is_repeat = ~pl.struct("country", "date").is_first_distinct()
            refuse_rows(rows, is_repeat, "this country is repeated on one date. Keep one row", "country")
            return rows


def _filled(rows: pl.DataFrame, columns: tuple[str, ...], kind: type[pl.DataType]) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None, kind).alias(name) for name in columns if name not in rows.columns)


def _with_places(rows: pl.DataFrame, budgets: pl.DataFrame) -> pl.DataFrame:
    return with_places(rows, "site", budgets["site"].to_list(), "this site has no budget", "Or add it to the budgets")


def _with_counts(rows: pl.DataFrame) -> pl.DataFrame:
    """A row is one test, unless a column says how many."""
    if "tests" not in rows.columns:
        rows = rows.with_columns(tests=pl.lit(1, pl.Int64))
    if "positives" in rows.columns:
        return rows
    if "result" not in rows.columns:
        raise InputError("no column is headed 'result' or 'positives'. Rename one.")
    why = "a row for several tests needs their count of positives, in a column headed positives"
    refuse_rows(rows, pl.col("tests") != 1, why, "tests")
    word = pl.col("result").str.to_lowercase()
    refuse_rows(rows, ~word.is_in(list(_OUTCOMES)), "a result is positive, negative, inconclusive or pending", "result")
    return rows.with_columns(positives=word.replace_strict(_OUTCOMES, default=None, return_dtype=pl.Int64))


def _with_traits(rows: pl.DataFrame) -> pl.DataFrame:
    """Ages in years become bands. A trait that is not given is empty text."""
    rows = _filled(rows, TRAITS, pl.String)
    # Millions of rows hold a few hundred spellings, so each is worked out once.
    spellings = {name: rows.select(pl.col(name).unique()) for name in ("country", *TRAITS)}
    given_ages = spellings["age"]["age"]
    years = pl.col("age").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None).floor()
    ages = without_blanks(given_ages.str.normalize("NFKC")).to_frame().with_columns(years=years)
    impossible = given_ages.filter(~ages["years"].is_between(0, max(_AGE_BANDS)))
    refuse_rows(rows, pl.col("age").is_in(impossible.to_list()), "this is not an age in years", "age")

    bands = (pl.when(pl.col("years") <= oldest).then(pl.lit(band)) for oldest, band in _AGE_BANDS.items())
    genders = without_blanks(spellings["gender"]["gender"]).to_frame()
    tidy = {
        "country": spellings["country"].select(as_key("country")),
        "region": spellings["region"].select(as_key("region").fill_null("")),
        "age": ages.select(pl.coalesce(*bands, "age", pl.lit(""))),
        "gender": genders.select(as_key("gender").str.to_lowercase().replace(_GENDERS).fill_null("")),
    }
    return rows.with_columns(
        pl.col(name).replace_strict(spellings[name][name], found.to_series(), return_dtype=pl.String)
        for name, found in tidy.items()
    )
