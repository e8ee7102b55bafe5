"""Transmission that policy does not explain: winter, people's caution when deaths are high, and a remainder.

    drift[knot] = season · cos(time since mid-January) − caution · alarm[knot] + remainder[knot]

The alarm is the log of the death rate before the previous knot, averaged with the alarm before it. The remainder is an
Ornstein-Uhlenbeck process for the country plus one for each region. The constants here were chosen on the cut-offs of
June to September 2020 in the United States; `season` and `caution` are fitted.
"""

import numpy as np

from tatonne.pandemic.model import KNOT_DAYS, Country
from tatonne.pandemic.rollouts import replay
from tatonne.pandemic.world import Pandemic

SPREAD = 0.3
"""Of a region's own remainder, in log transmission."""
SEASON = 0.2
"""What is expected of the season: what mid-January adds to log transmission, and mid-July takes away."""
_COLDEST_DAY = 15
_NATIONAL_DAYS, _REGIONAL_DAYS = 7.0, 45.0
"""The remainders' memories."""
_NATIONAL_SCALE = 4 / 3
"""The national remainder's spread, over a region's."""
_ALARM_MEMORY = 0.5
"""The share of the alarm that carries over from one knot to the next."""
_UNNOTICED_RATE = 1e-6
"""Deaths a person a day. It is added to the rate, so that few deaths and none alarm people alike."""
_FUTURE_KNOTS = 30


def covariances(knots: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the national and of a regional remainder, at each pair of knots."""
    apart = KNOT_DAYS * abs(np.arange(knots) - np.arange(knots)[:, None])
    national = (_NATIONAL_SCALE * spread) ** 2 * np.exp(-apart / _NATIONAL_DAYS)
    return national, spread**2 * np.exp(-apart / _REGIONAL_DAYS)


def causes(country: Country, deaths: np.ndarray, knots: int) -> np.ndarray:
    """What the season and the caution multiply, as [knot, region, 2], given cumulative `deaths` [day, region]."""
    days = country.start.timetuple().tm_yday + np.arange(knots)[:, None] * KNOT_DAYS
    winter = np.cos(2 * np.pi * (days - _COLDEST_DAY) / 365)
    return np.stack(np.broadcast_arrays(winter, -_alarms(deaths, country.population, knots)), axis=-1)


def _alarms(deaths: np.ndarray, population: np.ndarray, knots: int) -> np.ndarray:
    """An alarm is 0 at twice the unnoticed rate."""
    ends = np.clip(KNOT_DAYS * (np.arange(knots) - 1), 1, len(deaths) - 1)
    begins = np.maximum(ends - KNOT_DAYS, 0)
    rates = (deaths[ends] - deaths[begins]) / (ends - begins)[:, None] / population
    alarm = np.log((rates / _UNNOTICED_RATE + 1) / 2)
    for knot in range(1, knots):
        alarm[knot] += _ALARM_MEMORY * (alarm[knot - 1] - alarm[knot])
    return alarm


def continued(
    world: Pandemic, deaths: np.ndarray, effects: np.ndarray, spread: float, rng: np.random.Generator | None
) -> np.ndarray:
    """The fitted drift and its future, in which people answer the deaths that the model itself foresees.

    `world` ends at the cut-off, so its last stringency and pace of vaccination are held. `deaths` are those reported up
    to then, and `effects` holds each region's season and caution. The remainders fade, under any shocks from `rng`.
    """
    fitted_knots = len(world.fit.drift)
    drift = np.pad(world.fit.drift, ((0, _FUTURE_KNOTS), (0, 0)))
    last = world.fit.drift[-1] - (causes(world.country, deaths, fitted_knots)[-1] * effects).sum(axis=-1)
    national, regional = last.mean(keepdims=True), last - last.mean()
    for knot in range(fitted_knots, len(drift)):
        longer = world.model_copy(update={"fit": world.fit.replace(drift=drift), "days": len(drift) * KNOT_DAYS})
        foreseen = replay(longer).days.deaths[world.days - 1 :]
        all_deaths = np.vstack([deaths[:-1], deaths[-1] + foreseen - foreseen[0]])
        national = _a_knot_later(national, _NATIONAL_DAYS, _NATIONAL_SCALE * spread, rng)
        regional = _a_knot_later(regional, _REGIONAL_DAYS, spread, rng)
        drift[knot] = (causes(world.country, all_deaths, knot + 1)[-1] * effects).sum(axis=-1) + national + regional
    return drift


def _a_knot_later(remainder: np.ndarray, days: float, spread: float, rng: np.random.Generator | None) -> np.ndarray:
    memory = np.exp(-KNOT_DAYS / days)
    shocks = rng.standard_normal(remainder.shape) if rng else 0
    return memory * remainder + spread * np.sqrt(1 - memory**2) * shocks
