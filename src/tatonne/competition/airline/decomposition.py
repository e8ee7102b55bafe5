"""Pricing a network too large to solve exactly: one dynamic programme for each leg.

A leg's programme takes as given the rivals' fares and the value of a connecting passenger's other seats. Both come
from simulated seasons, and the two steps alternate (Talluri and van Ryzin's decomposition, with rivals). Each
airline also values its rivals' seats, since it gains when they sell out.
"""

from collections import deque
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from tatonne.competition.airline.exact import Exact, airline_number
from tatonne.competition.airline.legs import own_values, rival_values
from tatonne.competition.airline.menus import compile_menus
from tatonne.competition.airline.network import Network
from tatonne.competition.airline.seasons import AWARE, BLIND, CARTEL, MIDDLE, BidPrices, Record, sell, tabulate
from tatonne.core.kernels import random_streams

_ROUNDS = 8
"""Of simulating seasons and solving the legs in turn."""
_SMOOTHING = 20
"""What is seen in a period is averaged over 1 / this of the season."""
_SAMPLED_TICKS = 60_000
"""How much is simulated between two rounds of programmes."""
_LEAST_SEASONS = 50
_TRAINING = 2**40
"""Training seeds lie beyond any that a run may use."""


class Decomposition:
    """Prices a large network leg by leg. It finds the same kinds of policy as `Exact`, each as bid prices.

    Args:
        network: The airlines' legs, the markets and the itineraries.
        periods: In the selling season.
    """

    def __init__(self, network: Network, periods: int) -> None:
        self.network, self.periods = network, periods
        self.menus = menus = compile_menus(network, periods)
        self._free = np.zeros((len(menus.period), len(menus.seats), menus.seats.max() + 1))
        self._owns = menus.leg_owner == np.arange(menus.counts.shape[1])[:, None]
        self._real = np.arange(menus.fares.shape[2]) < menus.counts.prod(axis=1, keepdims=True)

    def revenues(self, policy: BidPrices, seasons: int = 1000, seed: int = 0) -> np.ndarray:
        """Simulate a policy. Policies that are given one seed meet the same customers.

        Args:
            policy: From one of this class's methods.
            seasons: How many to average over.
            seed: Of the customers.

        Returns:
            Each airline's mean revenue in a season.
        """
        return sell(self.menus, policy, random_streams(seed), seasons, Record(self._no_joints(), self._free[:0]))

    def _no_joints(self) -> np.ndarray:
        return np.zeros((self.periods, *self._real.shape))

    def _observe_alone(self, policy: BidPrices, seed: int) -> Record:
        """Seasons as blind airlines picture them: each sells with its rivals closed."""
        menus, seats = self.menus, np.zeros(self._free.shape)
        for airline in range(menus.counts.shape[1]):
            own = menus.leg_owner == airline
            seats[:, own] = self._observe(policy, seed, menus.seats * own).seats[:, own]
        closed = np.arange(self._real.shape[1]) == self._real.sum(axis=1, keepdims=True) - 1
        return Record(self._no_joints() + closed, seats)

    def _observe(self, policy: BidPrices, seed: int, seats: np.ndarray | None = None) -> Record:
        menus = self.menus if seats is None else self.menus._replace(seats=seats)
        record = Record(self._no_joints(), np.zeros(self._free.shape))
        sell(
            menus,
            policy,
            random_streams(_TRAINING + seed),
            max(_SAMPLED_TICKS // len(self._free), _LEAST_SEASONS),
            record,
        )
        # A period sees few customers in each market, so it borrows from its neighbours.
        return record._replace(joints=uniform_filter1d(record.joints, self.periods // _SMOOTHING + 1, axis=0).clip(0))

    def _facing(self, joints: np.ndarray) -> np.ndarray:
        """[period, market, airline, joint]: how often the other airlines play their part of the joint action."""
        menus, found = self.menus, np.zeros((self.periods, *self.menus.actions.shape))
        chances = joints + 1e-9 * self._real
        chances /= chances.sum(axis=-1, keepdims=True)
        for m, airline in np.ndindex(menus.counts.shape):
            table = chances[:, m, self._real[m]].reshape(-1, *menus.counts[m])
            others = np.broadcast_to(table.sum(axis=1 + airline, keepdims=True), table.shape)
            found[:, m, airline, self._real[m]] = others.reshape(self.periods, -1)
        return found

    def _mean_values(self, values: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """[tick, airline, leg], while the leg has seats."""
        return np.einsum("talx,tlx->tal", values, seats) / np.maximum(seats[..., 1:].sum(axis=-1), 1e-9)[:, None]

    def _rounds(self, policy: BidPrices, rule: int, responder: int = -1, rounds: int = _ROUNDS) -> Iterator[BidPrices]:
        """Average what the seasons show over the rounds, and solve each leg against that."""
        menus, is_blind = self.menus, rule == BLIND and responder < 0
        start, values = policy, self._in_force(policy)
        facing = displaced = np.zeros(1)
        for done in range(rounds):
            record = self._observe_alone(policy, done) if is_blind else self._observe(policy, done)
            # A leg that has sold out turns a connecting passenger away, as a seat dearer than any fare would.
            full = (record.seats[..., 0] / record.seats.sum(axis=-1))[:, None]
            displacement = (1 - full) * self._mean_values(values, record.seats) + full * self._top_fares * self._owns
            facing = facing + 2 / (done + 2) * (self._facing(record.joints) - facing)
            displaced = displaced + 2 / (done + 2) * (displacement - displaced)
            before, values = values, np.zeros(values.shape)
            own_values(menus, facing, displaced, rule == CARTEL and responder < 0, values)
            if rule == AWARE or responder >= 0:
                usual = record.seats @ np.arange(record.seats.shape[-1]) / record.seats.sum(axis=-1)
                rival_values(menus, policy, np.ceil(usual).astype(np.int64), displaced, values)
                values[:, ~self._owns] += done / (done + 2) * (before[:, ~self._owns] - values[:, ~self._owns])
            if responder < 0:
                policy = self.middle()._replace(rule=rule, values=values)
            else:
                responders = np.append(start.responders, responder)
                policy = BidPrices(rule, start.values, responders, np.concatenate([start.responses, [values]]))
            yield policy

    def _in_force(self, policy: BidPrices) -> np.ndarray:
        """The seat values by which each airline has the last word."""
        values = policy.values
        for airline, own in zip(policy.responders, policy.responses, strict=True):
            values = np.where((np.arange(len(self._owns)) == airline)[:, None, None], own, values)
        return values

    @cached_property
    def _top_fares(self) -> np.ndarray:
        """[leg]: the dearest fare of a trip that uses it, shared among the trip's legs."""
        uses = self.menus.uses
        return (uses * (self.menus.fares.max(axis=-1) / uses.sum(axis=-1).clip(1))[..., None]).max(axis=(0, 1))

    def middle(self) -> BidPrices:
        """The policy in which everyone posts the middle fare while seats last."""
        shape = (len(self._free), len(self._owns), *self._free.shape[1:])
        return BidPrices(MIDDLE, np.zeros(shape), np.zeros(0, np.int64), np.zeros((0, *shape)))

    def blind(self) -> BidPrices:
        """The policy of ordinary revenue management, in which each airline prices as if it had no rivals."""
        return _last(self._rounds(self.middle(), BLIND))

    def best_response(self, airline: str, policy: BidPrices) -> BidPrices:
        """Let one airline respond to the others' fares.

        Args:
            airline: Its name.
            policy: What the others play.

        Returns:
            The policy with that airline's response, which is near the best but need not be the best.
        """
        return _last(self._rounds(policy, policy.rule, airline_number(self.network, airline), _ROUNDS // 2))

    def learn(self, start: BidPrices, rounds: int = _ROUNDS) -> Iterator[BidPrices]:
        """Let all airlines at once learn the others' fares and their own bid prices, from simulated seasons.

        Args:
            start: The policy to begin from.
            rounds: How long to learn.

        Yields:
            The policy after each round.
        """
        return self._rounds(start, AWARE, rounds=rounds)

    def equilibrium(self) -> BidPrices:
        """An approximate equilibrium: where learning ends when all begin by minding their rivals."""
        return _last(self.learn(self.middle()._replace(rule=AWARE)))

    def cartel(self) -> BidPrices:
        """The policy that aims for the most total revenue."""
        return _last(self._rounds(self.middle(), CARTEL))

    def paths(self, policy: BidPrices) -> tuple[np.ndarray, np.ndarray]:
        """Follow a policy through simulated seasons.

        Args:
            policy: From one of this class's methods.

        Returns:
            Two arrays by [tick, market, itinerary]: the mean fare while on sale, and the mean value of the seats that a
            sale uses.
        """
        menus, record = self.menus, self._observe(policy, -1)
        values = self._in_force(policy)
        paid, on_sale = (np.einsum("pmj,msj->pms", record.joints, x) for x in (menus.fares, menus.fares > 0))
        fares = np.divide(paid, on_sale, out=np.full(paid.shape, np.nan), where=on_sale > 1e-6)
        seat_values = np.einsum("tal,al,msl->tms", self._mean_values(values, record.seats), self._owns, menus.uses)
        return fares[menus.period], seat_values

    def as_exact(self, policy: BidPrices, exact: Exact) -> np.ndarray:
        """Write a policy out in full, so that `Exact` can judge it.

        Args:
            policy: From one of this class's methods.
            exact: The exact solver for the same network and periods.

        Returns:
            The same fares, as a policy of `exact`.
        """
        joints = tabulate(self.menus, policy, np.ascontiguousarray(exact.seats))
        return np.eye(exact.shape[-1])[joints[..., None] // self.menus.strides % self.menus.counts]


def _last(policies: Iterator[BidPrices]) -> BidPrices:
    return deque(policies, maxlen=1)[0]
