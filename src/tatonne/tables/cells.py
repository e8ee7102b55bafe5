"""Numbers and times as people spell them. A column is read in one way; where two ways fit, that is an error."""

from collections.abc import Iterable
from datetime import MAXYEAR
from typing import Literal

import polars as pl

from tatonne.core.errors import InputError

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]

_BLANKS = ["na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", "."]
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (r"\.", ","), "comma": (",", r"\.")}
"""Each way of writing numbers: its decimal mark and its thousands mark."""
_GROUPED = r"^[1-9]\d{0,2}\.\d{3}$"
_FIRST_SERIAL_DAY = 10_000
_SLICE = 250_000
_CURRENCY_CODES = "USD|EUR|GBP|JPY|CNY|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD|KRW|GRT"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CURRENCY_CODES}|kr\.?|zł|Rs\.?)"

_CLOCK = r"(?-u:(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?)\s*(?:(?<half>[ap])\.?m\.?)?"
_ZONE = r"(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>1[0-4]|0?[0-9])(?::?(?<zone_minute>[0-5][0-9]))?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MOMENT = rf"^{_WEEKDAY}(?<day>.+?)(?:(?:t|,? +){_CLOCK}\s*{_ZONE})?$"
_UNAMBIGUOUS_DAYS = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%Y-%B-%d", "%d-%B-%y", "%B-%d-%y")
_ISO = {
    r"^[12]\d{3}-\d\d-\d\d$": "%Y-%m-%d",
    r"^[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
    r"^[12]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?$": "%Y-%m-%dT%H:%M:%S%.f",
    r"^[12]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$": "%Y-%m-%dT%H:%M:%S%.fZ",
}


def tidied(cells: pl.Series) -> pl.Series:
    """Text without what the eye does not see: padding, odd spaces, line breaks and other Unicode forms."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells.cast(pl.String)
    if not cells.str.contains(r"^ | $|[^ -~]|^$").any():
        return cells
    text = cells.str.replace_all("[\0\ufeff\u200b\u200e\u200f]", "").str.replace_all(r"[^\S ]+", " ")
    # After a separator and a space, quotes are not taken as such.
    text = text.str.replace(r'^ +"(.*)" *$', "$1").str.strip_chars()
    return text.str.normalize("NFC").replace("", None)


def without_blanks(cells: pl.Series) -> pl.Series:
    """With null for the ways of writing that there is no value."""
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Date, pl.Datetime):
        return cells
    text = cells.cast(pl.String)
    return text.set(text.str.contains(f"(?i)^({'|'.join(map(pl.escape_regex, _BLANKS))})$").fill_null(False), None)


def to_numbers(
    cells: pl.Series, decimal: DecimalMark | None = None, likely: DecimalMark | None = None, *, whole: bool = False
) -> pl.Series:
    """Floats, with null for what is not a finite number. `likely` is the mark to take where either would do."""
    if cells.dtype.is_numeric():
        return _finite(cells)
    text = cells.cast(pl.String)
    plain = text.cast(pl.Float64, strict=False)
    # A count such as 1.204 has a thousands point, but a price such as 1.204 is just that.
    may_be_grouped = (whole or likely == "comma") and text.str.contains(_GROUPED).any()
    if decimal != "comma" and plain.null_count() == text.null_count() and not may_be_grouped:
        return _finite(plain)
    _require_one_currency(text)
    bare = _bare(text)
    readings = {mark: _with_mark(bare, mark) for mark in _MARKS}
    return readings[decimal] if decimal else _better(readings, bare, likely, whole)


def decimal_of(columns: Iterable[pl.Series]) -> DecimalMark | None:
    """The decimal mark that a table's numbers show, as 0,25 does and 1,250 does not. None if they disagree."""
    texts = [cells for cells in columns if cells.dtype == pl.String]
    if not any(text.str.contains(r",|\.\d{3}\.").any() for text in texts):
        return None
    shown: set[DecimalMark] = set()
    for text in map(_bare, texts):
        point, comma = (text.str.contains(_pattern(mark)) for mark in _MARKS)
        shown |= {mark for mark, alone in zip(_MARKS, (point & ~comma, comma & ~point), strict=True) if alone.any()}
    return shown.pop() if len(shown) == 1 else None


