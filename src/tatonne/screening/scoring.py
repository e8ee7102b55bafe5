"""How well a policy did in a season."""

from typing import Annotated

import numpy as np
from pydantic import Field

from tatonne.core.panels import Metric
from tatonne.core.spec import Fraction
from tatonne.screening.beliefs import Watch
from tatonne.screening.season import Played, Season

MEANINGS = {
    "gain_over_random": Metric(
        label="gain over random testing",
        meaning="The positives that the policy can expect to find, as a multiple of random testing's.",
        better="higher",
    ),
    "estimation_error": Metric(
        label="error in estimated prevalence",
        meaning="The absolute error in prevalence, as a share of the truth.",
        unit="fraction",
        better="lower",
    ),
    "coverage": Metric(
        label="coverage of the 90% intervals",
        meaning="The share of travellers whose type's 90% interval holds its true prevalence.",
        unit="fraction",
    ),
    "days_to_spot": Metric(
        label="time to spot an outbreak",
        meaning="The time from an outbreak's start to its first alert, or to its end if it is missed.",
        unit="days",
        better="lower",
    ),
    "outbreaks_spotted": Metric(
        label="share of outbreaks spotted",
        meaning="The share of outbreaks that had an alert before they ended.",
        unit="fraction",
        better="higher",
    ),
    "false_alerts": Metric(
        label="share of alerts that were false",
        meaning="The share of alerts that were for a type whose prevalence was under the watch level.",
        unit="fraction",
        better="lower",
    ),
    "infections_kept_out": Metric(
        label="infections kept out",
        meaning="Infected travellers who stay at home in a season, if countries are grey-listed on the policy's alerts "
        "and not on public case figures.",
        unit="people",
        better="higher",
    ),
}


class Listing(Watch):
    """When a simulated season grey-lists a type, and what that does.

    An outbreak is a spell at or above the watch level, in a type with `least_arrivals` a day.
    """

    least_arrivals: Annotated[float, Field(ge=0)] = 50
    """The arrivals a day that a type needs, for its spell to count as an outbreak."""
    effect: Fraction = 0.5
    """The share of infected travellers whom a test before travel keeps at home."""


def score(season: Season, played: Played, listing: Listing) -> dict[str, float]:
    """A policy's metrics in one season, as `MEANINGS` defines them."""
    truth, arrivals, beliefs = season.prevalence, season.arrivals.sum(2), played.beliefs
    infected, alerts, is_high = arrivals * truth, listing.alerts(beliefs), truth >= listing.above
    delays, spotted = _outbreaks(is_high & (arrivals.mean(0) >= listing.least_arrivals * season.period_days), alerts)
    is_covered = np.abs(beliefs.chance_above(truth) - 0.5) <= 0.45  # the middle 90%

    # Public cases get the benefit of hindsight: they are scaled to match the season's true infections.
    cases = np.nan_to_num(season.public[:, :, 0])
    public_alerts = cases * _share(infected[cases > 0].sum(), (arrivals * cases).sum()) >= listing.above
    is_ahead = np.logical_or.accumulate(alerts) & ~np.logical_or.accumulate(public_alerts)
    # Today's travellers have set out already, so a listing bites from the next period.
    reached = (infected * is_high)[1:][is_ahead[:-1]].sum()
    return {
        "gain_over_random": _share((played.tests * truth).sum(), season.found_at_random().sum()),
        "estimation_error": _share((arrivals * np.abs(beliefs.mean - truth)).sum(), infected.sum()),
        "coverage": _share(arrivals[is_covered].sum(), arrivals.sum()),
        "days_to_spot": _share(sum(delays) * season.period_days, len(delays)),
        "outbreaks_spotted": _share(spotted, len(delays)) if delays else 1.0,
        "false_alerts": _share((alerts & ~is_high).sum(), alerts.sum()),
        "infections_kept_out": float(listing.effect * reached),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _outbreaks(is_outbreak: np.ndarray, alerts: np.ndarray) -> tuple[list[int], int]:
    """The periods to spot each type's longest spell, and how many were spotted."""
    delays, spotted = [], 0
    for kind in np.flatnonzero(is_outbreak.any(0)):
        starts, ends = np.flatnonzero(np.diff(is_outbreak[:, kind], prepend=False, append=False)).reshape(-1, 2).T
        longest = (ends - starts).argmax()
        seen = alerts[starts[longest] : ends[longest], kind]
        delays.append(int(seen.argmax()) if seen.any() else len(seen))
        spotted += bool(seen.any())
    return delays, spotted
