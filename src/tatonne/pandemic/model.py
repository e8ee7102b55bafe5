"""What a simulation is made of: a country, one fit of its epidemic, the rules, and what each government values."""

from datetime import date
from typing import Annotated, Literal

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
    """The model's constants. The defaults repair the published model, and `Rules.published()` restores it.

    Example:
        >>> from tatonne import pandemic
        >>> pandemic.Rules().link, pandemic.Rules.published().link
        ('log', 'linear')
    """

    link: Literal["log", "linear"] = "log"
    """How stringency sets transmission. The linear link can make it negative."""
    unemployed_among: Literal["workforce", "population"] = "workforce"
    """Whose share the unemployment rate is."""
    aftermath: Annotated[int, Field(ge=0, le=365)] = 60
    """Days scored after the last decision, with stringency held and no subsidy."""
    charge_infected: bool = True
    """Whether the last day is charged the deaths to come among those still infected."""
    delay: Period = 29
    """Days until a level of stringency acts on transmission."""
    cooldown: Period = 28
    """Days for which a region must keep a level that it has chosen."""
    subsidy_days: Period = 90
    """Days from one of the planner's decisions to the next."""
    recovery: Annotated[float, Field(gt=0, le=1)] = 1 / 14
    """The share of the infected who recover or die each day."""
    fading_days: tuple[Positive, ...] = (28.0, 63.0, 130.0, 265.0, 540.0)
    """The time constants, in days, with which a change of stringency fades from unemployment."""
    output_per_head: Positive = 65_300.0
    """Normal output, in dollars a person a year."""
    value_of_life: Positive = 1e7
    """The cost of a death, in dollars."""
    working_share: Annotated[float, Field(gt=0, le=1)] = 0.6
    """The share of the people who are of working age."""
    too_sick: Fraction = 0.1
    """The share of the infected who cannot work."""
    interest: NonNegative = 0.03
    """The share of each subsidy that the planner counts as a cost."""

    @classmethod
    def published(cls, **changes: object) -> "Rules":
        """The rules of Trott et al., without our repairs.

        Args:
            changes: Any other fields to set.

        Returns:
            The rules.
        """
        unrepaired = {"link": "linear", "unemployed_among": "population", "aftermath": 0, "charge_infected": False}
        return cls.model_validate(unrepaired | changes)


class Country(Params):
    """The inputs that are given, and not fitted. Regions are the last axis, and a series keeps its last row."""

    names: tuple[str, ...]
    """The regions' names."""
    start: date
    """Day 0."""
    population: Numbers
    """Each region's residents."""
    unemployment: Numbers
    """Each region's rate in percent, as reported on day 0."""
    earlier_levels: Numbers
    """Stringency on each day up to and including day 0. It is 1 before the first row."""
    levels: Numbers
    """The stringency that history chose for steps 1, 2, ..."""
    subsidies: Numbers
    """The subsidy level that history chose for steps 1, 2, ..."""
    doses: Numbers
    """People who can be vaccinated in steps 1, 2, ..."""


class Fit(Params):
    """One calibration of the epidemic and of unemployment. Regions are the last axis."""

    infected: Numbers
    """People who are infected on day 0."""
    recovered: Numbers
    """People who have recovered by day 0, the dead included."""
    mortality: Numbers
    """The share of the infected who die."""
    intercept: Numbers
    """Transmission is link(intercept + slope · delayed level + drift)."""
    slope: Numbers
    """The effect of one level of stringency in that formula."""
    drift: Numbers
    """What policy does not explain, such as seasons and behaviour, with a row for every 14th day."""
    baseline: Numbers
    """Percent unemployed is (softplus(Σ weights · fading changes of level) + baseline) · exp(jobless_drift)."""
    weights: Numbers
    """The weights in that formula, with a row for each of the rules' `fading_days`."""
    jobless_drift: Numbers
    """What policy does not explain of log unemployment, with a row for every 14th day."""


class Values(Params):
    """How governments weigh health against output: each region, and then the planner as the last entry."""

    alpha: Numbers
    """The weight on health, from 0 to 1. The economy has the rest."""
    health_min: Numbers
    """The mean daily health that scores 0: that of staying open."""
    health_max: Numbers
    """The health that scores 1: that of staying closed."""
    economy_min: Numbers
    """The mean daily utility of output that scores 0: that of staying closed."""
    economy_max: Numbers
    """The utility that scores 1: that of staying open."""

    def prioritised(self, regions: float, planner: float) -> "Values":
        """Make governments care more, or less, about health.

        Args:
            regions: The factor by which to multiply every region's odds of health against output.
            planner: The same for the planner.

        Returns:
            The values with those weights.
        """
        scaled = np.append(np.full(len(self.alpha) - 1, regions), planner) * self.alpha
        return self.replace(alpha=scaled / (scaled + 1 - self.alpha))
