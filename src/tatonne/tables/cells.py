"""Numbers and times as people spell them. A column is read in one way; where two ways fit, that is an error."""

from typing import Literal

import polars as pl

from tatonne.core.errors import InputError

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]

BLANKS = ["na", "n/a", "#n/a", "nan", "null", "none", "-"]

_CLOCK = r"(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?\s*(?<half>[ap]m)?"
_ZONE = r"(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
_MOMENT = rf"^(?:[a-z]+day,? )?(?<day>.+?)(?:(?:t|,? +){_CLOCK}\s*{_ZONE})?$"
_UNAMBIGUOUS_DAYS = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")


def to_numbers(text: pl.Series, decimal: DecimalMark | None = None, whole: bool = False) -> pl.Series:
    """Floats, with null for what is not a finite number."""
    plain = text.cast(pl.Float64, strict=False)
    # A count such as 1.204 has a thousands point, but a price such as 1.204 is just that.
    may_be_grouped = whole and text.str.contains(r"^[1-9]\d{0,2}\.\d{3}$").any()
    if decimal != "comma" and plain.null_count() == text.null_count() and not may_be_grouped:
        return plain.set(~plain.is_finite().fill_null(True), None)
    text = text.str.normalize("NFKC").str.replace("−", "-").str.replace_all(r"^\p{Sc}\s*|\s*\p{Sc}$", "")
    text = text.str.replace_all(r"(\d)[ '’](\d{3})", "$1$2").str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")
    readings = {"point": _with_marks(text, r"\.", ","), "comma": _with_marks(text, ",", r"\.")}
    if decimal:
        return readings[decimal]
    long_run = text.str.contains(r"^\d{1,3}(\.\d{3}){4,}$").fill_null(False)
    if long_run.any() and not whole and not text.str.contains(",").any():
        raise InputError(
            f"{text.filter(long_run)[0]!r} seems to have lost its decimal point in a spreadsheet. Export the data "
            "again, or give decimal = comma if the points do mark thousands."
        )
    best, other = sorted(readings.values(), key=lambda r: (r.null_count(), whole and (r % 1 != 0).any()))
    differs = (best != other).fill_null(False)
    if best.null_count() == other.null_count() and differs.any() and not (whole and (other % 1 != 0).any()):
        raise InputError(f"{text.filter(differs)[0]!r} can be read in two ways. Give decimal = point or comma.")
    return best


def _with_marks(text: pl.Series, point: str, grouping: str) -> pl.Series:
    pattern = rf"^[+-]?(\d*|[1-9]\d{{0,2}}({grouping}\d{{3}})+)({point}\d*)?([eE][+-]?\d+)?$"
    text = text.set(~text.str.contains(pattern).fill_null(True), None)
    numbers = text.str.replace_all(grouping, "").str.replace(point, ".").cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def to_times(text: pl.Series, order: DateOrder | None = None) -> pl.Series:
    """UTC times without a zone, with null for what is not one."""
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.count() * 2 > text.count():
        return _from_numbers(numbers)
    parts = text.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    offset = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = pl.when((hour <= 24) & (minute < 60) & (second < 61)).then((hour * 60 + minute - offset) * 60 + second)
    since_midnight = parts.select(pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))).to_series()
    return _days(parts["day"], order).cast(pl.Datetime("us")) + since_midnight


def _days(text: pl.Series, order: DateOrder | None) -> pl.Series:
    text = text.str.replace_all(r"[\s./,-]+", "-")

    def read(*formats: str) -> pl.Series:
        tries = (pl.lit(text).str.to_date(format, strict=False) for format in formats)
        return pl.select(pl.coalesce(pl.when(day.dt.year() >= 1000).then(day) for day in tries)).to_series()

    readings = {
        "day-first": read(*_UNAMBIGUOUS_DAYS, "%d-%m-%Y", "%d-%m-%y"),
        "month-first": read(*_UNAMBIGUOUS_DAYS, "%m-%d-%Y", "%m-%d-%y"),
    }
    if order:
        return readings[order]
    best, other = sorted(readings.values(), key=pl.Series.null_count)
    differs = (best != other).fill_null(False)
    if best.null_count() == other.null_count() and differs.any():
        raise InputError(f"{text.filter(differs)[0]!r} can be read in two ways. Give dates = day-first or month-first.")
    return best


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """Tell the unit by size, cell by cell: spreadsheet days, 20240131, or Unix seconds down to nanoseconds."""
    number = pl.lit(numbers)
    compact = number.cast(pl.Int64, strict=False).cast(pl.String).str.to_datetime("%Y%m%d", strict=False)
    microseconds = (
        pl.when(number.is_between(10_000, 100_000))
        .then(((number - 25_569) * 86_400).round(3) * 1e6)
        .when(number.is_between(1e7, 3e7))
        .then(compact.dt.epoch("us"))
        .when(number.is_between(1e8, 1e19))
        .then(number * 1000.0 ** (2 - ((number.log10() - 8) // 3)))
    )
    return pl.select(microseconds.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))).to_series()
