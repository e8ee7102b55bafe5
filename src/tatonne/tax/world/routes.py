"""Shortest paths around water, other workers and their houses."""

from typing import Any

from tatonne.core.kernels import uncounted
from tatonne.tax.world.rules import is_plot, may_enter
from tatonne.tax.world.state import FIRST_MOVE, NOBODY, NOTHING, ROUTE

ANY_SOURCE, PLOT = 2, 3
"""Goals, besides a stocked source of one good."""


@uncounted
def satisfies(world: Any, cell: Any, goal: int) -> bool:
    if goal == PLOT:
        return is_plot(cell)
    return cell.ripe <= world.time and (goal == ANY_SOURCE or goal == cell.terrain)


@uncounted
def _search(world: Any, worker: Any, who: int, cells: Any, search: Any) -> int:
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


@uncounted
def _plan(world: Any, worker: Any, who: int, cells: Any, search: Any) -> None:
    """Keep the first cells of the way in `route`, a ring that is read backwards from `ahead`."""
    worker.target = cell = _search(world, worker, who, cells, search)
    length = 0
    while cell != NOBODY and cell != worker.cell:
        worker.route[length % ROUTE] = cell
        cell = search[cell].parent
        length += 1
    worker.ahead = length


@uncounted
def _next_move(world: Any, worker: Any, who: int, cells: Any) -> int:
    """The move that continues the route, or nothing if the route no longer serves."""
    if worker.ahead and worker.route[(worker.ahead - 1) % ROUTE] == worker.cell:
        worker.ahead -= 1
    if worker.ahead and satisfies(world, cells[worker.target], worker.goal):
        cell = worker.route[(worker.ahead - 1) % ROUTE]
        for direction in range(4):
            if worker.cell + world.offsets[direction] == cell and may_enter(cells[cell], who):
                return FIRST_MOVE + direction
    return NOTHING


@uncounted
def move_towards(world: Any, worker: Any, who: int, cells: Any, search: Any, goal: int) -> int:
    """The next move to `goal`. After a failed search the worker rests until its goal is cleared or changed."""
    if goal == worker.goal:
        move = _next_move(world, worker, who, cells)
        if move != NOTHING or worker.target == NOBODY:
            return move
    worker.goal = goal
    _plan(world, worker, who, cells, search)
    return _next_move(world, worker, who, cells)
