"""An invented country, and the tables that its offices would have published."""

from datetime import date
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from tatonne.pandemic.ensemble import Ensemble, Source
from tatonne.pandemic.model import KNOT_DAYS, LEVELS, SUBSIDY_STEP, Country, Fit, Rules
from tatonne.pandemic.records import MOST_REGIONS
from tatonne.pandemic.rollouts import replay
from tatonne.pandemic.values import revealed
from tatonne.tables import write_csv

_DAYS, _DAYS_BEFORE, _DAYS_TO_VACCINE = 420, 42, 295
_USUAL_LEVELS = {0: 8, 30: 8, 120: 5.5, 210: 4.5, 270: 6, _DAYS: 4}
"""The stringency about which regions scatter, by day."""
_DOSES_A_HEAD = 0.003  # a day


class Synthetic(Source):
    """Invented regions that close in spring, ease off, and meet a winter wave.

    The first fit is the truth, and the others are random errors about it.
    """

    count: Annotated[int, Field(ge=1, le=MOST_REGIONS)] = 8
    """How many regions there are."""
    members: Annotated[int, Field(ge=1, le=256)] = 12
    """How many fits there are."""
    error: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """How far the fits differ, as a fraction."""
    season: Annotated[float, Field(ge=0, le=1)] = 0.2
    """Winter's effect on log transmission."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The seed from which the regions are invented."""

    def ensemble(self) -> Ensemble:
        rng, rules = np.random.default_rng(self.seed), Rules()

        def about(middle: float, spread: float) -> np.ndarray:
            """A log-normal draw for each region. The figures below are loosely those of a US state in 2020."""
            return middle * np.exp(spread * rng.standard_normal(self.count))

        country = self._country(rng, np.round(about(4e6, 0.6)))
        slope, knots = -about(0.13, 0.15), np.arange(0, 2 * _DAYS, KNOT_DAYS)[:, None]
        infected = about(2e-3, 0.6) * country.population
        truth = Fit(
            infected=infected,
            recovered=infected / 2,
            mortality=np.full(self.count, 0.007),
            intercept=np.log(about(0.09, 0.06)) - 5 * slope,
            slope=slope,
            drift=self.season * np.cos(2 * np.pi * (knots - about(280, 0.08)) / 365),
            baseline=about(3.5, 0.2),
            weights=np.outer([0.1, 0.2, 0.5, 0.5, 0.2], about(1, 0.25)),
            jobless_drift=np.zeros((1, self.count)),
        )
        others = (
            truth.replace(
                infected=infected * about(1, 4 * self.error),
                drift=truth.drift + self.error * rng.standard_normal(truth.drift.shape) + np.log(about(1, self.error)),
                weights=truth.weights * about(1, 2 * self.error),
            )
            for _ in range(self.members - 1)
        )
        values = revealed(country, truth, rules, _DAYS_TO_VACCINE)
        return Ensemble(country=country, fits=(truth, *others), values=values, credit="The regions are invented.")

    def _country(self, rng: np.random.Generator, population: np.ndarray) -> Country:
        months = np.interp(np.arange(0, _DAYS, 30), list(_USUAL_LEVELS), list(_USUAL_LEVELS.values()))[:, None]
        months = months + rng.normal(0, 0.6, self.count) + rng.normal(0, 0.7, (len(months), self.count))
        levels = np.repeat(np.clip(np.round(months), 1, LEVELS), 30, axis=0)
        closing = np.clip(np.linspace(-1, 1, _DAYS_BEFORE), 0, 1)[:, None]
        return Country(
            names=tuple(f"Region {i + 1:0{len(str(self.count))}}" for i in range(self.count)),
            start=date(2020, 3, 22),
            population=population,
            unemployment=np.full(self.count, 4.0),
            earlier_levels=np.round(1 + closing * (levels[0] - 1)),
            levels=levels,
            subsidies=np.repeat([0, 3, 0], [24, 90, 1]),
            doses=np.outer(np.arange(_DAYS_TO_VACCINE + 1) == _DAYS_TO_VACCINE, np.floor(_DOSES_A_HEAD * population)),
        )


def write_tables(ensemble: Ensemble, folder: str | Path, days: int = 405, seed: int = 0) -> None:
    """Write history under the first fit as tables for `fit_pandemic`. Daily deaths are Poisson counts.

    Args:
        ensemble: The country and its fits.
        folder: Where to write `observed_daily.csv`, `population.csv` and any `subsidies.csv`.
        days: How many days to simulate.
        seed: For the counts of deaths.
    """
    world, country, folder = ensemble.world(days=days), ensemble.country, Path(folder)
    run, before = replay(world).days, len(country.earlier_levels) - 1
    dead = world.fit.mortality * world.fit.recovered
    deaths = np.random.default_rng(seed).poisson(np.diff([0 * dead, dead, *run.deaths], axis=0)).cumsum(axis=0)
    unknown = np.full((before, len(dead)), np.nan)
    series = {
        "level": np.vstack([country.earlier_levels[:-1], run.level, run.level[-1]]),
        "deaths": np.vstack([unknown, deaths]),
        "unemployment": np.vstack([unknown, country.unemployment, run.unemployment.round(2)]),
        "vaccinated": np.vstack([unknown, 0 * dead, run.vaccinated]),
    }
    dates = np.datetime64(country.start) + np.arange(-before, days + 1)
    daily = {"date": dates.repeat(len(dead)), "region": list(country.names) * len(dates)}
    daily |= {name: values[: len(dates)].ravel() for name, values in series.items()}
    write_csv(pl.DataFrame(daily).fill_nan(None), folder / "observed_daily.csv")
    write_csv(pl.DataFrame({"region": country.names, "population": country.population}), folder / "population.csv")
    period, rises = ensemble.rules.subsidy_days, np.diff(country.subsidies, prepend=0)
    dollars = rises[rises > 0] * SUBSIDY_STEP * period * country.population.sum()
    if len(dollars):
        paid = {"date": np.datetime64(country.start) + np.flatnonzero(rises > 0), "amount": dollars.round()}
        write_csv(pl.DataFrame(paid), folder / "subsidies.csv")
