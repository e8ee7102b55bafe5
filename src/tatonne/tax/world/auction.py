"""The continuous double auction. `books[good, side]` is kept sorted: best price first, then oldest."""

import numpy as np

from tatonne.core.kernels import subroutine
from tatonne.tax.world.state import ASK, BID, MOST_ORDERS, PRICES, Worker, World

ORDER_LABOUR = 0.25
LIFETIME = 50
"""The steps for which an order stays open, after the one in which it is placed."""
HISTORY_DECAY = 0.995
"""The share of the count of past trades that is kept at each step."""
_LEAST_VOLUME = 0.001  # so that a market with no trades has a rate of 0


@subroutine
def may_order(worker: Worker, good: int, side: int, price: int) -> bool:
    """Whether a worker has room for another order, and the coin or the unit to back it."""
    is_backed = worker.coin >= price if side == BID else worker.goods[good] > 0
    return worker.open[good] < MOST_ORDERS and is_backed


@subroutine
def _hold(world: World, worker: Worker, good: int, side: int, price: int, units: int) -> None:
    """Move an order's coin or unit into escrow, or with `units` of -1 out again."""
    if side == BID:
        worker.coin -= units * price
        worker.escrow += units * price
    else:
        worker.goods[good] -= units
    worker.open[good] += units
    worker.depth[good, side, price] += units
    world.depth[good, side, price] += units


@subroutine
def place(world: World, workers: np.ndarray, books: np.ndarray, who: int, good: int, side: int, price: int) -> None:
    """Put an order into its book, behind those at the same price. One that is not allowed does nothing."""
    if not may_order(workers[who], good, side, price):
        return
    _hold(world, workers[who], good, side, price, 1)
    workers[who].labour += ORDER_LABOUR
    book, slot = books[good, side], world.orders[good, side]
    sign = 1 if side == BID else -1  # a higher bid is better, and so is a lower ask
    while slot > 0 and sign * book[slot - 1].price < sign * price:
        book[slot] = book[slot - 1]
        slot -= 1
    book[slot].price, book[slot].worker, book[slot].placed = price, who, world.time
    world.orders[good, side] += 1


@subroutine
def _withdraw(world: World, workers: np.ndarray, book: np.ndarray, good: int, side: int, slot: int) -> None:
    """Take an order out of its book, and give back what was held for it."""
    _hold(world, workers[book[slot].worker], good, side, book[slot].price, -1)
    world.orders[good, side] -= 1
    for later in range(slot, world.orders[good, side]):
        book[later] = book[later + 1]


@subroutine
def _match(world: World, workers: np.ndarray, bids: np.ndarray, asks: np.ndarray, good: int) -> None:
    # A buyer whose best bid fails is out for the step. Asks only get dearer, so its lower bids fail unaided.
    high = 0
    while high < world.orders[good, BID] and world.orders[good, ASK] and bids[high].price >= asks[0].price:
        low = 0
        while low < world.orders[good, ASK] and asks[low].worker == bids[high].worker:
            low += 1
        if low == world.orders[good, ASK] or bids[high].price < asks[low].price:
            high += 1
            continue
        # The older order sets the price.
        price = bids[high].price if bids[high].placed < asks[low].placed else asks[low].price
        buyer, seller = workers[bids[high].worker], workers[asks[low].worker]
        _withdraw(world, workers, bids, good, BID, high)
        _withdraw(world, workers, asks, good, ASK, low)
        buyer.coin -= price
        seller.coin += price
        buyer.goods[good] += 1
        seller.goods[good] -= 1
        buyer.bought += 1
        seller.sold += 1
        world.history[good, price] += 1
        world.trades[good] += 1
        world.turnover[good] += price


@subroutine
def clear(world: World, workers: np.ndarray, books: np.ndarray) -> None:
    """Trade whatever crosses, then refund the orders that have had their 51 rounds."""
    for good in range(2):
        for price in range(PRICES):
            world.history[good, price] *= HISTORY_DECAY
        _match(world, workers, books[good, BID], books[good, ASK], good)
        for side in range(2):
            for slot in range(world.orders[good, side] - 1, -1, -1):
                if world.time - books[good, side, slot].placed >= LIFETIME:
                    _withdraw(world, workers, books[good, side], good, side, slot)


@subroutine
def market_rate(world: World, good: int) -> float:
    """The mean of recent trade prices."""
    value = volume = 0.0
    for price in range(PRICES):
        value += price * world.history[good, price]
        volume += world.history[good, price]
    return value / max(volume, _LEAST_VOLUME)
