"""Pricing a network too large to solve exactly: one dynamic programme for each leg.

A leg's programme takes as given the rivals' fares and the value of a connecting passenger's other seats. Both come
from simulated seasons, and the two steps alternate (Talluri and van Ryzin's decomposition, with rivals). It leaves
out the gain from letting a rival sell out.
"""

from collections import deque
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from tatonne.competition.airline.exact import Exact, airline_number
from tatonne.competition.airline.menus import Menus, compile_menus
from tatonne.competition.airline.network import Network
from tatonne.competition.airline.seasons import AWARE, BLIND, CARTEL, MIDDLE, Record, SeatPrices, sell, tabulate
from tatonne.games.solvers.stage import kernel

_ROUNDS = 8
_SAMPLED_TICKS = 100_000
"""How much is simulated between two rounds of programmes."""
_TRAINING = 2**40
"""Training seeds lie beyond any that a run may use."""


@kernel
def _leg_values(menus: Menus, facing: np.ndarray, displaced: np.ndarray, cartel: bool) -> np.ndarray:
    """[tick, leg, seats left]. `facing[period, market, airline, joint]` is the chance of the others' part."""
    values = np.zeros((len(menus.period), len(menus.seats), menus.seats.max() + 1))
    margins, takes = np.empty(menus.needs.shape[2]), np.empty(menus.needs.shape[2])
    costs = np.empty(menus.owner.shape[1])
    for leg, airline in enumerate(menus.flier):
        total, best = np.zeros(menus.seats[leg] + 1), np.zeros(menus.seats[leg] + 1)
        for tick in range(len(menus.period) - 1, -1, -1):
            period, worth = menus.period[tick], values[tick, leg]
            for left in range(1, len(total)):
                worth[left] = total[left] - total[left - 1]
            for m in range(len(menus.arrival)):
                using = 0
                for slot in range(menus.slots[m]):
                    using |= int(menus.uses[m, slot, leg]) << slot
                if not using:
                    continue
                margins[:], takes[:], best[:], costs[:] = 0, 0, -np.inf, 0
                for slot in range(menus.slots[m]):
                    for other in range(len(menus.seats)):
                        costs[slot] += displaced[tick, other] * (menus.uses[m, slot, other] and other != leg)
                    for joint in range(menus.strides[m, 0] * menus.counts[m, 0]):
                        sold = facing[period, m, airline, joint] * menus.sales[period, m, slot, joint]
                        action, counts = menus.actions[m, airline, joint], cartel or menus.owner[m, slot] == airline
                        margins[action] += counts * sold * (menus.fares[m, slot, joint] - costs[slot])
                        takes[action] += sold * (using >> slot & 1)
                for action in range(menus.counts[m, airline]):
                    for left in range(1 if menus.needs[m, airline, action] & using else 0, len(total)):
                        best[left] = max(best[left], margins[action] - takes[action] * worth[left])
                for left in range(len(total)):
                    total[left] += menus.arrival[m] * best[left]
    return values


