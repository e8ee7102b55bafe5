"""The report of a fit: its course against the records, and its errors beside naive forecasts'."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from tatonne.core.numbers import capitalised
from tatonne.core.panels import Bars, Lines, Table, Text
from tatonne.core.result import Result


def with_course(result: Result, name: str, unit: str, fits: np.ndarray, reported: np.ndarray, cut: int) -> Result:
    """Add a national series as the model has it, beside the reported one. `fits` is by fit and day."""
    curves = {"model": (fits[0], fits.min(axis=0), fits.max(axis=0)), "reported": (reported,) * 3}
    table = pl.concat(
        pl.DataFrame({"curve": curve, "day": np.arange(len(y)), name: y, "low": low, "high": high}).fill_nan(None)
        for curve, (y, low, high) in curves.items()
    )
    note = (
        f"The model is fitted up to day {cut}, and runs from day 0 without a reset. The band is the range of the fits."
    )
    panel = Lines(
        title=f"National {name}",
        note=note,
        table=name,
        x="day",
        y={name: name},
        by="curve",
        band=("low", "high"),
        x_label="day",
        y_label=unit,
    )
    return result.with_panels(panel, **{name: table})


def with_rivals(result: Result) -> Result:
    """Add the forecast's errors, beside those of naive forecasts."""
    found = result.tables["metrics"].row(0, named=True)
    deaths = {"model": "median_state", "model, free run": "free_run", "naive trend": "trend", "no change": "frozen"}
    bars = partial(Bars, x="forecast", y="error", x_label="forecast")
    result = result.with_panels(
        bars(title="Error in later deaths", table="death_errors", y_label="median region's error", percent=True),
        death_errors=pl.DataFrame({"forecast": list(deaths), "error": [found[f"{n}_error"] for n in deaths.values()]}),
    )
    if "unemployment_rmse" not in found:
        return result
    rates = {"model": found["unemployment_rmse"], "no change": found["frozen_unemployment_rmse"]}
    return result.with_panels(
        bars(
            title="Error in later unemployment",
            table="job_errors",
            y_label="root mean square error (percentage points)",
        ),
        job_errors=pl.DataFrame({"forecast": list(rates), "error": list(rates.values())}),
    )


def with_regions(result: Result, repairs: Sequence[str]) -> Result:
    """Add a table of the regions, and any repairs that were made to the records."""
    result = result.with_panels(Table(title="By region", table="regions", wide=True))
    sentences = " ".join(f"{capitalised(note)}." for note in repairs)
    return result.with_panels(Text(title="Repairs to the tables", note=sentences, wide=True)) if repairs else result
