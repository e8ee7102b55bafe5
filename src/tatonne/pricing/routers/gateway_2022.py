"""The Graph gateway's selection rule of 2022 (edgeandnode/gateway at 19b78cbf), as expected shares."""

from typing import Annotated

import jax.numpy as jnp
from jaxtyping import Array, Int
from pydantic import Field

from tatonne.core.spec import Fraction, NonNegative
from tatonne.pricing.arrays import BySeller, Scalar
from tatonne.pricing.routers.splitting import Offers, SplitRouter
from tatonne.pricing.trade import Seller

_GOLDEN = (5**0.5 - 1) / 2
_SECONDS_PER_BLOCK = 12
_SORT_ABOVE = 24
"""With more sellers than this, a sort is quicker than comparing all pairs."""
_LARGEST_EXPONENT = 60
"""Keeps an exponential within float32."""
_LATENCY_MIDPOINT, _LATENCY_SCALE, _LATENCY_POWER = 400, 300, 1.1
"""These and the numbers below are the gateway's own. Its latency score is a logistic curve in milliseconds."""
_RAISED_FEE = 0.75
"""An ask under the threshold is paid this part of the sum of the two."""
_SECURITY_PER_USD = 0.0008
"""The security score is 1 − exp(−this × the dollars that can be slashed)."""
_BLOCKS_TOLERATED, _FRESHNESS_WEIGHT, _REPUTATION_WEIGHT = 5, 3, 2
"""The freshness score falls once a seller is about so many blocks behind. The weights are exponents."""
_FREE_STAKE, _STAKE_UNIT = 1000, 100
"""A seller's tickets in the draw are log(1 + (stake + the first) / the second), with stake in GRT."""


def latency_score(milliseconds: Array) -> Array:
    """The gateway's score for a latency x, from 1 down to 0: s(0) / s(x), with s(x) = 1 + exp((x − 400) / 300)."""
    exponent = jnp.minimum((milliseconds - _LATENCY_MIDPOINT) / _LATENCY_SCALE, _LARGEST_EXPONENT)
    return (1 + jnp.exp(-_LATENCY_MIDPOINT / _LATENCY_SCALE)) / (1 + jnp.exp(exponent))


class Gateway2022(SplitRouter):
    """Raises low asks towards a fee floor, then draws among the sellers whose utility is near the best."""

    price_weight: Annotated[float, Field(ge=0.01, le=10)] = 0.5
    """How much the fee counts in a seller's utility. The gateway allowed 0.5 to 1."""
    fee_floor: Fraction = 1.0
    """Scales the threshold below which asks are raised; 0 pays what is asked."""
    choosiness: Annotated[float, Field(ge=0.01, le=100)] = 1.1
    """A seller stays in the draw if U ≥ U_max · (1 − u^choosiness), for u uniform."""
    slashable_usd_per_grt: NonNegative = 0.0025
    """The dollars that a seller can lose for each GRT of stake."""

    def _threshold(self) -> Scalar:
        weight = self.price_weight
        root = jnp.sqrt(4 * _GOLDEN**2 * weight + (weight - 1) ** 2)
        return self.fee_floor * (root - 2 * _GOLDEN**2 - weight + 1) / (2 * _GOLDEN)

    def cliffs(self) -> tuple[Scalar | float, ...]:
        return 1.0, self._threshold()

    def fee(self, ask: BySeller) -> BySeller:
        return jnp.where(ask < self._threshold(), _RAISED_FEE * (self._threshold() + ask), ask)

    def _merit(self, sellers: Seller) -> BySeller:
        """Security × freshness × performance × reputation. A failure counts at twice the latency."""
        security = -jnp.expm1(-_SECURITY_PER_USD * self.slashable_usd_per_grt * sellers.stake)
        behind = jnp.maximum(sellers.seconds_behind, 1e-3)
        freshness = (-jnp.expm1(-_BLOCKS_TOLERATED * _SECONDS_PER_BLOCK / behind)) ** _FRESHNESS_WEIGHT
        answered, failed = (latency_score((times * sellers.latency_ms) ** _LATENCY_POWER) for times in (1, 2))
        performance = sellers.quality * answered + (1 - sellers.quality) * failed
        return security * freshness * performance * sellers.quality**_REPUTATION_WEIGHT

    def weights(self, offers: Offers) -> BySeller:
        eligible = (offers.ask <= 1) & offers.acceptable
        cheapness = jnp.maximum(1 / (self.fee(offers.ask) + _GOLDEN) - _GOLDEN, 1e-18) ** self.price_weight
        utility = eligible * jnp.maximum(cheapness * self._merit(offers.sellers), 1e-30)
        # The draw u at which each seller enters. Between entries, those inside share by tickets.
        entry = jnp.maximum(1 - utility / jnp.maximum(utility.max(), 1e-30), 0) ** (1 / self.choosiness)
        entry = jnp.where(utility == utility.max(), 0, entry)
        tickets = eligible * jnp.log1p((offers.sellers.stake + _FREE_STAKE) / _STAKE_UNIT)
        order, rank = _ranking(entry)
        per_ticket = jnp.diff(entry[order], append=1.0) / jnp.maximum(jnp.cumsum(tickets[order]), 1e-30)
        from_each_entry = jnp.cumsum(per_ticket[::-1])[::-1]
        return tickets * from_each_entry[rank]


def _ranking(values: BySeller) -> tuple[Int[Array, " sellers"], Int[Array, " sellers"]]:
    """The sorting order and its inverse. For a few values, comparing all pairs is far quicker than XLA's sort."""
    places = jnp.arange(len(values))
    if len(values) > _SORT_ABOVE:
        order = jnp.argsort(values)
        return order, jnp.zeros_like(order).at[order].set(places)
    rank = jnp.where(places < places[:, None], values <= values[:, None], values < values[:, None]).sum(axis=1)
    return (places * (rank == places[:, None])).sum(axis=1), rank
