"""Rows that each stand for a period: how long it was, and what was sold in it.

Every function takes rows that are sorted by `series` and `time`.
"""

import numpy as np
import polars as pl

from tatonne.pricing.cycles import DAY
from tatonne.pricing.estimation.sales.cleaning import counted
from tatonne.tables import refuse_rows

_TOLERANCE = 0.12
"""Gaps this close are one cadence. February is 10% shorter than January."""
_STEADY_RUN = 6
"""So many equal gaps in a row are a cadence of their own, and not missing rows."""
_OUTAGE = 12
"""On an irregular clock, a gap of this many usual ones is an outage."""

_time, _units = pl.col("time"), pl.col("units")
_same_series_next = pl.col("series") == pl.col("series").shift(-1)
_same_series_before = pl.col("series") == pl.col("series").shift()
GAP = pl.when(_same_series_next).then(_time.shift(-1) - _time)
"""Seconds until the next row of the same series."""
IS_REPEAT = (_same_series_before & (_time == _time.shift())).fill_null(False)
"""Whether a row has the time of the one before it."""
_SHORT_RUN, _LONG_GAP = 3, 5
"""So few equal gaps are a cadence too, if each is over this many usual ones."""
MISSING_ROW = 1.5
"""A gap of more than this many usual ones has room for another row."""
_ON_THE_CLOCK = 0.7
"""The share of gaps that must keep to a cadence for the clock to count as regular."""
_LEAST_GROWTH = 0.4
"""The slope of log sales in log gap is near 1 for totals over the gap, and near 0 for orders. This divides them."""
_FEW_DISAGREE = 0.2
"""Identical rows are copies only if under this share of the rows share a time and differ."""
_FEWEST_RISES, _MOST_RESTARTS = 7, 0.2
"""A running total rises at least so often, and at most this share of its changes are falls."""
_MARKDOWNS, _MARKDOWNS_IF_NO_FALL = 0.3, 0.8
"""The correlation of sales with cheapness above which they are no running total. It takes more if they never fall."""


def usual_gap(gaps: pl.Series) -> float:
    """The commonest gap between rows, to within the tolerance."""
    gaps = gaps.filter(gaps > 0)
    if gaps.is_empty():
        return DAY
    size = (gaps.log() / (2 * _TOLERANCE)).round()
    return float(np.median(gaps.filter(size == size.mode().min()).to_numpy()))


def is_regular(gaps: pl.Series) -> bool:
    """Whether rows keep to a clock, though some may be missing or the cadence may change."""
    gaps = gaps.filter(gaps > 0)
    ticks = gaps / usual_gap(gaps)
    is_on_tick = ((ticks - ticks.round()).abs() < _TOLERANCE) & (ticks > 0.5)
    is_as_before = ((gaps / gaps.shift() - 1).abs() < _TOLERANCE).fill_null(False)
    return bool((is_on_tick | is_as_before).sum() >= _ON_THE_CLOCK * len(gaps) or (gaps % DAY == 0).all())


def sales_grow_with_gaps(rows: pl.DataFrame) -> bool:
    """On an irregular clock, whether each row counts all that was sold until the next."""
    logs = rows.select("series", gap=GAP.log(), sold=(_units + 0.5).log()).filter(pl.col("gap").is_finite())
    gap, sold = (pl.col(name) - pl.col(name).mean().over("series") for name in ("gap", "sold"))
    return bool(logs.select((gap * sold).sum() > _LEAST_GROWTH * (gap * gap).sum()).item())


