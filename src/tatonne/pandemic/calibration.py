"""Fitting the world to reported deaths and unemployment. It is handed no record after the cut-off."""

from collections.abc import Callable
from datetime import date
from functools import partial
from math import ceil
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.linalg import block_diag

from tatonne.core.progress import progress
from tatonne.core.types import Tensor
from tatonne.pandemic import drifts, pooling
from tatonne.pandemic.model import KNOT_DAYS, Fit, Rules
from tatonne.pandemic.records import Records, country_of, rising
from tatonne.pandemic.rollouts import call_in_float64, follow, replay
from tatonne.pandemic.values import neutral
from tatonne.pandemic.world import Pandemic

MORTALITY = 0.007
"""Of the infected. Deaths alone cannot tell it: left free, it shrinks until every wave ends in herd immunity."""
_MORTALITY_DOUBT = 0.2  # the spread of its logarithm across the fits
_MONTHLY_MEMORY = 0.8  # the autocorrelation of errors in unemployment
_MIDDLE_LEVEL = 5.0  # transmission is fitted at this stringency, where it hardly trades off against the slope
_EFFECTS = slice(4, 6)
"""Where the season and the caution stand among a region's free parameters."""
_SEASON_DOUBT, _CAUTION_DOUBT, _FIXED = 0.1, 0.6, 0.001  # standard deviations of priors
_CALM = 0.03
"""The share of the drift's spread that is kept, if the records are likelier with so little."""
_OVERDISPERSION = 0.02  # of weekly deaths, whose variance is mean + this × mean²
_WEEK_PRECISION, _TOTAL_PRECISION = 0.7, 5.0  # one over the standard error of a week, and of the whole period
_MONTH_ERROR = 0.12  # of log unemployment
_LOWEST_RATE = 0.1  # percent unemployed. It keeps the logarithm finite.
_FIRST_ITERATIONS, _LATER_ITERATIONS = 100, 25  # later fits start from the first


class Targets(NamedTuple):
    """Reported figures [n, region], each matched by one row of `windows` [n, day] times a simulated series."""

    windows: np.ndarray
    values: np.ndarray
    precision: np.ndarray
    """One over the standard error; 0 where nothing was reported."""
    noise: np.ndarray | float = 0.0
    """Added to the standardised errors, for the fits after the first."""
    causes: np.ndarray | float = 0.0
    """With deaths, what the season and the caution multiply in the drift."""


def _variance_stabilised(count: Tensor) -> Array:
    """A negative binomial count, scaled to unit variance."""
    return 2 / _OVERDISPERSION**0.5 * jnp.arcsinh(jnp.sqrt(_OVERDISPERSION * (count + 0.5)))


def _with_epidemic(world: Pandemic, free: Tensor, causes: np.ndarray | float) -> Pandemic:
    """`free` holds the logs of day 0's death rate, transmission at the middle level, −slope and the odds of death.

    Then come the season, the caution, and the drift's remainder at each knot.
    """
    dying, middle, steepness, deadliness = jnp.exp(free[:, :4].T)
    mortality, fit = deadliness / (1 + deadliness), world.fit
    changes = {
        "infected": dying * world.country.population / (mortality * world.rules.recovery),
        "recovered": fit.recovered * fit.mortality / mortality,
        "mortality": mortality,
        "intercept": jnp.log(middle) + steepness * _MIDDLE_LEVEL,
        "slope": -steepness,
        "drift": (causes * free[:, _EFFECTS]).sum(axis=-1) + free[:, _EFFECTS.stop :].T,
    }
    return world.model_copy(update={"fit": fit.model_copy(update=changes)})


def _with_jobs(world: Pandemic, free: Tensor) -> Pandemic:
    """`free` holds the logs of the baseline and the weights, so closing never creates jobs."""
    changes = {"baseline": jnp.exp(free[:, 0]), "weights": jnp.exp(free[:, 1:].T)}
    return world.model_copy(update={"fit": world.fit.model_copy(update=changes)})


def _death_errors(free: Array, world: Pandemic, targets: Targets) -> Array:
    world = _with_epidemic(world, free, targets.causes)
    total = follow(world, world.country.levels, world.country.subsidies).days.deaths
    daily = total - jnp.vstack([world.init().deaths, total[:-1]])
    errors = (_variance_stabilised(targets.windows @ daily) - _variance_stabilised(targets.values)) * targets.precision
    # Backlogs are reported in lumps, so large errors count by their size and not by its square.
    return errors * jnp.sqrt(2 / (1 + jnp.sqrt(1 + errors**2 / 4))) + targets.noise


def _job_errors(free: Array, world: Pandemic, targets: Targets) -> Array:
    days = follow(_with_jobs(world, free), world.country.levels, world.country.subsidies).days
    errors = (jnp.log(targets.windows @ days.unemployment) - targets.values) * targets.precision
    # A miss lasts for months, so only its news counts.
    news = (errors[1:] - _MONTHLY_MEMORY * errors[:-1]) / (1 - _MONTHLY_MEMORY**2) ** 0.5
    return jnp.vstack([errors[:1], news * (targets.precision[1:] > 0)]) + targets.noise


