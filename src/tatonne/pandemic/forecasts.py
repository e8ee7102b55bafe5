"""A fit's errors on later data, beside naive forecasts. Later stringency and vaccinations are its inputs."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

import numpy as np
import polars as pl

from tatonne.core.numbers import counted
from tatonne.core.panels import Metric
from tatonne.core.result import Result
from tatonne.core.statistics import CONFIDENCE
from tatonne.pandemic import fit_panels
from tatonne.pandemic.ensemble import Ensemble
from tatonne.pandemic.model import WARNING
from tatonne.pandemic.records import Records, carried, rising
from tatonne.pandemic.rollouts import replay

_RECENT_DAYS = 28
_RESAMPLES = 2000


def _error(label: str, meaning: str, unit: str = "fraction") -> Metric:
    return Metric(label=label, meaning=meaning, unit=unit, better="lower")


MEANINGS = {
    "fitted_state_error": _error(
        "error in deaths at the cut-off",
        "The median region's error in cumulative deaths at the cut-off, in a run from day 0.",
    ),
    "median_state_error": _error(
        "error in forecast deaths",
        "The median region's error in cumulative deaths on the last day, run on from those reported at the cut-off.",
    ),
    "free_run_error": _error(
        "error of a free run", "The median region's error in a run from day 0 that is never reset to reported deaths."
    ),
    "trend_error": _error(
        "error of the naive trend",
        f"The median region's error if deaths go on at the rate of the last {_RECENT_DAYS} days.",
    ),
    "frozen_error": _error("error of no more deaths", "The median region's error if nobody dies after the cut-off."),
    "national_error": Metric(
        label="error in national deaths",
        meaning="The forecast of the country's deaths over the reported number, less 1. Under 0, it is too low.",
        unit="fraction",
    ),
    "coverage": Metric(
        label="share of regions within the fits' range",
        meaning="Regions whose reported deaths lie within the range of the ensemble's forecasts.",
        unit="fraction",
    ),
    "unemployment_rmse": _error(
        "error in unemployment",
        "The root mean square error over every region and day after the cut-off.",
        "percentage points",
    ),
    "frozen_unemployment_rmse": _error(
        "error of unchanged unemployment",
        "The root mean square error if the last known rate is kept.",
        "percentage points",
    ),
}


def _answer(result: Result, until: date, days_ahead: int) -> str:
    quote = result.quote
    if not days_ahead:
        return (
            f"The model matches the median region's deaths up to {until} to within {quote('fitted_state_error')}. "
            f"There is no later data on which to judge its forecasts."
        )
    words = (
        f"Over the {counted(days_ahead, 'day')} from {until} to {until + timedelta(days_ahead)}, the forecast misses "
        f"the median region's total deaths by {quote('median_state_error', interval=True)}, "
        f"where the naive trend misses by {quote('trend_error')}. "
    )
    if "unemployment_rmse" in result.metrics:
        words += (
            f"It misses unemployment by about {quote('unemployment_rmse')}, where assuming no change misses by "
            f"{quote('frozen_unemployment_rmse')}. "
        )
    return words.strip()


def _misses(forecast: np.ndarray, reported: np.ndarray) -> np.ndarray:
    return abs(forecast - reported) / np.maximum(reported, 1)


def _median(by_region: np.ndarray) -> np.ndarray:
    return np.nanmedian(by_region, axis=-1)


def _root_mean(by_region: np.ndarray) -> np.ndarray:
    return np.sqrt(np.nanmean(by_region, axis=-1))


def _free_runs(ensemble: Ensemble, end: int) -> tuple[np.ndarray, np.ndarray]:
    """Cumulative deaths and unemployment under history's choices, by fit, day and region."""
    deaths, unemployment = [], []
    for member, fit in enumerate(ensemble.fits):
        days = replay(ensemble.world(member, end)).days
        deaths.append([fit.mortality * fit.recovered, *days.deaths[:end]])
        unemployment.append([ensemble.country.unemployment, *days.unemployment[:end]])
    return np.array(deaths), np.array(unemployment)


