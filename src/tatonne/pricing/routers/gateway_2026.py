"""The Graph's gateway today (edgeandnode/gateway 27.6.0, candidate-selection 8bc7d42), in expectation.

It asks up to three sellers at once and pays each the larger of its ask and a share of a floor, which a
controller moves so that a request anywhere in the network costs about the budget. Money is in units of the budget.
"""

from typing import Annotated, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from pydantic import Field

from tatonne.core.spec import Fraction
from tatonne.pricing.arrays import BySeller, Flag, Index, Scalar
from tatonne.pricing.routers.gateway_2022 import latency_score
from tatonne.pricing.routers.splitting import Offers, Router, Routing
from tatonne.pricing.trade import Seller

# The numbers below are the gateway's own, apart from the last four.
_SELECTED = 3
"""The most sellers that are asked at once."""
_SUCCESS_POWER, _LEAST_SUCCESS_SCORE, _LEAST_LATENCY_SCORE = 7, 1e-8, 0.001
"""A set of sellers scores its chance of success to this power, and neither score falls below its least."""
_FRESHNESS_SCALE, _FRESHNESS_SLOPE, _FRESHNESS_MIDPOINT = 1.532, 0.021, 30
"""The score for lagging behind the chain is a logistic curve in seconds, scaled to about 1 at no lag."""
_SECURITY_PER_GRT = 1.6e-5
"""The score for stake is 1 − exp(−this × stake)."""
_LEAST_FEE = 0.01
"""A gain in score is divided by the fee, but by no less than this."""
_MOST_SUCCESS = 0.99
"""No seller is taken to be more reliable than this."""
_FAST_WEIGHT, _SLOW_WEIGHT = 0.8, 0.2
"""An estimate blends the fast counts and the slow ones in these parts."""
_SHUFFLE_SECONDS = 30.0
_DECAY = np.array([[0.95], [0.999]])
"""What the fast and the slow counts keep of themselves each second."""
_BINS = np.cumsum([32] * 4 + [64] * 4 + [128] * 4 + [256] * 4 + [512] * 4 + [1024] * 4 + [2048] * 4 + [4096])
"""The upper edges of the histogram of latencies, in milliseconds."""
_INTEGRAL_GAIN, _ERROR_KEPT = 0.2, 0.996
_LEAK = 4.0 ** -np.arange(6)
"""The floor is the gain times a sum of past errors, held in six frames. Each second, a frame passes this part of itself
to the next, and all keep `_ERROR_KEPT` of what they then hold."""
_GAINS = np.cumprod([1, *(_ERROR_KEPT * _LEAK[:-1] / (1 - _ERROR_KEPT * (1 - _LEAK[1:])))])
_RESTING_ERRORS, _RESTING_FLOOR = _GAINS / (1 + _INTEGRAL_GAIN * _GAINS.sum()), 0.98
"""Where the frames and the floor settle on a gateway that has been running."""
_ROUNDS = 2
"""If every seller asked fails, the gateway tries the next best. A third round is too rare to matter."""
_MOST_CONTROL_SECONDS = 100
"""The controller takes at most this many steps in one tick."""
_MOST_RANKED = 100
"""With more sellers than this, comparing all pairs of them would be slow."""
_TIE = 1e-4
"""Merits within this part of each other are tied."""


class GatewayState(NamedTuple):
    """What the gateway remembers of its sellers and its spending."""

    successes: Float[Array, "2 sellers"]
    """Fading counts of each seller's answers: a fast row and a slow one."""
    failures: Float[Array, "2 sellers"]
    errors: Float[Array, " frames"]
    """The controller's six frames."""
    floor: Scalar
    """The least that one request pays in all."""
    turn: Index
    """Selections so far."""
    seconds: Scalar
    """The time since the list of sellers was last shuffled."""
    shuffles: Index


class _Candidates(NamedTuple):
    success: Array
    latency: Array
    behind: Array
    stake: Array
    fee: Array


class _Selection(NamedTuple):
    chosen: Bool[Array, " sellers"]
    members: Float[Array, "fields slots"]
    """The chosen candidates' fields."""
    score: Scalar
    is_growing: Flag


