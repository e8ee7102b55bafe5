"""What the demand model believes, and how one window changes it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.cycles import DAY, remember
from tatonne.pricing.forecast import counts, traffic
from tatonne.pricing.forecast.counts import Bank, ByMember, ByTerm, Count
from tatonne.pricing.forecast.forecaster import Forecaster
from tatonne.pricing.sellers.model import response
from tatonne.pricing.sellers.model.response import DRIFT, MEMORY, TERMS, Prior
from tatonne.pricing.trade import Holdout

_ANCHOR_REACH = 0.25
"""The anchor moves when the centre of the log-prices is this far from it, in units of the margin."""
_TREND_REACH = 3.0
"""Days after which the trend is folded into the level."""
_LEAST_LOG_WEIGHT = -12.0
"""No member falls further behind the best, so that any can come back when the market changes."""
_OF_PRICE = slice(traffic.TERMS, TERMS)
_IS_FROM_START = (np.arange(TERMS) == response.FROM_START)[:, None]


class Reading(NamedTuple):
    """One window, as the belief takes it."""

    log_price: Scalar
    """From the starting price."""
    relative: Scalar
    """The log-price less that of the rest of a catalogue."""
    sales: Scalar
    """NaN if not measured."""
    is_full: Flag
    seconds: Scalar
    elapsed: Scalar
    """The seconds since the end of the window before."""
    holdout: Holdout | None


class Curve(NamedTuple):
    """The long-run demand curve near some log-price, averaged over the bank."""

    centre: Scalar
    terms: Float[Array, " terms"]
    """Its level is the log of the sales a second at the centre."""
    elasticity: Scalar
    curvature: Scalar
    error: Scalar
    """The standard error of the long-run elasticity."""
    immediate_error: Scalar
    """The standard error of the immediate elasticity."""


class Belief(NamedTuple):
    """The demand model's posterior: a bank of Kalman filters, with a weight for each. Log-prices are from the start."""

    forecaster: Forecaster
    log_weight: ByMember
    anchor: Scalar
    """The log-price about which the demand curve is expanded."""
    remembered: ByMember
    """The log-price that each member's buyers have in mind."""
    relative: Scalar
    trend_days: Scalar
    """The days since the trend was last folded into the level."""
    is_closed: Flag
    """Whether the last window was empty, when many sales were due."""
    effect: Float[Array, "2"]
    """In the last window, the log of the sales over what the starting price would have sold, and its error."""

    @classmethod
    def blank(cls) -> "Belief":
        """Before any window."""
        return cls(
            Forecaster.blank(TERMS, len(MEMORY)),
            response.log_prior_weights(),
            anchor=jnp.zeros(()),
            remembered=jnp.zeros(len(MEMORY)),
            relative=jnp.zeros(()),
            trend_days=jnp.zeros(()),
            is_closed=jnp.asarray(False),
            effect=jnp.zeros(2),
        )

    @property
    def weight(self) -> ByMember:
        """The posterior probability of each member of the bank."""
        return jax.nn.softmax(self.log_weight)

    def moments(self, features: ByTerm) -> tuple[Scalar, Scalar]:
        """The mean and standard deviation, over the whole bank, of the features' sum with the price's terms."""
        whole, weight = self.forecaster.bank, self.weight
        bank = Bank(whole.mean[_OF_PRICE], whole.covariance[_OF_PRICE, _OF_PRICE])
        means = (features * bank.mean).sum(axis=0)
        variances = (features * bank.covariance_with(features)).sum(axis=0)
        mean = (weight * means).sum()
        return mean, jnp.sqrt(jnp.maximum((weight * (variances + (means - mean) ** 2)).sum(), 1e-12))

    def curve(self, centre: Scalar) -> Curve:
        """The long-run curve about a log-price."""
        bank, weight, offset = self.forecaster.bank, self.weight, centre - self.anchor
        elasticity, error = self.moments(response.long_run_features(1.0, offset))
        curvature = (
            weight * response.long_run(bank.mean[response.CURVATURE], bank.mean[response.LATE_CURVATURE])
        ).sum()
        terms = (weight * bank.mean).sum(axis=1)
        since_anchor = terms[traffic.TREND] * self.trend_days + elasticity * offset - curvature * offset**2 / 2
        lift = self.forecaster.log_unit + since_anchor + terms[response.RELATIVE] * self.relative
        terms += lift * (np.arange(TERMS) == traffic.LEVEL)
        immediate_variance = (weight * bank.covariance[response.SLOPE, response.SLOPE]).sum()
        return Curve(centre, terms, elasticity, curvature, error, jnp.sqrt(jnp.maximum(immediate_variance, 0)))

    def with_bank(self, bank: Bank) -> "Belief":
        """The same belief with other filters."""
        return self._replace(forecaster=self.forecaster._replace(bank=bank))