class Decomposition:
    """The methods are those of `Exact`, and a policy is a `SeatPrices`. Revenues are simulated."""

    def __init__(self, network: Network, periods: int) -> None:
        self.network, self.periods = network, periods
        self.menus = menus = compile_menus(network, periods)
        self._free = np.zeros((len(menus.period), len(menus.seats), menus.seats.max() + 1))
        self._real = np.arange(menus.fares.shape[2]) < menus.counts.prod(axis=1, keepdims=True)

    def revenues(self, policy: SeatPrices, seasons: int = 1000, seed: int = 0) -> np.ndarray:
        """Each airline's mean. Policies that are given one seed meet the same customers."""
        return sell(self.menus, policy, _stream(seed), seasons, Record(self._no_joints(), self._free[:0]))

    def _no_joints(self) -> np.ndarray:
        return np.zeros((self.periods, *self._real.shape))

    def _observe_alone(self, policy: SeatPrices, seed: int) -> Record:
        """Seasons as blind airlines picture them: each sells with its rivals closed."""
        menus, seats = self.menus, np.zeros(self._free.shape)
        for airline in range(menus.counts.shape[1]):
            own = menus.flier == airline
            seats[:, own] = self._observe(policy, seed, menus.seats * own).seats[:, own]
        closed = np.arange(self._real.shape[1]) == self._real.sum(axis=1, keepdims=True) - 1
        return Record(self._no_joints() + closed, seats)

    def _observe(self, policy: SeatPrices, seed: int, seats: np.ndarray | None = None) -> Record:
        menus = self.menus if seats is None else self.menus._replace(seats=seats)
        record = Record(self._no_joints(), np.zeros(self._free.shape))
        sell(menus, policy, _stream(_TRAINING + seed), max(_SAMPLED_TICKS // len(self._free), 50), record)
        # A period sees few customers in each market, so it borrows from its neighbours.
        return record._replace(joints=uniform_filter1d(record.joints, self.periods // 20 + 1, axis=0).clip(0))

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
        """[tick, leg], while it has seats."""
        weights = seats[..., 1:]
        return (weights * values[..., 1:]).sum(axis=-1) / np.maximum(weights.sum(axis=-1), 1e-9)

    def _rounds(
        self, policy: SeatPrices, rule: int, responder: int = -1, rounds: int = _ROUNDS
    ) -> Iterator[SeatPrices]:
        """Average what the seasons show over the rounds, and solve each leg against that."""
        menus, is_blind = self.menus, rule == BLIND and responder < 0
        facing, displaced, values, start = np.zeros(1), np.zeros(1), self._in_force(policy), policy
        for done in range(rounds):
            record = self._observe_alone(policy, done) if is_blind else self._observe(policy, done)
            # A leg that has sold out turns a connecting passenger away, as a seat dearer than any fare would.
            full = record.seats[..., 0] / record.seats.sum(axis=-1)
            dear = (1 - full) * self._mean_values(values, record.seats) + full * self._top_fares
            facing = facing + 2 / (done + 2) * (self._facing(record.joints) - facing)
            displaced = displaced + 2 / (done + 2) * (dear - displaced)
            values = _leg_values(menus, facing, displaced, rule == CARTEL and responder < 0)
            if responder < 0:
                policy = self.middle()._replace(rule=rule, values=values)
            else:
                turns = np.append(start.responders, responder), np.concatenate([start.responses, [values]])
                policy = SeatPrices(rule, start.values, *turns)
            yield policy

    def _in_force(self, policy: SeatPrices) -> np.ndarray:
        """The seat values by which each airline has the last word."""
        values = policy.values
        for airline, own in zip(policy.responders, policy.responses, strict=True):
            values = np.where((self.menus.flier == airline)[:, None], own, values)
        return values

    @cached_property
    def _top_fares(self) -> np.ndarray:
        """[leg]: the dearest fare of a trip that uses it, shared among the trip's legs."""
        uses = self.menus.uses
        return (uses * (self.menus.fares.max(axis=-1) / uses.sum(axis=-1).clip(1))[..., None]).max(axis=(0, 1))

    def middle(self) -> SeatPrices:
        return SeatPrices(MIDDLE, self._free, np.zeros(0, np.int64), self._free[None][:0])

    def blind(self) -> SeatPrices:
        return _last(self._rounds(self.middle(), BLIND))

    def best_response(self, airline: str, policy: SeatPrices) -> SeatPrices:
        return _last(self._rounds(policy, policy.rule, airline_number(self.network, airline)))

    def learn(self, start: SeatPrices, rounds: int = _ROUNDS) -> Iterator[SeatPrices]:
        """All airlines at once learn the others' fares and their own seat values from simulated seasons."""
        return self._rounds(start, AWARE, rounds=rounds)

    def equilibrium(self) -> SeatPrices:
        return _last(self.learn(self.middle()._replace(rule=AWARE)))

    def cartel(self) -> SeatPrices:
        return _last(self._rounds(self.middle(), CARTEL))

    def paths(self, policy: SeatPrices) -> tuple[np.ndarray, np.ndarray]:
        """[tick, market, slot]: the mean fare while on sale, and the mean value of the seats that a sale uses."""
        menus, record = self.menus, self._observe(policy, -1)
        values = self._in_force(policy)
        paid, on_sale = (np.einsum("pmj,msj->pms", record.joints, x) for x in (menus.fares, menus.fares > 0))
        fares = np.divide(paid, on_sale, out=np.full(paid.shape, np.nan), where=on_sale > 1e-6)
        return fares[menus.period], np.einsum("tl,msl->tms", self._mean_values(values, record.seats), menus.uses)

    def as_exact(self, policy: SeatPrices, exact: Exact) -> np.ndarray:
        """The same fares as a policy of `Exact`, which can then judge them."""
        joints = tabulate(self.menus, policy, np.ascontiguousarray(exact.seats))
        return np.eye(exact.shape[-1])[joints[..., None] // self.menus.strides % self.menus.counts]


def _stream(seed: int) -> np.ndarray:
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


def _last(policies: Iterator[SeatPrices]) -> SeatPrices:
    return deque(policies, maxlen=1)[0]
