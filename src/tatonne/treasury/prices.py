"""Reading a price history, and saying what is odd about it."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.core.files import read_text
from tatonne.tables import Column, read_table, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source

_TIME = Column("date", "time", ("datetime", "snapped_at", "timeOpen", "open_time", "timestamp", "time", "unix", "day"))
_CLOSES = ("close", "close_price", "closing price", "adj close", "price", "price_usd", "close/last", "last")
_MOST_JSON_BYTES = 200_000_000
_KLINE = re.compile(rb"\d{13,16}(,[\d.]+){11}\s*")
_SAME_CLOSE = 0.01
_SUSPECT_JUMP = 10


@dataclass(frozen=True)
class Prices:
    table: pl.DataFrame
    """`date` and `close`, oldest first."""
    interval: timedelta
    """The usual time between closes."""
    gaps: pl.DataFrame
    """Each gap's two ends, and how many closes are `missing` between them."""
    repeats: int
    notes: tuple[str, ...]

    @property
    def returns(self) -> np.ndarray:
        """Log returns between consecutive closes."""
        return np.diff(np.log(self.table["close"].to_numpy()))


def read_prices(
    source: Source, *, column: str | None = None, dates: DateOrder | None = None, decimal: DecimalMark | None = None
) -> Prices:
    """Closes from a table with a header, Binance's klines or CoinGecko's JSON. `column` names the closes."""
    rows = source if isinstance(source, pl.DataFrame) else _without_header(Path(source))
    place = "" if isinstance(source, pl.DataFrame) else source
    with located("" if rows is source or isinstance(rows, Path) else place):
        table, notes = _closes(rows, (column,) if column else _CLOSES, dates, decimal)
    with located(place):
        return _in_order(table, notes)


def _without_header(path: Path) -> Source:
    """The exchanges' formats that place cells by position. Any other file is left to the table reader."""
    if path.suffix.lower() == ".json":
        text = read_text(path, _MOST_JSON_BYTES)
        try:
            rows = json.loads(text)
            rows = rows["prices"] if isinstance(rows, dict) else rows
            if isinstance(rows[0], dict):
                return pl.DataFrame(rows, infer_schema_length=None, strict=False)
            cells = [(str(row[0]), str(row[1 if len(row) == 2 else 4])) for row in rows]
        except (ValueError, LookupError, TypeError, RecursionError, pl.exceptions.PolarsError) as error:
            expected = "rows of [time, open, high, low, close, ...], of [time, price], or of named fields"
            raise InputError(f"{path}: this is not JSON with {expected} ({error}).") from error
        return pl.DataFrame(cells, schema=["date", "close"], orient="row")
    try:
        with path.open("rb") as file:
            if _KLINE.fullmatch(file.readline(1000)):
                klines = pl.read_csv(path, has_header=False, infer_schema=False, glob=False)
                return klines.select(date=pl.nth(0), close=pl.nth(4))
    except (OSError, pl.exceptions.PolarsError):
        pass  # The table reader says what is wrong.
    return path


def _closes(
    source: Source, names: tuple[str, ...], dates: DateOrder | None, decimal: DecimalMark | None
) -> tuple[pl.DataFrame, list[str]]:
    def read(names: tuple[str, ...]) -> pl.DataFrame:
        table = read_table(source, [_TIME, Column(names[0], also=names[1:], blanks=True)], dates=dates, decimal=decimal)
        return table.rename({names[0]: "close"})

    try:
        return read(names), []
    except InputError as damage:
        # Only a copy of the closes can stand in for them: an adjusted close is another series.
        if names != _CLOSES or "column 'close'" not in str(damage):
            raise
        try:
            table = read(("close_price",))
        except InputError:
            raise damage from None
        return table, ["The column 'close' is damaged, so the closes were read from 'close_price'."]


def _with_points_restored(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """A spreadsheet that groups digits with points makes 955 of 0.955. Also give the dates that were mended."""
    closes = table["close"].to_numpy().copy()
    for index in np.flatnonzero(closes % 1 == 0):
        neighbour = closes[index - 1] if index else closes[:4].min()
        if 300 < closes[index] / neighbour < 3000:
            closes[index] /= 1000
    return table.with_columns(close=closes), table["date"].filter(table["close"] != closes)


def _in_order(table: pl.DataFrame, notes: list[str]) -> Prices:
    close, date = pl.col("close"), pl.col("date")
    if blanks := table["close"].null_count():
        notes.append(f"Rows with no close were left out: {blanks:,}.")
    table = table.drop_nulls("close").sort("date", "close")
    refuse_rows(table, close <= 0, "a price must be above 0. Correct or remove the row", "close")
    table, mended = _with_points_restored(table)
    if len(mended):
        notes.append(
            f"Closes that had lost their decimal point, as 0.955 to 955, were divided by 1,000: {len(mended):,}, "
            f"the first on {mended[0]}."
        )
    conflict = "this date has another row with a different close. Keep one row a date, for one asset"
    refuse_rows(table, (close / close.min()).over("date") > 1 + _SAME_CLOSE, conflict, "date")
    repeated = table.filter(~date.is_first_distinct())["date"]
    if len(repeated):
        notes.append(f"Repeated dates were merged: {len(repeated):,}, the first on {repeated[0]}.")
    table = table.group_by("date", maintain_order=True).agg(close.mean())
    if len(table) < 2:
        raise InputError("there are fewer than two closes, so there is no return.")

    spans = table.select(after=date.shift(), before=date, length=date.diff(), jump=close.log().diff().abs())[1:]
    interval = spans["length"].sort()[(len(spans) - 1) // 2]
    missing = (pl.col("length") / interval).round().cast(pl.Int64) - 1
    gaps = spans.select("after", "before", missing=missing).filter(pl.col("missing") > 0)
    if len(gaps):
        after, before, _ = gaps.sort("missing").row(-1)
        notes.append(
            f"Gaps: {len(gaps):,}, with {gaps['missing'].sum():,} closes missing; the longest is from {after} to "
            f"{before}. A return across a gap counts as one step."
        )
    if len(jumps := spans.filter(pl.col("jump") > np.log(_SUSPECT_JUMP))):
        notes.append(f"Check the close on {jumps['before'][0]}: it moved more than {_SUSPECT_JUMP}-fold in one step.")
    return Prices(table, interval, gaps, len(repeated), tuple(notes))
