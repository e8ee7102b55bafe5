"""Judging the fit as a forecaster would: refitted at every month's end, and scored a fixed time later."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.core.numbers import counted
from tatonne.core.panels import Bars, Metric, Table
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import as_data, explained
from tatonne.core.statistics import estimate
from tatonne.pandemic.fitting import FEWEST_DAYS, Settings, fit_pandemic, outbreak
from tatonne.pandemic.forecasts import MEANINGS
from tatonne.pandemic.model import WARNING
from tatonne.pandemic.records import Records, read_records
from tatonne.tables.cells import DateOrder, DecimalMark

HORIZON = 90
_MEANINGS = {
    "median_state_error": MEANINGS["median_state_error"].replace(
        meaning="The median region's error in cumulative deaths at the horizon, as a mean over cut-offs."
    ),
    "trend_error": MEANINGS["trend_error"],
    "lead_over_trend": Metric(
        label="lead over the naive trend",
        meaning="The trend's error less the model's.",
        unit="fraction",
        better="higher",
    ),
}


def hindcast(
    source: str | Path | Records,
    until: date | str | None = None,
    *,
    horizon: int = HORIZON,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    **settings: object,
) -> Result:
    """Fit at the end of every month that the tables allow, and judge each fit `horizon` days later.

    Args:
        source: A folder of tables, or the records read from one.
        until: The latest cut-off. By default, the last that has deaths `horizon` days after it.
        horizon: The days from each cut-off to the day on which its forecast is judged.
        dates: How to read a date such as 01/02/2020, where the tables do not show it.
        decimal: The decimal mark, where the tables do not show it.
        settings: As for `fit_pandemic`. Only the most probable fit is made at each cut-off.

    Returns:
        The mean errors of the model and of the naive trend. The table `cut_offs` has a row for each cut-off.
    """
    began = perf_counter()
    records = source if isinstance(source, Records) else read_records(source, dates=dates, decimal=decimal)
    with explained():
        chosen = Settings.model_validate({**settings, "until": until or records.last, "horizon": horizon, "members": 1})
    rows = []
    with located("" if isinstance(source, Records) else source):
        chosen = chosen.replace(start=chosen.start or outbreak(records))
        cut_offs = _month_ends(records, chosen)
        with progress("hindcasting", len(cut_offs)) as advance:
            for cut_off in cut_offs:
                found = fit_pandemic(records, **dict(chosen.replace(until=cut_off))).result.metrics
                names = ("median_state_error", "trend_error", "national_error")
                rows.append({"cut-off": cut_off} | {name: found[name].value for name in names})
                advance(1)
    table = pl.DataFrame(rows).with_columns(lead_over_trend=pl.col("trend_error") - pl.col("median_state_error"))
    means = {name: estimate(table[name].to_numpy()) for name in _MEANINGS}
    for name in ("median_state_error", "trend_error"):  # an absolute error cannot be negative
        means[name] = replace(means[name], low=max(means[name].low, 0.0))
    rivals = table.select(
        "cut-off", pl.col("median_state_error").alias("model"), pl.col("trend_error").alias("naive trend")
    )
    result = Result(
        {
            "metrics": pl.DataFrame({name: [mean.value] for name, mean in means.items()}),
            "intervals": pl.DataFrame([{"metric": name, "low": e.low, "high": e.high} for name, e in means.items()]),
            "cut_offs": table,
            "rivals": rivals.unpivot(index="cut-off", variable_name="forecast", value_name="error"),
        },
        title=f"Forecasts of deaths in {len(records.names)} regions, {horizon} days ahead",
        description=f"Fitted afresh at {len(table)} months' ends, from {cut_offs[0]} to {cut_offs[-1]}. Intervals are "
        f"across the cut-offs, and are too narrow where their horizons overlap. {chosen.credit} {WARNING}",
        panels=(
            Bars(
                title="Error in later deaths",
                table="rivals",
                x="cut-off",
                y="error",
                by="forecast",
                percent=True,
                x_label="last day fitted",
                y_label="median region's error",
            ),
            Table(title="By cut-off", table="cut_offs", units={"national_error": "fraction"}),
        ),
        meanings=_MEANINGS,
        scenario=as_data(chosen),
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )
    return result.answered(
        f"Forecasting {counted(horizon, 'day')} ahead, the model misses the median region's total deaths by "
        f"{result.quote('median_state_error', interval=True)} on average, where the naive trend misses by "
        f"{result.quote('trend_error')}. It beats the trend at {(table['lead_over_trend'] > 0).sum()} of "
        f"{counted(len(table), 'cut-off')}."
    )


def _month_ends(records: Records, chosen: Settings) -> list[date]:
    """Those with enough days before them to fit to, and with deaths at the horizon."""
    assert chosen.start and chosen.horizon
    reported = map(records.day, np.flatnonzero(~np.isnan(records.deaths).all(axis=1)).tolist())
    possible = (day - timedelta(chosen.horizon) for day in reported)
    first = chosen.start + timedelta(FEWEST_DAYS)
    month_ends = (day for day in possible if (day + timedelta(1)).day == 1)
    if ends := [day for day in month_ends if first <= day <= chosen.until]:
        return ends
    raise InputError(
        f"no month ends between {first} and {chosen.until} with deaths reported {chosen.horizon} days later. "
        "Give a shorter horizon, or longer tables."
    )
