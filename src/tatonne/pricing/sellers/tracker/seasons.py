"""The tracker's view of daily and weekly cycles, from the model of traffic that the demand model uses too."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from tatonne.pricing.arrays import Flag, Scalar
from tatonne.pricing.forecast import traffic
from tatonne.pricing.forecast.counts import Count
from tatonne.pricing.forecast.forecaster import Forecaster
from tatonne.pricing.trade import Window

_DAILY_DRIFT = np.array([0.1], np.float32)
"""The standard deviation of the change of log-traffic in a day."""
_IS_SEASONAL = np.arange(traffic.TERMS) >= traffic.PROFILE
_LEAST_DEMAND = 0.5
"""Windows in which the price is thought to have turned away more than this say too little about the traffic."""


class Seasons(NamedTuple):
    """A forecast of traffic, by which the tracker tells the time of day from the effect of its price."""

    forecaster: Forecaster
    features: Float[Array, " objective"]
    """The multipliers of the traffic's terms in the latest window."""

    @classmethod
    def blank(cls) -> "Seasons":
        """Before any window."""
        return cls(Forecaster.blank(traffic.TERMS, 1), jnp.zeros(traffic.TERMS))

    def elapse(self, window: Window) -> tuple["Seasons", Scalar]:
        """Move on to a window. Also return its seasonal traffic over that of the window before."""
        forecaster = self.forecaster.elapse(_DAILY_DRIFT, window.elapsed(), window.seconds, jnp.zeros((0, 1)))
        features = forecaster.features(window.seconds, jnp.zeros(()))
        change = (_IS_SEASONAL * (features - self.features) * forecaster.bank.mean[:, 0]).sum()
        return Seasons(forecaster, features), jnp.exp(change)

    def observe(self, sales: Scalar, demand: Scalar, seconds: Scalar, is_full: Flag, is_known: Flag) -> "Seasons":
        """Learn from a window in which the price is thought to have sold `demand` times what the best one would."""
        features, weight = self.features[:, None], jnp.ones(1)
        is_closed = (sales == 0) & self.forecaster.expects_sales(features, weight, seconds)
        is_known &= ~is_closed & (demand > _LEAST_DEMAND)
        count = Count(sales, jnp.log(seconds * jnp.maximum(demand, _LEAST_DEMAND)), is_full, is_known)
        return self._replace(forecaster=self.forecaster.observe(features, weight, count)[0])