def _require_one_currency(text: pl.Series) -> None:
    signs = text.str.extract(f"({_CURRENCY})").drop_nulls().str.normalize("NFKC").unique(maintain_order=True)
    if len(signs) > 1:
        raise InputError(f"it has amounts in both {signs[0]} and {signs[1]}. Convert them to one currency.")


def _finite(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _bare(text: pl.Series) -> pl.Series:
    """Signs, digits and marks alone. Accountants' brackets become a minus, and a percent sign an exponent."""
    if not text.str.contains(r"[^0-9.,eE+-]").any():
        return text
    text = text.str.normalize("NFKC").str.replace("[−–]", "-").str.replace(rf"^({_CURRENCY}? ?)\((.+)\)$", "-$1$2")
    text = text.str.replace(rf"^([+-]?){_CURRENCY} *", "$1").str.replace(rf" *{_CURRENCY}$", "")
    text = text.str.replace(" *%$", "e-2")
    return text.str.replace_all(r"(\d)[ '’](\d{3})", "$1$2").str.replace_all(r"(\d)[ '’](\d{3})", "$1$2")


def _pattern(mark: DecimalMark) -> str:
    point, grouping = _MARKS[mark]
    return rf"^[+-]?(\d*|[1-9]\d{{0,2}}({grouping}\d{{3}})+)({point}\d*)?([eE][+-]?\d+)?$"


def _with_mark(text: pl.Series, mark: DecimalMark) -> pl.Series:
    point, grouping = (pattern[-1] for pattern in _MARKS[mark])
    text = text.set(~text.str.contains(_pattern(mark)).fill_null(True), None)
    return _finite(text.str.replace_many([grouping, point], ["", "."]))


def _better(
    readings: dict[DecimalMark, pl.Series], text: pl.Series, likely: DecimalMark | None, whole: bool
) -> pl.Series:
    long_run = text.str.contains(r"^\d{1,3}(\.\d{3}){4,}$").fill_null(False)
    if long_run.any() and not whole and not text.str.contains(",").any():
        raise InputError(
            f"{text.filter(long_run)[0]!r} seems to have lost its decimal point in a spreadsheet. Export the data "
            "again, or give decimal = comma if the points do mark thousands."
        )
    faults = {mark: (read.null_count(), whole and (read % 1 != 0).any()) for mark, read in readings.items()}
    if faults["point"] != faults["comma"]:
        return readings[min(faults, key=faults.__getitem__)]
    differs = (readings["point"] != readings["comma"]).fill_null(False)
    if differs.any() and not likely and not faults["point"][1]:
        raise InputError(f"{text.filter(differs)[0]!r} can be read in two ways. Give decimal = point or comma.")
    return readings[likely or "point"]


def to_seconds(
    cells: pl.Series, order: DateOrder | None, decimal: DecimalMark | None, likely: DecimalMark | None
) -> pl.Series:
    """A count of seconds or steps as it stands, if it comes near 0; other times as seconds since 1970."""
    if to_numbers(cells.drop_nulls().head(1), "point").count():
        numbers = to_numbers(cells, decimal, likely)
        if (numbers < _FIRST_SERIAL_DAY).any():
            return numbers
    return to_times(cells, order).dt.epoch("us") / 1e6


def to_dates(cells: pl.Series, order: DateOrder | None = None) -> pl.Series:
    """The day as written: midnight in Athens is not the day before."""
    return to_times(cells, order, in_utc=False).dt.date()


def to_times(cells: pl.Series, order: DateOrder | None = None, *, in_utc: bool = True) -> pl.Series:
    """Times without a zone, with null for what is not one."""
    if cells.dtype in (pl.Date, pl.Datetime):
        is_local = cells.dtype == pl.Datetime and not in_utc
        return (cells.dt.replace_time_zone(None) if is_local else cells).cast(pl.Datetime("us"))
    text = cells.cast(pl.String)
    for pattern, format in _ISO.items():  # What programs write is read much faster this way.
        if text.head(100).str.contains(pattern).all() and text.str.contains(pattern).all():
            times = text.str.to_datetime(format, time_unit="us", strict=False)
            if times.null_count() == text.null_count():
                return times
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.count() * 2 > text.count():
        return _from_numbers(numbers)
    parts = pl.concat(_day_and_clock(text.slice(start, _SLICE), in_utc) for start in range(0, len(text), _SLICE))
    days = parts["day"].unique(maintain_order=True).drop_nulls()
    midnights = parts["day"].replace_strict(days, _days(days, order), default=None, return_dtype=pl.Date)
    times = midnights.cast(pl.Datetime("us")) + parts["clock"]
    return pl.select(pl.when(times.dt.year() <= MAXYEAR).then(times)).to_series()


def _day_and_clock(text: pl.Series, in_utc: bool) -> pl.DataFrame:
    parts = text.str.normalize("NFKC").str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    offset = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1) * in_utc
    seconds = pl.when((hour <= 24) & (minute < 60) & (second < 61)).then((hour * 60 + minute - offset) * 60 + second)
    return parts.select("day", clock=pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64)))


