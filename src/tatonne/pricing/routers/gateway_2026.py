"""The Graph's gateway today (edgeandnode/gateway 27.6.0, candidate-selection 8bc7d42), in expectation.

It asks up to three sellers at once and pays each the larger of its ask and a share of a floor, which a
controller moves so that a request anywhere in the network costs about the budget.
 Money is in units of the budget.
"""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from tatonne.core.spec import Fraction
from tatonne.pricing.routers.gateway_2022 import latency_score
from tatonne.pricing.routers.splitting import BySeller, Offers, Router, Routing
from tatonne.pricing.trade import Seller

_SELECTED = 3
_TIE = 1e-4
"""Merits within this part of each other are tied."""
_SHUFFLE_SECONDS = 30.0
_MOST_RANKED = 100
_DECAY = np.array([[0.95], [0.999]])
"""Each second, of the fast and the slow counts."""
_BINS = np.cumsum([32] * 4 + [64] * 4 + [128] * 4 + [256] * 4 + [512] * 4 + [1024] * 4 + [2048] * 4 + [4096])
_LEAK = 4.0 ** -np.arange(6)
_GAINS = np.cumprod([1, *(0.996 * _LEAK[:-1] / (1 - 0.996 * (1 - _LEAK[1:])))])
_RESTING_ERRORS = _GAINS / (1 + 0.2 * _GAINS.sum())


class Memory(NamedTuple):
    successes: Any
    """Shaped (fast or slow, seller)."""
    failures: Any
    errors: Any
    """The controller's six frames."""
    floor: Any
    turn: Any
    seconds: Any
    """Since the list was last shuffled."""
    shuffles: Any


class _Candidates(NamedTuple):
    success: Any
    latency: Any
    behind: Any
    stake: Any
    fee: Any


def _score(sets: _Candidates, present: Any) -> Any:
    """Of sets whose members lie along the first axis. The first answer to arrive counts."""
    success, places = sets.success * present, np.arange(len(present))[:, None, None]
    own, other = sets.latency[:, None], sets.latency
    ahead = jnp.where(places < places.swapaxes(0, 1), own <= other, own < other)
    first = success * jnp.where(ahead, 1 - success[:, None], 1).prod(axis=0)
    alone = present.sum(axis=0) == 1
    latency = jnp.where(alone, (sets.latency * present).sum(axis=0), jnp.floor(1 / (first / sets.latency).sum(axis=0)))
    behind, stake = (sets.behind * present).max(axis=0), jnp.where(present, sets.stake, jnp.inf).min(axis=0)
    score = (
        jnp.maximum(first.sum(axis=0) ** 7, 1e-8)
        * jnp.clip(latency_score(latency), 0.001, 1)
        * (1e-16 + 1.532 * jax.nn.sigmoid(-0.021 * (behind - 30)))
        * -jnp.expm1(-1.6e-5 * stake)
    )
    return jnp.where(alone | ((sets.fee * present).sum(axis=0) <= 1), score, 0)


def select(candidates: _Candidates, available: Any, order: Any) -> Any:
    """Up to three times, add whoever raises the score most for its fee. Ties go to the highest in `order`."""
    places = jnp.arange(len(available))
    favour = 1 + _TIE * order
    table, slots = jnp.stack(candidates), np.arange(_SELECTED)[:, None]

    def add(slot: Any, found: Any) -> Any:
        chosen, members, score, going = found
        sets = _Candidates(*jnp.where(slots == slot, table[:, None], members[..., None]))
        gain = _score(sets, jnp.broadcast_to(slots <= slot, sets.fee.shape)) - score
        merit = jnp.where(available & ~chosen, favour * gain / jnp.maximum(candidates.fee, 0.01), -jnp.inf)
        best = places == merit.argmax()
        going &= merit.max() > 0
        members = jnp.where(slots[:, 0] == slot, (table * best).sum(axis=1, keepdims=True), members)
        return chosen | (best & going), members, score + (gain * best).sum(), going

    return jax.lax.fori_loop(
        0, _SELECTED, add, (jnp.zeros_like(available), jnp.ones((len(table), _SELECTED)), 0.0, True)
    )[0]


