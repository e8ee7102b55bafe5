"""Rows that each stand for an order, summed into periods. Rows are sorted by `series` and `time`.

A list of orders leaves out the periods in which nothing sold. They are put back as zeros, unless a silence is too long
to be chance: that is a closure, an empty shelf or a gap in the export, and says nothing about demand.
"""

import numpy as np
import polars as pl

from tatonne.pricing.cycles import DAY, WEEK
from tatonne.pricing.estimation.sales.names import HOUR
from tatonne.pricing.estimation.sales.periods import (
    GAP,
    IS_REPEAT,
    MISSING_ROW,
    is_regular,
    sales_grow_with_gaps,
    usual_gap,
)

_MOST_ORDERS_MISSED = 12
"""A silence in which a series would usually have had more orders than this is not chance: e^−12 is 6 in a million."""
_MOST_ORDERS_MISSED_IN_ALL = 6
"""The same for one period in which no series at all had an order."""
_SMALL_ORDER = 12
"""Orders are mostly for fewer units than this. The counts of a log at irregular times are mostly more."""
_LENGTHS = (60.0, 600.0, HOUR, DAY, WEEK)
"""The periods that orders may be summed into, in seconds."""
_FEWEST_PERIODS = 12
"""A period is short enough for the table to span this many."""
_MOST_PERIODS = 2_000_000
"""Periods are made longer until there are no more than this in all."""
_STRAY_ZEROS = 0.01
"""An order is never for nothing, so a table with a larger share of zeros holds periods."""
_UNEVEN_SHARE = 0.25
"""Rows are orders if more than this share of the times have an unusual number of them."""
_HOLES, _ONES = 0.02, 0.1
"""They are also orders if more than these shares of the rows are followed by a gap, and are for one unit."""
_FEWEST_UNDATED, _ONES_UNDATED = 20, 0.3
"""With no dates, that takes so many rows, with this share of them for one unit."""
_OVER_LEAST_SPREAD, _PART_OF_WHOLE_SPREAD = 1.2, 0.1
"""A period may hide this multiple of the unavoidable variance of log price, plus this part of all of it."""
_NEARBY_PERIODS = 9
"""The rate of orders around a silence is taken over this many periods that had any."""
_SAME_PRICE = 0.01
"""Prices on either side of a silence that agree to within this part show the price during it."""


def are_orders(rows: pl.DataFrame, has_order_column: bool) -> bool:
    """Whether each row is an order, and not a period's total."""
    gaps = rows.select(GAP).to_series()
    sharing = rows.select((~IS_REPEAT).cum_sum().rle().struct.field("len")).to_series()
    are_small = float(np.median(rows["units"].drop_nulls().to_numpy())) < _SMALL_ORDER
    if (rows["units"] == 0).sum() > _STRAY_ZEROS * len(rows) and not has_order_column:
        return False
    if not is_regular(gaps):
        return has_order_column or (are_small and not sales_grow_with_gaps(rows))
    shared_times = rows.filter(IS_REPEAT)["time"]
    is_one_hour_twice = len(shared_times) > 0 and np.ptp(shared_times.to_numpy()) < HOUR
    is_uneven = (sharing != sharing.mode()[0]).sum() > _UNEVEN_SHARE * len(sharing)
    if has_order_column or (is_uneven and not is_one_hour_twice and (are_small or (sharing > 2).any())):
        return bool((sharing > 1).any()) or are_small
    # Totals that are often 1 and never 0 come from a system that writes no row when nothing sells.
    has_holes = (gaps > MISSING_ROW * usual_gap(gaps)).sum() > _HOLES * len(rows)
    return bool(has_holes and (rows["units"] == 1).sum() > _ONES * len(rows))


def look_like_orders(rows: pl.DataFrame) -> bool:
    """With no dates to go by: counts for periods that are so often 1 would sometimes be 0."""
    return (
        len(rows) >= _FEWEST_UNDATED
        and bool((rows["units"] == 1).sum() > _ONES_UNDATED * len(rows))
        and not (rows["units"] == 0).any()
    )


