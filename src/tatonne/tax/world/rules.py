"""One step: build, trade, move and gather, then tax."""

import math
from typing import Any

from tatonne.core.kernels import uncounted
from tatonne.tax.world import auction, taxes
from tatonne.tax.world.state import (
    BUILD,
    FIRST_MOVE,
    FIRST_ORDER,
    LAND,
    NEVER,
    NOBODY,
    PRICES,
    STONE,
    WOOD,
    uniform,
)

BUILD_LABOUR, MOVE_LABOUR, GATHER_LABOUR = 10.0, 1.0, 1.0


@uncounted
def is_plot(cell: Any) -> bool:
    return cell.terrain == LAND and cell.owner == NOBODY


@uncounted
def has_materials(worker: Any) -> bool:
    return worker.goods[STONE] > 0 and worker.goods[WOOD] > 0


@uncounted
def may_enter(cell: Any, who: int) -> bool:
    return cell.terrain <= LAND and cell.occupant == NOBODY and (cell.owner == NOBODY or cell.owner == who)


@uncounted
def _gather(world: Any, worker: Any, cell: Any) -> None:
    units = 2 if uniform(world) < worker.bonus else 1
    worker.goods[cell.terrain] += units
    worker.gathered += units
    worker.labour += GATHER_LABOUR
    # One geometric wait stands for a chance of regrowth in every step, this one included.
    wait = math.log1p(-uniform(world)) / math.log1p(-world.regrowth)
    cell.ripe = int(min(world.time + 1 + wait, NEVER))


@uncounted
def step(world: Any, workers: Any, cells: Any, books: Any) -> None:
    """Carry out each worker's `action`. One that is not allowed does nothing and costs nothing."""
    for who in range(len(workers)):
        worker = workers[who]
        if worker.action == BUILD and has_materials(worker) and is_plot(cells[worker.cell]):
            cells[worker.cell].owner = who
            worker.goods[STONE] -= 1
            worker.goods[WOOD] -= 1
            worker.coin += worker.payment
            worker.labour += BUILD_LABOUR
            worker.houses += 1
        elif FIRST_ORDER <= worker.action < FIRST_MOVE:
            book, price = divmod(worker.action - FIRST_ORDER, PRICES)
            auction.place(world, workers, books, who, book // 2, book % 2, price)
    auction.clear(world, workers, books)

    for turn in range(len(workers)):
        drawn = workers[turn + int(uniform(world) * (len(workers) - turn))]
        who = drawn.mover
        drawn.mover, workers[turn].mover = workers[turn].mover, who
        worker = workers[who]
        if worker.action >= FIRST_MOVE:
            target = worker.cell + world.offsets[worker.action - FIRST_MOVE]
            if may_enter(cells[target], who):
                cells[worker.cell].occupant, cells[target].occupant = NOBODY, who
                worker.cell = target
                worker.labour += MOVE_LABOUR
        if cells[worker.cell].ripe <= world.time:
            _gather(world, worker, cells[worker.cell])

    world.time += 1
    if world.time % world.period == 0:
        taxes.settle(world, workers)


@uncounted
def step_all(worlds: Any, workers: Any, cells: Any, books: Any) -> None:
    for lane in range(len(worlds)):
        step(worlds[lane], workers[lane], cells[lane], books[lane])
        taxes.assess(worlds[lane], workers[lane])
