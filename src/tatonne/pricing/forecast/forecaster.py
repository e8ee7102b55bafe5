"""The model of traffic at work: a bank of filters, with the clock and the noise that its members share."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.forecast import counts, traffic
from tatonne.pricing.forecast.counts import Bank, ByMember, ByTerm, Count
from tatonne.pricing.forecast.traffic import Clock, Volatility, WeeklyProfile

_SURPRISING_SILENCE = -7.0
"""The log-probability under which an empty window is taken to mean that no one came."""


class Forecaster(NamedTuple):
    """A bank of Kalman filters whose first terms model the traffic. A pricer may add terms of its own after them."""

    bank: Bank
    volatility: Volatility
    profile: WeeklyProfile
    clock: Clock
    """At the end of the latest window."""
    log_unit: Scalar
    """The log of the sales a second in the first window that had any. The level is measured from it."""
    has_sold: Flag

    @classmethod
    def blank(cls, terms: int, members: int) -> "Forecaster":
        """Before any window."""
        parts = Bank.empty(terms, members), Volatility.unknown(), WeeklyProfile.blank(), Clock.start()
        return cls(*parts, log_unit=jnp.zeros(()), has_sold=jnp.asarray(False))

    def elapse(self, daily_drift: np.ndarray, elapsed: Scalar, seconds: Scalar, others: ByTerm) -> "Forecaster":
        """Move on to the next window. Until something sells, each window starts afresh from the prior.

        Args:
            daily_drift: Each member's standard deviation of the level's change in a day.
            elapsed: Seconds since the end of the last window.
            seconds: The length of the new one.
            others: The variance that the terms after the traffic's gain.
        """
        kept, added = traffic.drift(self.volatility, daily_drift, elapsed, seconds, ~self.has_sold)
        kept = self.has_sold * jnp.concatenate([kept, jnp.ones_like(others)])
        clock = self.clock.after(elapsed)
        return self._replace(
            bank=self.bank.elapse(kept, jnp.concatenate([added, others])),
            profile=self.profile.move_to(clock.seconds - seconds / 2),
            clock=clock,
        )

    def features(self, seconds: Scalar, trend_days: Scalar) -> Float[Array, " terms"]:
        """The multipliers of the traffic's terms in the present window."""
        cycles = traffic.cycles_at(self.clock.seconds - seconds / 2, seconds)
        return jnp.concatenate([jnp.stack([1.0, trend_days, 1.0, 1.0, self.profile.now]), cycles])

    def expects_sales(self, features: ByTerm, weight: ByMember, seconds: Scalar) -> Flag:
        """Whether so many sales are due that an empty window can only mean that no one came."""
        log_median = (weight * features * self.bank.mean).sum() + self.log_unit + jnp.log(seconds)
        shape = 2 / (self.volatility.noise + self.volatility.burst)
        log_odds_of_none = -shape * jnp.log1p(jnp.exp(jnp.minimum(log_median, counts.LARGEST_EXPONENT)) / shape)
        return self.has_sold & (log_odds_of_none < _SURPRISING_SILENCE)

    def observe(self, features: ByTerm, weight: ByMember, count: Count) -> tuple["Forecaster", ByMember]:
        """Learn from the present window's count, and return each member's log-likelihood too."""
        is_first = ~self.has_sold & count.is_known & (count.sales > 0)
        log_unit = jnp.where(is_first, jnp.log(count.sales) - count.log_exposure, self.log_unit)
        has_sold = self.has_sold | is_first
        count = count._replace(log_exposure=count.log_exposure + log_unit, is_known=count.is_known & has_sold)
        bank, evidence = counts.observe(self.bank, features, count, traffic.shock(len(features)))
        residual, variance = (weight * evidence.residual).sum(), (weight * evidence.variance).sum()
        volatility = self.volatility.learn(residual, variance, count.is_known & ~count.is_full)
        profile = self.profile.record((weight * bank.mean).sum(axis=1), count.is_known)
        return Forecaster(bank, volatility, profile, self.clock, log_unit, has_sold), evidence.log_likelihood
