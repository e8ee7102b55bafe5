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
    flier: np.ndarray
    """[leg]: its airline."""


def compile_menus(network: Network, periods: int) -> Menus:
    network.require_whole()
    airlines, legs = network.airlines, [(leg.airline, leg.name) for leg in network.legs]
    offered = [
        [
            each
            for airline in airlines
            for each in network.itineraries
            if (each.market, each.airline) == (m.name, airline)
        ]
        for m in network.markets
    ]
    ladders = [[(*network.fares_of(each), 0.0) for each in trips] for trips in offered]
    arrival = np.array([market.arrival for market in network.markets])
    ticks = max(ceil(arrival.sum() - 1e-9), 1)
    shape = (len(offered), max(map(len, offered)), max(prod(map(len, own)) for own in ladders))
    if periods < 1 or periods * max(prod(shape), ticks * sum(leg.seats + 1 for leg in network.legs)) > _MOST_CELLS:
        raise InputError(
            f"{periods:,} periods of {ticks:,} customers and up to {shape[2]:,} combinations of fares in a market do "
            f"not fit the limit of {_MOST_CELLS:,} entries. Use fewer fares or periods, and at least 1."
        )
    fares, quality, owner = np.zeros(shape), np.zeros(shape[:2]), np.zeros(shape[:2], np.int64)
    uses, counts = np.zeros((*shape[:2], len(legs)), bool), np.ones((shape[0], len(airlines)), np.int64)
    middle = np.zeros((shape[0], shape[1]))
    for m, (trips, own) in enumerate(zip(offered, ladders, strict=True)):
        fares[m, : len(trips), : prod(map(len, own))] = np.transpose(list(product(*own)))
        for slot, (trip, ladder) in enumerate(zip(trips, own, strict=True)):
            quality[m, slot], owner[m, slot] = trip.quality, airlines.index(trip.airline)
            uses[m, slot, [legs.index((trip.airline, leg)) for leg in trip.legs]] = True
            counts[m, owner[m, slot]] *= len(ladder)
            middle[m, slot] = ladder[(len(ladder) - 2) // 2]
    strides = counts[:, ::-1].cumprod(axis=1)[:, ::-1] // counts
    actions = np.arange(shape[2]) // strides[..., None] % counts[..., None]
    needs = np.full((*counts.shape, counts.max()), -1, np.int64)
    for m, airline in np.ndindex(counts.shape):
        opened = fares[m, :, :: strides[m, airline]][:, : counts[m, airline]] > 0
        needs[m, airline, : counts[m, airline]] = ((owner[m] == airline) << np.arange(shape[1])) @ opened
    growth, scale = np.array([(market.growth, market.scale) for market in network.markets]).T[..., None, None]
    gone = np.linspace(0, 1, periods)[:, None, None, None]
    utilities = np.where(fares > 0, (quality[..., None] * (1 + growth * gone) - fares) / scale, -np.inf)
    return Menus(
        arrival / ticks,
        np.arange(periods * ticks) // ticks,
        np.ascontiguousarray(shares(utilities.swapaxes(2, 3)).swapaxes(2, 3)),
        fares,
        owner,
        uses,
        np.array(list(map(len, offered))),
        counts,
        np.ascontiguousarray(strides),
        np.ascontiguousarray(actions),
        needs,
        middle,
        np.array([leg.seats for leg in network.legs]),
        np.array([airlines.index(leg.airline) for leg in network.legs]),
    )


def middle_joints(menus: Menus, selling: np.ndarray) -> np.ndarray:
    """From [..., market, slot], whether an itinerary has seats, to the joint action of middle fares."""
    return (menus.fares == (menus.middle * selling)[..., None]).all(axis=-2).argmax(axis=-1)