def _score(sets: _Candidates, present: Array) -> Array:
    """The score of each set of sellers. Members lie along the first axis. The first answer to arrive counts."""
    success, places = sets.success * present, np.arange(len(present))[:, None, None]
    own, other = sets.latency[:, None], sets.latency
    ahead = jnp.where(places < places.swapaxes(0, 1), own <= other, own < other)
    first = success * jnp.where(ahead, 1 - success[:, None], 1).prod(axis=0)
    alone = present.sum(axis=0) == 1
    harmonic_mean = jnp.floor(1 / (first / sets.latency).sum(axis=0))
    latency = jnp.where(alone, (sets.latency * present).sum(axis=0), harmonic_mean)
    behind, stake = (sets.behind * present).max(axis=0), jnp.where(present, sets.stake, jnp.inf).min(axis=0)
    score = (
        jnp.maximum(first.sum(axis=0) ** _SUCCESS_POWER, _LEAST_SUCCESS_SCORE)
        * jnp.clip(latency_score(latency), _LEAST_LATENCY_SCORE, 1)
        * (1e-16 + _FRESHNESS_SCALE * jax.nn.sigmoid(-_FRESHNESS_SLOPE * (behind - _FRESHNESS_MIDPOINT)))
        * -jnp.expm1(-_SECURITY_PER_GRT * stake)
    )
    return jnp.where(alone | ((sets.fee * present).sum(axis=0) <= 1), score, 0)


def select(candidates: _Candidates, available: Array, order: Array) -> Array:
    """Up to three times, add whoever raises the score most for its fee. Ties go to the highest in `order`."""
    places = jnp.arange(len(available))
    favour = 1 + _TIE * order
    table, slots = jnp.stack(candidates), np.arange(_SELECTED)[:, None]

    def add(slot: Index, found: _Selection) -> _Selection:
        chosen, members, score, is_growing = found
        sets = _Candidates(*jnp.where(slots == slot, table[:, None], members[..., None]))
        gain = _score(sets, jnp.broadcast_to(slots <= slot, sets.fee.shape)) - score
        merit = jnp.where(available & ~chosen, favour * gain / jnp.maximum(candidates.fee, _LEAST_FEE), -jnp.inf)
        best = places == merit.argmax()
        is_growing &= merit.max() > 0
        members = jnp.where(slots[:, 0] == slot, (table * best).sum(axis=1, keepdims=True), members)
        return _Selection(chosen | (best & is_growing), members, score + (gain * best).sum(), is_growing)

    nobody = _Selection(jnp.zeros_like(available), jnp.ones((len(table), _SELECTED)), jnp.zeros(()), jnp.asarray(True))
    return jax.lax.fori_loop(0, _SELECTED, add, nobody).chosen


