"""A made-up season: drifting prevalence, outbreaks, and public figures that are late and biased."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from tatonne.core.errors import InputError
from tatonne.core.spec import Fraction, NonNegative, Spec
from tatonne.screening.beliefs import BLACK, Chance
from tatonne.screening.season import Season

_MOST_CELLS = 50_000_000
_ROUTE_SHAPE = 0.7  # of the Gamma distribution by which each country favours some sites
_CAPACITIES = (0.6, 1.4)  # the range of a site's share tested, over the mean share
_OUTBREAK_PEAKS, _OUTBREAK_WIDTHS = (0.25, 1), (7, 14)  # ranges: as shares of the season, and in days
_COUNTRY_BIAS, _FIGURE_BIAS, _DAILY_NOISE = 0.8, 0.6, 0.15  # the spreads of a public figure's errors
_BLACK_LISTED = 0.25  # the share of countries
_Days = Annotated[int, Field(ge=0, le=60)]


class Synthetic(Spec):
    """An invented season, which every seed draws afresh. Spreads are standard deviations of logarithms."""

    days: Annotated[int, Field(ge=1, le=1000)] = 84
    """The season's length."""
    countries: Annotated[int, Field(ge=2, le=2000)] = 60
    """How many countries travellers come from."""
    sites: Annotated[int, Field(ge=1, le=1000)] = 20
    """How many points of entry there are."""
    travellers: Annotated[int, Field(ge=100, le=10**7)] = 30_000
    """A day's arrivals, on average."""
    tested: Annotated[float, Field(ge=0.001, le=1)] = 0.13
    """The share of arrivals that the budgets cover."""
    prevalence: Chance = 0.002
    """The share of a typical country's travellers who are infected."""
    spread: Annotated[float, Field(ge=0, le=5)] = 0.6
    """The spread of prevalence between countries."""
    drift: Fraction = 0.06
    """The daily step of each country's log prevalence."""
    outbreaks: Annotated[int, Field(ge=0, le=1000)] = 8
    """How many outbreaks the season has."""
    outbreak_size: Annotated[float, Field(ge=1, le=1000)] = 8.0
    """How many times prevalence multiplies at the peak."""
    delay_days: _Days = 2
    """Days until a test's result is known."""
    public_delay_days: _Days = 9
    """Days until prevalence shows in public figures."""
    public_bias: Annotated[NonNegative, Field(le=5)] = 1.0
    """How far countries differ in what their figures say about their travellers."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.days * self.countries * self.sites > _MOST_CELLS:
            raise InputError(f"days × countries × sites is over the limit of {_MOST_CELLS:,}. Lower one")
        return self

    def draw(self, seed: int) -> Season:
        """Invent a season.

        Args:
            seed: For every draw.

        Returns:
            Its daily arrivals, budgets, true prevalence, lists and public figures.

        Example:
            >>> from tatonne import screening
            >>> screening.Synthetic(days=7, countries=3, sites=2).draw(seed=0).arrivals.shape
            (7, 3, 2)
        """
        rng = np.random.default_rng([seed, 0])
        size = 1 / np.arange(2, self.countries + 2)
        routes = np.outer(size, 1 / np.arange(1, self.sites + 1)) * rng.gamma(
            _ROUTE_SHAPE, size=(self.countries, self.sites)
        )
        arrivals = rng.poisson(self.travellers * routes / routes.sum(), (self.days, *routes.shape))
        capacity = np.minimum(self.tested * rng.uniform(*_CAPACITIES, self.sites), 1)
        budget = np.ceil(arrivals.sum(1) * capacity).astype(np.int64)

        # The past reaches back far enough for the latest figure, deaths, to be known on the first day.
        lags = (self.public_delay_days, 2 * self.public_delay_days, self.public_delay_days)
        day = np.arange(-max(lags), self.days)
        logs = rng.normal(0, self.spread, self.countries) + rng.normal(0, self.drift, (len(day), len(size))).cumsum(0)
        for country in rng.choice(self.countries, self.outbreaks, p=size**0.5 / (size**0.5).sum()):
            peak, width = rng.uniform(*_OUTBREAK_PEAKS) * self.days, rng.uniform(*_OUTBREAK_WIDTHS)
            logs[:, country] += np.log(self.outbreak_size) * np.exp(-0.5 * ((day - peak) / width) ** 2)
        prevalence = np.minimum(self.prevalence * np.exp(logs), 0.5)

        late = np.stack([prevalence[max(lags) - lag :][: self.days] for lag in lags], axis=2)
        of_country = rng.normal(0, _COUNTRY_BIAS, (self.countries, 1))
        bias = self.public_bias * (of_country + rng.normal(0, _FIGURE_BIAS, (self.countries, len(lags))))
        public = late * np.exp(bias + rng.normal(0, _DAILY_NOISE, late.shape))
        lists = np.tile(BLACK * (rng.random(self.countries) < _BLACK_LISTED), (self.days, 1))
        return Season(arrivals, budget, prevalence[max(lags) :], lists, public, 1, self.delay_days)
