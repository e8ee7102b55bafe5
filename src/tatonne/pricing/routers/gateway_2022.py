"""The Graph gateway's selection rule of 2022 (edgeandnode/gateway at 19b78cbf), as expected shares."""

from typing import Annotated, Any

import jax.numpy as jnp
from jaxtyping import Array, Int
from pydantic import Field

from tatonne.core.spec import Fraction, NonNegative
from tatonne.pricing.routers.splitting import BySeller, Offers, SplitRouter
from tatonne.pricing.trade import Seller

_GOLDEN = (5**0.5 - 1) / 2
_SECONDS_PER_BLOCK = 12
_SORT_ABOVE = 24


def latency_score(milliseconds: Any) -> Any:
    """s(0) / s(x), with s(x) = 1 + exp((x − 400) / 300)."""
    return (1 + jnp.exp(-400 / 300)) / (1 + jnp.exp(jnp.minimum((milliseconds - 400) / 300, 60)))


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

    def _threshold(self) -> Any:
        weight = self.price_weight
        root = jnp.sqrt(4 * _GOLDEN**2 * weight + (weight - 1) ** 2)
        return self.fee_floor * (root - 2 * _GOLDEN**2 - weight + 1) / (2 * _GOLDEN)

    def cliffs(self) -> tuple[Any, ...]:
        return 1.0, self._threshold()

    def fee(self, ask: BySeller) -> BySeller:
        return jnp.where(ask < self._threshold(), 0.75 * (self._threshold() + ask), ask)

    def _merit(self, sellers: Seller) -> BySeller:
        """Security × freshness × performance × reputation. A failure counts at twice the latency."""
        security = -jnp.expm1(-0.0008 * self.slashable_usd_per_grt * sellers.stake)
        freshness = (-jnp.expm1(-5 * _SECONDS_PER_BLOCK / jnp.maximum(sellers.seconds_behind, 1e-3))) ** 3
        answered, failed = (latency_score((times * sellers.latency_ms) ** 1.1) for times in (1, 2))
        performance = sellers.quality * answered + (1 - sellers.quality) * failed
        return security * freshness * performance * sellers.quality**2

    def weights(self, offers: Offers) -> BySeller:
        eligible = (offers.ask <= 1) & offers.acceptable
        cheapness = jnp.maximum(1 / (self.fee(offers.ask) + _GOLDEN) - _GOLDEN, 1e-18) ** self.price_weight
        utility = eligible * jnp.maximum(cheapness * self._merit(offers.sellers), 1e-30)
        # The draw u at which each seller enters. Between entries, those inside share by tickets.
        entry = jnp.maximum(1 - utility / jnp.maximum(utility.max(), 1e-30), 0) ** (1 / self.choosiness)
        entry = jnp.where(utility == utility.max(), 0, entry)
        tickets = eligible * jnp.log1p((offers.sellers.stake + 1000) / 100)
        order, rank = _ranking(entry)
        per_ticket = jnp.diff(entry[order], append=1.0) / jnp.maximum(jnp.cumsum(tickets[order]), 1e-30)
        return tickets * jnp.cumsum(per_ticket[::-1])[::-1][rank]


def _ranking(values: BySeller) -> tuple[Int[Array, " sellers"], Int[Array, " sellers"]]:
    """The sorting order and its inverse. For a few values, comparing all pairs is far quicker than XLA's sort."""
    places = jnp.arange(len(values))
    if len(values) > _SORT_ABOVE:
        order = jnp.argsort(values)
        return order, jnp.zeros_like(order).at[order].set(places)
    rank = jnp.where(places < places[:, None], values <= values[:, None], values < values[:, None]).sum(axis=1)
    return (places * (rank == places[:, None])).sum(axis=1), rank