def judge(
    ensemble: Ensemble, records: Records, until: date, notes: Sequence[str] = (), horizon: int | None = None
) -> Result:
    """Errors `horizon` days on, or else on the last day with both deaths and unemployment. Arrays begin at day 0."""
    country = ensemble.country
    zero, cut = records.index(country.start), (until - country.start).days
    deaths, rates = records.deaths[zero:], records.unemployment[zero:]
    has_both = ~np.isnan(deaths).all(axis=1) & ~np.isnan(rates).all(axis=1)
    end = cut + horizon if horizon else int(np.flatnonzero(has_both).max(initial=cut))
    deaths, rates = deaths[: end + 1], rates[: end + 1]
    free, jobless = _free_runs(ensemble, end)

    regions = np.arange(len(country.names))
    known = rising(records.until(until).deaths)[zero:]
    last = cut - np.isnan(deaths[cut::-1]).argmin(axis=0)  # each region's last report up to the cut-off
    run_on = free - free[:, last, regions][:, None] + known[cut]
    trend = known[cut] + (end - last) * (known[cut] - known[last - _RECENT_DAYS, regions]) / _RECENT_DAYS
    errors = {"fitted_state_error": (_median, _misses(free[0, last, regions], known[cut]))}
    exact = {}
    by_region = {"region": country.names, "dead at the cut-off": known[cut].round()}
    if end > cut:
        rivals = {"median_state": run_on[0, end], "free_run": free[0, end], "trend": trend, "frozen": known[cut]}
        errors |= {f"{name}_error": (_median, _misses(found, deaths[end])) for name, found in rivals.items()}
        for name, found in (("", jobless[0, cut + 1 :]), ("frozen_", carried(rates[: cut + 1], 0)[cut])):
            squares = np.ma.masked_invalid((found - rates[cut + 1 :]) ** 2).mean(axis=0).filled(np.nan)
            if not np.isnan(squares).all():
                errors[f"{name}unemployment_rmse"] = (_root_mean, squares)
        has = ~np.isnan(deaths[end])
        forecasts, reported = run_on[:, end, has], deaths[end, has]
        exact["national_error"] = forecasts[0].sum() / max(reported.sum(), 1) - 1
        exact["coverage"] = ((forecasts.min(axis=0) <= reported) & (reported <= forecasts.max(axis=0))).mean()
        by_region |= {"reported later": deaths[end], "forecast": run_on[0, end].round(), "naive trend": trend.round()}
    slopes = np.expm1(ensemble.fits[0].slope)
    by_region |= {"transmission per level, %": (100 * slopes).round(1), "weight on health": ensemble.values.alpha[:-1]}

    tables = {
        "metrics": pl.DataFrame({name: [float(of(each))] for name, (of, each) in errors.items()} | exact),
        "intervals": pl.DataFrame([_interval(name, *error) for name, error in errors.items()]),
        "regions": pl.DataFrame(by_region).fill_nan(None),
    }
    later = (
        f"Judged on {until} to {records.day(zero + end)}." if end > cut else "There is no later data to judge it on."
    )
    result = Result(
        tables,
        title=f"A pandemic in {counted(len(regions), 'region')}, fitted up to {until}",
        description=f"{counted(len(free), 'fit')} from day 0, which is {country.start}. {later} "
        f"Intervals resample the regions. {ensemble.credit} {WARNING}",
        meanings=MEANINGS,
    )
    result = result.answered(_answer(result, until, end - cut))
    share = country.population / country.population.sum()
    dead, unemployed = carried(deaths, 0).sum(axis=1), carried(rates, np.nan) @ share
    result = fit_panels.with_course(result, "deaths", "deaths so far", free.sum(axis=2), dead, cut)
    result = fit_panels.with_course(result, "unemployment", "% of the workforce", jobless @ share, unemployed, cut)
    if end > cut:
        result = fit_panels.with_rivals(result)
    return fit_panels.with_regions(result, notes)


def _interval(
    name: str, statistic: Callable[[np.ndarray], np.ndarray], by_region: np.ndarray
) -> dict[str, str | float]:
    by_region = by_region[~np.isnan(by_region)]
    draws = np.random.default_rng(0).choice(by_region, (_RESAMPLES, len(by_region)))
    low, high = np.quantile(statistic(draws), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return {"metric": name, "low": low, "high": high}
