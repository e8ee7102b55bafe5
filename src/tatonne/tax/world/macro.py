"""The macro layer: every ten steps a worker states three intentions, and a controller issues ordinary actions."""

import math
from typing import Any

import numpy as np

from tatonne.core.kernels import uncounted
from tatonne.tax.world import rules, taxes
from tatonne.tax.world.auction import market_rate, may_order
from tatonne.tax.world.routes import ANY_SOURCE, PLOT, move_towards
from tatonne.tax.world.state import ASK, BID, BUILD, NOBODY, NOTHING, PRICES, STONE, WOOD, order_action

INTERVAL = 10
HEADS = {
    "gather": ("nothing", "stone", "wood", "the scarcer", "the nearest"),
    "build": ("no", "yes"),
    "trade": ("nothing", *(f"{side} {price}" for side in ("ask", "bid") for price in (1, 3, 5, 7))),
}
MASK = np.array([[option < len(options) for option in range(9)] for options in HEADS.values()])
FEATURES = 30
"""Before the tax rates."""
_FAR = 30


@uncounted
def _order(worker: Any, trade: int) -> int:
    """Sell the good that is in surplus, or buy the one that is short."""
    price = 2 * ((trade - 1) % 4) + 1
    if trade <= 4:
        side, good = ASK, WOOD if worker.goods[WOOD] > worker.goods[STONE] else STONE
        good = good if may_order(worker, good, side, price) else 1 - good
    else:
        is_wood_short = worker.goods[WOOD] + worker.open[WOOD] < worker.goods[STONE] + worker.open[STONE]
        side, good = BID, WOOD if is_wood_short else STONE
    return order_action(good, side, price) if may_order(worker, good, side, price) else NOTHING


@uncounted
def _control(world: Any, worker: Any, who: int, cells: Any, search: Any, intention: Any) -> int:
    """Building comes before trading, and trading before gathering."""
    gather, build, trade = intention[0], intention[1], intention[2]
    goal, order = gather - 1, _order(worker, trade) if trade else NOTHING
    if build and rules.has_materials(worker):
        if rules.is_plot(cells[worker.cell]):
            return BUILD
        goal = PLOT
    elif order != NOTHING:
        return order
    elif gather == 0:
        return NOTHING
    elif gather == 3 and worker.goods[STONE] != worker.goods[WOOD]:
        goal = WOOD if worker.goods[WOOD] < worker.goods[STONE] else STONE
    elif gather >= 3:
        goal = ANY_SOURCE
    return move_towards(world, worker, who, cells, search, goal)


@uncounted
def direct(world: Any, crew: Any, grid: Any, search: Any, intentions: Any, are_new: bool) -> None:
    """Set each worker's next `action`. With new intentions, one whose search had failed looks again."""
    for who in range(len(crew)):
        if are_new and crew[who].target == NOBODY:
            crew[who].goal = NOBODY
        crew[who].action = _control(world, crew[who], who, grid, search, intentions[who])


@uncounted
def advance(worlds: Any, workers: Any, cells: Any, books: Any, searches: Any, intentions: Any, steps: int) -> None:
    for lane in range(len(worlds)):
        world, crew, grid = worlds[lane], workers[lane], cells[lane]
        for step in range(steps):
            direct(world, crew, grid, searches[lane], intentions[lane], step == 0)
            rules.step(world, crew, grid, books[lane])
        taxes.assess(world, crew)


@uncounted
def _own(world: Any, worker: Any, count: int, seen: Any) -> None:
    for quartile in range(4):
        seen[quartile] = 4 * worker.rank // count == quartile
    elapsed, income = world.time / world.steps, taxes.income_of(worker)
    seen[4], seen[5] = worker.payment / 5 - 3, 2 * worker.bonus
    seen[6], seen[7] = 2 * elapsed - 1, 2 * (world.time % world.period) / world.period - 1
    seen[8] = max(0, 1 - (world.steps - world.time) / 100)
    seen[9] = math.log1p(worker.coin) / 2 - 2
    seen[10] = math.log1p(worker.prospect / (elapsed + 0.05)) / 2 - 3
    seen[11], seen[12] = math.tanh(income / 200) * 3, 2 * taxes.marginal_rate(world, income)
    due = taxes.owed(income, world.floors, world.rates, world.brackets)
    for index, houses in enumerate((1, 4)):
        more = taxes.owed(income + houses * worker.payment, world.floors, world.rates, world.brackets) - due
        seen[13 + index] = (worker.payment - more / houses) / 5 - 2
    seen[15] = rules.has_materials(worker)


@uncounted
def _supply(world: Any, workers: Any, cells: Any, books: Any, sources: Any, good: int, seen: Any) -> None:
    """Seven numbers on one good for each worker. `sources` has each one's cell, row and column."""
    down, rate = world.offsets[3], market_rate(world, good)
    bid = books[good, BID, 0].price if world.orders[good, BID] else -1
    ask = books[good, ASK, 0].price if world.orders[good, ASK] else PRICES
    for who in range(len(workers)):
        worker, nearest, stocked = workers[who], _FAR, 0
        row, column = divmod(worker.cell, down)
        for source in range(len(sources)):
            cell = cells[sources[source, 0]]
            if cell.terrain == good and cell.ripe <= world.time:
                nearest = min(nearest, abs(sources[source, 1] - row) + abs(sources[source, 2] - column))
                stocked += 1
        own = seen[who, 16 + 7 * good :]
        own[0], own[1] = math.log1p(worker.goods[good]), worker.open[good] / 3
        own[2], own[3], own[4] = bid / 4 - 0.5, ask / 4 - 2, rate / 2 - 2
        own[5], own[6] = nearest / 10 - 1, 4 * stocked / len(sources) - 1


@uncounted
def observe(worlds: Any, workers: Any, cells: Any, books: Any, sources: Any, seen: Any) -> None:
    """Features of about unit size. They use the whole map, which the primitive observation does not."""
    for lane in range(len(worlds)):
        world = worlds[lane]
        for good in range(2):
            _supply(world, workers[lane], cells[lane], books[lane], sources, good, seen[lane])
        for who in range(workers.shape[1]):
            _own(world, workers[lane, who], workers.shape[1], seen[lane, who])
            for bracket in range(world.brackets):
                seen[lane, who, FEATURES + bracket] = 3 * world.rates[bracket] - 0.5