def without_repeats(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Settle rows that share a series and a time. Where that is the rule, they are samples side by side, and stay."""
    repeats = rows.select(IS_REPEAT).to_series()
    if not repeats.any():
        return rows
    if (~repeats).sum() < 3:
        refuse_rows(rows, repeats, "its time is that of an earlier row. Remove one")
    is_shared = repeats | repeats.shift(-1, fill_value=False)
    distinct = rows.filter(~is_shared | rows.select(pl.struct(pl.exclude("row")).is_first_distinct()).to_series())
    copies = len(rows) - len(distinct)
    if 0 < copies <= len(rows) / 2 and repeats.sum() - copies < _FEW_DISAGREE * len(rows):
        notes.append(f"Left out {counted(copies)} that only repeat others.")
        return without_repeats(distinct, notes)
    if is_shared.sum() > len(rows) / 2:
        notes.append("Several rows share each time. If a column tells them apart, give it as --column store=HEADER.")
        return rows
    shared = f"{is_shared.sum():,} rows share a time but disagree, as row {rows.filter(repeats)['row'].min()!s} does."
    if _are_whole_periods(rows, is_shared):
        remedy = " If clocks went back then, --time-zone keeps them all." if (rows["time"] % DAY != 0).any() else ""
        notes.append(f"{shared} The first of each is kept.{remedy}")
        return rows.filter(~repeats)
    notes.append(f"{shared} They seem to split one period's sales, and are left out.")
    return rows.with_columns(units=pl.when(~is_shared).then(_units)).filter(~repeats)


def _are_whole_periods(rows: pl.DataFrame, is_shared: pl.Series) -> bool:
    """Whether rows that share a time are each nearer to a usual row's size than to their part of one."""
    usual = _units.filter(~pl.col("is_shared")).mean().over("series")
    sizes = rows.with_columns(is_shared=is_shared).with_columns(usual=usual).filter("is_shared")
    parts = pl.len().over("series", "time").sqrt()
    return bool(sizes.select(_units.sum() >= (pl.col("usual") / parts).sum()).item())


def with_lengths(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """The rows with `seconds`. A row whose length cannot be told loses its count."""
    moments = rows.filter(~IS_REPEAT).select("series", "time", "units", gap=GAP)
    usual = usual_gap(moments["gap"])
    if is_regular(moments["gap"]):
        moments = _on_a_clock(moments, usual)
        if (moments["seconds"].is_null()).any():
            notes.append("The time between rows changes, so each row is counted over its own length.")
    elif sales_grow_with_gaps(moments):
        notes.append("Rows come at irregular times, and each is taken to last until the next.")
        moments = moments.with_columns(seconds=pl.when(pl.col("gap") < _OUTAGE * pl.col("gap").median()).then("gap"))
    else:
        moments = moments.with_columns(seconds=pl.col("gap").median())
    seconds = moments["seconds"].gather(rows.select((~IS_REPEAT).cum_sum() - 1).to_series())
    return rows.with_columns(seconds=seconds.fill_null(usual), units=pl.when(seconds.is_not_null()).then(_units))


def _on_a_clock(moments: pl.DataFrame, usual: float) -> pl.DataFrame:
    """A run of equal gaps sets the cadence. Elsewhere a long gap is missing rows."""
    gap, cadence = pl.col("gap"), pl.col("cadence")
    if ((moments["gap"] / usual - 1).abs() < _TOLERANCE).all():
        return moments.with_columns(seconds=gap.fill_null(usual))
    starts_run = ((gap / gap.shift() - 1).abs() >= _TOLERANCE).fill_null(True)
    run = moments.select(starts_run.cum_sum()).to_series()
    length = pl.lit(run.rle().struct.field("len").gather(run - 1))
    # Chance can drop every other row for a while, but hardly six rows in seven, three times running.
    is_steady = (length >= _STEADY_RUN) | ((length >= _SHORT_RUN) & (gap > _LONG_GAP * usual))
    moments = moments.with_columns(cadence=pl.when(is_steady).then(gap))
    before, after = cadence.forward_fill().over("series"), cadence.backward_fill().over("series")
    expected = pl.coalesce(before, after, usual)
    seconds = pl.when(gap < expected * (1 + _TOLERANCE)).then(gap).otherwise(expected)
    # A time may mark its period's start or its end, so the row at a change could have either length.
    is_at_change = _same_series_before & ((expected / expected.shift()).log().abs() > 2 * _TOLERANCE)
    is_between = cadence.is_null() & ((before / after).log().abs() > 2 * _TOLERANCE)
    return moments.with_columns(seconds=pl.when(~(is_at_change | is_between).fill_null(False)).then(seconds))


def without_running_totals(rows: pl.DataFrame, header: str, notes: list[str]) -> pl.DataFrame:
    """If the quantity is a running total, which may start again now and then, take its increases."""
    step = pl.when(_same_series_before).then(_units.diff())
    steps = rows.select(step).to_series().drop_nulls()
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    if rises < _FEWEST_RISES or falls > _MOST_RESTARTS * (rises + falls):
        return rows
    since_last = pl.when(step >= 0).then(step)

    def follows_price(sold: pl.Expr) -> float:
        pairs = rows.select("series", sold=(sold + 0.5).log(), price=pl.col("price").log())
        pairs = pairs.filter((pl.col("sold") + pl.col("price")).is_finite())
        within = (pl.col(name) - pl.col(name).mean().over("series") for name in ("sold", "price"))
        return float(np.nan_to_num(pairs.select(-pl.corr(*within)).item() or 0.0))

    # A counter may be read when a period ends or when it begins, and only the price can tell which.
    at_end, at_start = follows_price(since_last), follows_price(since_last.shift(-1))
    # Markdowns make sales climb too, but then it is the sales themselves that follow the price.
    convincing = _MARKDOWNS_IF_NO_FALL if falls == 0 else _MARKDOWNS
    if follows_price(_units) > max(at_end, at_start, convincing):
        return rows
    notes.append(f"{header!r} is a running total, so its increases are taken as the sales.")
    is_read_at_start = at_start > at_end + 2 / np.sqrt(len(steps))
    return rows.with_columns(units=since_last.shift(-1) if is_read_at_start else since_last)