class Gateway2026(Router[GatewayState]):
    """The Graph's gateway today. It asks up to three sellers at once, and pays each at least a share of a floor.

    A seller refuses any receipt worth less than its own price, and each refusal lowers its score.
    """

    settling_steps: ClassVar[int] = 8

    several_roots: Fraction = 0.0
    """The share of queries with two root fields. Agora charges for each, but the gateway pays for one."""
    estimates: Literal["learnt", "fixed"] = "learnt"
    """Whether it scores sellers on what it has seen of them, or on their traits."""
    least_floor: Fraction = 0.25
    """The lowest that the floor may go, in units of the budget: 1e-5 USD, over a budget of 4e-5 USD."""
    network_share: Fraction = 0.0
    """This market's part of the gateway's traffic. The floor is one for the whole network, in the rest of which nobody
    asks more than it. At 0 no seller here can move it; at 1 this market is the whole network."""
    ties: Literal["shuffled", "last", "rotating"] = "shuffled"
    """The gateway gives a tie to the last in its list, which it reshuffles every 30 s. The list may also keep its
    order, or rotate at each selection."""
    ticks: Annotated[int, Field(ge=1, le=600)] = 12
    """How often in a step it selects afresh."""

    def init(self, sellers: Seller) -> GatewayState:
        counts = jnp.zeros((2, *jnp.shape(sellers.quality)))
        return GatewayState(
            counts,
            counts,
            jnp.asarray(_RESTING_ERRORS, float),
            jnp.asarray(_RESTING_FLOOR),
            jnp.int32(0),
            jnp.zeros(()),
            jnp.int32(0),
        )

    def cliffs(self) -> tuple[float, ...]:
        return _LEAST_FEE, 1.0

    def _candidates(self, memory: GatewayState, offers: Offers) -> _Candidates:
        sellers = offers.sellers
        success, latency = jnp.asarray(_MOST_SUCCESS * sellers.quality), jnp.asarray(sellers.latency_ms)
        if self.estimates == "learnt":
            fast, slow = (memory.successes + 1) / (memory.successes + 1 + memory.failures)
            recent, ever = memory.successes + memory.failures
            slowest = jnp.where(latency <= _BINS[:, None], _BINS[:, None], _BINS[-1]).min(axis=0)
            success = _MOST_SUCCESS * (_FAST_WEIGHT * fast + _SLOW_WEIGHT * slow)
            binned = jnp.where(ever > 0, slowest, _BINS[0])
            latency = jnp.floor(_FAST_WEIGHT * latency * jnp.minimum(recent, 1) + _SLOW_WEIGHT * binned)
        behind, stake = jnp.asarray(sellers.seconds_behind), jnp.asarray(sellers.stake)
        return _Candidates(success, latency, behind, stake, jnp.minimum(offers.ask, 1))

    def _order(self, memory: GatewayState, sellers: int) -> Array:
        """Each seller's place in the gateway's list, from 0 to 1. Every seed sees the same shuffles."""
        if self.ties == "shuffled":
            draws = jax.random.uniform(jax.random.fold_in(jax.random.PRNGKey(0), memory.shuffles), (sellers,))
            # As ranks, so that float32 can tell any two apart, while there are few enough to compare in pairs.
            return draws if sellers > _MOST_RANKED else (draws[:, None] > draws).sum(axis=1) / sellers
        turn = memory.turn if self.ties == "rotating" else 0
        return (jnp.arange(sellers) + turn) % sellers / sellers

    def tick(self, memory: GatewayState, offers: Offers, required: BySeller) -> tuple[GatewayState, Routing]:
        """Route a short stretch of time, with one selection of sellers.

        Args:
            memory: The gateway's state before it.
            offers: The asks, the sellers, and the length of the stretch.
            required: What each seller demands for one root field, in units of the budget.

        Returns:
            The state after it, and each seller's expected business.
        """
        candidates, quality = self._candidates(memory, offers), offers.sellers.quality
        mix, roots = jnp.stack([1 - self.several_roots, self.several_roots])[:, None], np.array([[1.0], [2.0]])

        order = self._order(memory, len(offers.ask))

        def attempt(left: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
            available, waiting = left
            chosen = select(candidates, available, order)
            share = chosen / jnp.maximum(chosen.sum(), 1)
            fee = jnp.maximum(candidates.fee, memory.floor * share)
            accepts, sent = roots * required <= fee, waiting * chosen
            failing = (1 - chosen * accepts * quality).prod(axis=1, keepdims=True)
            served = sent * accepts * quality
            delivered = served * waiting * (1 - failing) / (served.sum(axis=1, keepdims=True) + 1e-30)
            sums = [part.sum(axis=0) for part in (sent, served, delivered, served * fee, sent * ~accepts)]
            return (available & ~chosen, waiting * failing), (jnp.stack(sums), share)

        _, (rounds, shares) = jax.lax.scan(attempt, (offers.listed, mix), length=_ROUNDS)
        sent_by_round = rounds[:, 0]
        sent, served, delivered, fees, refused = rounds.sum(axis=0)

        def control(_: Index, state: tuple[Array, Scalar]) -> tuple[Array, Scalar]:
            errors, floor = state
            spent = (sent_by_round * jnp.maximum(candidates.fee, floor * shares)).sum()
            spent = self.network_share * spent + (1 - self.network_share) * floor
            errors = jnp.append(1 - spent, _ERROR_KEPT * ((1 - _LEAK[1:]) * errors[1:] + _LEAK[:-1] * errors[:-1]))
            return errors, jnp.clip(_INTEGRAL_GAIN * errors.sum(), self.least_floor, 1)

        # The controller steps once in each second that had a query.
        busy_seconds = offers.seconds * jnp.minimum(offers.traffic, 1)
        control_steps = jnp.ceil(jnp.minimum(busy_seconds, _MOST_CONTROL_SECONDS)).astype(int)
        errors, floor = jax.lax.fori_loop(0, control_steps, control, (memory.errors, memory.floor))
        kept = _DECAY**offers.seconds
        fresh = offers.traffic * _DECAY * (1 - kept) / (1 - _DECAY)
        counts = (kept * memory.successes + fresh * served, kept * memory.failures + fresh * (sent - served))
        routing = Routing(served, delivered, fees, delivered * offers.worth - fees, refused)
        shuffles, seconds = jnp.divmod(memory.seconds + offers.seconds, _SHUFFLE_SECONDS)
        return GatewayState(*counts, errors, floor, memory.turn + 1, seconds, memory.shuffles + (shuffles > 0)), routing

    def route(self, memory: GatewayState, offers: Offers) -> tuple[GatewayState, Routing]:
        return _mean_of_ticks(self, memory, offers)


@jax.jit  # so that it is traced once, though the market routes both in each step and in its search for the best price
def _mean_of_ticks(gateway: Gateway2026, memory: GatewayState, offers: Offers) -> tuple[GatewayState, Routing]:
    short = offers._replace(seconds=offers.seconds / gateway.ticks)
    memory, ticks = jax.lax.scan(lambda now, _: gateway.tick(now, short, offers.ask), memory, length=gateway.ticks)
    return memory, jax.tree.map(lambda part: part.mean(axis=0), ticks)
