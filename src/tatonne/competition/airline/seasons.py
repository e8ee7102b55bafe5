"""Simulated selling seasons, for airlines that price from the value of a seat on each leg."""

from typing import NamedTuple

import numpy as np

from tatonne.competition.airline.kernels import TIE
from tatonne.competition.airline.menus import Menus
from tatonne.core.kernels import kernel, next_uniform, pick, tight, uncounted

MIDDLE, BLIND, AWARE, CARTEL = range(4)
"""How fares are set: the middle one, ignoring rivals, minding them, or for the most total revenue."""
_MOST_TURNS = 20


class BidPrices(NamedTuple):
    """A policy for all airlines. A sale costs each airline what the seats that it uses are worth to that airline."""

    rule: int
    values: np.ndarray
    """[tick, airline, leg, seats left]: what the last of those seats is worth. A rival's is usually worth below 0."""
    responders: np.ndarray
    """Airlines that then, in turn, see the others' fares and replace their own with a best response."""
    responses: np.ndarray
    """[turn, tick, airline, leg, seats left]: the seat values by which they do."""


class Record(NamedTuple):
    """Sums over seasons."""

    joints: np.ndarray
    """[period, market, joint]: how often a customer met it."""
    seats: np.ndarray
    """[tick, leg, seats left]: how often."""


@kernel
def blank_costs(menus: Menus) -> np.ndarray:
    """Room for what a sale costs, by [airline, slot]."""
    return np.zeros((menus.counts.shape[1], menus.owner.shape[1]))


@tight
def _price_seats(menus: Menus, values: np.ndarray, seats: np.ndarray, m: int, costs: np.ndarray) -> int:
    """Fill in `costs[airline, slot]`, and give a bit for each slot that has seats."""
    selling = 0
    for slot in range(menus.slots[m]):
        costs[:, slot] = 0.0
        has_seats = 1
        for leg in range(len(seats)):
            if menus.uses[m, slot, leg]:
                for airline in range(len(costs)):
                    costs[airline, slot] += values[airline, leg, seats[leg]]
                has_seats &= seats[leg] > 0
        selling |= has_seats << slot
    return selling


@tight
def _respond(
    menus: Menus, period: int, m: int, airline: int, joint: int, selling: int, costs: np.ndarray, cartel: bool
) -> int:
    """The change in the joint action if this airline posts its best fares."""
    stride, chosen, most = menus.strides[m, airline], joint, -np.inf
    for action in range(menus.counts[m, airline]):
        if menus.needs[m, airline, action] & ~selling == 0:
            tried, margin = joint + stride * (action - menus.actions[m, airline, joint]), 0.0
            for slot in range(menus.slots[m]):
                payee = menus.owner[m, slot] if cartel else airline
                fare = menus.fares[m, slot, tried] * (menus.owner[m, slot] == payee)
                margin += menus.sales[period, m, slot, tried] * (fare - costs[payee, slot])
            if margin > most + TIE:
                chosen, most = tried, margin
    return chosen - joint


@tight
def _middle(menus: Menus, m: int, selling: int) -> int:
    joint = slot = 0
    while slot < menus.slots[m]:
        if menus.fares[m, slot, joint] == menus.middle[m, slot] * (selling >> slot & 1):
            slot += 1
        else:
            joint, slot = joint + 1, 0
    return joint


@uncounted
def post(menus: Menus, prices: BidPrices, tick: int, seats: np.ndarray, m: int, costs: np.ndarray) -> int:
    """The joint action in a market. Airlines that mind each other respond in turn until none moves."""
    period, selling = menus.period[tick], _price_seats(menus, prices.values[tick], seats, m, costs)
    closed = menus.strides[m, 0] * menus.counts[m, 0] - 1
    joint = _middle(menus, m, selling) if prices.rule == MIDDLE else closed
    turns = 1 if prices.rule == BLIND else _MOST_TURNS
    for _ in range(0 if prices.rule == MIDDLE else turns):
        before = joint
        for airline in range(menus.counts.shape[1]):
            seen = closed if prices.rule == BLIND else joint
            joint += _respond(menus, period, m, airline, seen, selling, costs, prices.rule == CARTEL)
        if joint == before:
            break
    for turn, airline in enumerate(prices.responders):
        _price_seats(menus, prices.responses[turn, tick], seats, m, costs)
        joint += _respond(menus, period, m, airline, joint, selling, costs, False)
    return joint


@kernel
def sell(menus: Menus, prices: BidPrices, stream: np.ndarray, seasons: int, record: Record) -> np.ndarray:
    """Each airline's mean revenue. Every tick takes two draws, so all policies meet the same customers."""
    revenues, costs, busy = np.zeros(menus.counts.shape[1]), blank_costs(menus), menus.arrival.sum()
    for _ in range(seasons):
        seats = menus.seats.copy()
        for tick, period in enumerate(menus.period):
            for leg in range(len(seats) if len(record.seats) else 0):
                record.seats[tick, leg, seats[leg]] += 1
            arrives, buys = next_uniform(stream, 0), next_uniform(stream, 0)
            if arrives >= busy:
                continue
            m = pick(menus.arrival, arrives)
            joint = post(menus, prices, tick, seats, m, costs)
            record.joints[period, m, joint] += 1
            for slot in range(menus.slots[m]):
                buys -= menus.sales[period, m, slot, joint]
                if buys < 0:
                    revenues[menus.owner[m, slot]] += menus.fares[m, slot, joint]
                    for leg in range(len(seats)):
                        seats[leg] -= menus.uses[m, slot, leg]
                    break
    return revenues / seasons


@kernel
def tabulate(menus: Menus, prices: BidPrices, seats: np.ndarray) -> np.ndarray:
    """[tick, state, market]: the joint action, for these rows of seats left."""
    joints = np.empty((len(menus.period), len(seats), len(menus.arrival)), np.int64)
    costs = blank_costs(menus)
    for tick, state, m in np.ndindex(joints.shape):
        joints[tick, state, m] = post(menus, prices, tick, seats[state], m, costs)
    return joints
