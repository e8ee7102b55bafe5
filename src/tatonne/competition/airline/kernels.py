"""One tick of the exact recursion, in every state of the seats. Given the next tick's values, markets separate.

With q the chance of each sale, U_i = Σ q · (own fare + V'_i(seats after the sale) − V'_i(seats)). A rival's sale
counts too, since it brings the rival nearer to selling out.
"""

from typing import NamedTuple

import numpy as np

from tatonne.competition.airline.menus import Menus
from tatonne.core.kernels import kernel

TIE = 1e-9
_BLOCK = 256
"""States are taken this many at a time, along the last axis, where the vector unit can work across them."""


class States(NamedTuple):
    """Every combination of seats left. The last leg's varies fastest, so the last state has all seats."""

    drops: np.ndarray
    """[market, slot]: how far a sale lowers the state's number."""
    selling: np.ndarray
    """[state, market]: a bit for each slot that has seats."""


@kernel
def stage_payoffs(
    menus: Menus, states: States, period: int, later: np.ndarray, m: int, first: int, count: int
) -> np.ndarray:
    """[airline, joint, state], for `count` states from the first. It is −∞ where an itinerary is open but full."""
    payoffs, change = np.zeros((later.shape[1], menus.strides[m, 0] * menus.counts[m, 0], count)), np.empty(count)
    barred = np.empty(count)
    for slot in range(menus.slots[m]):
        drop, sales, fares = states.drops[m, slot], menus.sales[period, m, slot], menus.fares[m, slot]
        for airline in range(len(payoffs)):
            is_own = menus.owner[m, slot] == airline
            for i in range(count):
                has_seats = states.selling[first + i, m] >> slot & 1
                change[i] = later[first + i - drop * has_seats, airline] - later[first + i, airline]
                barred[i] = 0.0 if has_seats else -np.inf
            for joint in range(payoffs.shape[1]):
                if fares[joint] > 0:
                    chance, fare = sales[joint], fares[joint] * is_own
                    for i in range(count):
                        payoffs[airline, joint, i] += chance * (fare + change[i]) + barred[i]
    return payoffs


@kernel
def _unbeaten(payoffs: np.ndarray, stride: int, actions: int, passing: np.ndarray) -> None:
    """Clear `passing[joint, state]` where another of a player's actions pays more, or the joint action is barred."""
    top = np.empty(payoffs.shape[1])
    for first in range(len(payoffs)):
        if first // stride % actions == 0:
            top[:] = -1e300
            for joint in range(first, first + stride * actions, stride):
                for i in range(len(top)):
                    top[i] = payoffs[joint, i] if payoffs[joint, i] > top[i] else top[i]
            for joint in range(first, first + stride * actions, stride):
                for i in range(len(top)):
                    passing[joint, i] &= payoffs[joint, i] >= top[i] - TIE


@kernel
def choose_pure(
    menus: Menus, states: States, period: int, later: np.ndarray, cartel: bool, last: bool, policy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write the first or last pure equilibrium, or the cartel's best fares, to the policy.

    Give the values, and [state, market]: where there is no pure equilibrium, and so nothing was added.
    """
    values, unsolved = later.copy(), np.zeros(states.selling.shape, np.bool_)
    for first in range(0, len(later), _BLOCK):
        count = min(_BLOCK, len(later) - first)
        for m in range(len(menus.arrival)):
            payoffs = stage_payoffs(menus, states, period, later, m, first, count)
            airlines, joints = payoffs.shape[:2]
            passing, chosen = np.ones((joints, count), np.uint8), np.full(count, -1, np.int32)
            if cartel:
                total = np.zeros((joints, count))
                for airline, joint, i in np.ndindex(payoffs.shape):
                    total[joint, i] += payoffs[airline, joint, i]
                _unbeaten(total, menus.strides[m, -1], joints, passing)
            for airline in range(0 if cartel else airlines):
                _unbeaten(payoffs[airline], menus.strides[m, airline], menus.counts[m, airline], passing)
            for step in range(joints):
                joint = step if last else joints - 1 - step
                for i in range(count):
                    chosen[i] = joint if passing[joint, i] else chosen[i]
            for i in range(count):
                unsolved[first + i, m] = chosen[i] < 0
                for airline in range(airlines if chosen[i] >= 0 else 0):
                    policy[first + i, m, airline, menus.actions[m, airline, chosen[i]]] = 1
                    values[first + i, airline] += menus.arrival[m] * payoffs[airline, chosen[i], i]
    return values, unsolved


@kernel
def action_values(menus: Menus, states: States, period: int, later: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """[state, market, airline, action]: what each open action adds, against the others, if a customer comes."""
    worth = np.zeros(policy.shape)
    for first in range(0, len(later), _BLOCK):
        for m in range(len(menus.arrival)):
            payoffs = stage_payoffs(menus, states, period, later, m, first, min(_BLOCK, len(later) - first))
            for airline, joint, i in np.ndindex(payoffs.shape):
                weight = payoffs[airline, joint, i]
                if weight > -np.inf:
                    for other in range(len(payoffs)):
                        if other != airline:
                            weight *= policy[first + i, m, other, menus.actions[m, other, joint]]
                    worth[first + i, m, airline, menus.actions[m, airline, joint]] += weight
    return worth
