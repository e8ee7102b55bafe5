"""A network compiled once to arrays: in each market, what every combination of the airlines' fares sells.

An airline's action in a market is a fare, or closed, for each of its itineraries there. Actions are in order of
rising fare, with closed last. In a joint action the last airline's varies fastest.
"""

from itertools import product
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from tatonne.competition.airline.network import Network
from tatonne.competition.logit import shares
from tatonne.core.errors import InputError

_MOST_CELLS = 50_000_000


class Menus(NamedTuple):
    """A slot is an itinerary's place in its market. Short axes are padded."""

    arrival: np.ndarray
    """[market]: the chance of a customer in a tick. A busy period is cut into ticks of at most one customer."""
    period: np.ndarray
    """[tick]."""
    sales: np.ndarray
    """[period, market, slot, joint]: the chance that a customer buys."""
    fares: np.ndarray
    """[market, slot, joint]: 0 where closed."""
    owner: np.ndarray
    """[market, slot]."""
    uses: np.ndarray
    """[market, slot, leg]."""
    slots: np.ndarray
    """[market]: how many."""
    counts: np.ndarray
    """[market, airline]: how many actions."""
    strides: np.ndarray
    """[market, airline]: what one step in the airline's action adds to the joint action."""
    actions: np.ndarray
    """[market, airline, joint]."""
    needs: np.ndarray
    """[market, airline, action]: a bit for each slot that the action opens."""
    middle: np.ndarray
    """[market, slot]: the middle fare."""
    seats: np.ndarray
    """[leg]."""
    leg_owner: np.ndarray
    """[leg]: its airline."""


def strides_of(counts: np.ndarray) -> np.ndarray:
    """What a step in each place of the last axis adds to a combination's number, when the last varies fastest."""
    return np.ascontiguousarray(counts[..., ::-1].cumprod(axis=-1)[..., ::-1] // counts)


def compile_menus(network: Network, periods: int) -> Menus:
    """Check a network, and tabulate what every combination of fares sells in each period."""
    network.require_whole()
    airlines = network.airlines
    legs = [(leg.airline, leg.name) for leg in network.legs]
    by_airline = sorted(network.itineraries, key=lambda trip: airlines.index(trip.airline))
    offered = [[trip for trip in by_airline if trip.market == market.name] for market in network.markets]
    ladders = [[(*network.fares_of(trip), 0.0) for trip in trips] for trips in offered]
    arrival = np.array([market.arrival for market in network.markets])
    ticks = max(ceil(arrival.sum() - 1e-9), 1)
    markets, slots = len(offered), max(map(len, offered))
    joints = max(prod(map(len, own)) for own in ladders)
    seat_counts = sum(leg.seats + 1 for leg in network.legs)
    if periods < 1 or periods * max(markets * slots * joints, ticks * seat_counts) > _MOST_CELLS:
        raise InputError(
            f"{periods:,} periods of {ticks:,} customers and up to {joints:,} combinations of fares in a market do "
            f"not fit the limit of {_MOST_CELLS:,} entries. Use fewer fares or periods, and at least 1."
        )

    fares, uses = np.zeros((markets, slots, joints)), np.zeros((markets, slots, len(legs)), bool)
    quality, middle = np.zeros((markets, slots)), np.zeros((markets, slots))
    owner, counts = np.zeros((markets, slots), np.int64), np.ones((markets, len(airlines)), np.int64)
    for m, (trips, own) in enumerate(zip(offered, ladders, strict=True)):
        fares[m, : len(trips), : prod(map(len, own))] = np.transpose(list(product(*own)))
        for slot, (trip, ladder) in enumerate(zip(trips, own, strict=True)):
            quality[m, slot], owner[m, slot] = trip.quality, airlines.index(trip.airline)
            uses[m, slot, [legs.index((trip.airline, leg)) for leg in trip.legs]] = True
            counts[m, owner[m, slot]] *= len(ladder)
            middle[m, slot] = ladder[(len(ladder) - 2) // 2]
    strides = strides_of(counts)
    return Menus(
        arrival=arrival / ticks,
        period=np.arange(periods * ticks) // ticks,
        sales=_sales(network, periods, quality, fares),
        fares=fares,
        owner=owner,
        uses=uses,
        slots=np.array(list(map(len, offered))),
        counts=counts,
        strides=strides,
        actions=np.ascontiguousarray(np.arange(joints) // strides[..., None] % counts[..., None]),
        needs=_needs(fares, owner, counts),
        middle=middle,
        seats=np.array([leg.seats for leg in network.legs]),
        leg_owner=np.array([airlines.index(leg.airline) for leg in network.legs]),
    )


def _sales(network: Network, periods: int, quality: np.ndarray, fares: np.ndarray) -> np.ndarray:
    growth, scale = np.array([(market.growth, market.scale) for market in network.markets]).T[..., None, None]
    gone = np.linspace(0, 1, periods)[:, None, None, None]
    utilities = np.where(fares > 0, (quality[..., None] * (1 + growth * gone) - fares) / scale, -np.inf)
    return np.ascontiguousarray(shares(utilities.swapaxes(2, 3)).swapaxes(2, 3))


def _needs(fares: np.ndarray, owner: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """An action that is only padding needs every slot, and more, so it is never legal."""
    needs, strides = np.full((*counts.shape, counts.max()), -1, np.int64), strides_of(counts)
    for m, airline in np.ndindex(counts.shape):
        opened = fares[m, :, :: strides[m, airline]][:, : counts[m, airline]] > 0
        needs[m, airline, : counts[m, airline]] = ((owner[m] == airline) << np.arange(owner.shape[1])) @ opened
    return needs


def middle_joints(menus: Menus, selling: np.ndarray) -> np.ndarray:
    """From [..., market, slot], whether an itinerary has seats, to the joint action of middle fares."""
    return (menus.fares == (menus.middle * selling)[..., None]).all(axis=-2).argmax(axis=-1)
