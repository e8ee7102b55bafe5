"""Shortest paths around water, other workers and their houses."""

import numpy as np

from tatonne.core.kernels import subroutine
from tatonne.tax.world.rules import is_plot, may_enter
from tatonne.tax.world.state import FIRST_MOVE, NOBODY, NOTHING, ROUTE, Cell, Worker, World

ANY_SOURCE, PLOT = 2, 3
"""Goals, besides a stocked source of one good."""


@subroutine
def satisfies(world: World, cell: Cell, goal: int) -> bool:
    """Whether a cell is what a worker with this goal is looking for."""
    if goal == PLOT:
        return is_plot(cell)
    return cell.ripe <= world.time and (goal == ANY_SOURCE or goal == cell.terrain)


@subroutine
def _search(world: World, worker: Worker, who: int, cells: np.ndarray, search: np.ndarray) -> int:
    """The nearest cell that meets the worker's goal, breadth first."""
    world.searches += 1
    search[0].queue, head, tail = worker.cell, 0, 1
    while head < tail:
        here = search[head].queue
        head += 1
        for direction in range(4):
            there = here + world.offsets[direction]
            if search[there].seen != world.searches and may_enter(cells[there], who):
                search[there].seen, search[there].parent = world.searches, here
                if satisfies(world, cells[there], worker.goal):
                    return there
                search[tail].queue = there
                tail += 1
    return NOBODY


@subroutine
def _plan(world: World, worker: Worker, who: int, cells: np.ndarray, search: np.ndarray) -> None:
    """Keep the first cells of the way in `route`, a ring that is read backwards from `ahead`."""
    worker.target = cell = _search(world, worker, who, cells, search)
    length = 0
    while cell != NOBODY and cell != worker.cell:
        worker.route[length % ROUTE] = cell
        cell = search[cell].parent
        length += 1
    worker.ahead = length


@subroutine
def _next_move(world: World, worker: Worker, who: int, cells: np.ndarray) -> int:
    """The move that continues the route, or nothing if the route no longer serves."""
    if worker.ahead and worker.route[(worker.ahead - 1) % ROUTE] == worker.cell:
        worker.ahead -= 1
    if worker.ahead and satisfies(world, cells[worker.target], worker.goal):
        cell = worker.route[(worker.ahead - 1) % ROUTE]
        for direction in range(4):
            if worker.cell + world.offsets[direction] == cell and may_enter(cells[cell], who):
                return FIRST_MOVE + direction
    return NOTHING


@subroutine
def move_towards(world: World, worker: Worker, who: int, cells: np.ndarray, search: np.ndarray, goal: int) -> int:
    """The next move to `goal`. After a failed search the worker rests until its goal is cleared or changed."""
    if goal == worker.goal:
        move = _next_move(world, worker, who, cells)
        if move != NOTHING or worker.target == NOBODY:
            return move
    worker.goal = goal
    _plan(world, worker, who, cells, search)
    return _next_move(world, worker, who, cells)
