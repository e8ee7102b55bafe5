"""One step: build, trade, move and gather, then tax."""

import math

import numpy as np

from tatonne.core.kernels import subroutine, uncounted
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
    Cell,
    Worker,
    World,
    uniform,
)

BUILD_LABOUR, MOVE_LABOUR, GATHER_LABOUR = 10.0, 1.0, 1.0


@subroutine
def is_plot(cell: Cell) -> bool:
    """Whether a house can be built on a cell."""
    return cell.terrain == LAND and cell.owner == NOBODY


@subroutine
def has_materials(worker: Worker) -> bool:
    """Whether a worker has the stone and the wood for a house."""
    return worker.goods[STONE] > 0 and worker.goods[WOOD] > 0


@subroutine
def may_enter(cell: Cell, who: int) -> bool:
    """Whether a cell is dry, unoccupied, and free of other workers' houses."""
    return cell.terrain <= LAND and cell.occupant == NOBODY and (cell.owner == NOBODY or cell.owner == who)


@subroutine
def _gather(world: World, worker: Worker, cell: Cell) -> None:
    units = 2 if uniform(world) < worker.bonus else 1
    worker.goods[cell.terrain] += units
    worker.gathered += units
    worker.labour += GATHER_LABOUR
    # One geometric wait stands for a chance of regrowth in every step, this one included.
    wait = math.log1p(-uniform(world)) / math.log1p(-world.regrowth)
    cell.ripe = int(min(world.time + 1 + wait, NEVER))


@subroutine
def step(world: World, workers: np.ndarray, cells: np.ndarray, books: np.ndarray) -> None:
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

    # Workers move in a random order, which a Fisher-Yates shuffle draws as they go.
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
def step_all(worlds: np.ndarray, workers: np.ndarray, cells: np.ndarray, books: np.ndarray) -> None:
    """Play one step of every episode, and assess the tax that has accrued."""
    for episode in range(len(worlds)):
        step(worlds[episode], workers[episode], cells[episode], books[episode])
        taxes.assess(worlds[episode], workers[episode])
