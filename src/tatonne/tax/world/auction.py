"""The continuous double auction. `books[good, side]` is kept sorted: best price first, then oldest."""

from typing import Any

from tatonne.core.kernels import uncounted
from tatonne.tax.world.state import ASK, BID, MOST_ORDERS, PRICES

ORDER_LABOUR = 0.25
LIFETIME = 50
HISTORY_DECAY = 0.995


@uncounted
def may_order(worker: Any, good: int, side: int, price: int) -> bool:
    return worker.open[good] < MOST_ORDERS and (worker.coin >= price if side == BID else worker.goods[good] > 0)


@uncounted
def _hold(world: Any, worker: Any, good: int, side: int, price: int, units: int) -> None:
    """Move an order's coin or unit into escrow, or with `units` of -1 out again."""
    if side == BID:
        worker.coin -= units * price
        worker.escrow += units * price
    else:
        worker.goods[good] -= units
    worker.open[good] += units
    worker.depth[good, side, price] += units
    world.depth[good, side, price] += units


@uncounted
def place(world: Any, workers: Any, books: Any, who: int, good: int, side: int, price: int) -> None:
    if not may_order(workers[who], good, side, price):
        return
    _hold(world, workers[who], good, side, price, 1)
    workers[who].labour += ORDER_LABOUR
    book, slot, sign = books[good, side], world.orders[good, side], 1 if side == BID else -1
    while slot > 0 and sign * book[slot - 1].price < sign * price:
        book[slot] = book[slot - 1]
        slot -= 1
    book[slot].price, book[slot].worker, book[slot].placed = price, who, world.time
    world.orders[good, side] += 1


@uncounted
def _withdraw(world: Any, workers: Any, book: Any, good: int, side: int, slot: int) -> None:
    _hold(world, workers[book[slot].worker], good, side, book[slot].price, -1)
    world.orders[good, side] -= 1
    for later in range(slot, world.orders[good, side]):
        book[later] = book[later + 1]


@uncounted
def _match(world: Any, workers: Any, bids: Any, asks: Any, good: int) -> None:
    # A buyer whose best bid fails is out for the step. Asks only get dearer, so its lower bids fail unaided.
    high = 0
    while high < world.orders[good, BID] and world.orders[good, ASK] and bids[high].price >= asks[0].price:
        low = 0
        while low < world.orders[good, ASK] and asks[low].worker == bids[high].worker:
            low += 1
        if low == world.orders[good, ASK] or bids[high].price < asks[low].price:
            high += 1
            continue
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


@uncounted
def clear(world: Any, workers: Any, books: Any) -> None:
    """Trade whatever crosses, then refund the orders that have had their 51 rounds."""
    for good in range(2):
        for price in range(PRICES):
            world.history[good, price] *= HISTORY_DECAY
        _match(world, workers, books[good, BID], books[good, ASK], good)
        for side in range(2):
            for slot in range(world.orders[good, side] - 1, -1, -1):
                if world.time - books[good, side, slot].placed >= LIFETIME:
                    _withdraw(world, workers, books[good, side], good, side, slot)


@uncounted
def market_rate(world: Any, good: int) -> float:
    """The mean of recent trade prices."""
    value = volume = 0.0
    for price in range(PRICES):
        value += price * world.history[good, price]
        volume += world.history[good, price]
    return value / max(volume, 0.001)
