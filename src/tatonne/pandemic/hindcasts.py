"""Judging the fit as a forecaster would: refitted at every month's end, and scored a fixed time later."""

from datetime import date, timedelta
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from tatonne.core.errors import InputError, located
from tatonne.core.panels import Bars, Metric, Table
from tatonne.core.progress import progress
from tatonne.core.result import Result
from tatonne.core.spec import as_data, explained
from tatonne.core.statistics import estimate
from tatonne.pandemic.fitting import FEWEST_DAYS, Settings, fit_pandemic, outbreak
from tatonne.pandemic.model import WARNING
from tatonne.pandemic.records import Records, read_records
from tatonne.tables.cells import DateOrder, DecimalMark

HORIZON = 90
_MEANINGS = {
    "median_state_error": "The median region's error in cumulative deaths at the horizon, as a mean over cut-offs.",
    "trend_error": "The same if deaths go on at their recent rate.",
    "lead_over_trend": "The trend's error less the model's.",
}


def hindcast(
    source: str | Path | Records,
    until: date | str | None = None,
    *,
    horizon: int = HORIZON,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    **settings: Any,
) -> Result:
    """Fit at the end of every month that the tables allow, and judge each fit `horizon` days later.

    Args:
        source: A folder of tables, or the records read from one.
        until: The latest cut-off. By default, the last that has deaths `horizon` days after it.
        settings: As for `fit_pandemic`. Only the most probable fit is made at each cut-off.

    Returns:
        The mean errors of the model and of the naive trend. The table `cut_offs` has a row for each cut-off.

    Example:
        >>> hindcast("tables", horizon=28).metrics["median_state_error"]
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
    rivals = table.select("cut-off", model="median_state_error", trend="trend_error")
    labels: dict[str, Any] = {"x_label": "last day fitted", "y_label": "median region's error"}
    return Result(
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
            Bars(title="Later deaths", table="rivals", x="cut-off", y="error", by="forecast", percent=True, **labels),
            Table(title="By cut-off", table="cut_offs", units={"national_error": "fraction"}),
        ),
        meanings={name: Metric(meaning=meaning, unit="fraction") for name, meaning in _MEANINGS.items()},
        scenario=as_data(chosen),
        seconds={"compile": 0.0, "run": perf_counter() - began},
    )


def _month_ends(records: Records, chosen: Settings) -> list[date]:
    """Those with enough days before them to fit to, and with deaths at the horizon."""
    assert chosen.start and chosen.horizon
    reported = map(records.day, np.flatnonzero(~np.isnan(records.deaths).all(axis=1)).tolist())
    possible = (day - timedelta(chosen.horizon) for day in reported)
    first = chosen.start + timedelta(FEWEST_DAYS)
    if ends := [day for day in possible if first <= day <= chosen.until and (day + timedelta(1)).day == 1]:
        return ends
    raise InputError(
        f"no month ends between {first} and {chosen.until} with deaths reported {chosen.horizon} days later. "
        "Give a shorter horizon, or longer tables."
    )
