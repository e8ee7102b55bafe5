"""Fitting the world to reported deaths and unemployment. It is handed no record after the cut-off."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.linalg import block_diag

from tatonne.core.progress import progress
from tatonne.pandemic import pooling
from tatonne.pandemic.model import KNOT_DAYS, Fit, Rules
from tatonne.pandemic.records import Records, country_of, rising
from tatonne.pandemic.rollouts import follow, in_double, replay
from tatonne.pandemic.values import neutral
from tatonne.pandemic.world import Pandemic

DRIFT_SPREAD = 0.15
"""Of log transmission: once for the country, and once more for each region."""
DRIFT_DAYS = 90.0
"""The drift's memory: it is an Ornstein-Uhlenbeck process."""
MORTALITY = 0.007
"""Of the infected. Deaths alone cannot tell it: left free, it shrinks until every wave ends in herd immunity."""
_MORTALITY_DOUBT = 0.2
_MONTHLY_MEMORY = 0.8
_FUTURE_KNOTS = 30
_MIDDLE_LEVEL = 5.0
_OVERDISPERSION = 0.02
_WEEK_PRECISION, _TOTAL_PRECISION = 0.7, 5.0
_MONTH_ERROR = 0.12  # of log unemployment
_FIRST_ITERATIONS, _LATER_ITERATIONS = 100, 25  # later fits start from the first


class Targets(NamedTuple):
    """Reported figures [n, region], each matched by one row of `windows` [n, day] times a simulated series."""

    windows: Any
    values: Any
    precision: Any
    """One over the standard error; 0 where nothing was reported."""
    noise: Any = 0.0


def _steadied(count: Any) -> Array:
    """A negative binomial count, scaled to unit variance."""
    return 2 / _OVERDISPERSION**0.5 * jnp.arcsinh(jnp.sqrt(_OVERDISPERSION * (count + 0.5)))


def _with_epidemic(world: Pandemic, free: Any) -> Pandemic:
    """`free` holds logs: day 0's death rate, transmission at the middle level, −slope, mortality, and the drift."""
    dying, middle, steepness, deadliness = jnp.exp(free[:, :4].T)
    mortality, fit = deadliness / (1 + deadliness), world.fit
    changes = {
        "infected": dying * world.country.population / (mortality * world.rules.recovery),
        "recovered": fit.recovered * fit.mortality / mortality,
        "mortality": mortality,
        "intercept": jnp.log(middle) + steepness * _MIDDLE_LEVEL,
        "slope": -steepness,
        "drift": free[:, 4:].T,
    }
    return world.model_copy(update={"fit": fit.model_copy(update=changes)})


def _with_jobs(world: Pandemic, free: Any) -> Pandemic:
    """`free` holds the logs of the baseline and the weights, so closing never creates jobs."""
    changes = {"baseline": jnp.exp(free[:, 0]), "weights": jnp.exp(free[:, 1:].T)}
    return world.model_copy(update={"fit": world.fit.model_copy(update=changes)})


def _death_errors(free: Array, world: Pandemic, targets: Targets) -> Array:
    world = _with_epidemic(world, free)
    total = follow(world, world.country.levels, world.country.subsidies).days.deaths
    daily = total - jnp.vstack([world.init().deaths, total[:-1]])
    errors = (_steadied(targets.windows @ daily) - _steadied(targets.values)) * targets.precision
    # Backlogs are reported in lumps, so large errors count by their size and not by its square.
    return errors * jnp.sqrt(2 / (1 + jnp.sqrt(1 + errors**2 / 4))) + targets.noise


def _job_errors(free: Array, world: Pandemic, targets: Targets) -> Array:
    days = follow(_with_jobs(world, free), world.country.levels, world.country.subsidies).days
    errors = (jnp.log(targets.windows @ days.unemployment) - targets.values) * targets.precision
    # A miss lasts for months, so only its news counts.
    news = (errors[1:] - _MONTHLY_MEMORY * errors[:-1]) / (1 - _MONTHLY_MEMORY**2) ** 0.5
    return jnp.vstack([errors[:1], news * (targets.precision[1:] > 0)]) + targets.noise


def _linearise(errors: Callable[..., Array], world: Pandemic, targets: Targets, free: Array) -> tuple[Array, Array]:
    """Regions are independent, so one tangent serves the same parameter of all of them."""

    def shifted(shift: Array) -> tuple[Array, Array]:
        found = errors(free + shift, world, targets).T
        return found, found

    return jax.jacfwd(shifted, has_aux=True)(jnp.zeros(free.shape[1]))[::-1]


def _weeks(records: Records, zero: int) -> Targets:
    """Deaths in each week back from the cut-off, and then in the whole period."""
    total = rising(records.deaths)[zero:]
    days = len(total) - 1
    last = days - np.isnan(records.deaths[::-1]).argmin(axis=0)
    ends = np.append(np.arange(days, 6, -7), last.min())
    begins = np.append(ends[:-1] - 7, 0)
    windows = (np.arange(days) >= begins[:, None]) & (np.arange(days) < ends[:, None])
    precision = (ends[:, None] <= last) * np.append(np.full(len(ends) - 1, _WEEK_PRECISION), _TOTAL_PRECISION)[:, None]
    return Targets(windows.astype(float), total[ends] - total[begins], precision)


