"""One dynamic programme for each leg and airline. Both kinds write to `values[tick, airline, leg, seats left]`.

`displaced[tick, airline, leg]` is the usual worth of a seat, which stands in for the state of the other legs.
"""

import numpy as np

from tatonne.competition.airline.menus import Menus
from tatonne.competition.airline.seasons import BidPrices, blank_costs, post
from tatonne.core.kernels import kernel, tight

_LOOKS = 25
"""How often in a season the fares are looked up afresh, when valuing a rival's seats."""


@tight
def _other_seats(menus: Menus, worth: np.ndarray, m: int, slot: int, leg: int) -> float:
    cost = 0.0
    for other in range(len(worth)):
        cost += worth[other] * (menus.uses[m, slot, other] and other != leg)
    return cost


@tight
def _slots_using(menus: Menus, m: int, leg: int) -> int:
    """A bit for each of a market's slots that flies the leg."""
    using = 0
    for slot in range(menus.slots[m]):
        using |= int(menus.uses[m, slot, leg]) << slot
    return using


@kernel
def own_values(menus: Menus, facing: np.ndarray, displaced: np.ndarray, cartel: bool, values: np.ndarray) -> None:
    """Each leg's optimum, where `facing[period, market, airline, joint]` is the chance of the others' part."""
    margins, takes = np.empty(menus.needs.shape[2]), np.empty(menus.needs.shape[2])
    for leg, airline in enumerate(menus.leg_owner):
        total, best = np.zeros(menus.seats[leg] + 1), np.zeros(menus.seats[leg] + 1)
        for tick in range(len(menus.period) - 1, -1, -1):
            period, worth = menus.period[tick], values[tick, airline, leg]
            for left in range(1, len(total)):
                worth[left] = total[left] - total[left - 1]
            for m in range(len(menus.arrival)):
                using = _slots_using(menus, m, leg)
                if not using:
                    continue
                margins[:], takes[:], best[:] = 0, 0, -np.inf
                for slot in range(menus.slots[m]):
                    payee = menus.owner[m, slot] if cartel else airline
                    cost = _other_seats(menus, displaced[tick, payee], m, slot, leg)
                    is_paid = menus.owner[m, slot] == payee
                    for joint in range(menus.strides[m, 0] * menus.counts[m, 0]):
                        sold = facing[period, m, airline, joint] * menus.sales[period, m, slot, joint]
                        action = menus.actions[m, airline, joint]
                        margins[action] += sold * (is_paid * menus.fares[m, slot, joint] - cost)
                        takes[action] += sold * (using >> slot & 1)
                for action in range(menus.counts[m, airline]):
                    for left in range(1 if menus.needs[m, airline, action] & using else 0, len(total)):
                        best[left] = max(best[left], margins[action] - takes[action] * worth[left])
                for left in range(len(total)):
                    total[left] += menus.arrival[m] * best[left]


@kernel
def rival_values(menus: Menus, policy: BidPrices, usual: np.ndarray, displaced: np.ndarray, values: np.ndarray) -> None:
    """What each leg's seats are worth to the other airlines under a policy, with `usual[tick, leg]` seats elsewhere."""
    ticks, costs = len(menus.period), blank_costs(menus)
    for leg, leg_owner in enumerate(menus.leg_owner):
        total = np.zeros((len(costs), menus.seats[leg] + 1))
        joints = np.zeros((len(menus.arrival), menus.seats[leg] + 1), np.int64)
        for tick in range(ticks - 1, -1, -1):
            for airline, left in np.ndindex(len(total), total.shape[1] - 1):
                if airline != leg_owner:
                    values[tick, airline, leg, left + 1] = total[airline, left + 1] - total[airline, left]
            for m in range(len(menus.arrival)):
                using = _slots_using(menus, m, leg)
                if using and (ticks - 1 - tick) % (ticks // _LOOKS + 1) == 0:
                    seats = usual[tick].copy()
                    for left in range(total.shape[1]):
                        seats[leg] = left
                        joints[m, left] = post(menus, policy, tick, seats, m, costs)
                for airline, slot in np.ndindex(len(total), menus.slots[m] if using else 0):
                    if airline != leg_owner:
                        cost = _other_seats(menus, displaced[tick, airline], m, slot, leg)
                        is_paid = menus.owner[m, slot] == airline
                        sales, worth = menus.sales[menus.period[tick], m, slot], values[tick, airline, leg]
                        for left, joint in enumerate(joints[m]):
                            margin = is_paid * menus.fares[m, slot, joint] - cost - (using >> slot & 1) * worth[left]
                            total[airline, left] += menus.arrival[m] * sales[joint] * margin
