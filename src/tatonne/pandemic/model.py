"""What a simulation is made of: a country, one fit of its epidemic, the rules, and what each government values."""

from datetime import date
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tatonne.core.params import Numbers, Params
from tatonne.core.spec import Fraction, NonNegative, Positive

WARNING = "This is a research model. It is unfit to guide real policy."
LEVELS = 10
"""Stringency runs from 1, open, to this."""
MOST_SUBSIDY = 20
SUBSIDY_STEP = 1000 / 365
"""Dollars a person a day, for each level of subsidy."""
KNOT_DAYS = 14
"""Drifts are given on day 0 and every so many days, and are straight in between."""
Period = Annotated[int, Field(ge=1, le=365)]


class Rules(Params):
    """The constants. The defaults repair the published model; `Rules.published()` restores it."""

    link: Literal["log", "linear"] = "log"
    """How stringency sets transmission. The linear link can make it negative."""
    unemployed_among: Literal["workforce", "population"] = "workforce"
    aftermath: Annotated[int, Field(ge=0, le=365)] = 60
    """Days scored after the last decision, with stringency held and no subsidy."""
    charge_infected: bool = True
    """Whether the last day is charged the deaths to come among those still infected."""
    delay: Period = 29
    cooldown: Period = 28
    subsidy_days: Period = 90
    recovery: Annotated[float, Field(gt=0, le=1)] = 1 / 14
    fading_days: tuple[Positive, ...] = (28.0, 63.0, 130.0, 265.0, 540.0)
    """Time constants with which a change of stringency fades from unemployment."""
    output_per_head: Positive = 65_300.0
    value_of_life: Positive = 1e7
    working_share: Annotated[float, Field(gt=0, le=1)] = 0.6
    too_sick: Fraction = 0.1
    interest: NonNegative = 0.03

    @classmethod
    def published(cls, **changes: Any) -> "Rules":
        return cls(link="linear", unemployed_among="population", aftermath=0, charge_infected=False, **changes)


class Country(Params):
    """Inputs, which are given and not fitted. Regions are the last axis, and a series holds its last row."""

    names: tuple[str, ...]
    start: date
    """Day 0."""
    population: Numbers
    unemployment: Numbers
    """Percent, as reported on day 0."""
    earlier_levels: Numbers
    """Stringency on each day up to and including day 0. It is 1 before the first row."""
    levels: Numbers
    """The stringency that history chose for steps 1, 2, ..."""
    subsidies: Numbers
    """The subsidy level that history chose for steps 1, 2, ..."""
    doses: Numbers
    """People who can be vaccinated in steps 1, 2, ..."""


class Fit(Params):
    """One calibration. Regions are the last axis."""

    infected: Numbers
    recovered: Numbers
    """On day 0, the dead included."""
    mortality: Numbers
    intercept: Numbers
    slope: Numbers
    """Transmission is link(intercept + slope · delayed level + drift)."""
    drift: Numbers
    """By knot: what policy does not explain, such as seasons and behaviour."""
    baseline: Numbers
    weights: Numbers
    """Percent unemployed is (softplus(Σ weights · fading changes of level) + baseline) · exp(jobless_drift)."""
    jobless_drift: Numbers


class Values(Params):
    """How governments weigh health against output: each region, and then the planner as the last entry."""

    alpha: Numbers
    health_min: Numbers
    health_max: Numbers
    economy_min: Numbers
    economy_max: Numbers

    def prioritised(self, regions: float, planner: float) -> "Values":
        """The odds of health against output, multiplied by these factors."""
        scaled = np.append(np.full(len(self.alpha) - 1, regions), planner) * self.alpha
        return self.replace(alpha=scaled / (scaled + 1 - self.alpha))
