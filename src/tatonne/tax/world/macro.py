"""The macro layer: every ten steps a worker states three intentions, and a controller issues ordinary actions."""

import math

import numpy as np

from tatonne.core.kernels import subroutine, uncounted
from tatonne.tax.world import rules, taxes
from tatonne.tax.world.auction import market_rate, may_order
from tatonne.tax.world.routes import ANY_SOURCE, PLOT, move_towards
from tatonne.tax.world.state import ASK, BID, BUILD, NOBODY, NOTHING, PRICES, STONE, WOOD, Worker, World, order_action

INTERVAL = 10
HEADS = {
    "gather": ("nothing", "stone", "wood", "the scarcer", "the nearest"),
    "build": ("no", "yes"),
    "trade": ("nothing", *(f"{side} {price}" for side in ("ask", "bid") for price in (1, 3, 5, 7))),
}
MASK = np.array([[option < len(options) for option in range(9)] for options in HEADS.values()])
FEATURES = 30
"""How many numbers a macro worker sees, before the tax rates."""
_FAR = 30  # cells: the distance that is shown when no source is stocked
_IDLE, _SCARCER = (HEADS["gather"].index(name) for name in ("nothing", "the scarcer"))
_ORDER_PRICES = 4  # 1, 3, 5 and 7: first to ask, and then to bid
_OWN_FEATURES, _FEATURES_OF_A_GOOD = 16, 7


@subroutine
def _order(worker: Worker, trade: int) -> int:
    """Sell the good that is in surplus, or buy the one that is short."""
    price = 2 * ((trade - 1) % _ORDER_PRICES) + 1
    if trade <= _ORDER_PRICES:
        side = ASK
        surplus = WOOD if worker.goods[WOOD] > worker.goods[STONE] else STONE
        good = surplus if may_order(worker, surplus, side, price) else 1 - surplus
    else:
        is_wood_short = worker.goods[WOOD] + worker.open[WOOD] < worker.goods[STONE] + worker.open[STONE]
        side = BID
        good = WOOD if is_wood_short else STONE
    return order_action(good, side, price) if may_order(worker, good, side, price) else NOTHING


@subroutine
def _control(
    world: World, worker: Worker, who: int, cells: np.ndarray, search: np.ndarray, intention: np.ndarray
) -> int:
    """Building comes before trading, and trading before gathering."""
    gather, build, trade = intention[0], intention[1], intention[2]
    goal = gather - 1  # the good that is named, if one is
    order = _order(worker, trade) if trade else NOTHING
    if build and rules.has_materials(worker):
        if rules.is_plot(cells[worker.cell]):
            return BUILD
        goal = PLOT
    elif order != NOTHING:
        return order
    elif gather == _IDLE:
        return NOTHING
    elif gather == _SCARCER and worker.goods[STONE] != worker.goods[WOOD]:
        goal = WOOD if worker.goods[WOOD] < worker.goods[STONE] else STONE
    elif gather >= _SCARCER:
        goal = ANY_SOURCE
    return move_towards(world, worker, who, cells, search, goal)


@subroutine
def _direct(
    world: World, workers: np.ndarray, cells: np.ndarray, search: np.ndarray, intentions: np.ndarray, are_new: bool
) -> None:
    """Set each worker's next `action`. With new intentions, one whose search had failed looks again."""
    for who in range(len(workers)):
        if are_new and workers[who].target == NOBODY:
            workers[who].goal = NOBODY
        workers[who].action = _control(world, workers[who], who, cells, search, intentions[who])


@uncounted
def direct(
    worlds: np.ndarray,
    workers: np.ndarray,
    cells: np.ndarray,
    searches: np.ndarray,
    intentions: np.ndarray,
    are_new: bool,
) -> None:
    """Set the next `action` of every worker in every episode, without playing it."""
    for episode in range(len(worlds)):
        _direct(worlds[episode], workers[episode], cells[episode], searches[episode], intentions[episode], are_new)


@uncounted
def advance(
    worlds: np.ndarray,
    workers: np.ndarray,
    cells: np.ndarray,
    books: np.ndarray,
    searches: np.ndarray,
    intentions: np.ndarray,
    steps: int,
) -> None:
    """Play some steps of every episode under one set of intentions."""
    for episode in range(len(worlds)):
        world = worlds[episode]
        for step in range(steps):
            _direct(world, workers[episode], cells[episode], searches[episode], intentions[episode], step == 0)
            rules.step(world, workers[episode], cells[episode], books[episode])
        taxes.assess(world, workers[episode])


@subroutine
def _own(world: World, worker: Worker, count: int, seen: np.ndarray) -> None:
    """The features of a worker's own state. Their offsets and divisors only bring each to about unit size."""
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


@subroutine
def _supply(
    world: World,
    workers: np.ndarray,
    cells: np.ndarray,
    books: np.ndarray,
    sources: np.ndarray,
    good: int,
    seen: np.ndarray,
) -> None:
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
        own = seen[who, _OWN_FEATURES + _FEATURES_OF_A_GOOD * good :]
        own[0], own[1] = math.log1p(worker.goods[good]), worker.open[good] / 3
        own[2], own[3], own[4] = bid / 4 - 0.5, ask / 4 - 2, rate / 2 - 2
        own[5], own[6] = nearest / 10 - 1, 4 * stocked / len(sources) - 1


@uncounted
def observe(
    worlds: np.ndarray, workers: np.ndarray, cells: np.ndarray, books: np.ndarray, sources: np.ndarray, seen: np.ndarray
) -> None:
    """Fill in every worker's features, each of about unit size. Unlike a full observation, they use the whole map."""
    for episode in range(len(worlds)):
        world = worlds[episode]
        for good in range(2):
            _supply(world, workers[episode], cells[episode], books[episode], sources, good, seen[episode])
        for who in range(workers.shape[1]):
            _own(world, workers[episode, who], workers.shape[1], seen[episode, who])
            for bracket in range(world.brackets):
                seen[episode, who, FEATURES + bracket] = 3 * world.rates[bracket] - 0.5
