"""What the AI Economist's workers and planner see, flattened, and which actions are legal."""

from typing import Any

from tatonne.core.kernels import uncounted
from tatonne.tax.world.auction import market_rate, may_order
from tatonne.tax.world.rules import has_materials, is_plot, may_enter
from tatonne.tax.world.state import (
    ASK,
    BID,
    BUILD,
    FIRST_MOVE,
    LAND,
    NOBODY,
    NOTHING,
    OUTSIDE,
    PRICES,
    SIGHT,
    STONE,
    WATER,
    WOOD,
    order_action,
)
from tatonne.tax.world.taxes import income_of, marginal_rate

SPAN = 2 * SIGHT + 1
AREA = SPAN * SPAN
PLANES = ("stone", "wood", "house", "water", "stone source", "wood source", "in bounds", "owner", "occupant")
WINDOW = len(PLANES) * AREA


def worker_inputs(workers: int, brackets: int) -> int:
    return WINDOW + 10 + 2 * (1 + 5 * PRICES) + 4 + workers + brackets


def planner_inputs(workers: int, brackets: int) -> int:
    return 4 + 2 * (1 + 3 * PRICES) + 3 + brackets + 7 * workers


@uncounted
def _window(world: Any, cells: Any, centre: int, who: int, seen: Any) -> None:
    # Most of a window is empty, so clear it in one sweep and mark the exceptions.
    for index in range(WINDOW):
        seen[index] = 0
    down = world.offsets[3]
    for row in range(SPAN):
        line = cells[centre + (row - SIGHT) * down - SIGHT :]
        for column in range(SPAN):
            cell, spot = line[column], row * SPAN + column
            if cell.terrain == OUTSIDE:
                continue
            seen[6 * AREA + spot] = 1
            if cell.terrain < LAND:
                seen[cell.terrain * AREA + spot] = cell.ripe <= world.time
                seen[(4 + cell.terrain) * AREA + spot] = 1
            elif cell.terrain == WATER:
                seen[3 * AREA + spot] = 1
            elif cell.owner != NOBODY:
                seen[2 * AREA + spot] = 1
                seen[7 * AREA + spot] = 1 if cell.owner == who else cell.owner + 2
            if cell.occupant != NOBODY:
                seen[8 * AREA + spot] = 1 if cell.occupant == who else cell.occupant + 2


@uncounted
def _holdings(worker: Any, seen: Any) -> None:
    seen[0], seen[1], seen[2] = worker.coin / 100, worker.goods[STONE] / 100, worker.goods[WOOD] / 100


@uncounted
def _market(world: Any, good: int, seen: Any) -> None:
    seen[0] = market_rate(world, good)
    for price in range(PRICES):
        seen[1 + price] = world.history[good, price] * 0.01
        seen[1 + PRICES + price] = world.depth[good, ASK, price]
        seen[1 + 2 * PRICES + price] = world.depth[good, BID, price]


@uncounted
def _tax(world: Any, incomes: Any, seen: Any) -> None:
    day = world.time % world.period + 1
    seen[0], seen[1], seen[2] = day == world.period, day == 1, day / world.period
    for index in range(len(incomes)):
        seen[3 + index] = incomes[index] / world.period
    for bracket in range(world.brackets):
        seen[3 + len(incomes) + bracket] = world.rates[bracket]


@uncounted
def _numbers(world: Any, worker: Any, incomes: Any, seen: Any) -> None:
    row, column = divmod(worker.cell, world.offsets[3])
    seen[0] = seen[6] = world.time / world.steps
    seen[1], seen[2] = (row - SIGHT) / world.height, (column - SIGHT) / world.width
    _holdings(worker, seen[3:])
    seen[7], seen[8], seen[9] = worker.payment / 10, worker.skill_draw, worker.bonus
    for good in range(2):
        market = seen[10 + good * (1 + 5 * PRICES) :]
        _market(world, good, market)
        for price in range(PRICES):
            asks, bids = worker.depth[good, ASK, price], worker.depth[good, BID, price]
            market[1 + PRICES + price] -= asks
            market[1 + 2 * PRICES + price] -= bids
            market[1 + 3 * PRICES + price], market[1 + 4 * PRICES + price] = asks, bids
    _tax(world, incomes, seen[10 + 2 * (1 + 5 * PRICES) :])
    seen[-1] = marginal_rate(world, income_of(worker))


@uncounted
def _legal(world: Any, worker: Any, cells: Any, who: int, mask: Any) -> None:
    mask[NOTHING] = True
    mask[BUILD] = has_materials(worker) and is_plot(cells[worker.cell])
    for good in range(2):
        for side in range(2):
            for price in range(PRICES):
                mask[order_action(good, side, price)] = may_order(worker, good, side, price)
    for direction in range(4):
        mask[FIRST_MOVE + direction] = may_enter(cells[worker.cell + world.offsets[direction]], who)


@uncounted
def observe_workers(worlds: Any, workers: Any, cells: Any, incomes: Any, seen: Any, masks: Any) -> None:
    """`incomes` are the last period's, sorted."""
    for lane in range(len(worlds)):
        for who in range(workers.shape[1]):
            world, worker = worlds[lane], workers[lane, who]
            _window(world, cells[lane], worker.cell, who, seen[lane, who])
            _numbers(world, worker, incomes[lane], seen[lane, who, WINDOW:])
            _legal(world, worker, cells[lane], who, masks[lane, who])


@uncounted
def observe_planners(worlds: Any, workers: Any, incomes: Any, seen: Any) -> None:
    """No skills, labour or map. Entries 1 to 3 are the planner's own inventory, which stays empty."""
    for lane in range(len(worlds)):
        world, count = worlds[lane], workers.shape[1]
        seen[lane, 0] = world.time / world.steps
        for good in range(2):
            _market(world, good, seen[lane, 4 + good * (1 + 3 * PRICES) :])
        _tax(world, incomes[lane], seen[lane, 4 + 2 * (1 + 3 * PRICES) :])
        for who in range(count):
            worker, own = workers[lane, who], seen[lane, seen.shape[1] - 6 * (count - who) :]
            _holdings(worker, own)
            own[3], own[4] = worker.last_income / world.period, worker.last_rate
            own[5] = marginal_rate(world, income_of(worker))
