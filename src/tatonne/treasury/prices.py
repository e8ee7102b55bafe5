"""Reading a price history, and saying what is odd about it."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl

from tatonne.core.errors import InputError
from tatonne.tables import Column, located_in, refuse_rows
from tatonne.tables.cells import DateOrder, DecimalMark
from tatonne.tables.reading import Source, read_cells, with_types
from tatonne.treasury.intervals import at_one_interval

_TIME = Column("date", "time", ("datetime", "snapped_at", "timeOpen", "open_time", "timestamp", "time", "unix", "day"))
_CLOSES = ("close", "close_price", "closing price", "adj close", "price", "price_usd", "close/last", "last")
# Only a copy of the closes can stand in for damaged ones: an adjusted close is another series.
_COPY = Column("close_price", required=False, blanks=True)
_CANDLE = ("date", "open", "high", "low", "close")
_LAYOUTS = {2: ("date", "close"), 5: _CANDLE, 12: (*_CANDLE, *["other"] * 7)}
"""CoinGecko's prices and candles, and Binance's klines. Other exchanges put the close elsewhere."""
_SAME_CLOSE = 0.01
"""Two closes for one date may differ by this share."""
_SUSPECT_JUMP = 10
_LOST_POINT = (300, 3000)
"""A whole close that is this many times the one before has lost its decimal point."""
_LONG_GAP_STEPS, _LONG_GAP = 15, timedelta(5)
"""A gap that is over both is no night, weekend or holiday. The return across it would pass for one wild step."""


@dataclass(frozen=True)
class Prices:
    """A price history at one interval, with notes on what was mended or is odd in it."""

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
        """Log returns between consecutive closes, but not across long gaps."""
        is_step = self.table["date"].diff()[1:] <= _longest_step(self.interval)
        return np.diff(np.log(self.table["close"].to_numpy()))[is_step.to_numpy()]


def _longest_step(interval: timedelta) -> timedelta:
    return max(_LONG_GAP_STEPS * interval, _LONG_GAP)


def read_prices(
    source: Source, *, column: str | None = None, dates: DateOrder | None = None, decimal: DecimalMark | None = None
) -> Prices:
    """Read closing prices from a table with a header, from Binance's klines or from CoinGecko's JSON.

    Args:
        source: A file or a data frame.
        column: The header of the closes, if it is not a usual one.
        dates: The order of day, month and year, where the file leaves it in doubt.
        decimal: The decimal mark, where the file leaves it in doubt.

    Returns:
        The closes, oldest first, with their log `returns`, their `gaps`, and `notes` on any faults.
    """
    if column in ("row", _TIME.name):
        raise InputError(f"column = {column!r}: name the column that holds the closes.")
    closes = Column(column, blanks=True) if column else Column(_CLOSES[0], also=_CLOSES[1:], blanks=True)
    with located_in(source):
        cells = read_cells(source, [_TIME, closes] if column else [_TIME, closes, _COPY], _LAYOUTS)
        notes = []
        try:
            values = with_types(cells, [closes], dates, decimal)[closes.name]
        except InputError:
            if column or _COPY.name not in cells.columns or cells[_COPY.name].equals(cells[closes.name]):
                raise
            values = with_types(cells, [_COPY], dates, decimal)[_COPY.name]
            notes.append("The column 'close' is damaged, so the closes were read from 'close_price'.")
        return _in_order(with_types(cells, [_TIME], dates, decimal).with_columns(close=values), notes)


def _with_points_restored(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """A spreadsheet that groups digits with points makes 955 of 0.955. Also give the dates that were mended."""
    closes = table["close"].to_numpy().copy()
    for index in np.flatnonzero(closes % 1 == 0):
        neighbour = closes[index - 1] if index else closes[:4].min()
        if _LOST_POINT[0] < closes[index] / neighbour < _LOST_POINT[1]:
            closes[index] /= 1000
    return table.with_columns(close=closes), table["date"].filter(table["close"].to_numpy() != closes)


def _spelt(moment: datetime) -> str:
    return str(moment.date() if moment.time() == time() else moment)


def _in_order(table: pl.DataFrame, notes: list[str]) -> Prices:
    close, date = pl.col("close"), pl.col("date")
    if blanks := table["close"].null_count():
        notes.append(f"Rows with no close were left out: {blanks:,}.")
    table = table.drop_nulls("close").sort("date", "close")
    traded = table.filter((close != 0).cum_sum() > 0)
    if 0 < len(traded) < len(table):
        notes.append(f"Closes of 0 before trading began were left out: {len(table) - len(traded):,}.")
        table = traded
    refuse_rows(table, close <= 0, "a price must be above 0. Correct or remove the row", "close")
    table, mended = _with_points_restored(table)
    if len(mended):
        notes.append(
            f"Closes that had lost their decimal point, as 0.955 to 955, were divided by 1,000: {len(mended):,}, "
            f"the first on {_spelt(mended[0])}."
        )
    conflict = "this date has another row with a different close. Keep one row a date, for one asset"
    refuse_rows(table, (close / close.min()).over("date") > 1 + _SAME_CLOSE, conflict, "date")
    repeated = table.filter(~date.is_first_distinct())["date"]
    if len(repeated):
        notes.append(f"Repeated dates were merged: {len(repeated):,}, the first on {_spelt(repeated[0])}.")
    table = table.group_by("date", maintain_order=True).agg(close.mean())
    if len(table) < 2:
        raise InputError("there are fewer than two closes, so there is no return.")
    table, thinning = at_one_interval(table)
    notes += thinning

    spans = table.select(after=date.shift(), before=date, length=date.diff(), jump=close.log().diff().abs())[1:]
    interval = spans["length"].sort()[(len(spans) - 1) // 2]
    missing = (pl.col("length") / interval).round().cast(pl.Int64) - 1
    gaps = spans.select("after", "before", missing=missing).filter(pl.col("missing") > 0)
    if len(gaps):
        after, before, _ = gaps.sort("missing").row(-1)
        notes.append(
            f"Gaps: {len(gaps):,}, with {gaps['missing'].sum():,} closes missing; the longest is from "
            f"{_spelt(after)} to {_spelt(before)}. A return across a gap counts as one step, but is left out if the "
            f"gap is over {_longest_step(interval).days:,} days."
        )
    if len(jumps := spans.filter(pl.col("jump") > np.log(_SUSPECT_JUMP))):
        day = _spelt(jumps["before"][0])
        notes.append(f"Check the close on {day}: it moved more than {_SUSPECT_JUMP}-fold in one step.")
    return Prices(table, interval, gaps, len(repeated), tuple(notes))
