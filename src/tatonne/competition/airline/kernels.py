"""One tick of the exact recursion, in every state of the seats. Given the next tick's values, markets separate.

With q the chance of each sale, U_i = Σ q · (own fare + V'_i(seats after the sale) − V'_i(seats)). A rival's sale
counts too, since it brings the rival nearer to selling out.
"""

from typing import NamedTuple

import numpy as np

from tatonne.competition.airline.menus import Menus
from tatonne.games.learners.contract import tight
from tatonne.games.solvers.stage import kernel

TIE = 1e-9


class States(NamedTuple):
    """Every combination of seats left. The last leg's varies fastest, so the last state has all seats."""

    drops: np.ndarray
    """[market, slot]: how far a sale lowers the state's number."""
    selling: np.ndarray
    """[state, market]: a bit for each slot that has seats."""


@tight
def stage_payoffs(
    menus: Menus, states: States, period: int, later: np.ndarray, state: int, m: int, payoffs: np.ndarray
) -> None:
    """Fill `payoffs[airline, joint]`."""
    for airline in range(len(payoffs)):
        row = payoffs[airline]
        row[:] = 0
        for slot in range(menus.slots[m]):
            if states.selling[state, m] >> slot & 1:
                change = later[state - states.drops[m, slot], airline] - later[state, airline]
                sales, fares, own = menus.sales[period, m, slot], menus.fares[m, slot], menus.owner[m, slot] == airline
                for joint in range(len(row)):
                    row[joint] += sales[joint] * (own * fares[joint] + change)


@tight
def is_open(menus: Menus, m: int, airline: int, action: int, selling: int) -> bool:
    return menus.needs[m, airline, action] & ~selling == 0


@tight
def _is_legal(menus: Menus, m: int, joint: int, selling: int) -> bool:
    needs = 0
    for airline in range(menus.counts.shape[1]):
        needs |= menus.needs[m, airline, menus.actions[m, airline, joint]]
    return needs & ~selling == 0


@tight
def _is_stable(menus: Menus, m: int, joint: int, selling: int, payoffs: np.ndarray) -> bool:
    for airline in range(len(payoffs)):
        stride, enough = menus.strides[m, airline], payoffs[airline, joint] + TIE
        first = joint - stride * menus.actions[m, airline, joint]
        for action in range(menus.counts[m, airline]):
            if payoffs[airline, first + stride * action] > enough and is_open(menus, m, airline, action, selling):
                return False
    return True


@kernel
def choose_pure(
    menus: Menus, states: States, period: int, later: np.ndarray, cartel: bool, order: int, policy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write the first pure equilibrium (the last, for order -1), or the cartel's best, to the policy.

    Give the values, and [state, market]: where there is no pure equilibrium, and so nothing was added.
    """
    values, unsolved = later.copy(), np.zeros(states.selling.shape, np.bool_)
    payoffs = np.empty((later.shape[1], menus.fares.shape[2]))
    for m in range(len(menus.arrival)):
        joints = menus.strides[m, 0] * menus.counts[m, 0]
        for state in range(len(later)):
            stage_payoffs(menus, states, period, later, state, m, payoffs)
            chosen, most, selling = -1, -np.inf, states.selling[state, m]
            for step in range(joints):
                joint = step if order > 0 else joints - 1 - step
                if cartel:
                    total = 0.0
                    for airline in range(len(payoffs)):
                        total += payoffs[airline, joint]
                    if total > most + TIE and _is_legal(menus, m, joint, selling):
                        chosen, most = joint, total
                elif _is_legal(menus, m, joint, selling) and _is_stable(menus, m, joint, selling, payoffs):
                    chosen = joint
                    break
            unsolved[state, m] = chosen < 0
            for airline in range(len(payoffs) if chosen >= 0 else 0):
                policy[state, m, airline, menus.actions[m, airline, chosen]] = 1
                values[state, airline] += menus.arrival[m] * payoffs[airline, chosen]
    return values, unsolved


@kernel
def action_values(menus: Menus, states: States, period: int, later: np.ndarray, policy: np.ndarray) -> np.ndarray:
    """[state, market, airline, action]: what each action adds, against the others' policies, if a customer comes."""
    worth, airlines = np.zeros(policy.shape), later.shape[1]
    payoffs = np.empty((airlines, menus.fares.shape[2]))
    for state in range(len(later)):
        for m in range(len(menus.arrival)):
            stage_payoffs(menus, states, period, later, state, m, payoffs)
            for airline in range(airlines):
                for joint in range(menus.strides[m, 0] * menus.counts[m, 0]):
                    weight = payoffs[airline, joint]
                    for other in range(airlines):
                        if other != airline:
                            weight *= policy[state, m, other, menus.actions[m, other, joint]]
                    worth[state, m, airline, menus.actions[m, airline, joint]] += weight
    return worth