class Gateway2026(Router):
    """A seller refuses any receipt worth less than its own price, and each refusal lowers its score."""

    settling_steps: ClassVar[int] = 8

    several_roots: Fraction = 0.0
    """The share of queries with two root fields. Agora charges for each, but the gateway pays for one."""
    estimates: Literal["learnt", "fixed"] = "learnt"
    """Whether it scores sellers on what it has seen of them, or on their traits."""
    least_floor: Fraction = 0.25
    """1e-5 USD, over a budget of 4e-5 USD."""
    network_share: Fraction = 0.0
    """This market's part of the gateway's traffic. The floor is one for the whole network, in the rest of which nobody
    asks more than it. At 0 no seller here can move it; at 1 this market is the whole network."""
    ties: Literal["shuffled", "last", "rotating"] = "shuffled"
    """The gateway gives a tie to the last in its list, which it reshuffles every 30 s. The list may also keep its
    order, or rotate at each selection."""
    ticks: Annotated[int, Field(ge=1, le=600)] = 12
    """How often in a step it selects afresh."""

    def init(self, sellers: Seller) -> Memory:
        counts = jnp.zeros((2, *jnp.shape(sellers.quality)))
        # The frames at which the floor rests, as on a gateway that has been running.
        return Memory(
            counts,
            counts,
            jnp.asarray(_RESTING_ERRORS, float),
            jnp.asarray(0.98),
            jnp.int32(0),
            jnp.zeros(()),
            jnp.int32(0),
        )

    def cliffs(self) -> tuple[Any, ...]:
        return 0.01, 1.0

    def _candidates(self, memory: Memory, offers: Offers) -> _Candidates:
        sellers = offers.sellers
        success, latency = jnp.asarray(0.99 * sellers.quality), jnp.asarray(sellers.latency_ms)
        if self.estimates == "learnt":
            fast, slow = (memory.successes + 1) / (memory.successes + 1 + memory.failures)
            recent, ever = memory.successes + memory.failures
            slowest = jnp.where(latency <= _BINS[:, None], _BINS[:, None], _BINS[-1]).min(axis=0)
            success = 0.99 * (0.8 * fast + 0.2 * slow)
            latency = jnp.floor(0.8 * latency * jnp.minimum(recent, 1) + 0.2 * jnp.where(ever > 0, slowest, 32))
        return _Candidates(success, latency, sellers.seconds_behind, sellers.stake, jnp.minimum(offers.ask, 1))

    def _order(self, memory: Memory, sellers: int) -> Any:
        """Each seller's place in the gateway's list, from 0 to 1. Every seed sees the same shuffles."""
        if self.ties == "shuffled":
            draws = jax.random.uniform(jax.random.fold_in(jax.random.PRNGKey(0), memory.shuffles), (sellers,))
            # As ranks, so that float32 can tell any two apart, while there are few enough to compare in pairs.
            return draws if sellers > _MOST_RANKED else (draws[:, None] > draws).sum(axis=1) / sellers
        return (jnp.arange(sellers) + (memory.turn if self.ties == "rotating" else 0)) % sellers / sellers

    def tick(self, memory: Memory, offers: Offers, required: BySeller) -> tuple[Memory, Routing]:
        """`offers.seconds` with one selection. `required` is what each seller demands for a root field."""
        candidates, quality = self._candidates(memory, offers), offers.sellers.quality
        mix, roots = jnp.stack([1 - self.several_roots, self.several_roots])[:, None], np.array([[1.0], [2.0]])

        order = self._order(memory, len(offers.ask))

        def attempt(left: Any, _: Any) -> Any:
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

        # If every seller asked fails, it tries the next best. A third round is too rare to matter.
        rounds, shares = jax.lax.scan(attempt, (offers.listed, mix), length=2)[1]
        sent, served, delivered, fees, refused = rounds.sum(axis=0)

        def control(_: Any, state: Any) -> Any:
            errors, floor = state
            spent = (rounds[:, 0] * jnp.maximum(candidates.fee, floor * shares)).sum()
            spent = self.network_share * spent + (1 - self.network_share) * floor
            errors = jnp.append(1 - spent, 0.996 * ((1 - _LEAK[1:]) * errors[1:] + _LEAK[:-1] * errors[:-1]))
            return errors, jnp.clip(0.2 * errors.sum(), self.least_floor, 1)

        busy_seconds = jnp.ceil(jnp.minimum(offers.seconds * jnp.minimum(offers.traffic, 1), 100)).astype(int)
        errors, floor = jax.lax.fori_loop(0, busy_seconds, control, (memory.errors, memory.floor))
        kept = _DECAY**offers.seconds
        fresh = offers.traffic * _DECAY * (1 - kept) / (1 - _DECAY)
        counts = (kept * memory.successes + fresh * served, kept * memory.failures + fresh * (sent - served))
        routing = Routing(served, delivered, fees, delivered * offers.worth - fees, refused)
        shuffles, seconds = jnp.divmod(memory.seconds + offers.seconds, _SHUFFLE_SECONDS)
        return Memory(*counts, errors, floor, memory.turn + 1, seconds, memory.shuffles + (shuffles > 0)), routing

    def route(self, memory: Memory, offers: Offers) -> tuple[Memory, Routing]:
        short = offers._replace(seconds=offers.seconds / self.ticks)
        memory, ticks = jax.lax.scan(lambda memory, _: self.tick(memory, short, offers.ask), memory, length=self.ticks)
        return memory, jax.tree.map(lambda part: part.mean(axis=0), ticks)