def _linearise(
    errors: Callable[..., Array], world: Pandemic, targets: Targets, free: Array
) -> tuple[np.ndarray, np.ndarray]:
    """Regions are independent, so one tangent serves the same parameter of all of them."""

    def shifted(shift: Array) -> tuple[Array, Array]:
        found = errors(free + shift, world, targets).T
        return found, found

    jacobian, found = jax.jacfwd(shifted, has_aux=True)(jnp.zeros(free.shape[1]))
    return found, jacobian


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
    return Targets(windows / windows.sum(axis=1, keepdims=True), np.log(np.maximum(means, _LOWEST_RATE)), precision)


def _epidemic_prior(rules: Rules, knots: int, spread: float, season: float, mortality: float) -> pooling.Prior:
    """Mortality is as good as fixed. Regions share the season and the caution, which are fixed if there is no drift."""
    # In the order of `_with_epidemic`: the death rate on day 0, transmission, steepness and the odds of death.
    logs = np.log([1e-6, 1.2 * rules.recovery, 0.1, mortality / (1 - mortality)])
    mean = np.concatenate([logs, [season, 0.0], np.zeros(knots)])
    effects = [_SEASON_DOUBT, _CAUTION_DOUBT] if spread else [_FIXED, _FIXED]
    shared = np.diag(np.square([2, 0.5, 0.7, _FIXED, *effects]))
    regional = np.diag(np.square([1.5, 0.1, 0.3, 0.1, _FIXED, _FIXED]))
    national_drift, regional_drift = drifts.covariances(knots, max(spread, _FIXED / 10))
    return pooling.Prior(mean, block_diag(shared, national_drift), block_diag(regional, regional_drift))


def _jobs_prior(rules: Rules) -> pooling.Prior:
    """About 3% are unemployed at baseline, and each level of stringency adds about 2 points at first."""
    count = len(rules.fading_days)
    spread = np.diag(np.square([0.4] + [0.7] * count))
    return pooling.Prior(np.log([3.0] + [2 / count] * count), 2 * spread, spread)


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
    drift: float = drifts.SPREAD,
    mortality: float = MORTALITY,
    season: float = drifts.SEASON,
) -> list[Fit]:
    """The most probable fit to all of `records`, and then others by randomised maximum likelihood."""
    world = _unfitted(records, start, rules)
    zero, regions = records.index(start), len(records.names)
    knots = ceil(world.days / KNOT_DAYS) + 1
    deaths = rising(records.deaths)[zero:]
    weeks = _weeks(records, zero)._replace(causes=drifts.causes(world.country, deaths, knots))
    months = _months(records, zero)
    jobs_prior = _jobs_prior(rules)
    jobs_start = np.tile(jobs_prior.mean, (regions, 1))
    epidemic_start = np.tile(_epidemic_prior(rules, knots, drift, season, mortality).mean, (regions, 1))
    epidemic_start[:, 0] = np.log((weeks.values[-1] + 1) / world.days / records.population / 3)

    def solve(errors: Callable[..., Array], targets: Targets, prior: pooling.Prior, first: np.ndarray) -> pooling.Mode:
        targets = targets._replace(noise=rng.standard_normal(targets.values.shape) * is_jittered)
        linearise = partial(call_in_float64, _linearise, world, targets, given=(errors,))
        if is_jittered:
            return pooling.solve(linearise, prior.jittered(rng, regions), first, _LATER_ITERATIONS)
        return pooling.solve(linearise, prior, first, _FIRST_ITERATIONS)

    fits = []
    with progress("fitting", members) as advance:
        for member in range(members):
            rng, is_jittered = np.random.default_rng([seed, member]), member > 0
            assumed = mortality * np.exp(_MORTALITY_DOUBT * rng.standard_normal() * is_jittered)
            spreads = {drift} if is_jittered else {drift, _CALM * drift}
            priors = {spread: _epidemic_prior(rules, knots, spread, season, assumed) for spread in spreads}
            modes = {spread: solve(_death_errors, weeks, prior, epidemic_start) for spread, prior in priors.items()}
            drift = max(modes, key=lambda spread: modes[spread].log_evidence)
            epidemic, jobs = modes[drift].values, solve(_job_errors, months, jobs_prior, jobs_start).values
            if not is_jittered:
                epidemic_start, jobs_start = epidemic, jobs
            with jax.enable_x64(True):
                fitted = jax.device_get(_with_jobs(_with_epidemic(world, epidemic, weeks.causes), jobs))
            future = drifts.continued(fitted, deaths, epidemic[:, _EFFECTS], drift, rng if is_jittered else None)
            fits.append(fitted.fit.replace(drift=future, jobless_drift=_jobless_drift(fitted, months, knots)))
            advance(1)
    return fits