def _months(records: Records, zero: int) -> Targets:
    """Log unemployment in each whole calendar month. A part of one would carry a rate not yet known."""
    month = (np.datetime64(records.first) + np.arange(zero, len(records.level) + 1)).astype("datetime64[M]")
    whole = np.setdiff1d(month, month[[0, -1]])
    windows = (month[1:-1] == whole[:, None]).astype(float)
    rates = records.unemployment[zero + 1 :]
    reports = windows @ ~np.isnan(rates)
    means = windows @ np.nan_to_num(rates) / np.maximum(reports, 1)
    precision = (reports > 0) / _MONTH_ERROR
    return Targets(windows / windows.sum(axis=1, keepdims=True), np.log(np.maximum(means, 0.1)), precision)


def _epidemic_prior(rules: Rules, knots: int, drift: float, mortality: float) -> pooling.Prior:
    days = np.arange(knots) * KNOT_DAYS
    wander = max(drift, 1e-4) ** 2 * np.exp(-abs(days - days[:, None]) / DRIFT_DAYS)
    mean = np.append(np.log([1e-6, 1.2 * rules.recovery, 0.1, mortality / (1 - mortality)]), np.zeros(knots))
    shared, regional = (np.diag(np.square(spreads)) for spreads in ([2, 0.5, 0.7, 0.001], [1.5, 0.1, 0.3, 0.1]))
    return pooling.Prior(mean, block_diag(shared, wander), block_diag(regional, wander))


def _jobs_prior(rules: Rules) -> pooling.Prior:
    count = len(rules.fading_days)
    spread = np.diag(np.square([0.4] + [0.7] * count))
    return pooling.Prior(np.log([3.0] + [2 / count] * count), 2 * spread, spread)


def _continued(drift: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """The drift after the data: it fades, under shocks of this spread, common and regional."""
    memory, rows = np.exp(-KNOT_DAYS / DRIFT_DAYS), list(drift)
    for _ in range(_FUTURE_KNOTS):
        shocks = rng.standard_normal() + rng.standard_normal(drift.shape[1])
        rows.append(memory * rows[-1] + spread * np.sqrt(1 - memory**2) * shocks)
    return np.array(rows)


def _jobless_drift(world: Pandemic, months: Targets, knots: int) -> np.ndarray:
    """What the response to policy leaves unexplained. Its last value is held."""
    misses = months.values - np.log(months.windows @ replay(world).days.unemployment)
    middles, days = months.windows @ np.arange(1, world.days + 1), np.arange(knots) * KNOT_DAYS
    known = months.precision.T > 0
    return np.stack([np.interp(days, middles[k], miss[k]) for miss, k in zip(misses.T, known, strict=True)], axis=1)


def _unfitted(records: Records, start: date, rules: Rules) -> Pandemic:
    """The world from day 0 to the cut-off, with placeholders for all that is fitted."""
    regions = len(records.names)
    blank = Fit(
        **dict.fromkeys(("infected", "intercept", "slope", "baseline", "mortality"), np.ones(regions)),
        **dict.fromkeys(("drift", "jobless_drift"), np.zeros((1, regions))),
        recovered=rising(records.deaths)[records.index(start)],
        weights=np.zeros((len(rules.fading_days), regions)),
    )
    return Pandemic(
        country=country_of(records, start, rules),
        fit=blank,
        values=neutral(regions),
        rules=rules.replace(aftermath=0, charge_infected=False),
        days=(records.last - start).days,
    )


def calibrate(
    records: Records,
    start: date,
    rules: Rules,
    members: int = 1,
    seed: int = 0,
    drift: float = DRIFT_SPREAD,
    mortality: float = MORTALITY,
) -> list[Fit]:
    """The most probable fit to all of `records`, and then others by randomised maximum likelihood."""
    world = _unfitted(records, start, rules)
    zero, regions = records.index(start), len(records.names)
    knots = -(-world.days // KNOT_DAYS) + 1
    weeks, months = _weeks(records, zero), _months(records, zero)
    jobs_prior = _jobs_prior(rules)
    jobs_start = np.tile(jobs_prior.mean, (regions, 1))
    epidemic_start = np.tile(_epidemic_prior(rules, knots, drift, mortality).mean, (regions, 1))
    epidemic_start[:, 0] = np.log((weeks.values[-1] + 1) / world.days / records.population / 3)

    def solve(errors: Callable[..., Array], targets: Targets, prior: pooling.Prior, first: np.ndarray) -> np.ndarray:
        targets = targets._replace(noise=rng.standard_normal(targets.values.shape) * is_jittered)
        linearise = partial(in_double, _linearise, world, targets, given=(errors,))
        if is_jittered:
            return pooling.solve(linearise, prior.jittered(rng, regions), first, _LATER_ITERATIONS)
        return pooling.solve(linearise, prior, first, _FIRST_ITERATIONS)

    fits = []
    with progress("fitting", members) as advance:
        for member in range(members):
            rng, is_jittered = np.random.default_rng([seed, member]), member > 0
            assumed = mortality * np.exp(_MORTALITY_DOUBT * rng.standard_normal() * is_jittered)
            epidemic = solve(_death_errors, weeks, _epidemic_prior(rules, knots, drift, assumed), epidemic_start)
            jobs = solve(_job_errors, months, jobs_prior, jobs_start)
            if not is_jittered:
                epidemic_start, jobs_start = epidemic, jobs
            with jax.enable_x64(True):
                fitted = jax.device_get(_with_jobs(_with_epidemic(world, epidemic), jobs))
            future = _continued(fitted.fit.drift, drift * is_jittered, rng)
            fits.append(fitted.fit.replace(drift=future, jobless_drift=_jobless_drift(fitted, months, knots)))
            advance(1)
    return fits