def observe(belief: Belief, reading: Reading, prior: Prior, centre: Scalar) -> Belief:
    """Learn from one window. The anchor follows the `centre` of the prices, and not each small change about it."""
    is_far = abs(centre - belief.anchor) > _ANCHOR_REACH / prior.steepness
    is_due = is_far | (belief.trend_days > _TREND_REACH)
    shift = is_far * (centre - belief.anchor)
    belief = jax.lax.cond(is_due, _move_anchor, lambda belief, *_: belief, belief, shift, prior)
    belief, in_mind = _elapse(belief, reading, prior)

    of_traffic = belief.forecaster.features(reading.seconds, belief.trend_days)
    daily = of_traffic[traffic.DAILY_COSINE], of_traffic[traffic.DAILY_SINE]
    of_price = response.features(reading.log_price - belief.anchor, in_mind - belief.anchor, daily, reading.relative)
    of_traffic = of_traffic[:, None] * jnp.ones(len(MEMORY))

    belief = _count(belief, jnp.concatenate([of_traffic, of_price]), reading)
    if reading.holdout is not None:
        at_start = jnp.concatenate([of_traffic, 0 * of_price]) - _IS_FROM_START
        belief = _count_holdout(belief, at_start, reading.seconds, reading.holdout)
    return belief._replace(effect=jnp.stack(belief.moments(of_price + _IS_FROM_START[_OF_PRICE])))


def _move_anchor(belief: Belief, shift: Scalar, prior: Prior) -> Belief:
    bank = belief.forecaster.bank.transform(response.shift_matrix(shift, belief.trend_days))
    added = _with_traffic(response.reshaping_variance(shift, prior))
    moved = belief._replace(anchor=belief.anchor + shift, trend_days=0 * belief.trend_days)
    return moved.with_bank(bank.elapse(jnp.ones_like(added), added))


def _with_traffic(of_price: ByTerm) -> ByTerm:
    return jnp.pad(of_price, ((traffic.TERMS, 0), (0, 0)))


def _elapse(belief: Belief, reading: Reading, prior: Prior) -> tuple[Belief, ByMember]:
    """The belief moved on to this window, and the mean log-price that buyers had in mind during it."""
    is_first = ~belief.forecaster.has_sold
    added = response.added_variance(prior, reading.elapsed, is_first)
    forecaster = belief.forecaster.elapse(DRIFT, reading.elapsed, reading.seconds, added)
    bank = forecaster.bank._replace(mean=forecaster.bank.mean + is_first * _with_traffic(response.prior_mean(prior)))

    # A price is in force from the moment that it is proposed, so buyers get used to it during a gap as well.
    gap, memories = jnp.maximum(reading.elapsed - reading.seconds, 1e-6), response.memories(reading.seconds)
    remembered, _ = remember(belief.remembered, reading.log_price, gap, memories, jnp)
    remembered, in_mind = remember(remembered, reading.log_price, reading.seconds, memories, jnp)
    belief = belief._replace(
        forecaster=forecaster._replace(bank=bank),
        remembered=remembered,
        relative=reading.relative,
        trend_days=~is_first * (belief.trend_days + reading.elapsed / DAY),
    )
    return belief, in_mind


def _count(belief: Belief, features: ByTerm, reading: Reading) -> Belief:
    is_measured, weight = reading.sales >= 0, belief.weight
    # A shop that is shut, or sold out, says nothing about its prices, nor about its traffic when it is open.
    is_closed = (reading.sales == 0) & belief.forecaster.expects_sales(features, weight, reading.seconds)
    is_known = is_measured & ~is_closed & ~(reading.is_full & (reading.sales == 0))
    count = Count(jnp.nan_to_num(reading.sales), jnp.log(reading.seconds), reading.is_full, is_known)
    forecaster, log_likelihood = belief.forecaster.observe(features, weight, count)
    log_weight = _reweigh(belief.log_weight, log_likelihood)
    return belief._replace(forecaster=forecaster, log_weight=log_weight, is_closed=is_closed)


def _count_holdout(belief: Belief, features: ByTerm, seconds: Scalar, holdout: Holdout) -> Belief:
    """Customers who keep the starting price show the traffic alone, which tells a slow response from a drift."""
    forecaster = belief.forecaster
    is_known = (holdout.sales >= 0) & forecaster.has_sold & ((holdout.sales > 0) | ~belief.is_closed)
    log_exposure = forecaster.log_unit + jnp.log(seconds * holdout.size)
    count = Count(jnp.nan_to_num(holdout.sales), log_exposure, jnp.asarray(False), is_known)
    bank, evidence = counts.observe(forecaster.bank, features, count, traffic.shock(TERMS))
    return belief.with_bank(bank)._replace(log_weight=_reweigh(belief.log_weight, evidence.log_likelihood))


def _reweigh(log_weight: ByMember, log_likelihood: ByMember) -> ByMember:
    log_weight += log_likelihood
    return jnp.maximum(log_weight - log_weight.max(), _LEAST_LOG_WEIGHT)
