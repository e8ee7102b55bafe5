"""Exact dynamic programming over every combination of seats left.

A policy is an array of chances by [tick, state, market, airline, action]. It holds every airline's fares.
"""

from collections.abc import Iterator
from functools import cached_property
from math import prod

import numpy as np

from tatonne.competition.airline.kernels import TIE, States, action_values, choose_pure, stage_payoffs
from tatonne.competition.airline.menus import Menus, compile_menus, middle_joints, strides_of
from tatonne.competition.airline.network import Network
from tatonne.core.errors import InputError, suggest
from tatonne.games.normal_form import NormalForm

MOST_ENTRIES = 30_000_000


def entries(menus: Menus) -> int:
    """The size of one policy."""
    return len(menus.period) * prod(int(seats) + 1 for seats in menus.seats) * menus.needs.size


def airline_number(network: Network, airline: str) -> int:
    """An airline's place among the network's. An unknown name is refused."""
    if airline not in network.airlines:
        raise InputError(f"unknown airline {airline!r}. {suggest(airline, network.airlines)}")
    return network.airlines.index(airline)


class Exact:
    """Prices a small network exactly, by dynamic programming over every combination of seats left.

    A policy holds every airline's fares, as chances by [tick, state, market, airline, action].

    Args:
        network: The airlines' legs, the markets and the itineraries.
        periods: In the selling season.

    Raises:
        InputError: If a policy would hold over 30 million numbers.
    """

    def __init__(self, network: Network, periods: int) -> None:
        self.network = network
        self.menus = menus = compile_menus(network, periods)
        if entries(menus) > MOST_ENTRIES:
            raise InputError(f"an exact policy would hold over {MOST_ENTRIES:,} numbers. Use the decomposition.")
        strides = strides_of(menus.seats + 1)
        self.seats = np.indices(menus.seats + 1).reshape(len(menus.seats), -1).T
        self._selling = ~((self.seats == 0)[:, None, None] & menus.uses).any(axis=-1) & menus.uses.any(axis=-1)
        self.states = States(menus.uses @ strides, self._selling @ (1 << np.arange(menus.uses.shape[1])))
        self.shape = (len(menus.period), len(self.seats), *menus.needs.shape)

    @cached_property
    def legal(self) -> np.ndarray:
        """Which actions open only itineraries that have seats, by [state, market, airline, action]."""
        return (self.menus.needs & ~self.states.selling[..., None, None]) == 0

    def _always(self, actions: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.eye(self.shape[-1])[actions], self.shape).copy()

    def closed(self) -> np.ndarray:
        """The policy that sells nothing."""
        return self._always(self.menus.counts - 1)

    def middle(self) -> np.ndarray:
        """Everyone posts the middle fare while seats last."""
        joints = middle_joints(self.menus, self._selling)
        return self._always(joints[..., None] // self.menus.strides % self.menus.counts)

    def blind(self) -> np.ndarray:
        """Ordinary revenue management: each airline prices as if it had no rivals."""
        return self.responses(self.closed())

    def _validated(self, policy: np.ndarray) -> np.ndarray:
        """The kernels check no index, so every policy from outside comes through here."""
        policy = np.ascontiguousarray(policy, float)
        if policy.shape == self.shape and policy.min() >= 0:
            open_chances = np.einsum("tsmia,smia->tsmi", policy, self.legal.astype(float))
            if abs(open_chances - 1).max() <= 1e-6:
                return policy
        raise InputError(f"a policy has shape {self.shape}, and the chances of open actions add up to 1.")

    def _sweep(self, policy: np.ndarray, best: bool) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """From the last tick back: each action's worth and [state, airline] values, in play or deviating alone."""
        values = np.zeros((self.shape[1], self.shape[3]))
        for tick in reversed(range(len(policy))):
            worth = action_values(self.menus, self.states, self.menus.period[tick], values, policy[tick])
            earned = None if best else np.einsum("smia,smia->smi", worth, policy[tick])
            worth[~self.legal] = -np.inf
            values = values + self.menus.arrival @ (worth.max(axis=-1) if earned is None else earned)
            yield tick, worth, values

    def _greedy(self, worth: np.ndarray) -> np.ndarray:
        return np.eye(self.shape[-1])[(worth >= worth.max(axis=-1, keepdims=True) - TIE).argmax(axis=-1)]

    def values(self, policy: np.ndarray, best: bool = False) -> np.ndarray:
        """Value a policy from every moment of the season.

        Args:
            policy: Everyone's fares.
            best: Whether to give each airline's value when it alone deviates to its best response.

        Returns:
            Revenue to come, by [tick, state, airline], with a last row of zeros.
        """
        found = [values for _, _, values in self._sweep(self._validated(policy), best)]
        return np.array([*found[::-1], 0 * found[0]])

    def revenues(self, policy: np.ndarray) -> np.ndarray:
        """Value a policy over a whole season, from full capacity.

        Args:
            policy: Everyone's fares.

        Returns:
            Each airline's expected revenue.
        """
        return self.values(policy)[0, -1]

    def exploitability(self, policy: np.ndarray) -> float:
        """Measure how far a policy is from an equilibrium.

        Args:
            policy: Everyone's fares.

        Returns:
            The most revenue that one airline gains by a full best response.
        """
        return max(float((self.values(policy, best=True)[0, -1] - self.revenues(policy)).max()), 0.0)

    def responses(self, policy: np.ndarray) -> np.ndarray:
        """Find every airline's best response. Ties go to the lowest fare.

        Args:
            policy: Everyone's fares.

        Returns:
            A policy in which each airline responds to the others' part of that one.
        """
        found = np.empty(self.shape)
        for tick, worth, _ in self._sweep(self._validated(policy), best=True):
            found[tick] = self._greedy(worth)
        return found

    def best_response(self, airline: str, policy: np.ndarray) -> np.ndarray:
        """Let one airline respond to the others' fares.

        Args:
            airline: Its name.
            policy: Everyone's fares.

        Returns:
            The policy, with that airline's part replaced by its best response.
        """
        is_own = np.arange(self.shape[3]) == airline_number(self.network, airline)
        return np.where(is_own[:, None], self.responses(policy), policy)

    def equilibrium(self, last: bool = False) -> np.ndarray:
        """Find a Markov perfect equilibrium, by backward induction.

        Args:
            last: Whether to take each stage game's last pure equilibrium, with the highest fares, and not its first.

        Returns:
            The policy. It mixes where a stage game has no pure equilibrium.
        """
        return self._induct(cartel=False, last=last)

    def cartel(self) -> np.ndarray:
        """The fares that maximise total revenue."""
        return self._induct(cartel=True, last=False)

    def _induct(self, cartel: bool, last: bool) -> np.ndarray:
        policy, later = np.zeros(self.shape), np.zeros((self.shape[1], self.shape[3]))
        for tick in reversed(range(len(policy))):
            period = self.menus.period[tick]
            values, unsolved = choose_pure(self.menus, self.states, period, later, cartel, last, policy[tick])
            for state, m in np.argwhere(unsolved) if unsolved.any() else ():
                values[state] += self.menus.arrival[m] * self._mix(period, later, state, m, policy[tick, state, m])
            later = values
        return policy

    def _mix(self, period: int, later: np.ndarray, state: int, m: int, chances: np.ndarray) -> np.ndarray:
        from tatonne.games.solvers.nash import one_equilibrium

        payoffs = stage_payoffs(self.menus, self.states, period, later, m, state, 1).reshape(-1, *self.menus.counts[m])
        legal = list(map(np.flatnonzero, self.legal[state, m]))
        found = one_equilibrium(NormalForm(payoffs[np.ix_(np.arange(len(legal)), *legal)]))
        for own, actions, strategy in zip(chances, legal, found.profile, strict=True):
            own[actions] = strategy
        return np.array(found.payoffs)

    def improve(self, policy: np.ndarray, rate: float) -> np.ndarray:
        """Take one round of simultaneous learning, in which every decision moves towards its best fare.

        Args:
            policy: Everyone's fares.
            rate: The share of the way that each moves.

        Returns:
            The new policy.
        """
        policy = self._validated(policy)
        improved = (1 - rate) * policy
        for tick, worth, _ in self._sweep(policy, best=False):
            improved[tick] += rate * self._greedy(worth)
        return improved

    def learn(self, start: np.ndarray, rounds: int = 30) -> Iterator[np.ndarray]:
        """Repeat `improve`, at a rate of 2 / (round + 2).

        Args:
            start: The policy to begin from.
            rounds: How long to learn.

        Yields:
            The policy after each round.
        """
        policy = start
        for done in range(1, rounds + 1):
            policy = self.improve(policy, 2 / (done + 2))
            yield policy

    def paths(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Follow a policy through the season.

        Args:
            policy: Everyone's fares.

        Returns:
            Two arrays by [tick, market, itinerary]: the mean fare while on sale, and the mean value of the seats that a
            sale uses.
        """
        menus, values = self.menus, self.values(policy)
        mass = np.zeros(len(self.seats))  # the chance of each state, from full capacity
        mass[-1] = 1
        fares, worths = np.full((2, len(policy), *menus.owner.shape), np.nan)
        for tick, period in enumerate(menus.period):
            following = mass.copy()
            for m, counts in enumerate(menus.counts):
                chances = (policy[tick, :, m, airline][:, own] for airline, own in enumerate(menus.actions[m]))
                joint = prod(chances, start=mass[:, None]) * (np.arange(menus.fares.shape[2]) < counts.prod())
                for slot in range(menus.slots[m]):
                    having, drop = np.flatnonzero(self._selling[:, m, slot]), self.states.drops[m, slot]
                    sold = menus.arrival[m] * joint[having] @ menus.sales[period, m, slot]
                    following[having] -= sold
                    following[having - drop] += sold
                    own, posted = values[tick + 1, :, menus.owner[m, slot]], joint.sum(axis=0)
                    with np.errstate(invalid="ignore"):
                        fares[tick, m, slot] = posted @ menus.fares[m, slot] / (posted @ (menus.fares[m, slot] > 0))
                        worths[tick, m, slot] = mass[having] @ (own[having] - own[having - drop]) / mass[having].sum()
            mass = following
        return fares, worths
