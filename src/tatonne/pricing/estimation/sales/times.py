"""Each row's time in seconds, from however many columns the table spreads it over."""

import polars as pl

from tatonne.pricing.cycles import DAY, WEEK
from tatonne.pricing.estimation.sales.clues import LARGEST_COUNTER
from tatonne.pricing.estimation.sales.names import HOUR, seconds_in
from tatonne.pricing.estimation.sales.roles import Roles
from tatonne.tables import refuse_rows
from tatonne.tables.cells import to_times
from tatonne.tables.zones import to_utc, to_wall_clock

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIRST_OF_1900S = 50
"""A year of two digits from this one up is in the 1900s."""


def is_year_and_week(header: str, sample: pl.DataFrame) -> bool:
    """Whether a column writes the fifth week of 2024 as 202405."""
    return seconds_in(header) == WEEK and bool(sample[header].str.contains(r"^(19|20)\d\d[0-5]\d$").all())


def with_time(rows: pl.DataFrame, roles: Roles, *, is_year_and_week: bool) -> pl.DataFrame:
    """The rows with one `time`, as written, in place of its parts."""
    if is_year_and_week:
        rows = rows.with_columns(time=_monday((pl.col("time") // 100).cast(pl.Int32), pl.col("time") % 100))
    elif "time" in roles:
        is_counter = (rows["time"] < LARGEST_COUNTER).any()
        rows = rows.with_columns(pl.col("time") * ((seconds_in(roles.header("time")) or 1.0) if is_counter else 1.0))
    else:
        rows = rows.with_columns(time=_first_day(roles))
        refuse_rows(rows, pl.col("time").is_null(), "its year, month, week or day is not in the calendar")
    if "time_of_day" in roles and (rows["time"] % DAY == 0).all():
        rows = rows.with_columns(time=pl.col("time") + _since_midnight(rows["time_of_day"]))
        refuse_rows(rows, pl.col("time").is_null(), "this is not a time of day, such as 14:05", "time_of_day")
    return rows.drop("year", "quarter", "month", "week", "day", "time_of_day", strict=False)


def _first_day(roles: Roles) -> pl.Expr:
    year = pl.col("year").cast(pl.Int32)
    year = pl.when(year >= 100).then(year).when(year >= _FIRST_OF_1900S).then(year + 1900).otherwise(year + 2000)
    month, day = pl.lit(1), pl.col("day").cast(pl.Int32) if "day" in roles else pl.lit(1)
    if "week" in roles:
        return _monday(year, pl.col("week"))
    if "month" in roles:
        named = pl.col("month").str.to_lowercase().str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)
        month = pl.coalesce(named, pl.col("month").cast(pl.Float64, strict=False).cast(pl.Int64))
    elif "quarter" in roles:
        month = pl.col("quarter").str.extract("([1-4])").cast(pl.Int32) * 3 - 2
    return _midnight(year, month, day)


def _monday(year: pl.Expr, week: pl.Expr) -> pl.Expr:
    """The start of an ISO week. The first is the one with 4 January in it, and 1970 began on a Thursday."""
    return (_midnight(year, pl.lit(1), pl.lit(4)) + 3 * DAY) // WEEK * WEEK - 3 * DAY + (week - 1) * WEEK


def _midnight(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32) * DAY


def _since_midnight(cells: pl.Series) -> pl.Series:
    hours = cells.cast(pl.Float64, strict=False)
    return hours * HOUR if hours.count() else to_times("1970-01-01 " + cells).dt.epoch("us") / 1e6


def in_zone(rows: pl.DataFrame, zone: str, is_wall_clock: bool) -> pl.DataFrame:
    """The rows with `time` in UTC, and `clock` as it read in the zone. They must still be in the table's order."""
    time = pl.col("time")
    if (rows["time"] % DAY == 0).all() or (rows["time"] < LARGEST_COUNTER).any():
        return rows
    if not is_wall_clock:
        return rows.with_columns(clock=to_wall_clock(time, zone))
    is_newest_first = (rows["time"].diff() < 0).sum() > (rows["time"].diff() > 0).sum()
    is_repeat = ~(time.is_last_distinct() if is_newest_first else time.is_first_distinct()).over("series")
    rows = rows.with_columns(clock=time, time=to_utc(time, zone, is_repeat))
    refuse_rows(rows, time.is_null(), f"clocks in {zone} skipped this time when they went forward. Check the time zone")
    return rows
