"""What the AI Economist's workers and planner see, flattened, and which actions are legal."""

import numpy as np

from tatonne.core.kernels import subroutine, uncounted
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
    Worker,
    World,
    order_action,
)
from tatonne.tax.world.taxes import income_of, marginal_rate

SPAN = 2 * SIGHT + 1
AREA = SPAN * SPAN
PLANES = ("stone", "wood", "house", "water", "stone source", "wood source", "in bounds", "owner", "occupant")
WINDOW = len(PLANES) * AREA
_HOUSE, _WATER, _FIRST_SOURCE, _IN_BOUNDS, _OWNER, _OCCUPANT = (
    PLANES.index(name) * AREA for name in ("house", "water", "stone source", "in bounds", "owner", "occupant")
)
"""Where each of these planes starts in an observation."""
_OWN_NUMBERS = 10  # the time, and a worker's position, holdings and skills
_WORKERS_MARKET = 1 + 5 * PRICES  # a good's rate; then by price its trades, others' asks and bids, and the worker's
_PLANNERS_MARKET = 1 + 3 * PRICES  # the same, with everyone's orders together


def worker_inputs(workers: int, brackets: int) -> int:
    """How many numbers a worker's full observation holds."""
    return WINDOW + _OWN_NUMBERS + 2 * _WORKERS_MARKET + 4 + workers + brackets


def planner_inputs(workers: int, brackets: int) -> int:
    """How many numbers the planner's observation holds."""
    return 4 + 2 * _PLANNERS_MARKET + 3 + brackets + 7 * workers


@subroutine
def _window(world: World, cells: np.ndarray, centre: int, who: int, seen: np.ndarray) -> None:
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
            seen[_IN_BOUNDS + spot] = 1
            if cell.terrain < LAND:
                seen[cell.terrain * AREA + spot] = cell.ripe <= world.time
                seen[_FIRST_SOURCE + cell.terrain * AREA + spot] = 1
            elif cell.terrain == WATER:
                seen[_WATER + spot] = 1
            elif cell.owner != NOBODY:
                seen[_HOUSE + spot] = 1
                seen[_OWNER + spot] = 1 if cell.owner == who else cell.owner + 2
            if cell.occupant != NOBODY:
                seen[_OCCUPANT + spot] = 1 if cell.occupant == who else cell.occupant + 2


@subroutine
def _holdings(worker: Worker, seen: np.ndarray) -> None:
    seen[0], seen[1], seen[2] = worker.coin / 100, worker.goods[STONE] / 100, worker.goods[WOOD] / 100


@subroutine
def _market(world: World, good: int, seen: np.ndarray) -> None:
    seen[0] = market_rate(world, good)
    for price in range(PRICES):
        seen[1 + price] = world.history[good, price] * 0.01
        seen[1 + PRICES + price] = world.depth[good, ASK, price]
        seen[1 + 2 * PRICES + price] = world.depth[good, BID, price]


@subroutine
def _tax(world: World, incomes: np.ndarray, seen: np.ndarray) -> None:
    day = world.time % world.period + 1
    seen[0], seen[1], seen[2] = day == world.period, day == 1, day / world.period
    for index in range(len(incomes)):
        seen[3 + index] = incomes[index] / world.period
    for bracket in range(world.brackets):
        seen[3 + len(incomes) + bracket] = world.rates[bracket]


@subroutine
def _numbers(world: World, worker: Worker, incomes: np.ndarray, seen: np.ndarray) -> None:
    row, column = divmod(worker.cell, world.offsets[3])
    seen[0] = seen[6] = world.time / world.steps
    seen[1], seen[2] = (row - SIGHT) / world.height, (column - SIGHT) / world.width
    _holdings(worker, seen[3:])
    seen[7], seen[8], seen[9] = worker.payment / 10, worker.skill_draw, worker.bonus
    for good in range(2):
        market = seen[_OWN_NUMBERS + good * _WORKERS_MARKET :]
        _market(world, good, market)
        for price in range(PRICES):
            asks, bids = worker.depth[good, ASK, price], worker.depth[good, BID, price]
            market[1 + PRICES + price] -= asks
            market[1 + 2 * PRICES + price] -= bids
            market[1 + 3 * PRICES + price], market[1 + 4 * PRICES + price] = asks, bids
    _tax(world, incomes, seen[_OWN_NUMBERS + 2 * _WORKERS_MARKET :])
    seen[-1] = marginal_rate(world, income_of(worker))


@subroutine
def _legal(world: World, worker: Worker, cells: np.ndarray, who: int, mask: np.ndarray) -> None:
    mask[NOTHING] = True
    mask[BUILD] = has_materials(worker) and is_plot(cells[worker.cell])
    for good in range(2):
        for side in range(2):
            for price in range(PRICES):
                mask[order_action(good, side, price)] = may_order(worker, good, side, price)
    for direction in range(4):
        mask[FIRST_MOVE + direction] = may_enter(cells[worker.cell + world.offsets[direction]], who)


@uncounted
def observe_workers(
    worlds: np.ndarray, workers: np.ndarray, cells: np.ndarray, incomes: np.ndarray, seen: np.ndarray, masks: np.ndarray
) -> None:
    """Fill in every worker's observation and legal actions. `incomes` are the last period's, sorted."""
    for episode in range(len(worlds)):
        for who in range(workers.shape[1]):
            world, worker = worlds[episode], workers[episode, who]
            _window(world, cells[episode], worker.cell, who, seen[episode, who])
            _numbers(world, worker, incomes[episode], seen[episode, who, WINDOW:])
            _legal(world, worker, cells[episode], who, masks[episode, who])


@uncounted
def observe_planners(worlds: np.ndarray, workers: np.ndarray, incomes: np.ndarray, seen: np.ndarray) -> None:
    """Fill in each episode's planner's observation, which shows no skills, labour or map.

    Entries 1 to 3 are the planner's own inventory, which stays empty.
    """
    for episode in range(len(worlds)):
        world, count = worlds[episode], workers.shape[1]
        seen[episode, 0] = world.time / world.steps
        for good in range(2):
            _market(world, good, seen[episode, 4 + good * _PLANNERS_MARKET :])
        _tax(world, incomes[episode], seen[episode, 4 + 2 * _PLANNERS_MARKET :])
        for who in range(count):
            worker, own = workers[episode, who], seen[episode, seen.shape[1] - 6 * (count - who) :]
            _holdings(worker, own)
            own[3], own[4] = worker.last_income / world.period, worker.last_rate
            own[5] = marginal_rate(world, income_of(worker))