def _days(written: pl.Series, order: DateOrder | None) -> pl.Series:
    text = written.str.replace(r"(\d)(st|nd|rd|th)\b", "$1").str.replace(r"sept\b", "sep")
    text = text.str.replace_all(r"[\s./,-]+", "-").str.strip_suffix("-")

    def read(*formats: str) -> pl.Series:
        tries = (pl.lit(text).str.to_date(format, strict=False) for format in formats)
        return pl.select(pl.coalesce(pl.when(day.dt.year() >= 1000).then(day) for day in tries)).to_series()

    readings = {
        "day-first": read(*_UNAMBIGUOUS_DAYS, "%d-%m-%Y", "%d-%m-%y"),
        "month-first": read(*_UNAMBIGUOUS_DAYS, "%m-%d-%Y", "%m-%d-%y"),
    }
    if readings["day-first"].has_nulls() and not (periods := _first_days(text)).has_nulls():
        return periods
    if order:
        return readings[order]
    best, other = sorted(readings.values(), key=pl.Series.null_count)
    differs = (best != other).fill_null(False)
    if best.null_count() == other.null_count() and differs.any():
        raise InputError(
            f"{written.filter(differs)[0]!r} can be read in two ways. Give dates = day-first or month-first."
        )
    # Read day first, 24-01-15 and 24-01-16 would be a year apart.
    if not (year_first := read("%y-%m-%d")).has_nulls() and _span(year_first) < _span(best):
        raise InputError(
            f"{written[0]!r} may begin with its year. Write years in four digits, or give dates = day-first or "
            "month-first if they come last."
        )
    return best


def _first_days(text: pl.Series) -> pl.Series:
    """The first day of each month, quarter or ISO week, as in Jan-2024, 2024-01, Q1-2024 or 2024-W05."""
    period = pl.lit(text).str.replace(r"^(q[1-4])-?(\d{4})$", "$2-$1").str.replace(r"^(\d{4})-?([qwm])", "$1-$2")
    month = period.str.replace_many(["q1", "q2", "q3", "q4"], ["01", "04", "07", "10"]).str.replace(r"-m(\d)", "-$1")
    formats = ("%Y-%m-%d", "%m-%Y-%d", "%B-%Y-%d", "%Y-%B-%d", "%B-%y-%d", "%G-w%V-%u")
    tries = ((month + "-1").str.to_date(format, strict=False) for format in formats)
    return pl.select(pl.coalesce(pl.when(day.dt.year() >= 1000).then(day) for day in tries)).to_series()


def _span(days: pl.Series) -> int:
    return int(days.cast(pl.Int32).sort().diff().sum())


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """Tell the unit by size, cell by cell: spreadsheet days, 20240131, or Unix seconds down to nanoseconds."""
    if numbers.is_between(1e5, 1e6 - 1).all():  # Six digits are all months, as 202401, or all days, as 240131.
        digits = numbers.cast(pl.Int64).cast(pl.String)
        if digits.str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])$").all():
            return (digits + "01").str.to_datetime("%Y%m%d", time_unit="us")
        return digits.str.to_datetime("%y%m%d", time_unit="us", strict=False)
    number = pl.lit(numbers)
    compact = number.cast(pl.Int64, strict=False).cast(pl.String).str.to_datetime("%Y%m%d", strict=False)
    microseconds = (
        pl.when(number.is_between(_FIRST_SERIAL_DAY, 100_000))
        .then(((number - 25_569) * 86_400).round(3) * 1e6)
        .when(number.is_between(1e7, 3e7))
        .then(compact.dt.epoch("us"))
        .when(number.is_between(1e8, 1e19))
        .then(number * 1000.0 ** (2 - ((number.log10() - 8) // 3)))
    )
    return pl.select(microseconds.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))).to_series()
