"""The sandbox's markets: the `gateway-2026` router, ticking for every deployment at once."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.compiling import compile_kernel
from tatonne.pricing.demand import Cliff
from tatonne.pricing.routers.gateway_2026 import Gateway2026, GatewayState
from tatonne.pricing.routers.splitting import Offers
from tatonne.pricing.trade import Seller

TICK = 5.0
"""Seconds in one step of the router."""
_HALF_HOUR = 1800
_RIVALS_MS = (150, 200, 250)


class Market(NamedTuple):
    """One deployment: our latency against three rivals, whose asks are in units of the budget."""

    latency_ms: float = 80.0
    rival_ask: float = 0.3
    traffic: float = 10.0
    several_roots: float = 0.0


MARKETS = (Market(), Market(rival_ask=0.2, traffic=3), Market(latency_ms=120, several_roots=0.2, traffic=20))


def _tick(row: Array, memory: GatewayState, ask: Array, required: Array) -> tuple[GatewayState, Array]:
    market, ones = Market._make(row), jnp.ones(1 + len(_RIVALS_MS))
    sellers = jax.tree.map(lambda trait: trait * ones, Seller())
    sellers = sellers.model_copy(update={"latency_ms": jnp.array([market.latency_ms, *_RIVALS_MS])})
    asks = jnp.append(ask, market.rival_ask * ones[1:])
    # Rivals are taken to keep their own checks off, so only we refuse receipts.
    offers = Offers(asks, sellers, Cliff(), ones > 0, ones, market.traffic, TICK, ones > 0)
    router = Gateway2026().model_copy(update={"several_roots": market.several_roots})
    memory, routing = router.tick(memory, offers, jnp.append(required, 0 * ones[1:]))
    return memory, jnp.stack([routing.queries[0], routing.refused[0], routing.fees[0]]) * market.traffic * TICK


def _run(
    markets: Array, memory: GatewayState, asks: Array, required: Array, ticks: Array
) -> tuple[GatewayState, Array]:
    def tick(_: int, loop: tuple[GatewayState, Array]) -> tuple[GatewayState, Array]:
        memory, so_far = loop
        memory, flows = jax.vmap(_tick)(markets, memory, asks, required)
        return memory, so_far + flows

    return jax.lax.fori_loop(0, ticks, tick, (memory, jnp.zeros((len(markets), 3))))


class Gateway:
    """The simulated gateway, which shares out each deployment's queries between the indexer and three rivals."""

    def __init__(self, markets: Sequence[Market]) -> None:
        self._markets = np.array(markets, np.float32)
        fresh = Gateway2026().init(Seller.model_construct(quality=np.ones(1 + len(_RIVALS_MS))))
        self._fresh = jax.tree.map(lambda part: np.repeat(np.asarray(part)[None], len(markets), axis=0), fresh)
        self._memory, zeros = self._fresh, np.zeros(len(markets), np.float32)
        self._program = compile_kernel(_run, self._markets, self._fresh, zeros, zeros, np.int32(0))

    def advance(self, asks: np.ndarray, required: np.ndarray, ticks: int) -> np.ndarray:
        """Expected queries served, receipts refused and fees, by deployment. Money is in units of the budget."""
        asks, required = asks.astype(np.float32), required.astype(np.float32)
        self._memory, flows = self._program(self._markets, self._memory, asks, required, np.int32(ticks))
        return np.asarray(flows, float)

    def steady_fees(self, asks: np.ndarray) -> np.ndarray:
        """Fees a second from asking this for ever, measured over the second of two half-hours."""
        asks, ticks = np.broadcast_to(asks, len(self._markets)).astype(np.float32), np.int32(_HALF_HOUR / TICK)
        settled, _ = self._program(self._markets, self._fresh, asks, asks, ticks)
        _, flows = self._program(self._markets, settled, asks, asks, ticks)
        _, _, fees = np.asarray(flows, float).T
        return fees / _HALF_HOUR