def summed(orders: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """A row for each series and period, from first order to last.

    `guessed` marks a price that no order shows. `price_variance` is the variance that a period's log price has merely
    because its orders paid different prices.
    """
    length = _period_length(orders)
    lifetimes = orders.group_by("series").agg(pl.col("time").max() - pl.col("time").min())["time"].sum()
    while float(lifetimes) / length > _MOST_PERIODS:
        length = next((longer for longer in _LENGTHS if longer > length), 2 * length)
    clock = pl.col("clock" if "clock" in orders.columns else "time")
    origin = orders.select(clock.min() // DAY * DAY).item()
    # Months differ in length, so dates are rounded to their period. Moments fall inside theirs.
    place = (clock - origin) / length
    period = (place.round() if length > DAY else place.floor()).cast(pl.Int64)
    others = orders.drop("series", "time", "clock", "units", "price", "seconds", strict=False).schema
    sold = orders.group_by("series", period=period, maintain_order=True).agg(
        pl.col("units").sum(),
        pl.col("price").median(),
        *(pl.col(name).mean() if kind.is_float() else pl.col(name).first() for name, kind in others.items()),
        orders=pl.len(),
        spread=pl.col("price").log().var(ddof=0) * pl.len(),
    )
    spread = pl.col("spread").sum() / (pl.col("orders") - 1).sum().clip(1)
    sold = sold.with_columns(price_variance=spread.over("product") / pl.col("orders")).drop("spread")
    periods = _with_zeros(sold.sort("series", "period"))
    notes.append(f"Each row is taken as an order. They are summed into {len(periods):,} periods.")
    return periods.with_columns(time=origin + pl.col("period") * length, seconds=length).drop("period", "orders")


def _period_length(orders: pl.DataFrame) -> float:
    """The table's own step if it has only dates. Otherwise a day, or less if prices change within the day."""
    times = orders["time"].unique().sort()
    if (times % DAY == 0).all():
        gaps = times.diff().drop_nulls()
        usual = usual_gap(gaps)
        # Months differ in length, and their mean keeps in step with the calendar.
        return float(gaps.filter((gaps / usual).round() == 1).to_numpy().mean()) if len(gaps) else usual
    span = times[-1] - times[0]

    def spread_within(length: float) -> float:
        log_price = pl.col("price").log()
        periods = orders.group_by("series", pl.col("time") // length).agg(spread=log_price.var(), extra=pl.len() - 1)
        return periods.select((pl.col("spread") * pl.col("extra")).sum() / pl.col("extra").sum()).item() or 0.0

    whole = spread_within(np.inf)
    lengths = [length for length in reversed(_LENGTHS) if length <= min(DAY, span / _FEWEST_PERIODS)] or [_LENGTHS[0]]
    # What is left at the shortest length is customers paying different prices, which no length would remove.
    least = np.nan_to_num(spread_within(lengths[-1]))
    tolerable = _OVER_LEAST_SPREAD * least + _PART_OF_WHOLE_SPREAD * whole
    return next((length for length in lengths if spread_within(length) <= tolerable), lengths[-1])


def _with_zeros(sold: pl.DataFrame) -> pl.DataFrame:
    """Put back the periods with no order. Each takes the price and the controls of the nearest one that had some."""
    period, orders = pl.col("period"), pl.col("orders")
    silence = (period.shift(-1) - period - 1).over("series").fill_null(0)
    usual_rate = (orders.sum() / (period.max() - period.min() + 1)).over("series")
    # Traffic has its seasons, so a silence is judged by the slower of the usual rate and the one around it.
    nearby_rate = (
        orders.rolling_sum(_NEARBY_PERIODS, center=True) / (silence + 1).rolling_sum(_NEARBY_PERIODS, center=True)
    ).over("series")
    is_chance = silence * pl.min_horizontal(usual_rate, 2 * nearby_rate) <= _MOST_ORDERS_MISSED
    silences = sold.select(pl.when(is_chance).then(silence).otherwise(0)).to_series().to_numpy()

    before = np.repeat(np.arange(len(sold)), silences + 1)
    since = np.arange(len(before)) - np.searchsorted(before, before)
    # The middle period of a silence goes to the order before and the order after in turn.
    is_nearer_the_next = 2 * since > silences[before] + before % 2
    nearest = before + is_nearer_the_next
    prices = sold["price"].to_numpy()
    is_price_steady = np.isclose(prices, np.roll(prices, -1), rtol=_SAME_PRICE)
    filled = sold[nearest].with_columns(
        period=sold["period"].gather(before) + since,
        units=pl.col("units") * (since == 0),
        guessed=(since > 0) & ~is_price_steady[before],
    )
    open_periods = sold["period"].unique()
    is_busy = sold["orders"].sum() > _MOST_ORDERS_MISSED_IN_ALL * len(open_periods)
    return filled.filter(period.is_in(open_periods.implode())) if is_busy else filled
