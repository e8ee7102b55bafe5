"""From a folder of tables to an ensemble, judged on the days that it was not shown."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from time import perf_counter
from typing import Annotated

import numpy as np
from pydantic import Field

from tatonne.core.errors import InputError, located
from tatonne.core.result import Result
from tatonne.core.spec import Spec, as_data, explained
from tatonne.pandemic import calibration, drifts, ensemble, forecasts
from tatonne.pandemic.model import Rules
from tatonne.pandemic.records import Records, carried, country_of, read_records
from tatonne.pandemic.values import revealed
from tatonne.pandemic.world import MOST_DAYS
from tatonne.tables.cells import DateOrder, DecimalMark

_OUTBREAK = 1.5e-6
"""Day 0 is the first on which this share of the country has died."""
FEWEST_DAYS = 100
_LONGEST_GAP = 45


class Settings(Spec):
    """How to fit an epidemic, and when to judge the fit."""

    until: date
    """The last day to fit to: the cut-off."""
    start: date | None = None
    """Day 0. By default, the first with 1.5 deaths a million."""
    horizon: Annotated[int, Field(ge=1, le=MOST_DAYS)] | None = None
    """Days after `until` on which to judge it. By default, the last day that has both deaths and unemployment."""
    members: Annotated[int, Field(ge=1, le=64)] = 12
    """How many fits to make."""
    seed: Annotated[int, Field(ge=0)] = 0
    """For the draws of the fits after the first."""
    mortality: Annotated[float, Field(ge=1e-4, le=0.2)] = calibration.MORTALITY
    """The share of the infected who die. It is assumed, and not fitted."""
    drift: Annotated[float, Field(ge=0, le=1)] = drifts.SPREAD
    """How far log transmission wanders from what is explained."""
    season: Annotated[float, Field(ge=-1, le=1)] | None = None
    """Mid-January's expected effect on log transmission. By default 0.2, or 0 with no drift."""
    credit: str = ""
    """The data's sources, for every report on the fit."""
    rules: Rules = Rules()
    """The model's constants."""


@dataclass(frozen=True)
class Calibration:
    """A fitted ensemble, with the report of its errors."""

    ensemble: ensemble.Ensemble
    result: Result
    notes: tuple[str, ...]
    """What was repaired in the tables."""

    def summary(self) -> dict[str, float | None]:
        """The two headline errors as plain numbers: None where there is no later data."""
        metrics = self.result.metrics
        return {n: metrics[n].value if n in metrics else None for n in ("median_state_error", "unemployment_rmse")}

    def files(self) -> dict[str, str]:
        """What to save in the run folder beside the report, by file name."""
        return {ensemble.FILE: self.ensemble.to_json()}


def fit_pandemic(
    source: str | Path | Records,
    until: date | str,
    *,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    **settings: object,
) -> Calibration:
    """Fit the model to an epidemic's records up to a day, and judge it on the days after.

    Args:
        source: A folder of tables, or the records read from one.
        until: The last day to fit to.
        dates: How to read a date such as 01/02/2020, where the tables do not show it.
        decimal: The decimal mark, where the tables do not show it.
        settings: Any of `start`, `horizon`, `members`, `seed`, `mortality`, `drift`, `season`, `credit` and
            `rules`, which `Settings` describes.

    Returns:
        The fits as `ensemble`, their errors and report as `result`, and any repairs to the tables as `notes`.

    Raises:
        InputError: If the tables have a fault, or too few days before `until`.
    """
    began = perf_counter()
    with explained():
        chosen = Settings.model_validate({"until": until, **settings})
    if chosen.rules.link != "log":
        raise InputError('rules.link: only the "log" link can be fitted.')
    records = source if isinstance(source, Records) else read_records(source, dates=dates, decimal=decimal)
    with located("" if isinstance(source, Records) else source):
        if not records.first <= chosen.until <= records.last:
            raise InputError(f"until = {chosen.until} is outside the tables: {records.first} to {records.last}.")
        if chosen.horizon and np.isnan(records.deaths[records.index(chosen.until) + chosen.horizon :][:1]).all():
            raise InputError(f"horizon = {chosen.horizon}: no deaths are reported so many days after {chosen.until}.")
        known = records.until(chosen.until)
        start = chosen.start or outbreak(known)
        _require_enough(known, start)
    rules, days = chosen.rules, (chosen.until - start).days
    usual_season = drifts.SEASON if chosen.drift else 0
    season = usual_season if chosen.season is None else chosen.season
    fits = calibration.calibrate(
        known, start, rules, chosen.members, chosen.seed, chosen.drift, chosen.mortality, season
    )
    fitted = ensemble.Ensemble(
        country=country_of(records, start, rules),
        fits=tuple(fits),
        values=revealed(country_of(known, start, rules), fits[0], rules, days),
        rules=rules,
        credit=f"The fits use no data after {chosen.until}. {_winter(season)}{chosen.credit}".strip(),
    )
    notes = _repairs(known, start)
    result = forecasts.judge(fitted, records, chosen.until, notes, chosen.horizon)
    scenario = as_data(chosen.replace(start=start, season=season))
    seconds = {"compile": 0.0, "run": perf_counter() - began}
    return Calibration(fitted, replace(result, scenario=scenario, seconds=seconds), notes)


def _winter(season: float) -> str:
    return f"Transmission was expected to peak in {'January' if season > 0 else 'July'}. " if season else ""


def outbreak(known: Records) -> date:
    """The usual day 0."""
    has_begun = carried(known.deaths, 0).sum(axis=1) >= _OUTBREAK * known.population.sum()
    if not has_begun.any():
        raise InputError(f"deaths stay under 1.5 a million up to {known.last}. Give a later until, or a start.")
    return known.day(has_begun.argmax())


def _require_enough(known: Records, start: date) -> None:
    if start < known.first:
        raise InputError(f"start = {start} is before the tables begin, on {known.first}.")
    if (known.last - start).days < FEWEST_DAYS:
        raise InputError(f"until = {known.last} must be at least {FEWEST_DAYS} days after day 0, which is {start}.")
    zero = known.index(start)
    for place, name in enumerate(known.names):
        if np.isnan(known.level[:, place]).all():
            raise InputError(f"{name} has no stringency level up to {known.last}. Add it, or remove the region.")
        for series in ("deaths", "unemployment"):
            values = getattr(known, series)[zero:, place]
            reports = np.concatenate([[-1], np.flatnonzero(~np.isnan(values)), [len(values)]])
            if (gaps := np.diff(reports) - 1).max() > _LONGEST_GAP:
                raise InputError(
                    f"{name} has no {series} for {gaps.max()} days from {known.day(zero + reports[gaps.argmax()] + 1)}."
                    f" At most {_LONGEST_GAP} are bridged. Add rows, or fit other dates."
                )


def _repairs(known: Records, start: date) -> tuple[str, ...]:
    zero = known.index(start)
    cases = {
        "cumulative deaths fall on {}; the counts before each fall were lowered to match": (
            np.diff(carried(known.deaths, 0), axis=0, prepend=0)[zero:] < 0
        ),
        "deaths are missing on {}; gaps were bridged by straight lines": np.isnan(known.deaths[zero:]),
        "stringency is missing on {}; the level before was kept": np.isnan(known.level[zero:]),
    }
    notes = []
    for text, is_hit in cases.items():
        if is_hit.any():
            day, place = np.argwhere(is_hit)[0]
            notes.append(
                text.format(f"{is_hit.sum():,} region-days, first in {known.names[place]} on {known.day(zero + day)}")
            )
    return tuple(notes)
